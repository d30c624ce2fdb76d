"""Counting in a table with gaps: each statistic uses the rows that have all of its variables."""

from collections.abc import Sequence

import numpy as np

from drsl_cli.network.data import GAP
from drsl_cli.network.search.scores.counting import Counts, GSquared, Target, Variables


class CountsWithGaps(Counts):
    """In `columns`, a gap of variable j has the code `sizes[j]`."""

    def __init__(self, codes: np.ndarray, weights: np.ndarray) -> None:
        gaps = codes == GAP
        # A gap is one more state, and a further column for each variable says where its gaps are.
        self._wide = Counts(np.hstack([np.where(gaps, codes.max(axis=0) + 1, codes), gaps]), weights)
        n = codes.shape[1]
        self.places, self.weights, self.total = self._wide.places, self._wide.weights, self._wide.total
        self.columns = self._wide.columns[:n]
        self.sizes = self._wide.sizes[:n] - gaps[weights > 0].any(axis=0)

    def reweighted(self, weights: np.ndarray) -> "Counts":
        other = super().reweighted(weights)
        assert isinstance(other, CountsWithGaps)
        other._wide = self._wide.reweighted(weights)
        return other

    def marginal(self, variable: int) -> np.ndarray:
        return super().marginal(variable)[: self.sizes[variable]]

    def g_squared(
        self, target: Target, others: Variables, given: Sequence[int] = (), *, null: bool = False
    ) -> GSquared:
        """By the chain rule: what a variable with its gaps tells, less what its gaps alone tell.

        A row that lacks the target or a given variable is in a stratum whose target is constant.
        """
        n, others = len(self.sizes), np.asarray(others, dtype=np.int64)
        lacking = (self.columns[list(given)] == self.sizes[list(given), None]).any(axis=0)
        if not isinstance(target, np.ndarray):
            target, given = self.columns[target], (*given, n + target)
        found = self._wide.g_squared(
            np.where(lacking, 0, target), np.r_[others, n + others], given, null=null
        )
        return GSquared(*(np.maximum(sums[: len(others)] - sums[len(others) :], 0) for sums in found))


def counts_of(codes: np.ndarray, weights: np.ndarray) -> Counts:
    return CountsWithGaps(codes, weights) if (codes[weights > 0] == GAP).any() else Counts(codes, weights)


def codes_of(counts: Counts) -> np.ndarray:
    """Its distinct rows (rows, n), with `GAP` for a gap."""
    return np.where(counts.sizes == counts.columns.T, GAP, counts.columns.T.astype(np.int32))
