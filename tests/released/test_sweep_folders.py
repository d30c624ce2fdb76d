"""What the first release stored is reported, and is computed again only where it was corrected."""

import csv
import shlex

import pytest
import yaml

from drsl_cli.commands.composing.config import compose_values
from drsl_cli.commands.main import main
from drsl_cli.datasets.loaders import data_digest
from drsl_cli.jobs.job import plan_job
from drsl_cli.jobs.settings import RunSettings
from drsl_cli.reports.runs import find_runs
from drsl_cli.reports.sections.experiments import group
from drsl_cli.settings import parse
from tests.jobs.driver import REPOSITORY, job_folder, record, rows
from tests.released.conftest import FIXTURES, INTERFACE

COMMANDS = {
    line.rpartition("=")[2]: shlex.split(line)[1:]
    for line in (FIXTURES / "commands.txt").read_text().splitlines()
}


def records(root):
    return {folder.name: record(folder) for folder in root.glob("[!.]*/")}


def means(table):
    return {(row["method"], row["metric"]): float(row["mean"]) for row in table if row["mean"]}


def test_its_sweeps_are_reported_with_their_figures(released):
    assert main(["report", *COMMANDS, "--out", "all"]) == 0

    with (released / "all/report.csv").open(encoding="utf-8") as stream:
        report = list(csv.DictReader(stream))
    assert means(row for row in report if row["dataset"] == "wdbc") == means(rows(released / "wdbc"))
    assert {row["seeds"] for row in report if row["dataset.path"] == "plain.csv"} == {"2"}
    assert {row["recipe"] for row in report if row["dataset"] == "cancer"} == {"paper", "minimax"}
    assert {row["status"] for row in report if row["dataset"] == "mnist"} == {"unavailable"}


def test_its_sweeps_resume_without_new_work(released, capsys):
    name = "wdbc"
    before, table = records(released / name), rows(released / name)

    assert main(COMMANDS[name]) == 0
    assert "Jobs to run: 0." in capsys.readouterr().err
    assert (records(released / name), rows(released / name)) == (before, table)


@pytest.mark.parametrize("name", ["wdbc", "plain"])
def test_the_results_that_are_kept_are_those_of_a_new_run(released, name):
    assert main([*COMMANDS[name], "hydra.sweep.dir=anew", "device=cpu"]) == 0

    assert means(rows(released / "anew")) == pytest.approx(means(rows(released / name)), rel=1e-6)


def test_a_job_keeps_its_key_and_fingerprint(released):
    job = plan_job(compose_values(COMMANDS["wdbc"][2:]))
    folder = job_folder(released / "wdbc", "dataset=wdbc")

    assert (job.key, job.fingerprint) == (folder.name[-12:], record(folder)["fingerprint"])


def test_the_papers_datasets_keep_their_digests():
    for name, digest in INTERFACE["data_digests"].items():
        dataset = yaml.safe_load((REPOSITORY / f"conf/dataset/{name}.yaml").read_bytes())
        assert data_digest(parse(RunSettings, {"dataset": dataset}).dataset) == digest, name


def test_a_new_seed_joins_its_runs_in_one_figure(released):
    assert main([*COMMANDS["plain"], "seed=1,2,3"]) == 0

    (experiment,) = group(find_runs([released / "plain"]))
    assert [[run.seed for run in case.runs] for case in experiment.cases] == [["1", "2", "3"]]


@pytest.mark.parametrize(
    ("name", "corrected"),
    [
        ("network", ["minimax", "paper"]),
        ("plain", ["seed=1", "seed=2"]),
        ("flawed", ["repeats", "wild"]),
        ("unavailable", ["energy", "mnist"]),
    ],
)
def test_corrected_and_failed_jobs_run_again_in_their_folders(released, capsys, name, corrected):
    before = records(released / name)
    # No test may download, and the encoder has an address of its own.
    offline = ["dataset=mnist", "dataset.source.encoder.urls=[]"], ["dataset=energy"]
    for words in offline if name == "unavailable" else [[]]:
        main([*COMMANDS[name], *words])

    after = records(released / name)
    assert after.keys() == before.keys()
    ran = [folder for folder in sorted(after) if (released / name / folder / "run.log").exists()]
    assert len(ran) == len(corrected)
    assert all(word in folder for word, folder in zip(corrected, ran, strict=True))
    assert len(find_runs([released / name])) == len(before)
    assert "different figures" not in capsys.readouterr().err
    assert not list(released.rglob("*.bak"))
