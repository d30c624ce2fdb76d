import tracemalloc
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from drsl_cli.errors import UserError
from drsl_cli.network.search.scores.counting import MAX_STATES, Counts
from tests.network.samples import small_tables, table


def scipy_g_squared(codes, x, y, conditions):
    strata = np.unique(codes[:, conditions], axis=0, return_inverse=True)[1].ravel()
    tests = [
        stats.chi2_contingency(
            stats.contingency.crosstab(*codes[strata == stratum][:, [x, y]].T).count,
            correction=False,
            lambda_="log-likelihood",
        )
        for stratum in np.unique(strata)
    ]
    return sum(test.statistic for test in tests), sum(test.dof for test in tests)


@given(small_tables(), st.integers(0, 2))
def test_g_squared_and_its_freedom_are_scipys_summed_over_strata(data, conditions):
    conditions = [1, 3][:conditions]
    found = np.column_stack(Counts.of(data).g_squared(2, [4, 0], conditions)[:2])
    expected = [scipy_g_squared(data.codes, 2, other, conditions) for other in (4, 0)]
    np.testing.assert_allclose(found, expected, atol=1e-9)


@given(small_tables(), st.booleans())
def test_integer_weights_are_repeated_rows(data, null):
    weights = np.arange(1, len(data.codes) + 1) % 4
    repeated = data.take(np.repeat(np.arange(len(weights)), weights))
    np.testing.assert_array_equal(
        Counts.of(data, weights).g_squared(0, [1, 2], [3], null=null),
        Counts.of(repeated).g_squared(0, [1, 2], [3], null=null),
    )


def test_the_null_mean_is_the_mean_over_every_permutation():
    x, y = np.array([0, 0, 0, 1, 1, 2]), np.array([0, 1, 0, 0, 2, 0])
    every = [scipy_g_squared(np.column_stack([x, order]), 0, 1, [])[0] for order in set(permutations(y))]
    found = Counts.of(table(np.column_stack([x, y]))).g_squared(0, [1], null=True)
    assert found.null_mean[0] == pytest.approx(np.mean(every), rel=1e-5)


@pytest.mark.parametrize("rows", [20, 45, 70, 200, 5000])
def test_the_null_mean_follows_the_hypergeometric_law_in_small_and_large_cells(rows):
    codes = (np.random.default_rng(rows).random((rows, 2)) < [0.3, 0.45]).astype(int)
    expected = 0.0
    for line in np.bincount(codes[:, 0]):
        for column in np.bincount(codes[:, 1]):
            counts = np.arange(1, rows + 1)
            chances = stats.hypergeom.pmf(counts, rows, line, column)
            expected += chances @ (2 * counts * np.log(counts * rows / (line * column)))
    assert Counts.of(table(codes)).g_squared(0, [1], null=True).null_mean[0] == pytest.approx(
        expected, rel=5e-3
    )


@pytest.mark.parametrize("states", [5, 15, 40])
def test_the_null_variance_is_close_to_that_of_permutations(states):
    rng = np.random.default_rng(states)
    counts = Counts.of(table(np.column_stack([rng.integers(states, size=(400, 2)), np.arange(400)])))
    shuffled = [counts.g_squared(rng.permutation(counts.columns[0]), [1]).statistic[0] for _ in range(2000)]
    assert counts.g_squared(0, [1], null=True).null_variance[0] == pytest.approx(np.var(shuffled), rel=0.2)


def test_memory_does_not_grow_with_the_table():
    counts = Counts.of(table(np.random.default_rng(0).integers(100, size=(2000, 8))))
    counts.g_squared(0, [1])
    tracemalloc.start()
    counts.g_squared(0, [1], range(2, 8), null=True)  # 100 ** 8 cells
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500_000


@pytest.mark.parametrize("weights", [[1, 1], [[1, 1, 1]], [1, -1, 1], [0, 0, 0], [1, np.nan, 1]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(UserError, match="weights"):
        Counts.of(table([[0], [1], [1]]), np.array(weights))


def test_too_many_states_are_refused_by_name():
    with pytest.raises(UserError, match="'vserial'"):
        Counts.of(table(pd.DataFrame({"serial": range(MAX_STATES + 1)})))
