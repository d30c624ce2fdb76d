import csv
from importlib import resources

import pytest
import yaml

from drsl_cli.commands.composing.config import compose_values, options
from drsl_cli.commands.main import main
from drsl_cli.datasets.catalog import dataset_names, find_dataset
from drsl_cli.datasets.settings import LabelsDataset, NetworkDataset, source_of
from drsl_cli.errors import UserError
from drsl_cli.jobs.job import plan_job


def jobs_of(capsys, *words):
    assert main(["run", "--cfg", "job", *words]) == 0
    return [plan_job(values) for values in yaml.safe_load_all(capsys.readouterr().out)]


def published(name):
    lines = (resources.files("drsl_cli.reports.published") / name).read_text(encoding="utf-8").splitlines()
    return list(csv.DictReader(line for line in lines if not line.startswith("#")))


@pytest.mark.parametrize("recipe", options("recipe"))
@pytest.mark.parametrize("model", options("model"))
def test_every_model_composes_with_every_recipe(model, recipe):
    own = ["model._target_=tests.jobs.parts.Normal"] * (model == "custom")
    values = compose_values([f"model={model}", f"recipe={recipe}", *own])
    job = plan_job(values)

    assert (job.model, job.columns["recipe"]) == (model, "" if model == "blend" else recipe)
    assert job.dataset == ("asia" if model == "skeleton" else "wdbc")
    assert (len(values["recipe"]) > 1) == (model != "blend")


@pytest.mark.parametrize("name", dataset_names())
def test_every_dataset_composes(name):
    dataset = find_dataset(name)
    model = "skeleton" if isinstance(dataset, NetworkDataset | LabelsDataset) else "mixmg"

    assert plan_job(compose_values([f"dataset={name}", f"model={model}"])).settings.dataset == dataset


def test_every_experiment_has_a_test_here():
    assert options("experiment") == [
        "adversaries",
        "circuit-ablation",
        "circuit-binary",
        "circuit-paper",
        "first",
        "quick",
        "shift-table",
        "skeleton-table",
        "table2",
        "table3",
    ]


@pytest.mark.parametrize(("experiment", "model"), [("table2", "mixmg"), ("table3", "nngbn")])
def test_the_density_tables_have_the_published_rows(capsys, experiment, model):
    jobs = jobs_of(capsys, "-m", f"experiment={experiment}", "experiment.vae_epochs=3")

    assert sorted(job.dataset for job in jobs) == sorted({row["dataset"] for row in published("density.csv")})
    assert {(job.model, job.columns["recipe"], job.settings.reduced) for job in jobs} == {
        (model, "paper", False)
    }
    assert all(job.settings.skip_unavailable for job in jobs)
    assert [job.settings.dataset.vae.epochs for job in jobs if job.dataset == "mnist"] == [3]


def test_the_shift_table_has_seven_shifts_and_the_papers_tests_face_an_attack(capsys):
    jobs = jobs_of(capsys, "experiment=shift-table", "seed=1", "ambiguity=wasserstein", "delta=auto")
    assert sorted(job.columns["shift"] for job in jobs) == options("shift")
    assert len(jobs) == 7
    assert len(jobs_of(capsys, "experiment=shift-table", "shift=ames", "model=blend")) == 5
    assert [job.settings.tests.moved for job in jobs_of(capsys, "experiment=adversaries")] == [0.1] * 3


def test_the_circuits_tables_have_their_datasets(capsys):
    def datasets(name):
        jobs = jobs_of(capsys, f"experiment=circuit-{name}")
        assert {job.model for job in jobs} == {"circuit"}
        return {job.dataset for job in jobs}

    assert datasets("binary") == {"nltcs", "plants", "jester", "dna"}
    assert datasets("paper") >= {"parkinson", "airquality", "energy"}
    assert datasets("ablation") == {"parkinson", "dna"}


def test_the_skeleton_table_has_the_published_rows(capsys):
    jobs = jobs_of(capsys, "-m", "experiment=skeleton-table")
    rows = {(row["dataset"], row["noise"], float(row["noise_level"])) for row in published("skeleton.csv")}

    assert sorted((job.dataset, job.settings.noise, job.settings.noise_level) for job in jobs) == sorted(rows)


def test_the_first_run_compares_over_seeds_offline_unless_one_is_given(capsys):
    jobs = jobs_of(capsys, "experiment=first")

    assert [(job.dataset, job.settings.seed) for job in jobs] == [("wdbc", seed) for seed in range(1, 6)]
    assert {job.columns["recipe"] for job in jobs} == {"minimax"}
    (job,) = jobs_of(capsys, "experiment=first", "seed=9", "recipe=paper")
    assert (job.settings.seed, job.columns["recipe"]) == (9, "paper")


def test_quick_covers_the_papers_models_offline_and_is_marked_as_reduced(capsys):
    jobs = jobs_of(capsys, "experiment=quick")

    assert [job.model for job in jobs] == ["mixmg", "nngbn", "skeleton"]
    assert all(job.settings.reduced and source_of(job.settings.dataset) is None for job in jobs)
    assert jobs[0].settings.rounds < 150


def test_what_the_user_sets_replaces_an_experiments_sweep_over_it(capsys):
    jobs = jobs_of(capsys, "-m", "experiment=table2", "dataset=energy", "seed=1,2")

    assert [(job.dataset, job.settings.seed) for job in jobs] == [("energy", 1), ("energy", 2)]


def test_a_path_without_dataset_file_is_told_what_it_lacks():
    with pytest.raises(UserError, match="Add dataset=file"):
        compose_values(["dataset.path=table.csv"])
