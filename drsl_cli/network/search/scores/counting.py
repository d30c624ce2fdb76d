"""Counting for independence tests and for BIC, in memory that grows with the rows and not with the tables.

Both rest on one quantity, G²(target, other | given): twice the log-likelihood that `target` gains when
`other` joins `given` among its parents. It is computed for many `others` in one pass over the sorted rows.
"""

import copy
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from drsl_cli.compute.jit import njit
from drsl_cli.errors import UserError
from drsl_cli.network.data import DiscreteData

MAX_STATES = 2**16
"""Codes are kept in 16 bits, which numpy sorts in linear time."""

_LARGE_CELL = 10.0
_N_LOG_N = np.arange(64) * np.log(np.maximum(np.arange(64), 1))


Variables = Sequence[int] | np.ndarray
Target = int | np.ndarray
"""A variable, or a column of codes with an entry for each distinct row."""


class GSquared(NamedTuple):
    statistic: np.ndarray
    dof: np.ndarray
    """Each stratum adds (non-empty rows - 1) (non-empty columns - 1) degrees."""
    null_mean: np.ndarray
    """With `null_variance`, the moments of the statistic when the target is permuted within strata."""
    null_variance: np.ndarray


class Counts:
    """Contingency counts: the distinct rows of a table and their total weights. Only seen states have codes.

    Row i of the table is `columns[:, places[i]]`; its place is -1 if it has no weight.
    """

    def __init__(self, codes: np.ndarray, weights: np.ndarray) -> None:
        used = np.flatnonzero(weights > 0)
        columns = np.array([_rank(column[used]) for column in codes.T])
        order = np.lexsort(columns)
        columns = columns[:, order]
        is_new = np.r_[True, (columns[:, 1:] != columns[:, :-1]).any(axis=0)]
        self.places = np.full(len(codes), -1)
        self.places[used[order]] = np.cumsum(is_new) - 1
        self.columns = np.ascontiguousarray(columns[:, is_new])
        self.weights = np.bincount(self.places[used], weights[used])
        self.total = float(self.weights.sum())
        self.sizes = self.columns.max(axis=1).astype(np.int64) + 1
        # For the kernel: the codes row by row, numbered on through the states of all the variables.
        first_states = (np.cumsum(self.sizes) - self.sizes).astype(np.int32)
        self._rows = np.add(self.columns.T, first_states, order="C")
        self._owners = np.repeat(np.arange(len(self.sizes)), self.sizes)

    @classmethod
    def of(cls, data: DiscreteData, weights: np.ndarray | None = None) -> "Counts":
        return cls(data.codes, row_weights(data, weights))

    def reweighted(self, weights: np.ndarray) -> "Counts":
        """The same distinct rows with other weights, all positive."""
        other = copy.copy(self)
        other.weights, other.total = weights, float(weights.sum())
        return other

    def marginal(self, variable: int) -> np.ndarray:
        return np.bincount(self.columns[variable], self.weights)

    def testable(self) -> np.ndarray:
        """The variables that can show a dependence: not constant, and without a state for each row."""
        return np.flatnonzero((self.sizes > 1) & (self.sizes < self.total))

    def for_each_pair(self, statistic: Callable[[int, np.ndarray], np.ndarray]) -> np.ndarray:
        """A symmetric matrix, from a statistic of one variable against several. Untestable ones get 0."""
        values, testable = np.zeros((len(self.sizes),) * 2), self.testable()
        for position, variable in enumerate(testable):
            values[variable, testable[position + 1 :]] = statistic(variable, testable[position + 1 :])
        return values + values.T

    def g_squared(
        self, target: Target, others: Variables, given: Sequence[int] = (), *, null: bool = False
    ) -> GSquared:
        """G² of the target against each of `others`, which are distinct. `null` asks for its null moments."""
        column = target if isinstance(target, np.ndarray) else self.columns[target]
        keys = np.array([column, *(self.columns[variable] for variable in given)], dtype=np.uint16)
        others = np.asarray(others, dtype=np.int64)
        sums = _g_squared(self._rows, self.weights, self._owners, keys, np.lexsort(keys), others, null)
        return GSquared(*sums[:, others])


def row_weights(data: DiscreteData, weights: np.ndarray | None) -> np.ndarray:
    """Each row's weight as a float, once the table and the weights are known to be fit for counting."""
    if data.codes.size == 0:
        raise UserError("The table has no rows or no columns", "Give a table with data in it")
    if data.sizes.max() > MAX_STATES:
        name = data.names[data.sizes.argmax()]
        raise UserError(f"Column '{name}' has more than {MAX_STATES} states", "Bin it, or leave it out")
    if weights is None:
        return np.ones(len(data.codes))
    weights = np.asarray(weights, dtype=np.float64)
    if weights.shape != (len(data.codes),):
        cause = f"The weights have the shape {weights.shape}, for {len(data.codes)} rows"
        raise UserError(cause, "Give one weight for each row")
    if not np.isfinite(weights).all() or (weights < 0).any() or not weights.any():
        raise UserError("The weights are negative, not finite or all zero", "Give each row a count")
    return weights


def resample(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How often each row comes in a bootstrap resample."""
    return rng.multinomial(max(round(weights.sum()), 1), weights / weights.sum()).astype(float)


def _rank(column: np.ndarray) -> np.ndarray:
    return (np.cumsum(np.bincount(column) > 0) - 1).astype(np.uint16)[column]


@njit(cache=True, nogil=True)
def _g_squared(
    rows: np.ndarray,
    weights: np.ndarray,
    owners: np.ndarray,
    keys: np.ndarray,
    order: np.ndarray,
    others: np.ndarray,
    null: bool,
) -> np.ndarray:
    """Go through each stratum's table one line at a time. A line is the rows with one state of the target.

    Only one line and the stratum's margins are held at a time, with a list of the states that they have met.
    """
    sums = np.zeros((4, rows.shape[1]))
    statistic, dof = sums[0], sums[1]
    line, margin = np.zeros(len(owners)), np.zeros(len(owners))
    in_line, in_margin = np.zeros(len(owners) + 1, np.int64), np.zeros(len(owners) + 1, np.int64)
    line_totals = np.zeros(len(owners))
    line_length = margin_length = lines = 0
    shared_dof = total = 0.0
    for position, row in enumerate(order):
        weight = weights[row]
        line_totals[lines] += weight
        for other in others:
            state = rows[row, other]
            in_line[line_length] = state
            line_length += line[state] == 0
            line[state] += weight

        stratum_ends = position == len(order) - 1
        following = row if stratum_ends else order[position + 1]
        for key in range(1, len(keys)):
            stratum_ends |= keys[key, row] != keys[key, following]
        if not stratum_ends and keys[0, row] == keys[0, following]:
            continue
        for state in in_line[:line_length]:
            statistic[owners[state]] += line[state] * np.log(line[state] / line_totals[lines])
            in_margin[margin_length] = state
            margin_length += margin[state] == 0
            margin[state] += line[state]
            line[state] = 0
        total += line_totals[lines]
        line_length, lines = 0, lines + 1
        if not stratum_ends:
            continue

        for state in in_margin[:margin_length]:
            other = owners[state]
            statistic[other] -= margin[state] * np.log(margin[state] / total)
            dof[other] += lines - 1
            for index in range(lines if null else 0):
                mean, variance = _null_moments(line_totals[index], margin[state], total)
                sums[2, other] += mean
                sums[3, other] += variance
            margin[state] = 0
        shared_dof += lines - 1
        line_totals[:lines] = 0
        margin_length, lines, total = 0, 0, 0.0
    for other in others:
        statistic[other] = max(2 * statistic[other], 0.0)
        dof[other] -= shared_dof
    return sums


@njit(cache=True, nogil=True, error_model="numpy")
def _null_moments(line: float, column: float, total: float) -> tuple[float, float]:
    """What one cell adds to the mean and the variance of G², its count n being hypergeometric.

    The mean is that of 2 n log(n / E n). The variance is approximate: that of the same term less its
    regression on n, which the margins cancel, scaled so that a well-filled table has 2 for each degree.
    """
    line, column, total = np.ceil(line), np.ceil(column), np.ceil(total)
    if max(line, column) >= total:
        return 0.0, 0.0
    expected = line * column / total
    dispersion = (1 - line / total) * (1 - column / total) * total / (total - 1)
    if expected > _LARGE_CELL:
        # Taylor's series about the expected count, to the fourth moment.
        skew = (1 - 2 * line / total) * (1 - 2 * column / total)
        scale = 1 + (dispersion / 2 - skew / 3) / expected
        return dispersion * scale, 2 * dispersion * scale**2
    count, chance = int(max(0.0, line + column - total)), 1.0
    mass = mean = square = covariance = 0.0
    while chance > 1e-9 * mass:
        term = 2 * _N_LOG_N[count]
        mass += chance
        mean += chance * term
        square += chance * term**2
        covariance += chance * term * (count - expected)
        chance *= (line - count) * (column - count) / ((count + 1) * (total - line - column + count + 1))
        count += 1
    mean, square, covariance = mean / mass, square / mass, covariance / mass
    residual = square - mean**2 - covariance**2 / (expected * dispersion)
    return mean - 2 * expected * np.log(expected), max(residual, 0.0) / dispersion
