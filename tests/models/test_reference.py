import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2

from drsl_cli.models.balance import balancing_weights
from drsl_cli.models.exclusions import find_exclusions
from drsl_cli.models.reference import independent_rows
from drsl_cli.tables.schema import Field, Schema
from drsl_cli.tables.table import Table

LABELS = Schema(tuple(Field(name, "label", ("a", "b", "c")) for name in "uvw"))
NUMBERS = Schema(tuple(map(Field, "uvw")))


def test_copies_count_among_labels_and_not_among_measurements():
    rng = np.random.default_rng(0)
    assert independent_rows(LABELS, rng.integers(3, size=(500, 3)).astype(float)) == 500
    rows = rng.normal(size=(300, 3))
    assert independent_rows(NUMBERS, rows.repeat(4, axis=0)) == pytest.approx(300)
    assert independent_rows(NUMBERS, rows, np.full(300, 1000.0)) == pytest.approx(300)
    assert independent_rows(NUMBERS, np.vstack([rows, np.zeros((200, 3))])) == pytest.approx(301)


class Lengths:
    def surprise(self, rows):
        return np.square(rows).sum(axis=1)


@pytest.mark.parametrize("refitted", [Lengths(), None])
def test_balanced_rows_give_a_tails_share_more_closely_and_without_bias(refitted):
    rng, plain, balanced = np.random.default_rng(0), [], []
    for _ in range(100):
        rows = rng.normal(size=(400, 3))
        in_tail = Lengths().surprise(rows[:80]) > chi2.isf(0.05, 3)
        plain.append(in_tail.mean())
        balanced.append(in_tail @ balancing_weights(rows[:80], rows, refitted))
    assert np.std(balanced) < 0.9 * np.std(plain)
    assert np.mean(balanced) == pytest.approx(0.05, abs=0.005)


@given(st.integers(0, 1000))
def test_exclusions_are_the_common_pairs_that_no_row_has(seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice(3, (rng.integers(100, 900), 3), p=rng.dirichlet([3] * 3)).astype(float)
    rows[:, 2] = rows[:, 0] % 2
    rows[rng.random(rows.shape) < 0.1] = np.nan
    rows[rows[:, 0] == 1, 1] = np.nan  # Never seen together, but only because of gaps.
    expected = set()
    for (i, j), a, b in itertools.product(itertools.combinations(range(3), 2), range(3), range(3)):
        both = rows[~np.isnan(rows[:, [i, j]]).any(axis=1)]
        first, second = both[:, i] == a, both[:, j] == b
        if not (first & second).any() and first.sum() * second.sum() / len(both) >= 30:
            expected.add((i, a, j, b))
    assert set(map(tuple, find_exclusions(Table(LABELS, rows), rows, len(rows)).tolist())) == expected
