"""Gaps and wrong cells, through the command and the estimator."""

import numpy as np
import pandas as pd
import pytest

from drsl_cli.api import BayesianNetwork
from drsl_cli.commands.main import main
from drsl_cli.errors import UserError
from drsl_cli.network.settings import METHODS
from tests.network.samples import chain, damaged, skeleton_of

CHAIN = chain(6, fidelity=0.9)


def survey(rows, **damage):
    rng = np.random.default_rng(0)
    codes = damaged(CHAIN.sample(rows, rng), rng, **damage).codes
    return pd.DataFrame(np.array(["low", "mid", "top", None])[codes], columns=CHAIN.names)


def fit_file(frame, folder, *settings):
    frame.to_csv(folder / "survey.csv", index=False)
    out = folder / "out"
    assert main(["fit", str(folder / "survey.csv"), "--out", str(out), "model=skeleton", *settings]) == 0
    return out


def test_the_command_and_the_estimator_name_the_same_suspect_cells(tmp_path, capsys):
    frame = survey(2500, wrong=0.07, gaps=0.05)
    listed = pd.read_csv(fit_file(frame, tmp_path) / "suspect_cells.csv")
    assert list(listed) == ["row", "line", "column", "value", "likelier_value", "probability"]
    assert [frame.loc[row - 1, column] for row, column in listed[["row", "column"]].values] == list(
        listed.value
    )
    assert (listed.line == listed.row + 1).all()
    assert (listed.value != listed.likelier_value).all()

    shuffled = frame.sample(frac=1, random_state=0).iloc[:, ::-1]
    model = BayesianNetwork().fit(shuffled)
    assert f"About {model.wrong_cell_rate_:.1%} of the cells look wrong" in capsys.readouterr().err
    assert model.wrong_cell_rate_ == pytest.approx(0.07, abs=0.015)
    cells = model.suspect_cells_.assign(row=shuffled.index[model.suspect_cells_.row] + 1)
    assert sorted(cells.values.tolist()) == sorted(listed.drop(columns="line").values.tolist())
    arcs = pd.read_csv(tmp_path / "out" / "arcs.csv")
    assert set(model.edges_) == set(zip(arcs.source, arcs.target, strict=True))


def test_every_method_learns_across_gaps_also_in_repeats(tmp_path):
    methods = [method for method in METHODS if "+" not in method] + ["Reg+Order", "MMPC+HC"]
    settings = (
        f"methods=[{','.join(methods)}]",
        "repeats=1",
        "control=false",
        "recipe.steps=20",
        "threshold=0.4",
    )
    out = fit_file(survey(600, gaps=0.25), tmp_path, *settings, "auto.cell_noise=false")
    assert pd.read_csv(out / "results.csv").status.eq("ok").all()
    assert not (out / "suspect_cells.csv").exists()
    for method in methods:
        edges = pd.read_csv(out / "graphs" / f"{method}.csv")
        found = {frozenset(pair) for pair in edges[["source", "target"]].values}
        assert found >= {frozenset((f"v{i}", f"v{i + 1}")) for i in range(5)}, method


def test_priors_copies_and_confidence_hold_across_gaps():
    frame = survey(800, gaps=0.2)
    frame["v9"] = survey(800)["v2"].str.upper().mask(np.arange(800) % 4 == 0)
    model = BayesianNetwork(require=[("v5", "v0")], forbid=[("v3", "v4")], bootstrap=3, cell_noise=False)
    model.fit(frame)
    assert model.copies_ == {"v9": "v2"}
    assert ("v5", "v0") in model.edges_
    assert ("v3", "v4") not in model.edges_
    assert (model.dag_ | model.dag_.T)[:6, :6][skeleton_of(CHAIN)].all()
    assert model.arcs_.confidence.min() == 1
    assert model.wrong_cell_rate_ == 0
    assert model.suspect_cells_.empty


def test_tables_are_unbiased_where_an_answer_decides_who_skips_the_next():
    frame = survey(3000)[["v0", "v1"]]
    skipping = frame.assign(v1=frame.v1.mask((frame.v0 == "low") & (np.arange(3000) % 5 > 0)))
    chance = np.exp(BayesianNetwork().fit(skipping).score_samples(pd.DataFrame({"v0": [None], "v1": "low"})))
    assert chance == pytest.approx((frame.v1 == "low").mean(), abs=0.02)


def test_a_column_of_gaps_is_refused_by_name():
    with pytest.raises(UserError, match="'v3' has only gaps"):
        BayesianNetwork().fit(survey(50).assign(v3=None))


def test_weights_that_sum_to_one_get_a_warning_and_guesses_get_none(caplog):
    model = BayesianNetwork().fit(survey(50, gaps=0.5))
    assert "numbers of rows" not in caplog.text
    model.fit(survey(50), sample_weight=np.full(50, 1 / 50))
    assert "numbers of rows" in caplog.text
