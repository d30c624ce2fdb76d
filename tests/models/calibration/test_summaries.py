import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drsl_cli.models.calibration.exclusions import find_exclusions
from drsl_cli.models.calibration.histograms import Histogram
from drsl_cli.models.calibration.sample import Sample
from drsl_cli.models.cells.values import expected_novel
from drsl_cli.tables.schema import Field, Schema


class Uniform:
    """Over labels with three states."""

    def score(self, rows):
        return np.full(len(rows), -rows.shape[1] * np.log(3))


def labels(width):
    return Schema(tuple(Field(f"v{at}", "label", ("a", "b", "c")) for at in range(width)))


def size_of(schema, rows, weight=1.0):
    return Sample.of(rows, np.full(len(rows), weight), schema, Uniform()).counts.sum()


def test_copies_count_only_where_they_come_by_chance():
    rng, numbers = np.random.default_rng(0), Schema(tuple(map(Field, "uvw")))
    assert size_of(labels(3), rng.integers(3, size=(500, 3)) * 1.0) == pytest.approx(500)
    assert size_of(labels(3), rng.integers(3, size=(500, 3)) * 1.0, 0.002) == pytest.approx(500)
    assert size_of(labels(20), rng.integers(3, size=(200, 20)).repeat(3, axis=0) * 1.0) == pytest.approx(200)
    rows = rng.normal(size=(300, 3))
    assert size_of(numbers, rows.repeat(4, axis=0)) == pytest.approx(300)
    assert size_of(numbers, rows, 1000.0) == pytest.approx(300)
    assert size_of(numbers, np.vstack([rows, np.zeros((200, 3))])) == pytest.approx(500)


@given(st.integers(0, 1000))
def test_a_histogram_counts_every_cell_and_holds_no_lone_number(seed):
    rng = np.random.default_rng(seed)
    cells = rng.normal(size=rng.integers(3, 700))
    cells[2:][rng.random(len(cells) - 2) < 0.3] = rng.choice([0, np.nan])
    points, counts, _ = Histogram.of(Field("x"), cells, np.ones(len(cells)))
    np.testing.assert_array_equal(counts.cumsum()[:-2:2], (cells[:, None] < points).sum(axis=0))
    np.testing.assert_array_equal(counts[1:-1:2], (cells[:, None] == points).sum(axis=0))
    assert (counts[0], counts[-2], counts[-1]) == (0, 0, np.isnan(cells).sum())
    assert set(points) & set(cells) <= {0}


def test_only_an_end_on_which_rows_pile_up_is_a_bound():
    rng = np.random.default_rng(0)
    months, visits = rng.integers(1, 13, 400) * 1.0, rng.poisson(1.5, 400) * 1.0
    below, above = np.array(
        [expected_novel(Histogram.of(Field("x"), own, np.ones(400))) for own in (months, visits)]
    ).T
    assert max(*below, above[0]) < 1e-5
    assert above[1] > 0.05


@given(st.integers(0, 1000))
def test_exclusions_are_the_common_pairs_that_no_row_has(seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice(3, (rng.integers(100, 1200), 3), p=rng.dirichlet([3] * 3)).astype(float)
    rows[:, 2] = rows[:, 0] % 2
    rows[rng.random(rows.shape) < 0.1] = np.nan
    rows[rows[:, 0] == 1, 1] = np.nan  # Never seen together, but only because of gaps.
    expected, ones = set(), np.ones(len(rows))
    for (i, j), a, b in itertools.product(itertools.combinations(range(3), 2), range(3), range(3)):
        both = rows[~np.isnan(rows[:, [i, j]]).any(axis=1)]
        first, second = both[:, i] == a, both[:, j] == b
        if not (first & second).any() and first.sum() * second.sum() / len(both) >= 30:
            expected.add((i, a, j, b))
    histograms = [
        Histogram.of(field, cells, ones) for field, cells in zip(labels(3).fields, rows.T, strict=True)
    ]
    assert set(map(tuple, find_exclusions(rows, ones, histograms).tolist())) == expected
