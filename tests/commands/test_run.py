import os
import sys

import pytest
import torch
import yaml

from drsl_cli.commands.composing.config import compose, hydra_session
from drsl_cli.commands.launching import launch
from drsl_cli.commands.main import main
from tests.jobs.driver import TOY, rows, run_toy, sweep_toy


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sede=1"], "The nearest is 'seed'"),
        (["+colour=red"], "no setting 'colour'"),
        (["dataset=file", "separator=;"], "'dataset.separator'"),
        (["rate=-1"], "rate=-1"),
        (["rate=nan"], "rate=nan"),
        (["seed=many"], "seed=many"),
        (["seed=1,2"], "Add -m"),
        (["seed=${nothing}"], "nothing"),
        (["seed=???"], "seed"),
        (["~dataset"], "dataset"),
        (["dataset=enrgy"], "energy"),
        (["dataset=table.csv"], "dataset.path=FILE"),
        (["dataset=file"], "path"),
        (["dataset=file", "dataset.path=absent.csv"], "absent.csv"),
        (["model=gmm"], "no model 'gmm'"),
        (["model.job=absent"], "No module named 'absent'"),
        (["recipe=best"], "minimax, paper"),
        (["device=gpu"], "device=gpu"),
        (["device=cuda"], "finds no GPU"),
        (["hydra.run.dir="], "no name"),
        (["hydra/launcher=joblib"], "only runs sweeps"),
        (["hydra/sweeper=optuna"], "only runs sweeps"),
        (["objective=walk/position"], "test rows"),
        (["+hydra.callbacks.log._target_=absent.Log"], "callback cannot be built"),
        (["-m", "hydra/sweeper=optuna", "rat=interval(1,2)"], "The nearest is 'rate'"),
        (["-m", "hydra/sweeper=optuna", "rate=interval(1,2)", "seed=-1"], "seed=-1"),
        (["-m", "hydra/sweeper=optuna", "hydra.sweeper.n_trails=2"], "n_trials"),
        (["model=custom", "model._target_=my.Flow", "model.width=64"], "+model.width"),
        (["model=mixmg", "tests.extra.blur._target_=my.Blur"], "+tests.extra.blur._target_"),
        (["model=mixmg", "+learners.Mine._target_=my.Learner"], "learners"),
        (["--config-dir", "absent"], "no folder absent"),
        (["-m", "rate=1,-1"], "rate=-1"),
        (["-m", "dataset=wdbc,enrgy"], "no dataset 'enrgy'"),
        (["-m", "device=cpu,cuda"], "finds no GPU"),
        (["-m", "dataset=mnist,wdbc", "dataset.vae.epochs=1"], "dataset=wdbc"),
        (["-m", "rate=interval(1,2)"], "no list of values"),
        (["-m", "seed=range(0)"], "no list of values"),
        (["-m", "hydra/launcher=basic,joblib"], "one value"),
        (["-m", "hydra/launcher=ray"], "no hydra/launcher 'ray'"),
        (["-m", "hydra/launcher=joblib", "hydra.launcher.n_jobs=many"], "n_jobs"),
        (["-m", "hydra/launcher=submitit_slurm"], "sbatch"),
        (["-m", "hydra.sweep.subdir=${seed}"], "hydra.sweep.subdir"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_mistake_is_refused_in_one_line_before_any_work(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)

    assert main(["run", *TOY, *words]) == 2
    output = capsys.readouterr()
    (line,) = output.err.splitlines()
    assert message in line
    assert output.out == ""
    assert list(tmp_path.iterdir()) == []


def test_the_sweep_flag_may_stand_between_overrides(tmp_path):
    assert main(["run", "seed=1,2", *TOY, "--multirun", f"hydra.run.dir={tmp_path}"]) == 0
    assert [row["seed"] for row in rows(tmp_path)] == ["1", "2"]


@pytest.mark.parametrize("command", [run_toy, sweep_toy])
def test_odd_paths_stay_text(command, tmp_path):
    name = "données [v2], ${seed} (it's 50%)"
    table = tmp_path / f"{name}.csv"
    table.write_text("a\n1\n")

    assert command(tmp_path / name, "dataset=file", f"dataset.path={table}") == 0
    assert rows(tmp_path / name)[0]["dataset.path"] == str(table)
    assert {path.name for path in tmp_path.iterdir()} == {name, table.name}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_need_not_be_unicode(tmp_path):
    table = tmp_path / os.fsdecode(b"caf\xe9.csv")
    table.write_text("a\n1\n")

    assert run_toy(tmp_path / "run", "dataset=file", f"dataset.path={table}") == 0
    assert "caf" in rows(tmp_path / "run")[0]["dataset.path"]


def test_each_run_gets_a_new_folder_by_default(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    main(["run", *TOY])
    main(["run", *TOY])

    assert len(list(tmp_path.glob("outputs/*/*/results.csv"))) == 2


def test_cfg_prints_the_resolved_settings_and_writes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DRSL_DATA", "my ${copies}")
    monkeypatch.delenv("DRSL_CACHE")

    assert main(["run", "--cfg", "job", "seed=3"]) == 0
    values = yaml.safe_load(capsys.readouterr().out)
    assert (values["model"]["name"], values["dataset"]["name"]) == ("mixmg", "wdbc")
    assert (values["seed"], values["recipe"]["name"], values["device"]) == (3, "paper", "auto")
    assert (values["data_dir"], values["cache_dir"]) == ("my ${copies}", "data")
    assert "hydra" not in values
    assert list(tmp_path.iterdir()) == []


def planned(monkeypatch, *overrides, cores, jobs, threads=None):
    monkeypatch.setattr(launch, "available_threads", lambda: cores)
    monkeypatch.setattr(launch.shutil, "which", lambda name: name)
    with hydra_session():
        return launch.plan_launch(compose(overrides), jobs, threads)


@pytest.mark.parametrize(
    ("overrides", "machine", "workers", "threads"),
    [
        ([], {"cores": 16, "jobs": 9}, 1, 16),
        (["hydra/launcher=joblib"], {"cores": 64, "jobs": 100}, 8, 8),
        (["hydra/launcher=joblib"], {"cores": 16, "jobs": 3}, 3, 5),
        (["hydra/launcher=joblib"], {"cores": 16, "jobs": 9, "threads": 8}, 2, 8),
        (["hydra/launcher=joblib", "hydra.launcher.n_jobs=4"], {"cores": 2, "jobs": 9}, 4, 1),
        (["hydra/launcher=joblib", "hydra.launcher.n_jobs=-1"], {"cores": 16, "jobs": 99}, 16, 1),
        (["hydra/launcher=submitit_local"], {"cores": 4, "jobs": 99}, 4, 1),
        (
            ["hydra/launcher=submitit_slurm", "hydra.launcher.cpus_per_task=6"],
            {"cores": 2, "jobs": 9},
            9,
            6,
        ),
    ],
)
def test_workers_share_the_cores(monkeypatch, overrides, machine, workers, threads):
    plan = planned(monkeypatch, *overrides, **machine)

    assert (plan.workers, plan.threads) == (workers, threads)


@pytest.mark.parametrize(("typed", "minutes"), [([], 720), (["hydra.launcher.timeout_min=60"], 60)])
def test_slurm_jobs_get_a_long_timeout_unless_one_is_given(monkeypatch, typed, minutes):
    plan = planned(monkeypatch, "hydra/launcher=submitit_slurm", *typed, cores=2, jobs=2)

    assert plan.config.hydra.launcher.timeout_min == minutes


@pytest.mark.parametrize(
    "words",
    [
        "model=custom model._target_=my.Flow +model.components=3",
        "+tests.extra.blur._target_=my.Blur +tests.extra.blur.width=2 +split.share=1 +ambiguity.tail=1",
    ],
)
def test_a_part_may_take_any_argument(words):
    assert main(["run", "--cfg", "job", *words.split()]) == 0
