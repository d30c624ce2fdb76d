"""The Blend job, from the command line to its files."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer

from drsl_cli.commands.main import main
from drsl_cli.models.folder import load_model
from drsl_cli.tables.split import split_off_test
from tests.density.blend.samples import shop
from tests.jobs.test_mixmg import OTHER_METRICS, PAPER_METRICS, run

SMALL = ("model=blend", "model.max_components=2", "model.iterations=4", "tests.neighbours=10")


def test_the_papers_tests_score_the_papers_rows_in_standardised_units(tmp_path):
    results = run(tmp_path, *SMALL).loc["Blend", "mean"]
    values = load_breast_cancer().data
    learning, test = split_off_test(len(values), 0.15, np.random.RandomState(7))
    expected = load_model(tmp_path).score(values[test]).mean() + np.log(values[learning].std(axis=0)).sum()

    assert set(results.index) == {*PAPER_METRICS, *OTHER_METRICS}
    assert results["original"] == pytest.approx(expected)
    assert results["worst_nb"] < results["average_nb"] < results["original"]
    assert pd.read_csv(tmp_path / "members.csv")["weight"].sum() == pytest.approx(1)


def test_a_mixed_file_takes_the_tests_in_its_numbers(tmp_path):
    shop(200, gaps=0.1).to_csv(tmp_path / "shop.csv", index=False)
    results = run(tmp_path / "out", *SMALL, "dataset=file", f"dataset.path={tmp_path / 'shop.csv'}").loc[
        "Blend"
    ]
    assert results.loc["jitter", "mean"] < results.loc["original", "mean"]
    assert results.loc[["worst_nb", "average_nb"], "mean"].isna().all()
    assert len(load_model(tmp_path / "out").schema.fields) == 8


def test_validating_on_the_latest_rows_moves_weight_to_blunt_members(tmp_path):
    steps = np.random.default_rng(0).normal(size=(600, 3))
    pd.DataFrame(steps.cumsum(axis=0), columns=["a", "b", "c"]).to_csv(
        tmp_path / "walk.csv", index_label="day"
    )
    sharp = []
    for name, setting in {"random": "dataset.exclude=[day]", "latest": "validation.time=day"}.items():
        assert (
            main(["fit", str(tmp_path / "walk.csv"), "--out", str(tmp_path / name), "model=blend", setting])
            == 0
        )
        sharp.append(pd.read_csv(tmp_path / name / "members.csv").query("components >= 16")["weight"].sum())
    assert sharp[0] > sharp[1] + 0.3
