"""Hydra's callbacks, sweepers and launchers, and the objective that a job returns to them."""

import importlib
import struct
from pathlib import Path

import pytest
import yaml
from hydra.core.plugins import Plugins
from tensorboardX.proto.event_pb2 import Event

from drsl_cli.commands.composing.config import compose_values
from drsl_cli.commands.launching.execute import run_values
from drsl_cli.commands.main import main
from tests.jobs.driver import REPOSITORY, TOY, job_folder, record, rows, run_toy, sweep_toy

RECORDER = "+hydra.callbacks.log._target_=hydra_plugins.own_plugins.Recorder"
OPTUNA = ("hydra/sweeper=optuna", "steps=1", "tuned=true")


@pytest.fixture
def seen(monkeypatch):
    """What the plug-ins of tests/jobs/plugins have noted."""
    monkeypatch.syspath_prepend(Path(__file__).parent / "plugins")
    module = importlib.import_module("hydra_plugins.own_plugins")
    for plugin in (module.OwnLauncher, module.OwnSweeper):
        Plugins.instance().register(plugin)
    module.seen.clear()
    return module.seen


def best(root):
    return yaml.safe_load((root / "optimization_results.yaml").read_text())


def rates(root):
    return sorted({float(row["rate"]) for row in rows(root) if row["status"] == "ok"})


def test_a_single_run_fires_each_hook_once_also_when_it_has_finished(tmp_path, seen, journal):
    for _ in range(2):
        assert run_toy(tmp_path, RECORDER, "tuned=true", "rate=2") == 0

    assert seen == ["run", str(tmp_path), 2, "run end"] * 2
    assert len(journal.take()) == 3


@pytest.mark.parametrize(("fault", "status"), [("crash", 1), ("refusal", 2)])
def test_a_callback_hears_of_a_failure(tmp_path, seen, capsys, fault, status):
    assert run_toy(tmp_path, RECORDER, f"fault={fault}") == status

    assert seen == ["run", str(tmp_path), "failed", "run end"]
    assert "Error executing job" not in capsys.readouterr().err


def test_a_sweep_fires_each_hook_once_for_new_and_finished_jobs(tmp_path, seen):
    root = tmp_path / "a sweep, it's [1]"
    sweep_toy(root, "tuned=true", "rate=2")
    finished = job_folder(root, "dataset=wdbc")

    assert sweep_toy(root, RECORDER, "tuned=true", "rate=2,3") == 0
    assert seen == ["multirun", str(finished), 2, str(job_folder(root, "rate=3")), 3, "multirun end"]


def test_fit_fires_the_hooks_and_a_broken_callback_is_only_a_warning(tmp_path, seen, capsys):
    (tmp_path / "t.csv").write_text("a\n1\n")
    broken = "+hydra.callbacks.other._target_=hydra_plugins.own_plugins.Broken"

    assert main(["fit", str(tmp_path / "t.csv"), "--out", str(tmp_path / "out"), *TOY, RECORDER, broken]) == 0
    assert seen == ["run", str(tmp_path / "out"), None, "run end"]
    assert "Broken.on_job_start raised KeyError" in capsys.readouterr().err


@pytest.mark.parametrize(("objective", "value"), [("validation_cost", -2), ("rival/validation", 20)])
def test_the_objective_is_chosen_without_running_again(tmp_path, seen, journal, objective, value):
    run_toy(tmp_path, "tuned=true", "rate=2")
    run_toy(tmp_path, "tuned=true", "rate=2", f"objective={objective}", RECORDER)

    assert seen[2] == value
    assert len(journal.take()) == 3


def test_a_skeletons_objective_is_the_held_out_bic_of_its_first_dag(tmp_path, seen):
    words = ("model=skeleton", "methods=[MMPC,MMPC+HC]", "repeats=1", "samples=100", "noise=huber")
    assert main(["run", *words, "control=false", RECORDER, f"hydra.run.dir={tmp_path}"]) == 0

    assert [seen[2]] == [float(row["mean"]) for row in rows(tmp_path) if row["metric"] == "bic_contaminated"]


def test_a_launcher_plugin_gets_the_unfinished_jobs_in_one_call(tmp_path, seen):
    assert sweep_toy(tmp_path, "hydra/launcher=own", "fault=none,crash,extra") == 1
    assert sweep_toy(tmp_path, "hydra/launcher=own", "fault=none,crash,extra", "seed=7,8") == 1

    assert seen == [3, 4]
    assert sorted(record(tmp_path)["jobs"].values()) == ["failed"] * 2 + ["ok"] * 4


def test_a_launcher_that_gives_up_loses_only_the_job_that_cannot_start(tmp_path, seen, monkeypatch):
    monkeypatch.setattr("hydra_plugins.own_plugins.stops", {1: 1, 2: 0})
    assert sweep_toy(tmp_path, "hydra/launcher=own", "seed=1,2,3,4") == 1

    assert seen == [4, 1, 2]
    assert [row["status"] for row in rows(tmp_path)] == ["ok", "failed", "ok", "ok"]
    assert "a worker was lost" in rows(tmp_path)[1]["note"]


def test_a_sweeper_plugin_gets_each_objective_and_a_repeated_trial_runs_once(tmp_path, seen, capsys):
    assert sweep_toy(tmp_path, "hydra/sweeper=own", "hydra/launcher=own", "tuned=true") == 1

    assert seen == [2, [1, None, 2], 1, [2, 3]]
    assert rates(tmp_path) == [1, 2, 3]
    assert "Bad setting rate=-1" in capsys.readouterr().err


def test_optuna_maximises_and_the_same_command_repeats_no_trial(tmp_path, journal, capsys):
    words = (*OPTUNA, "rate=interval(1,2)", "hydra.sweeper.n_trials=3")
    assert sweep_toy(tmp_path, *words) == 0

    assert len(rates(tmp_path)) == len(journal.take()) == 3
    assert best(tmp_path)["best_value"] == best(tmp_path)["best_params"]["rate"] == rates(tmp_path)[-1]
    assert "walk" in capsys.readouterr().out
    assert sweep_toy(tmp_path, *words, "hydra.sweeper.direction=minimize") == 0
    assert journal.take() == []
    assert best(tmp_path)["best_value"] == rates(tmp_path)[0]


@pytest.mark.parametrize("last", ["crash", "none"])
def test_optuna_searches_a_presets_params_and_goes_on_after_failed_trials(tmp_path, monkeypatch, last):
    # Optuna walks its grid in a random order, and ends otherwise if the last trial fails.
    monkeypatch.setattr("random.choice", max if last == "crash" else min)
    (tmp_path / "conf/experiment").mkdir(parents=True)
    (tmp_path / "conf/experiment/tune.yaml").write_text(
        "# @package _global_\ndefaults:\n  - override /hydra/sweeper: optuna\n"
        "  - override /hydra/sweeper/sampler: grid\n"
        "hydra:\n  mode: MULTIRUN\n  sweeper:\n    params:\n      fault: crash,none\n      rate: 9\n"
    )
    (tmp_path / "conf/model").symlink_to(Path(TOY[1], "model"))
    words = ("model=toy", "experiment=tune", "tuned=true", "rate=1,2", f"hydra.sweep.dir={tmp_path / 'out'}")

    assert main(["run", "--config-dir", str(tmp_path / "conf"), *words]) == 1
    assert sorted(record(tmp_path / "out")["jobs"].values()) == ["failed", "failed", "ok", "ok"]
    assert (tmp_path / "out/optimization_results.yaml").exists() == (last == "none")
    if last == "none":
        assert best(tmp_path / "out")["best_params"] == {"fault": "none", "rate": 2}


@pytest.mark.parametrize(
    ("word", "status", "message"), [("fault=crash", 1, "the toy broke"), ("tuned=false", 2, "to maximise")]
)
def test_a_search_that_can_find_nothing_says_why(tmp_path, capsys, word, status, message):
    assert sweep_toy(tmp_path, *OPTUNA, "rate=interval(1,2)", "hydra.sweeper.n_trials=2", word) == status

    assert message in capsys.readouterr().err.splitlines()[-1]
    assert len(record(tmp_path)["jobs"]) == 2


def test_plain_values_run_alone_or_as_a_sweep(tmp_path, journal):
    search = f"hydra.searchpath=['file://{TOY[1]}']"
    values = compose_values([search, "model=toy", "steps=1"])
    labelled = [(f"seed={seed}", values | {"seed": seed}) for seed in (1, 2)]

    assert run_values(labelled[:1], tmp_path / "one") == run_values(labelled, tmp_path / "two") == 0
    assert (
        rows(tmp_path / "one") == rows(job_folder(tmp_path / "two", "seed=1")) == rows(tmp_path / "two")[:1]
    )
    assert run_values([*labelled, ("bad", values | {"fault": "crash"})], tmp_path / "two") == 1
    assert journal.take() == ["1:0", "1:0", "2:0"]


def scalars(folder):
    """An event file is records of a length, its checksum, an event and its checksum."""
    (path,) = folder.glob("tensorboard/events*")
    content, found = path.read_bytes(), {}
    while content:
        (size,) = struct.unpack_from("<Q", content)
        for value in Event.FromString(content[12 : 12 + size]).summary.value:
            found.setdefault(value.tag, []).append(value.simple_value)
        content = content[16 + size :]
    return found


def test_the_tensorboard_example_logs_a_real_run(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / "examples")
    words = ("rounds=2", "model.components=[1]", "tests.neighbours=0", f"hydra.run.dir={tmp_path}")
    for _ in range(2):
        assert main(["run", *words, "+hydra.callbacks.board._target_=tensorboard_callback.TensorBoard"]) == 0

    logged = scalars(tmp_path)
    means = {f"{row['metric']}/{row['method']}": float(row["mean"]) for row in rows(tmp_path) if row["mean"]}
    assert {tag: logged[tag][0] for tag in means} == pytest.approx(means, rel=1e-6)
    assert logged["objective"] == logged["validation/DRSL"]
    assert any(len(curve) > 1 for tag, curve in logged.items() if tag.startswith("rounds/DRSL"))
