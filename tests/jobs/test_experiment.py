"""The splits and the tests of the experiment job, through the command line."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp
from scipy.stats import norm
from sklearn.datasets import load_breast_cancer

from drsl_cli.commands.main import main
from tests.commands.test_config import jobs_of
from tests.density.blend.samples import shop
from tests.jobs.test_mixmg import run

NORMAL = ("model=custom", "model._target_=tests.jobs.parts.Normal", "rounds=2", "tests.neighbours=0")


@pytest.fixture
def visits(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"subject": rng.integers(30, size=300), "day": rng.permutation(300)})
    frame[["a", "b"]] = rng.normal(size=(300, 2)) + rng.normal(size=(30, 2))[frame.subject]
    frame.to_csv(tmp_path / "visits.csv", index=False)
    return frame, ("dataset=file", f"dataset.path={tmp_path / 'visits.csv'}", "dataset.columns=[a,b]")


def parts_of(frame, folder):
    listed = pd.read_csv(folder / "split.csv")
    return pd.Series(listed.part.to_numpy(), listed.row - 1).reindex(frame.index, fill_value="test")


def plain_scores(values, parts, part):
    """Of independent normals fitted to the training rows, in standardised units."""
    train, scale = values[parts == "train"], values[parts != "test"].std(axis=0)
    return (norm.logpdf(values[parts == part], train.mean(0), train.std(0)) + np.log(scale)).sum(1)


def test_a_users_density_gets_the_papers_split_scaling_and_worst_case(tmp_path):
    results = run(tmp_path, *NORMAL, "delta=0.1", "tests.delta=0.3")["mean"]

    data = load_breast_cancer(as_frame=True).data
    parts = parts_of(data, tmp_path)
    assert parts.value_counts().to_dict() == {"train": 387, "validation": 96, "test": 86}
    for metric, worst, part in [
        ("original", "worst_case", "test"),
        ("validation", "validation_worst_case", "validation"),
    ]:
        scores = plain_scores(data.to_numpy(), parts, part)
        dual = minimize_scalar(
            lambda t, scores=scores: t * (logsumexp(-scores / t) - np.log(len(scores)) + 0.3),
            bounds=(0.1, 1e3),
        )
        assert results["MLE", metric] == pytest.approx(scores.mean())
        assert results["MLE", worst] == pytest.approx(-dual.fun, rel=1e-4)
    assert results["DRSL", "worst_case"] > results["MLE", "worst_case"]


@pytest.mark.parametrize("words", [["validation.group=subject"], ["split=group", "split.column=subject"]])
def test_no_test_row_is_of_a_subject_that_was_learnt_from(tmp_path, visits, words):
    frame, table = visits
    results = run(tmp_path / "out", *NORMAL, *table, *words)

    parts = parts_of(frame, tmp_path / "out")
    assert (parts.groupby(frame.subject).nunique() == 1).all()
    expected = plain_scores(frame[["a", "b"]].to_numpy(), parts, "test").mean()
    assert results.loc[("MLE", "original"), ["mean", "split"]].tolist() == [pytest.approx(expected), "group"]


def test_a_split_by_time_tests_on_the_last_days(tmp_path, visits):
    frame, table = visits
    run(tmp_path / "out", *NORMAL, *table, "split=time", "split.column=day", "test_fraction=0.25")

    days = frame.day.groupby(parts_of(frame, tmp_path / "out")).agg(["min", "max"])
    assert days.loc[["train", "validation", "test"]].to_numpy().ravel().tolist() == [
        0,
        179,
        180,
        224,
        225,
        299,
    ]


def test_another_file_gives_the_test_rows_by_the_names_of_its_columns(tmp_path, visits):
    frame, table = visits
    later = pd.DataFrame({"b": [1.0, 2.5, np.nan], "a": [0.5, -1.0, 3.0]})
    later.to_csv(tmp_path / "${later}.csv", index=False, sep=";")
    results = run(tmp_path / "out", *NORMAL, *table, "split=file", f"split.path={tmp_path / '${later}.csv'}")

    both = pd.concat([frame[["a", "b"]], later.dropna()], ignore_index=True)
    expected = plain_scores(both.to_numpy(), parts_of(both, tmp_path / "out"), "test")
    assert results.loc[("MLE", "original"), ["mean", "count"]].tolist() == [pytest.approx(expected.mean()), 2]


@pytest.mark.parametrize(
    ("dataset", "split", "file", "options", "column"),
    [
        ("parkinson", "group", "parkinsons_updrs.data", {}, "subject#"),
        ("airquality", "time", "AirQualityUCI.csv", {"sep": ";"}, None),
        ("energy", "time", "energydata_complete.csv", {}, None),
    ],
)
def test_the_papers_datasets_know_their_subjects_and_times(
    tmp_path, real_data, dataset, split, file, options, column
):
    run(tmp_path, *NORMAL, f"dataset={dataset}", f"split={split}", f"data_dir={real_data}")

    frame = pd.read_csv(next((real_data / dataset).glob(f"{file}*")), **options).dropna(how="all")
    parts = parts_of(frame, tmp_path)
    if column:
        assert (parts.groupby(frame[column]).nunique() == 1).all()
    else:  # These files are in the order of time.
        assert parts[parts != parts.shift()].tolist() == ["train", "validation", "test"]


def test_a_test_row_that_has_shifted_far_is_tested_and_a_wild_training_row_is_left_out(tmp_path, visits):
    frame, table = visits
    frame.loc[(frame.day >= 295) | (frame.day == 0), "a"] += 1e4
    frame.to_csv(tmp_path / "visits.csv", index=False)
    results = run(tmp_path / "out", *NORMAL, *table, "split=time", "split.column=day")

    assert results["count"]["MLE", "original"] == 45
    assert results["mean"]["MLE", "original"] < -1e5
    assert len(pd.read_csv(tmp_path / "out/split.csv")) == 254


def test_the_test_file_is_read_with_the_datasets_settings(tmp_path, visits, capsys):
    frame, table = visits
    lines = frame.to_csv(index=False).splitlines()
    for name, rows in {"visits": lines[1:], "test": lines[1:6]}.items():
        (tmp_path / f"{name}.csv").write_text("\n".join([lines[0], "1,1,10,100", *rows]))
    words = "dataset.units=true", "split=file", f"split.path={tmp_path / 'test.csv'}"

    assert run(tmp_path / "out", *NORMAL, *table, *words)["count"]["MLE", "original"] == 5
    assert "copies of 5 test rows" in capsys.readouterr().err


def test_both_methods_get_the_same_random_numbers_and_a_state_of_text_costs_no_figure(tmp_path):
    results = run(tmp_path, *NORMAL, "model._target_=tests.jobs.parts.NoisyNormal", "delta=0")["mean"]

    assert results["DRSL"].equals(results["MLE"])


def test_results_name_what_really_played(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/mine.yaml").write_text(
        "# @package _global_\ndefaults: [custom, _self_]\nmodel: {_target_: tests.jobs.parts.Normal}\n"
    )
    words = "model=mine", "rounds=1", "tests.neighbours=0", "split._target_=tests.jobs.parts.first_rows"
    results = run(tmp_path / "out", "--config-dir", str(tmp_path), *words, "+split._partial_=true").iloc[0]

    assert results[["recipe", "recipe.game.selection", "split"]].tolist() == ["paper", "mean", "custom"]


def test_in_a_sweep_a_users_class_and_its_arguments_go_only_to_the_custom_choice(capsys):
    words = "model=mixmg,custom", "model._target_=sklearn.neighbors.KernelDensity", "+model.bandwidth=2,3"

    models = [job.settings.model for job in jobs_of(capsys, "-m", *words)]

    assert [(own["name"], own.get("bandwidth")) for own in models] == [
        ("mixmg", None),
        ("custom", 2),
        ("custom", 3),
    ]


def test_further_tests_change_no_other_figure_and_noise_sets_the_severity(tmp_path):
    extra = "+tests.extra.blur._target_=drsl_cli.evaluation.density.corruptions.GaussianNoise"
    plain = run(tmp_path / "a", *NORMAL)["mean"]
    more = run(tmp_path / "b", *NORMAL, "tests=all", extra)["mean"]
    harsh = run(tmp_path / "c", *NORMAL, "tests.noise=1")["mean"]

    assert more[plain.index].equals(plain)
    assert {"heavy_tails", "drift", "subpopulation", "blur"} <= set(more["MLE"].index)
    assert harsh["MLE", "gaussian"] < plain["MLE", "gaussian"] - 5
    assert harsh["MLE", "jitter"] == plain["MLE", "jitter"]


def test_a_table_with_labels_and_gaps_takes_every_shift(tmp_path):
    shop(200, gaps=0.1).to_csv(tmp_path / "shop.csv", index=False)
    words = "model=blend", "model.max_components=2", "model.iterations=4", "tests=all", "dataset=file"
    results = run(tmp_path / "out", *words, f"dataset.path={tmp_path / 'shop.csv'}").loc["Blend"]

    assert np.isfinite(results["mean"][["heavy_tails", "drift", "subpopulation"]]).all()
    assert results["count"]["subpopulation"] == 30 + 9 * 3


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["model._target_=null"], "model names no class"),
        (["model._target_=nowhere.Flow"], "PYTHONPATH"),
        (["model._target_=collections.Counter"], "lacks fit and score_samples"),
        (["+model.widht=3"], "Normal() takes no arguments"),
        (["+tests.extra.jitter._target_=builtins.dict"], "cannot be the name of a metric"),
        (["+tests.extra.flat._target_=tests.jobs.parts.Flatten"], "The test 'flat' gave the shape (2580,)"),
        (["model=mixmg"], "Add model=custom"),
        (["+ambiguity.max_weight=2"], "recipe.game.max_weight"),
        (["dataset=nltcs", "split=file", "split.path=rows.csv"], "both name the test rows"),
        (["split=time"], "dataset=wdbc has no times"),
        (["split=file"], "split.path=FILE"),
        (["split=group", "dataset=mnist"], "its own test images"),
    ],
)
def test_a_part_that_cannot_work_is_refused_with_its_cause(tmp_path, capsys, words, cause):
    assert main(["run", *NORMAL, *words, f"hydra.run.dir={tmp_path}"]) == 2
    assert cause in capsys.readouterr().err
