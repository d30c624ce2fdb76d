"""Counting for tests of independence and for BIC, in memory that grows with the rows and not with the tables.

Both rest on one quantity, G²(target, other | given): twice the log-likelihood that `target` gains when `other`
joins `given` among its parents. It is computed for many `others` in one pass over the sorted rows.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numba import njit

from drsl_cli.errors import UserError
from drsl_cli.skeleton.data import DiscreteData

MAX_STATES = 2**16
"""Codes are kept in 16 bits, which numpy sorts in linear time."""

_LARGE_CELL = 10.0
_N_LOG_N = np.arange(64) * np.log(np.maximum(np.arange(64), 1))


class Tally:
    """The distinct rows of a table with their total weights, coded by the states that they have."""

    def __init__(self, codes: np.ndarray, weights: np.ndarray) -> None:
        used = weights > 0
        columns = np.array([_rank(column) for column in codes[used].T], dtype=np.uint16)
        order = np.lexsort(columns)
        columns = columns[:, order]
        starts = np.flatnonzero(np.r_[True, (columns[:, 1:] != columns[:, :-1]).any(axis=0)])
        self.columns = np.ascontiguousarray(columns[:, starts])
        self.weights = np.add.reduceat(weights[used][order], starts)
        self.total = float(self.weights.sum())
        self.sizes = self.columns.max(axis=1).astype(np.int64) + 1

    @classmethod
    def of(cls, data: DiscreteData, weights: np.ndarray | None = None) -> "Tally":
        return cls(data.codes, row_weights(data, weights))

    @cached_property
    def rows(self) -> np.ndarray:
        """The codes row by row, numbered on through the states of all the variables."""
        return np.ascontiguousarray(self.columns.T + (np.cumsum(self.sizes) - self.sizes), dtype=np.int32)

    @cached_property
    def owners(self) -> np.ndarray:
        """The variable of each state in `rows`."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def marginal(self, variable: int) -> np.ndarray:
        return np.bincount(self.columns[variable], self.weights)

    def g_squared(
        self, target: int, others: Sequence[int] | np.ndarray, given: Sequence[int] = (), exact: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """G² of `target` against each of `others` (distinct variables), and its degrees of freedom.

        Each stratum of `given` adds (non-empty rows - 1) (non-empty columns - 1) degrees. With `exact` it adds
        instead the mean of its G² over all permutations, which that product only approaches as cells fill up.
        """
        keys = self.columns[[target, *given]]
        others = np.asarray(others, dtype=np.int64)
        statistic, freedom = _g_squared(
            self.rows, self.weights, self.owners, keys, np.lexsort(keys), others, exact
        )
        return statistic[others], freedom[others]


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


def _rank(column: np.ndarray) -> np.ndarray:
    return (np.cumsum(np.bincount(column) > 0) - 1)[column]


@njit(cache=True, nogil=True)
def _g_squared(
    rows: np.ndarray,
    weights: np.ndarray,
    owners: np.ndarray,
    keys: np.ndarray,
    order: np.ndarray,
    others: np.ndarray,
    exact: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Walk the strata's tables line by line, a line being the rows that share a state of the target.

    Only one line and the stratum's margins are held at a time, with a list of the states that they have met.
    """
    statistic, freedom = np.zeros(rows.shape[1]), np.zeros(rows.shape[1])
    line, margin = np.zeros(len(owners)), np.zeros(len(owners))
    in_line, in_margin = np.zeros(len(owners) + 1, np.int64), np.zeros(len(owners) + 1, np.int64)
    line_totals = np.zeros(len(owners))
    line_length = margin_length = lines = 0
    shared_freedom = total = 0.0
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
            statistic[owners[state]] -= margin[state] * np.log(margin[state] / total)
            if not exact:
                freedom[owners[state]] += lines - 1
            elif lines > 1:
                for index in range(lines):
                    freedom[owners[state]] += _null_mean(line_totals[index], margin[state], total)
            margin[state] = 0
        if not exact:
            shared_freedom += lines - 1
        line_totals[:lines] = 0
        margin_length, lines, total = 0, 0, 0.0
    for other in others:
        statistic[other] = max(2 * statistic[other], 0.0)
        freedom[other] -= shared_freedom
    return statistic, freedom


@njit(cache=True, nogil=True, error_model="numpy")
def _null_mean(line: float, column: float, total: float) -> float:
    """The mean of a cell's term 2 n log(n / E n) when its count n is hypergeometric, given the margins."""
    line, column, total = np.ceil(line), np.ceil(column), np.ceil(total)
    mean = line * column / total
    if mean > _LARGE_CELL:
        # Taylor's series about the mean, to the fourth moment.
        spread = (1 - line / total) * (1 - column / total) * total / (total - 1)
        skew = (1 - 2 * line / total) * (1 - 2 * column / total)
        return spread * (1 + (spread / 2 - skew / 3) / mean)
    count = int(max(0.0, line + column - total))
    chance, mass, moment = 1.0, 0.0, 0.0
    while chance > 1e-7 * mass:
        mass += chance
        moment += chance * _N_LOG_N[count]
        chance *= (line - count) * (column - count) / ((count + 1) * (total - line - column + count + 1))
        count += 1
    return max(2 * (moment / mass - mean * np.log(mean)), 0.0)
