"""G² tests of conditional independence. Each gives the log p-value of a target against several others."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import chdtrc, gammaln

from drsl_cli.network.search.scores.counting import Counts, GSquared, Target, Variables

Test = Callable[[Counts, int, Variables, Sequence[int]], np.ndarray]

_FEW_DEGREES = 4


def chi_squared_test(counts: Counts, target: Target, others: Variables, given: Sequence[int]) -> np.ndarray:
    """The usual test, with degrees of freedom from the non-empty rows and columns of each stratum."""
    found = counts.g_squared(target, others, given)
    return log_p_values(found.statistic, found.dof)


def full_dof_test(counts: Counts, target: int, others: Variables, given: Sequence[int]) -> np.ndarray:
    """The textbook test, which counts empty cells too. It gives up on sparse tables, and finds no edge."""
    strata = counts.sizes[list(given)].prod(dtype=np.float64)
    dof = (counts.sizes[target] - 1) * (counts.sizes[np.asarray(others, dtype=np.int64)] - 1) * strata
    return log_p_values(counts.g_squared(target, others, given).statistic, dof)


def calibrated_test(counts: Counts, target: Target, others: Variables, given: Sequence[int]) -> np.ndarray:
    """The test against a chi-squared law shifted to the mean and variance that G² has under permutation.

    The usual law is off by a little in each sparse cell, which adds up in large tables: it sees dependence
    where cells hold a few rows, and none where most are empty. Small tables keep the usual law.
    """
    return _calibrated(counts.g_squared(target, others, given, null=True))


def resampled_test(counts: Counts, target: Target, others: Variables, given: Sequence[int]) -> np.ndarray:
    """The calibrated test for a bootstrap resample, whose G² exceeds its sample's by about the null mean."""
    found = counts.g_squared(target, others, given, null=True)
    return _calibrated(found._replace(statistic=np.maximum(found.statistic - found.null_mean, 0)))


def _calibrated(found: GSquared) -> np.ndarray:
    large = found.dof > _FEW_DEGREES
    dof = np.where(large, np.maximum(found.null_variance / 2, 1), found.dof)
    statistic = np.where(large, np.maximum(found.statistic - found.null_mean + dof, 0), found.statistic)
    return log_p_values(statistic, dof)


def log_p_values(statistic: np.ndarray, dof: np.ndarray) -> np.ndarray:
    """The log of the chi-squared tail, finite however small. A test with no degrees of freedom gives 0."""
    tail = np.where(dof > 0, chdtrc(dof, statistic), 1.0)
    result = np.log(np.maximum(tail, 1e-300))
    far = tail < 1e-300
    if far.any():
        # The first term of the incomplete gamma function's continued fraction.
        a, x = dof[far] / 2, statistic[far] / 2
        result[far] = a * np.log(x) - x - gammaln(a) - np.log(x - a + 1)
    return result
