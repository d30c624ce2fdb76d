"""A later release is played by giving the toy model other settings."""

import pytest
from pydantic import Field

from drsl_cli.commands.composing.config import compose_values
from drsl_cli.commands.main import main
from drsl_cli.jobs.folders import corrections
from drsl_cli.jobs.job import plan_job
from drsl_cli.reports.runs import find_runs
from drsl_cli.reports.sections.experiments import group
from drsl_cli.settings import settings
from tests.jobs import toy
from tests.jobs.driver import record, rows, sweep_toy

RELEASED = toy.Settings


def release(monkeypatch, default=0, depth_default=1.5):
    @settings
    class Block:
        names: tuple[str, ...] = ("x",)
        kinds: dict[str, str] | None = None

    @settings
    class Recipe(toy.Recipe):
        depth: float = depth_default

    @settings
    class Later(RELEASED):
        recipe: Recipe
        unused: int | None = default
        block: Block = Field(default_factory=Block)

    monkeypatch.setattr(toy, "Settings", Later)


def job(*words):
    return plan_job(compose_values(words))


def toy_job(**changes):
    values = {"model": {"name": "toy", "job": "tests.jobs.toy"}, "recipe": {"name": "paper"}, "steps": 1}
    values |= {"dataset": {"name": "wdbc", "kind": "wdbc"}, "rate": 1, "words": ["a"], "fault": "none"}
    return plan_job(values | changes)


def job_folders(root):
    return sorted(path.name for path in root.glob("[!.]*/"))


def test_settings_added_at_any_depth_count_only_away_from_their_defaults(monkeypatch):
    before = toy_job()
    release(monkeypatch)

    for same in (toy_job(), toy_job(unused=0, block={"names": ["x"]})):
        assert (same.key, same.fingerprint) == (before.key, before.fingerprint)
    changes = [{"unused": 1}, {"unused": None}, {"recipe": {"name": "paper", "depth": 2}}]
    changes += [{"block": {"names": []}}, {"block": {"kinds": {"a": "b"}}}, {"block": {"kinds": {"a": "c"}}}]
    assert len({before.key, *(toy_job(**change).key for change in changes)}) == 1 + len(changes)


def test_a_changed_default_of_a_released_setting_changes_the_fingerprint(monkeypatch):
    before = toy_job()

    @settings
    class Later(RELEASED):
        seed: int = 8

    monkeypatch.setattr(toy, "Settings", Later)
    assert toy_job().fingerprint != before.fingerprint
    assert toy_job(seed=7).fingerprint == before.fingerprint


def test_a_mirror_does_not_count_but_the_way_to_read_the_file_does():
    plain = job("dataset=energy")
    mirrored = job("dataset=energy", "dataset.source.urls=[]", "dataset.source.folder=other")

    assert (mirrored.key, mirrored.fingerprint) == (plain.key, plain.fingerprint)
    assert job("dataset=energy", "+dataset.source.decimal=,").fingerprint != plain.fingerprint


def test_a_new_setting_repeats_no_job_and_splits_no_report(tmp_path, journal, monkeypatch, capsys):
    sweep_toy(tmp_path, "steps=1", "seed=1,2")
    journal.take()
    release(monkeypatch)

    assert sweep_toy(tmp_path, "steps=1", "seed=1,2,3") == 0
    assert journal.take() == ["3:0"]
    assert len(job_folders(tmp_path)) == 3
    assert main(["report", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert "3 seeds" in printed
    assert "unused" not in printed


def test_a_sweep_over_a_new_setting_takes_the_old_run_for_its_default(tmp_path, journal, monkeypatch):
    sweep_toy(tmp_path, "steps=1")
    release(monkeypatch)
    sweep_toy(tmp_path, "steps=1", "+unused=0,1,null")
    sweep_toy(tmp_path, "steps=1", "seed=1")

    assert len(journal.take()) == 4
    seeds = {found.settings["unused"]: len(found.cases[0].runs) for found in group(find_runs([tmp_path]))}
    assert seeds == {"0": 2, "1": 1, "": 1}


def test_a_changed_default_of_a_later_setting_repeats_the_job(tmp_path, journal, monkeypatch):
    release(monkeypatch)
    sweep_toy(tmp_path, "steps=1")
    journal.take()
    release(monkeypatch, depth_default=2.5)

    sweep_toy(tmp_path, "steps=1", "+recipe.depth=1.5")
    assert journal.take() == []
    sweep_toy(tmp_path, "steps=1")
    assert journal.take() == ["7:0"]
    assert rows(tmp_path)[0]["recipe.depth"] == "2.5"


def test_a_correction_repeats_only_its_jobs_and_in_their_old_folders(tmp_path, journal, monkeypatch):
    sweep_toy(tmp_path, "steps=1", "seed=1,2", "rate=0.5")
    before = job_folders(tmp_path)
    journal.take()
    release(monkeypatch)
    entry = corrections.Correction(9, lambda values: values["seed"] == 2, new_defaults=("rate",))
    monkeypatch.setattr(corrections, "CORRECTIONS", [entry])

    sweep_toy(tmp_path, "steps=1", "seed=1", "rate=0.5")
    for _ in range(2):
        sweep_toy(tmp_path, "steps=1", "seed=2", "rate=0.9", "+unused=1")
    assert journal.take() == ["2:0"]
    assert job_folders(tmp_path) == before
    assert [record(tmp_path / name)["results_version"] for name in before] == [1, 9]


def test_a_corrected_job_prefers_the_folder_that_had_its_own_values(tmp_path, monkeypatch):
    sweep_toy(tmp_path, "steps=1", "rate=0.5,0.9")
    release(monkeypatch)
    monkeypatch.setattr(corrections, "CORRECTIONS", [corrections.Correction(9, bool, new_defaults=("rate",))])

    sweep_toy(tmp_path, "steps=1", "rate=0.9", "+unused=1")
    assert [record(tmp_path / name)["results_version"] for name in job_folders(tmp_path)] == [1, 9]


@pytest.mark.parametrize(
    ("words", "version"),
    [
        ("dataset=energy", 1),
        ("model=nngbn", 1),
        ("model=skeleton recipe=minimax", 2),
        ("model=nngbn dataset=mnist", 2),
        ("model=skeleton", 2),
        ("model=blend", 3),
        (f"model=skeleton recipe=minimax dataset=file dataset.path={__file__}", 3),
        (f"dataset=file dataset.path={__file__}", 3),
    ],
)
def test_the_kinds_of_job_that_were_corrected(words, version):
    assert job(*words.split(" ", 3)).results_version == version
