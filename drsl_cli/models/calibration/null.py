"""The null distribution of a row's surprise. Its tail is fitted to the bulk, as extremes may be errors."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

_BULK, _TAIL = (0.7, 0.93), 0.04
"""The quantiles of the surprise that set its tail's scale, and the share of the rows in that tail."""
_SHAPE = 0.15
"""Of that generalised Pareto tail. With an exponential one, real tables give too many false discoveries."""
EXCESSES = 2.0 ** np.arange(-3, 24, 0.25)
_MOST_PAIRS, _STRATA = 300, 5


def curve_of(surprises: np.ndarray, size: float) -> np.ndarray:
    """(2, k): rising surprises, and the log of the share of rows beyond each. `size` is the effective one."""
    ranked = np.sort(surprises)
    knots = np.quantile(ranked, 1 - np.geomspace(1, _TAIL, 50))
    ranks = (np.searchsorted(ranked, knots) + np.searchsorted(ranked, knots, "right")) / 2  # Ties count half.
    logs = np.log((size * (1 - ranks / len(ranked)) + 0.5) / (size + 1))
    # An uncertain scale makes the tail longer. A log-density's own tail falls no faster than exp(-x).
    shape = _SHAPE + 1 / (size * np.ptp(_BULK) + 1)
    scale = np.ptp(np.quantile(ranked, _BULK)) * shape / (1 - ((1 - _BULK[1]) / (1 - _BULK[0])) ** shape)
    tail = knots[-1] + max(scale, 1) * EXCESSES, logs[-1] - np.log1p(shape * EXCESSES) / shape
    return np.hstack([[knots, logs], tail])


class RowNull(NamedTuple):
    """Gaps shift a row's surprise, by an amount for each column and each pair, and narrow its spread."""

    pairs: np.ndarray
    """(2, m): columns. A cell tells less beside its twin. A wide table has only each column with itself."""
    effects: np.ndarray
    gap_fractions: np.ndarray
    """(s,): the share of gaps, ascending, at which each of the `curves` (s, 2, k) holds."""
    curves: np.ndarray

    @classmethod
    def of(cls, gaps: np.ndarray, surprises: np.ndarray, curve: Callable, own: int = 0) -> Self:
        """`gaps` (s, n, d) and `surprises` (s, n) are of the same rows, with more and more cells hidden.
        Each pass up to the rows' `own` gets a curve. The later ones are pooled, and split by their gaps."""
        pairs = np.array(np.triu_indices(gaps.shape[2]))
        pairs = pairs if pairs.shape[1] <= _MOST_PAIRS else pairs[:, pairs[0] == pairs[1]]
        features, filled = np.all(gaps[:, :, pairs], axis=2) * 1.0, ~np.all(gaps, axis=2)
        design, changes = (features - features[0])[filled], (surprises - surprises[0])[filled]
        changes = changes.clip(*np.quantile(changes, [0.002, 0.998]))
        ridge = np.diag(np.where(pairs[0] == pairs[1], 0.1, 10))
        null = cls(pairs, np.linalg.solve(design.T @ design + ridge, design.T @ changes), gaps, gaps)
        fractions, adjusted = gaps.mean(axis=2)[filled], null.adjusted(gaps[filled], surprises[filled])
        passes = filled.nonzero()[0]
        later = np.flatnonzero((passes > own) & (fractions > fractions[passes == own].mean()))
        strata = [np.flatnonzero(passes == at) for at in range(own + 1)]
        strata += filter(len, np.array_split(later[np.argsort(fractions[later], kind="stable")], _STRATA))
        means = np.array([fractions[rows].mean() for rows in strata])
        return null._replace(gap_fractions=means, curves=np.array([curve(adjusted[rows]) for rows in strata]))

    def log_p(self, gaps: np.ndarray, surprises: np.ndarray) -> np.ndarray:
        adjusted, fractions = self.adjusted(gaps, surprises), gaps.mean(axis=1)
        strata = np.eye(len(self.gap_fractions))
        weights = np.array([np.interp(fractions, self.gap_fractions, one) for one in strata])
        logs = [np.interp(adjusted, knots, logs, 0) for knots, logs in self.curves]
        return (weights * logs).sum(axis=0) * (fractions < 1)

    def adjusted(self, gaps: np.ndarray, surprises: np.ndarray) -> np.ndarray:
        """Rounded, so that rows which differ by rounding errors alone are ties."""
        effects = np.zeros((gaps.shape[1],) * 2)
        effects[tuple(self.pairs)] = self.effects
        return (surprises.clip(max=1e200) - ((gaps @ effects) * gaps).sum(axis=1)).round(8)
