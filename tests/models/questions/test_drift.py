import numpy as np
import pytest
from scipy.stats import chi2_contingency, ks_2samp

from drsl_cli.models.questions.drift import _compare_labels, _compare_numbers, find_drift
from drsl_cli.models.reference import Reference
from drsl_cli.tables.schema import Field, Schema

SCHEMA = Schema((Field("size"), Field("visits", "count"), Field("town", "label", tuple("abcdefgh"))))


def rows_of(rng, count, shift=0.0, towns=0.5):
    return np.c_[
        rng.normal(shift, 1, count), rng.poisson(2, count), rng.geometric(towns, count).clip(max=8) - 1
    ]


def drift_of(rng, rows, power=1):
    known = rows_of(rng, 600)
    reference = Reference(
        known, np.full(600, 1 / 600), None, np.sort(known, axis=0), np.array([600, 600]), np.empty((0, 4))
    )
    return find_drift(SCHEMA, reference, rows, rng.random(len(rows)) ** power)


def test_the_tests_are_scipys():
    rng = np.random.default_rng(0)
    known, cells = np.sort(rng.normal(size=900).round(1)), rng.normal(0.1, 1, 700).round(1)
    theirs = ks_2samp(known, cells, method="asymp")
    assert _compare_numbers(known, cells) == (
        pytest.approx(theirs.pvalue, rel=0.1),
        pytest.approx(theirs.statistic),
    )
    known, cells = rng.integers(4, size=300), rng.integers(4, size=200)
    theirs = chi2_contingency([np.bincount(known), np.bincount(cells)])
    assert _compare_labels(known, cells)[0] == pytest.approx(theirs.pvalue)


@pytest.mark.parametrize("count", [1, 30, 2000])
def test_rows_like_the_training_rows_seldom_drift_with_or_without_gaps(count):
    rng = np.random.default_rng(0)
    tables = (
        np.where(rng.random((count, 3)) < turn % 2 * 0.4, np.nan, rows_of(rng, count)) for turn in range(300)
    )
    assert np.mean([bool(drift_of(rng, rows)) for rows in tables]) <= 0.05


def test_repeats_among_measurements_are_no_evidence_of_drift():
    rng = np.random.default_rng(0)
    assert (
        np.mean([bool(drift_of(rng, rows_of(rng, 60).repeat(8, axis=0)).columns) for _ in range(100)]) <= 0.05
    )


def test_drift_names_the_columns_that_changed_the_most_first():
    rng = np.random.default_rng(0)
    assert drift_of(rng, rows_of(rng, 500, shift=0.4, towns=0.15)).columns == ("town", "size")
    unseen = rows_of(rng, 500)
    unseen[:40, 2] = -1
    assert drift_of(rng, unseen).columns == ("town",)
    related_otherwise = drift_of(rng, rows_of(rng, 500), power=2)
    assert (bool(related_otherwise), related_otherwise.columns) == (True, ())
