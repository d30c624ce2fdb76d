import csv
import json
import shlex

import numpy as np
import pytest
import yaml
from scipy.stats import norm

from drsl_cli.commands.composing.config import options
from drsl_cli.commands.main import main
from drsl_cli.datasets.loaders import ASIA
from drsl_cli.jobs import skeleton_files
from drsl_cli.jobs.job import plan_job
from tests.jobs.driver import TOY, rows

SMALL_MIXTURE = ("model=mixmg", "model.components=[1]")


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "mes données [1], ${seed}.csv"
    values = np.random.default_rng(0).normal(size=(80, 3))
    np.savetxt(path, values, delimiter=",", header="a,b,c", comments="")
    return path


def settings_of(capsys, table, *words):
    assert main(["fit", str(table), "--out", "out", *words, "--cfg", "job"]) == 0
    return plan_job(yaml.safe_load(capsys.readouterr().out)).settings


@pytest.mark.parametrize("model", ["mixmg", "nngbn"])
def test_a_density_gets_the_robust_preset_which_overrides_can_change(table, capsys, model):
    preset = settings_of(capsys, table, f"model={model}")
    changed = settings_of(capsys, table, "recipe=paper", f"model={model}", "guard=null")

    assert (preset.recipe["name"], preset.guard, preset.test_fraction) == ("minimax", 0.05, 0)
    assert (changed.recipe["name"], changed.guard, changed.test_fraction) == ("paper", None, 0)
    assert preset.dataset.path == table


def test_the_default_is_blend_on_every_row(table, capsys):
    settings = settings_of(capsys, table)
    assert (settings.model["name"], settings.test_fraction) == ("blend", 0)


@pytest.mark.parametrize(
    ("words", "owners"),
    [
        ("fit guard=0.05", "model=custom and model=mixmg and model=nngbn"),
        (
            "fit recipe=paper",
            "model=circuit and model=custom and model=mixmg and model=nngbn and model=skeleton",
        ),
        ("fit +prior.tiers=[a,b]", "model=skeleton"),
        ("fit model=skeleton model.iterations=3", "model=blend"),
        ("run recipe.steps=5", "model=skeleton"),
        ("run model=nngbn dataset.blanks=drop", "model=skeleton"),
    ],
)
def test_another_model_s_setting_is_refused_by_that_model_s_name(table, capsys, words, owners):
    command, *settings = words.split()
    assert main([command, *([str(table), "--out", "out"] if command == "fit" else []), *settings]) == 2
    assert f"which belongs to {owners}. Set " in capsys.readouterr().err


def test_blend_may_share_a_sweep_with_a_model_that_has_a_recipe():
    assert main(["run", "-m", "model=blend,mixmg", "recipe=minimax", "--cfg", "job"]) == 0


def test_every_model_has_a_preset():
    assert options("fit") == options("model")


def test_a_model_without_a_preset_runs_with_its_defaults(table, tmp_path):
    assert main(["fit", "--out", "out", str(table), *TOY]) == 0
    assert rows(tmp_path / "out")[0]["recipe"] == "paper"


def test_the_commands_that_fit_suggests_work(table, tmp_path, capsys):
    assert main(["fit", table.name, "rounds=2", "--out", "my fit", *SMALL_MIXTURE]) == 0

    notes = capsys.readouterr().err.splitlines()
    assert "  my fit/weights.csv: the adversary's weight for each training row" in notes
    for suggestion in notes[notes.index("Next:") + 1 :]:
        assert main(shlex.split(suggestion)[1:]) == 0
    for name, lines in (("scores.csv", 81), ("filled.csv", 81), ("samples.csv", 101)):
        assert len((tmp_path / name).read_text().splitlines()) == lines


def test_the_suggestions_read_the_file_as_the_fit_did(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    values = np.random.default_rng(0).integers(2000, 9000, size=(60, 3))
    lines = ["|".join(f"{cell / 1000:.3f}" for cell in row) for row in values]
    text = "\n".join(["x|y|z", "rent|coût|it's ${seed}", *lines, "???|4.000|4.000"])
    (tmp_path / "filled.csv").write_text(text, encoding="cp850")
    reading = [
        "separator=|",
        "decimal=,",
        "encoding=cp850",
        "header=2",
        "missing=???",
        "exclude=[it's ${seed}]",
    ]
    words = ["rounds=1", *SMALL_MIXTURE, *(f"dataset.{setting}" for setting in reading)]
    assert main(["fit", "filled.csv", "--out=-fit", *words]) == 0

    notes = capsys.readouterr().err.splitlines()
    assert [main(shlex.split(line)[1:]) for line in notes[notes.index("Next:") + 1 :]] == [0] * 6
    expected = norm.logpdf(values[:, :2], values[:, :2].mean(0), values[:, :2].std(0)).sum(1).mean()
    assert np.loadtxt("scores.csv", skiprows=1)[:60].mean() == pytest.approx(expected, abs=0.3)
    assert json.loads((tmp_path / "-fit/model/model.json").read_bytes())["decimal"] == ","
    stored = yaml.safe_load((tmp_path / "-fit/config.yaml").read_bytes())["dataset"]
    assert (stored["exclude"], stored["missing"]) == (["it's ${seed}"], ["???"])
    assert (tmp_path / "filled.csv").read_text(encoding="cp850") == text


def test_a_skeleton_is_learned_by_auto_from_all_the_rows(tmp_path, capsys):
    rng = np.random.default_rng(0)
    rain, coin = rng.random((2, 300)) < 0.5
    wet = rain ^ (rng.random(300) < 0.1)
    table = tmp_path / "weather.csv"
    np.savetxt(table, np.c_[rain, wet, coin], fmt="%d", delimiter=",", header="rain,wet,coin", comments="")

    assert main(["fit", str(table), "--out", str(tmp_path / "out"), "model=skeleton"]) == 0
    with (tmp_path / "out/edges.csv").open() as stream:
        assert [{row["source"], row["target"]} for row in csv.DictReader(stream)] == [{"rain", "wet"}]
    assert {row["method"] for row in rows(tmp_path / "out")} == {"Auto", "Auto+HC", "Auto+Order"}
    assert "edges.csv" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["delta=0.1,0.2"], "several values"),
        (["dataset=energy"], "does not take dataset="),
        (["delta=-1"], "delta=-1"),
        (["--out", ""], "no name"),
    ],
)
def test_mistakes_are_refused_in_one_line(table, tmp_path, capsys, words, message):
    assert main(["fit", str(table), "--out", "out", *words]) == 2

    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert list(tmp_path.iterdir()) == [table]


def test_the_table_names_its_units_and_shows_the_worst_case(table, tmp_path, capsys):
    assert main(["fit", str(table), "--out", "out", "rounds=2", *SMALL_MIXTURE]) == 0

    printed = capsys.readouterr()
    assert "(standardised units)" in printed.out
    worst = {row["method"]: float(row["mean"]) for row in rows(tmp_path / "out") if "worst" in row["metric"]}
    assert f"model/ holds {max(('DRSL+guard', 'MLE+guard'), key=worst.get)}" in printed.err
    means = {row["metric"]: float(row["mean"]) for row in rows(tmp_path / "out") if row["method"] == "DRSL"}
    assert means["validation_worst_case"] < means["validation"]


def test_a_network_file_names_its_graph_and_gets_suggestions_that_work(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    titles = []
    monkeypatch.setattr(skeleton_files, "draw_graph", lambda *_, title, **__: titles.append(title))
    assert main(["fit", str(ASIA), "--out", "out", "model=skeleton", "methods=[HC]"]) == 0

    assert titles == ["HC on asia.bif"]
    notes = capsys.readouterr().err.splitlines()
    assert [main(shlex.split(line)[1:]) for line in notes[notes.index("Next:") + 1 :]] == [0] * 6


def test_the_summary_names_a_wild_cell_that_a_blend_has_put_up_with(tmp_path, capsys):
    values = np.random.default_rng(0).normal(50, 5, (100, 2)).round(1)
    for wild in (False, True):
        values[6, 1] *= 1000**wild
        np.savetxt(tmp_path / "rows.csv", values, "%g", ",", header="in,out", comments="")
        assert main(["fit", str(tmp_path / "rows.csv"), "--out", str(tmp_path / str(wild))]) == 0
        assert (f"The worst is row 7, with '{values[6, 1]:g}' in 'out'" in capsys.readouterr().err) == wild
