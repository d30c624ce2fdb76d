"""A user's own table, from `drsl fit` to `score`, `impute` and `sample`."""

import io
import json

import networkx
import numpy as np
import pandas as pd
import pytest

from drsl_cli.commands.main import main
from tests.tables.samples import measurements, save

FRAME = measurements(80)
QUICK = {
    "mixmg": ["model=mixmg", "rounds=2", "model.components=[2,6]", "model.mle_iterations=5"],
    "nngbn": ["model=nngbn", "rounds=2", "model.starts=1", "model.start_epochs=1", "model.warm_up_epochs=1"],
}


@pytest.fixture
def drsl(capsys, tmp_path, monkeypatch):
    """Run a command that must succeed, and give what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        status = main([str(word) for word in words])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed

    return run


def table_of(printed):
    return pd.read_csv(io.StringIO(printed.out), keep_default_na=False)


def test_an_untidy_file_gives_the_clean_file_s_model(drsl, tmp_path):
    text = FRAME.assign(day="01.02.2024").to_csv(sep=";", decimal=",", lineterminator="\r\n")
    untidy = save(tmp_path, "\ufeffSurvey\r\n\r\n" + text.replace(";", " ; "), "mes données (2) [a].csv")
    clean = save(tmp_path, FRAME)
    notes = drsl("fit", untidy, "--out", "untidy", *QUICK["mixmg"]).err
    drsl("fit", clean, "--out", "clean", *QUICK["mixmg"])

    assert "semicolons, decimal comma, header on line 3" in notes
    stored = json.loads((tmp_path / "untidy" / "selection.json").read_text())
    assert stored["left_out_columns"] == {"column_1": "an identifier", "day": "dates or times"}
    assert drsl("score", "untidy", clean).out == drsl("score", "clean", untidy).out


def test_air_quality_as_published_gives_a_clean_copy_s_model(drsl, real_data, tmp_path):
    published = real_data / "airquality" / "AirQualityUCI.csv"
    frame = pd.read_csv(published, sep=";", decimal=",").dropna(how="all").dropna(axis=1, how="all")
    clean = save(tmp_path, frame)
    assert "Read -200 as missing" in drsl("fit", published, "--out", "published", *QUICK["mixmg"]).err
    drsl("fit", clean, "--out", "clean", *QUICK["mixmg"])
    scores = table_of(drsl("score", "published", published))
    assert len(scores) == 9357
    pd.testing.assert_frame_equal(scores, table_of(drsl("score", "clean", clean)))


AWKWARD = {
    "redundant columns": FRAME.assign(one=1, copy=FRAME.height, both=60 * FRAME.height + FRAME.income),
    "heavy ties": FRAME.assign(change=FRAME.change.where(FRAME.index % 16 == 0, 0)),
    "large offset": FRAME.assign(change=1e12 + FRAME.change / 100),
    "fewer rows than columns": pd.DataFrame(np.random.default_rng(0).normal(size=(12, 16))).add_prefix("x"),
    "more components than distinct rows": pd.concat([FRAME[:4]] * 20),
}


@pytest.mark.parametrize("model", QUICK)
@pytest.mark.parametrize("kind", AWKWARD)
def test_an_awkward_table_gives_a_finite_model(drsl, tmp_path, kind, model):
    path = save(tmp_path, AWKWARD[kind])
    drsl("fit", path, "--out", "fitted", *QUICK[model])
    scores = table_of(drsl("score", "fitted", path)).log_likelihood
    assert len(scores) == len(AWKWARD[kind])
    assert np.isfinite(scores).all()


def test_the_markers_of_fitting_hold_when_imputing(drsl, tmp_path):
    marked = FRAME.assign(income=FRAME.income.mask(FRAME.index % 10 == 0, -200))
    path = save(tmp_path, marked)
    drsl("fit", path, "--out", "fitted", "dataset.missing=-200", *QUICK["mixmg"])
    filled = table_of(drsl("impute", "fitted", path))
    pd.testing.assert_frame_equal(filled[marked.income > 0], FRAME[marked.income > 0])
    assert filled.income.between(1000, 5000).all()
    weighted_rows = pd.read_csv(tmp_path / "fitted" / "weights.csv").row
    assert (marked.income[weighted_rows - 1] > 0).all()


def test_a_stray_word_stops_the_fit_with_one_line(tmp_path, capsys):
    path = save(tmp_path, FRAME.to_csv(index=False) + "170,unknown,0.5\n")
    assert main(["fit", str(path), "--out", str(tmp_path / "fitted")]) != 0
    assert "'unknown' on line 82 of table.csv, in column 'income'" in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "fitted" / "model").exists()


def test_a_survey_s_names_and_states_survive_to_the_graph_and_the_samples(drsl, tmp_path):
    rng = np.random.default_rng(0)
    cause = rng.integers(3, size=300)
    effect = np.where(rng.random(300) < 0.85, cause, rng.integers(3, size=300))
    names = ["pain, worst", 'said "no"']
    frame = pd.DataFrame(
        {
            "person": [f"p{row}" for row in range(300)],
            names[0]: np.array(["None", "n/a (yet)", "very bad"])[cause],
            names[1]: np.where(np.arange(300) % 25, np.array(["1", "5", "20"])[effect], ""),
            "site": "north",
        }
    )
    path = save(tmp_path, frame)
    drsl("fit", path, "--out", "graph", "model=skeleton")

    [edge] = pd.read_csv("graph/edges.csv")[["source", "target"]].to_numpy().tolist()
    assert sorted(edge) == names
    assert sorted(networkx.read_graphml("graph/edges.graphml")) == [*names, "site"]
    assert r'"pain, worst" -- "said \"no\""' in (tmp_path / "graph" / "edges.dot").read_text()
    assert set(table_of(drsl("sample", "graph", "-n", 100))[names[0]]) == set(frame[names[0]])
    filled = table_of(drsl("impute", "graph", path))
    assert list(filled[names[1]][::25]) == list(np.array([1, 5, 20])[cause[::25]])
    assert list(filled.person) == list(frame.person)
