"""Whatever goes wrong, a folder keeps its model, and no run touches its own input."""

import errno
import shutil
from pathlib import Path

import numpy as np
import pytest

from drsl_cli.commands.main import main
from drsl_cli.datasets.loaders import ASIA
from drsl_cli.jobs.folders.folder import RunFolder
from drsl_cli.jobs.folders.inputs import outputs_of
from drsl_cli.jobs.folders.record import Record
from drsl_cli.jobs.job import plan_job
from drsl_cli.models.folder import load_model
from tests.jobs import toy
from tests.jobs.driver import job_folder, record, rows, run_toy, sweep_toy

QUICK = ("model=mixmg", "rounds=1", "model.components=[1]", "guard=null")


def contents(folder):
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in files.items() if name[0] != "." and name != "run.log"}


def write_table(path, seed=0):
    path.parent.mkdir(exist_ok=True)
    np.savetxt(
        path, np.random.default_rng(seed).normal(size=(40, 2)), delimiter=",", header="u,v", comments=""
    )
    return path


def stage(folder, name):
    """A model in miniature: its manifest names its tensors."""
    files = {"model/model.json": name, f"model/{name}": name, "results.csv": name, "a.csv": name, name: name}
    (folder.start_staging() / "model").mkdir()
    for path, text in files.items():
        (folder.staging / path).write_text(text)
    return Record(status="ok", fingerprint=name, results_version=1, versions={})


def before_each_change(patch, action):
    for real in (Path.replace, Path.rename, Path.unlink):

        def spied(path, *args, real=real, **options):
            action()
            return real(path, *args, **options)

        patch.setattr(Path, real.__name__, spied)


def test_a_kill_at_any_step_of_publishing_leaves_a_whole_model_and_the_next_run_tidies_up(
    tmp_path, monkeypatch
):
    folder, states = RunFolder(tmp_path / "run"), []
    folder.publish(stage(folder, "old"))
    new = stage(folder, "new")
    with monkeypatch.context() as patch:
        before_each_change(
            patch, lambda: states.append(shutil.copytree(folder.path, tmp_path / str(len(states))))
        )
        folder.publish(new)

    models = []
    for state in map(RunFolder, states):
        files = contents(state.path)
        models.append(files["model/model.json"])
        assert f"model/{models[-1].decode()}" in files
        if "results.csv" in files:
            assert files["results.csv"] == files["a.csv"] == models[-1]
        state.publish(stage(state, "next"))
        assert set(contents(state.path).values()) == {b"next", (state.path / "run.json").read_bytes()}
    assert set(models) == {b"old", b"new"}


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
@pytest.mark.parametrize("recorded", [True, False])
def test_an_error_at_any_step_of_publishing_puts_the_earlier_run_back(tmp_path, monkeypatch, error, recorded):
    for step in range(100):
        folder, steps = RunFolder(tmp_path / str(step)), iter(range(-step, 1000))
        folder.publish(stage(folder, "old"))
        if not recorded:  # As with a model that the API saved there.
            (folder.path / "run.json").unlink()
        before, new = contents(folder.path), stage(folder, "new")

        def fail_once(steps=steps):
            if next(steps) == 0:
                raise error

        with monkeypatch.context() as patch:
            before_each_change(patch, fail_once)
            with pytest.raises(type(error)):
                folder.publish(new)
        after = {name: content for name, content in contents(folder.path).items() if ".bak" not in name}
        if after != before:
            break
    # Only the removal of the earlier run's leftovers comes too late to be undone.
    assert step > len(new.files) + 5
    assert {(folder.path / name).read_text() for name in folder.record().files} == {"new"}


@pytest.mark.parametrize(("fault", "message"), [("crash", "the toy broke"), ("method", "no luck")])
def test_a_failed_run_is_shown_and_changes_no_file_of_a_successful_one(tmp_path, capsys, fault, message):
    run_toy(tmp_path)
    before = contents(tmp_path)
    capsys.readouterr()

    assert run_toy(tmp_path, f"fault={fault}", "words=[c]") == 1
    assert contents(tmp_path) == before
    assert message in capsys.readouterr().out


@pytest.mark.parametrize("error", [MemoryError, KeyboardInterrupt])
def test_a_sweep_keeps_the_model_of_a_job_that_it_fails_to_repeat(tmp_path, monkeypatch, error):
    table, root = write_table(tmp_path / "t.csv"), tmp_path / "sweep"
    words = ("dataset=file", f"dataset.path={table}")
    sweep_toy(root, *words)
    folder = job_folder(root, "dataset=file")
    before = contents(folder)
    write_table(table, seed=1)

    def fail(*_):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(toy, "_walk", fail)
        assert sweep_toy(root, *words) == {MemoryError: 1, KeyboardInterrupt: 130}[error]
    after = contents(folder)
    assert (after["model/a.txt"], after["earlier-results.csv"]) == (
        before["model/a.txt"],
        before["results.csv"],
    )
    assert b",ok," not in after.get("results.csv", b"")

    assert sweep_toy(root, *words) == 0
    assert contents(folder).keys() == before.keys()


def test_a_failed_sweep_into_the_folder_of_a_run_keeps_its_model(tmp_path):
    run_toy(tmp_path)

    assert sweep_toy(tmp_path, "fault=crash") == 1
    assert (tmp_path / "model/a.txt").exists()
    assert rows(tmp_path)[0]["status"] == "failed"


def test_a_damaged_model_is_fitted_again(tmp_path):
    out = tmp_path / "out"
    command = ["fit", str(write_table(tmp_path / "t.csv")), "--out", str(out), *QUICK]
    main(command)
    (tensors,) = (out / "model").glob("*.safetensors")
    whole = tensors.read_bytes()
    tensors.write_bytes(whole[::-1])

    assert main(command) == 0
    assert tensors.read_bytes() == whole
    load_model(out)
    foreseen = outputs_of(plan_job(RunFolder(out).config()))
    assert {name.partition("/")[0] for name in record(out)["files"]} <= {
        name.partition("/")[0] for name in foreseen
    }


def test_an_output_of_the_earlier_run_can_be_the_input_of_the_next(tmp_path):
    words = ("--out", str(tmp_path), "model=skeleton", "methods=[HC]", "samples=100")
    main(["fit", str(ASIA), *words])
    sample = (tmp_path / "sample.csv").read_bytes()
    foreseen = outputs_of(plan_job(RunFolder(tmp_path).config()))
    assert {name.partition("/")[0] for name in record(tmp_path)["files"]} <= {
        name.partition("/")[0] for name in foreseen
    }

    assert main(["fit", str(tmp_path / "network.bif"), *words]) == 2
    assert main(["fit", str(tmp_path / "sample.csv"), *words]) == 0
    assert (tmp_path / "sample.csv").read_bytes() == sample
    assert "sample.csv" not in record(tmp_path)["files"]


@pytest.mark.parametrize("name", ["history.csv", "results.csv", "run.log", "model", ".drsl/t.csv"])
@pytest.mark.parametrize("linked", [False, True])
def test_an_input_in_the_place_of_an_output_is_refused_before_any_work(tmp_path, capsys, name, linked):
    out = tmp_path / "out"
    out.mkdir()
    table = write_table(out / name)
    before = table.read_bytes()
    (tmp_path / "link.csv").symlink_to(table)

    assert main(["fit", str(tmp_path / "link.csv" if linked else table), "--out", str(out), *QUICK]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "writes its own files" in line
    assert [path.read_bytes() for path in out.rglob("*") if path.is_file()] == [before]


def test_an_input_may_lie_beside_the_outputs(tmp_path):
    table = write_table(tmp_path / "model/t.csv")

    assert run_toy(tmp_path, "dataset=file", f"dataset.path={table}") == 0
    assert table.exists()


def test_an_output_that_was_not_foreseen_spares_the_input_too(tmp_path):
    table = write_table(tmp_path / "own.txt")
    before = contents(tmp_path)

    assert run_toy(tmp_path, "dataset=file", f"dataset.path={table}", "words=['../own']") == 2
    assert contents(tmp_path) == before


def test_a_sweep_refuses_to_read_its_own_results(tmp_path):
    sweep_toy(tmp_path)
    before = contents(tmp_path)

    assert sweep_toy(tmp_path, "dataset=file", f"dataset.path={tmp_path / 'results.csv'}") == 2
    assert contents(tmp_path) == before
