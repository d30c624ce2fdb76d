import csv
from dataclasses import replace
from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from drsl_cli.commands.composing.config import compose_values
from drsl_cli.commands.main import main
from drsl_cli.datasets.loaders import ASIA
from drsl_cli.evaluation.skeleton.settings import ExperimentSettings
from drsl_cli.jobs.skeleton import Settings
from drsl_cli.models.folder import load_model
from drsl_cli.network.bif.reading import read_bif
from drsl_cli.network.search import grasp
from drsl_cli.network.settings import PUBLISHED_METHODS
from drsl_cli.settings import parse
from tests.network.regression.regressions import chain


def run(folder, *overrides):
    assert main(["run", "model=skeleton", f"hydra.run.dir={folder}", *overrides]) == 0
    return pd.read_csv(folder / "results.csv").set_index(["method", "metric"])


def settings_of(*overrides):
    return parse(Settings, compose_values(["model=skeleton", *overrides]))


@pytest.mark.pictures
def test_the_default_job_gives_asias_row_and_its_files(tmp_path):
    results = run(tmp_path, "repeats=2", "noise=huber", "recipe.steps=20")
    assert results.index.is_unique
    assert tuple(results.index.unique("method")) == PUBLISHED_METHODS
    assert set(zip(results.dataset, results.status, results.noise_states, strict=True)) == {
        ("asia", "ok", "own")
    }
    repeats = pd.read_csv(tmp_path / "repeats.csv").groupby(["method", "metric"]).value.mean()
    np.testing.assert_allclose(repeats[results.index], results["mean"])

    edges = pd.read_csv(tmp_path / "edges.csv")
    assert list(edges) == ["source", "target", "score", "in_true_graph"]
    assert edges.equals(pd.read_csv(tmp_path / "graphs/Wass.csv"))
    assert (edges.score > 0.1).all()
    assert nx.read_graphml(tmp_path / "edges.graphml").number_of_edges() == len(edges)
    assert (tmp_path / "graph.png").read_bytes().startswith(b"\x89PNG")
    assert pd.read_csv(tmp_path / "sample.csv").shape == (1000, 8)
    arrows = len(pd.read_csv(tmp_path / "graphs/Wass+HC.csv"))
    assert (
        read_bif(tmp_path / "network.bif").dag.sum()
        == load_model(tmp_path).distribution.network.dag.sum()
        == arrows
    )


def test_a_users_network_is_sampled_like_any_other(tmp_path):
    chosen = ["methods=[kl,hc]", "repeats=2"]
    own = run(tmp_path / "own", "dataset=file", f"dataset.path='{ASIA}'", *chosen)
    assert own["mean"].equals(run(tmp_path / "asia", *chosen)["mean"])


def test_fit_gives_each_edge_once_and_lists_the_screened_rows(tmp_path):
    names = ["a, b", 'say "c"', *(f"v{index}" for index in range(2, 12))]
    codes = chain([3] * 12, 1000, copying=0.9).codes
    codes[:200] = np.random.default_rng(1).integers(3, size=(200, 12))
    with (tmp_path / "table.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([names, *np.array(["None", "NA", "other"])[codes]])
    out = tmp_path / "out"
    assert (
        main(["fit", str(tmp_path / "table.csv"), "--out", str(out), "model=skeleton", "auto.bootstrap=5"])
        == 0
    )

    edges = pd.read_csv(out / "edges.csv")
    assert list(zip(edges.source, edges.target, strict=True)) == list(pairwise(names))
    assert edges.confidence.between(0.5, 1).all()
    screened = pd.read_csv(out / "screened_rows.csv")
    assert len(screened) > 150
    assert (screened.row <= 200).mean() > 0.9
    assert (screened.line == screened.row + 1).all()
    assert load_model(out).schema.names == tuple(names)
    assert set(pd.read_csv(out / "results.csv").metric) == {"edges", "bic_training"}
    assert not (out / "repeats.csv").exists()


def test_a_missing_extra_leaves_no_empty_graph(tmp_path, monkeypatch):
    monkeypatch.setattr(grasp, "find_spec", lambda name: None)
    results = run(tmp_path, "methods=[GRaSP,MMPC]", "repeats=1")
    assert set(results.loc["GRaSP"].status) == {"not installed"}
    assert not (tmp_path / "edges.csv").exists()
    assert {path.stem for path in (tmp_path / "graphs").iterdir()} == {"MMPC"}


@pytest.mark.parametrize(
    ("override", "cause"),
    [("dataset=wdbc", "continuous"), ("methods=[PC]", "'PC'"), ("lambda=-1", "lambda=-1")],
)
def test_a_mistake_gets_one_line(override, cause, tmp_path, capsys):
    assert main(["run", "model=skeleton", f"hydra.run.dir={tmp_path}", override]) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_the_noise_settings_that_were_used_are_the_ones_recorded():
    assert settings_of().noise_level == 0
    assert settings_of("dataset=alarm").noise_states == "new"
    assert settings_of("dataset=alarm", "noise_states=own").noise_states == "own"


def test_the_minimax_config_spells_out_the_defaults():
    composed = settings_of("recipe=minimax", "noise=huber")
    defaults = replace(ExperimentSettings(), noise="huber", noise_states="own")
    assert {key: getattr(composed, key) for key in vars(defaults)} == vars(defaults)


def test_clean_votings_score_is_the_papers(real_data, tmp_path):
    results = run(tmp_path, "dataset=voting", f"data_dir={real_data}", "methods=[HC]")
    assert results["mean"]["HC", "bic"] == pytest.approx(-2456.1, rel=0.02)


def test_a_noise_level_without_a_noise_is_pointed_out(caplog):
    settings_of()
    settings_of("noise=huber", "noise_level=0.3")
    assert not caplog.text
    settings_of("noise_level=0.3")
    assert "no effect" in caplog.text


@pytest.mark.pictures
def test_fit_saves_the_order_search_and_marks_its_arrows_by_the_prior(tmp_path, capsys):
    names, out = ["my age", "b", "c", "d"], tmp_path / "out"
    frame = pd.DataFrame(chain([3] * 4, 1000).codes, columns=names).assign(code=lambda rows: rows.d + 5)
    frame.to_csv(tmp_path / "table.csv", index=False)
    words = ["model=skeleton", "prior.require=b:c", "prior.forbid=[[my age,d],code->d]", "auto.bootstrap=3"]
    assert main(["fit", str(tmp_path / "table.csv"), "--out", str(out), *words]) == 0

    arcs = pd.read_csv(out / "arcs.csv")
    assert list(arcs) == ["source", "target", "direction", "score", "confidence", "direction_confidence"]
    assert arcs.direction.tolist() == ["reversible", "compelled", "compelled", "compelled"]
    assert (arcs.source + ">" + arcs.target).tolist()[1:] == ["b>c", "c>d", "d>code"]
    assert load_model(out).provenance["method"] == "Auto+Order"
    assert (out / "network.png").read_bytes().startswith(b"\x89PNG")
    printed = capsys.readouterr()
    assert printed.out.count("Skeletons") == 1
    assert "'code' repeats 'd'" in printed.err


def test_a_note_says_how_the_saved_model_differs_from_edges_csv(tmp_path, capsys):
    pd.DataFrame(chain([3] * 4, 1000).codes).add_prefix("v").to_csv(tmp_path / "table.csv", index=False)
    words = ["fit", str(tmp_path / "table.csv"), "model=skeleton", "--out"]
    assert main([*words, str(tmp_path / "same")]) == 0
    assert "It keeps" not in capsys.readouterr().err
    assert main([*words, str(tmp_path / "other"), "methods=[Reg,HC]", "threshold=0", "lambda=0"]) == 0
    assert "It keeps 3 of the 6 edges that Reg lists in edges.csv." in capsys.readouterr().err


def test_the_papers_recipe_shuffles_the_columns_and_keeps_their_names(tmp_path):
    chosen = "methods=[HC]", "repeats=8", "control=false"
    shuffled = run(tmp_path / "shuffled", *chosen)["mean"]
    given = run(tmp_path / "given", *chosen, "recipe.column_order=given")["mean"]
    assert shuffled["HC", "f1"] < given["HC", "f1"] - 0.1
    edges = pd.read_csv(tmp_path / "shuffled/edges.csv")
    assert {"bronc", "dysp"} in [set(pair) for pair in zip(edges.source, edges.target, strict=True)]
