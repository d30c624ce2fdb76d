"""What makes a finished job run again, and what does not."""

import subprocess
import sys
from importlib import metadata

import pytest

from drsl_cli.commands.composing.config import compose_values
from drsl_cli.jobs.job import plan_job
from drsl_cli.jobs.outside_code import outside_code
from tests.jobs.driver import rows, run_toy, sweep_toy

SOURCES = {
    "own_model.py": "import json, numpy\nfrom own_parts.flows import Flow\ndef fit():\n    import own_late\n",
    "own_late.py": "import own_model, not_installed_anywhere\n",
    "own_parts/__init__.py": "",
    "own_parts/flows.py": "from .plain.deeper import layers\nimport drsl_cli.results\nFlow = 1\n",
    "own_parts/plain/deeper/layers.py": "",
    "own_parts/unused.py": "",
}


@pytest.fixture
def own_code(tmp_path, monkeypatch):
    for name, text in SOURCES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", SOURCES)
def test_editing_any_file_that_a_target_imports_runs_the_job_again(own_code, journal, name):
    words = ("steps=1", "+part.steps=[{_target_:own_model.fit}]")
    run_toy(own_code / "out", *words)
    journal.take()
    (own_code / name).write_text(SOURCES[name] + "edited = True\n")

    assert run_toy(own_code / "out", *words) == 0
    assert journal.take() == ([] if "unused" in name else ["7:0"])


def test_the_code_is_the_same_in_a_process_that_has_imported_it(own_code):
    code = outside_code(["own_model.fit"])
    program = "import own_model, drsl_cli.jobs.outside_code as o; print(o.outside_code(['own_model.fit']))"
    other = subprocess.run([sys.executable, "-c", program], cwd=own_code, capture_output=True, text=True)

    assert other.stdout.strip() == str(code)
    assert code["numpy"] == metadata.version("numpy")
    assert not {"json", "drsl_cli"} & code.keys()


def test_editing_the_jobs_own_module_runs_it_again(own_code, journal):
    for edit in ("", "", "# Edited."):
        (own_code / "own_job.py").write_text(f"from tests.jobs.toy import Settings, run\n{edit}")
        assert sweep_toy(own_code / "out", "steps=1", "model.job=own_job") == 0

    assert journal.take() == ["7:0", "7:0"]
    assert len(list((own_code / "out").glob("[!.]*/"))) == 1


def test_a_file_that_a_setting_names_is_hashed_and_never_overwritten(tmp_path, journal, capsys):
    out, table = tmp_path / "out", tmp_path / "held-out.csv"
    for text in ("1", "1", "2"):
        table.write_text(text)
        assert run_toy(out, "steps=1", f"+part.path={table}") == 0
    assert journal.take() == ["7:0", "7:0"]

    assert run_toy(out, f"+part.path={out / 'results.csv'}") == 2
    assert "writes its own files" in capsys.readouterr().err


def test_a_mirror_does_not_count_but_the_way_to_read_the_file_does():
    def fingerprint(*words):
        return plan_job(compose_values(["dataset=energy", *words])).fingerprint

    assert fingerprint("dataset.source.urls=[]", "dataset.source.folder=other") == fingerprint()
    assert fingerprint("+dataset.source.decimal=,") != fingerprint()


@pytest.mark.parametrize("run", [run_toy, sweep_toy])
def test_force_ignores_finished_results_and_checkpoints(tmp_path, journal, monkeypatch, run):
    run(tmp_path)
    before = rows(tmp_path)
    with monkeypatch.context() as patch:
        patch.setenv("TOY_STOP", "interrupt 7:2")
        assert run(tmp_path, "force=true", "checkpoint_seconds=0") == 130
    journal.take()

    assert run(tmp_path, "force=true") == 0
    assert journal.take() == ["7:0", "7:1", "7:2"]
    assert rows(tmp_path) == before
    run(tmp_path)
    assert journal.take() == []
