"""`drsl test` gives what a run with those tests gives, and fits nothing."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from drsl_cli.commands.main import main
from drsl_cli.jobs import fit
from tests.jobs.parts import SavedNormal
from tests.jobs.test_mixmg import run

SAVED = ("model=custom", "model._target_=tests.jobs.parts.SavedNormal", "rounds=2", "tests.neighbours=3")
FIXTURES = Path(__file__).parents[1]


def retest(folder, out, *words):
    assert main(["test", str(folder), *words, "--out", str(out)]) == 0
    return pd.read_csv(out / "results.csv").set_index(["method", "metric"])


@pytest.mark.parametrize(
    "model",
    [
        (*SAVED, "guard=0.05"),
        ("rounds=2", "model.components=[2]", "tests.neighbours=3", "seed=3"),
        ("model=blend", "model.max_components=2", "model.iterations=4", "tests.neighbours=3"),
    ],
    ids=["custom", "mixmg", "blend"],
)
def test_the_figures_are_those_of_a_run_with_the_same_tests(tmp_path, monkeypatch, model):
    tests = "tests=all", "tests.moved=null", "tests.noise=0.5", "tests.delta=0.1"
    expected = run(tmp_path / "whole", *model, *tests)["mean"]
    run(tmp_path / "run", *model)
    monkeypatch.setattr(fit, "fit", pytest.fail)

    found = retest(tmp_path / "run", tmp_path / "out", *tests)["mean"]

    assert set(found.index) == {key for key in expected.index if not key[1].startswith("validation")}
    np.testing.assert_allclose(found, expected[found.index], rtol=1e-6)


def test_a_sweeps_jobs_each_meet_every_severity(tmp_path):
    for seed in (1, 2):
        assert main(["run", "-m", *SAVED, f"seed={seed}", f"hydra.sweep.dir={tmp_path / 'run'}"]) == 0

    found = (
        retest(tmp_path / "run", tmp_path / "out", "tests.noise=0.1,1").sort_index().loc["MLE", "gaussian"]
    )

    curves = found.pivot(index="seed", columns="tests.noise", values="mean")
    assert curves.shape == (2, 2)
    assert (curves[1.0] < curves[0.1]).all()


def test_a_run_of_the_first_release_gives_its_stored_figures_again(tmp_path):
    old = shutil.copytree(FIXTURES / "released/fixtures/wdbc", tmp_path / "old")
    stored = pd.read_csv(old / "results.csv").set_index(["method", "metric"])["mean"]

    found = retest(old, tmp_path / "out")["mean"]["DRSL"]  # The fixture keeps only that model.

    np.testing.assert_allclose(found[stored["DRSL"].index], stored["DRSL"], rtol=1e-6)


def test_a_saved_state_of_version_1_gives_its_stored_figures_again(tmp_path):
    old = shutil.copytree(FIXTURES / "models/fixtures/state-v1", tmp_path / "old")
    stored = pd.read_csv(old / "results.csv").set_index(["method", "metric"])["mean"]

    found = retest(old, tmp_path / "out")["mean"]

    np.testing.assert_allclose(found, stored[found.index], rtol=1e-9)


def test_a_runs_own_tests_are_kept_and_a_changed_model_is_named(tmp_path, monkeypatch, capsys):
    run(
        tmp_path / "run",
        *SAVED,
        "+tests.extra.blur._target_=drsl_cli.evaluation.density.corruptions.GaussianNoise",
    )
    monkeypatch.setattr(SavedNormal, "score_samples", lambda self, X: -(X**2).sum(1))

    found = retest(tmp_path / "run", tmp_path / "out", "+tests.extra.blur.amplitude=0")["mean"]["MLE"]

    assert found["blur"] == found["original"]
    assert "Its code has changed" in capsys.readouterr().err


def test_what_cannot_be_tested_is_refused(tmp_path, capsys):
    def refusal(folder, *words, out=tmp_path / "out"):
        assert main(["test", str(folder), *words, "--out", str(out)]) == 2
        return capsys.readouterr().err

    table, folder = tmp_path / "table.csv", tmp_path / "run"
    pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"]).to_csv(table, index=False)
    file = "dataset=file", f"dataset.path={table}"
    assert "no finished run" in refusal(folder)
    run(folder, *SAVED, *file, "model._target_=tests.jobs.parts.Normal")
    assert "had no state_dict" in refusal(folder)
    run(folder, *SAVED, *file, "test_fraction=0")
    assert "kept no test rows" in refusal(folder)
    run(folder, *SAVED, *file)
    assert "cannot change seed" in refusal(folder, "seed=1")
    assert "would replace the run" in refusal(folder, out=folder)
    assert "would replace the run" in refusal(folder, out=folder / "models")
    assert "holds another run" in refusal(folder, out=shutil.copytree(folder, tmp_path / "other"))
    (folder / "split.csv").write_text("row,part\n1,train\n")
    assert "cannot be found again" in refusal(folder)
    table.write_text(table.read_text() + "1,2\n")
    assert "data has changed" in refusal(folder)
