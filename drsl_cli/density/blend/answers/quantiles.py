"""Quantiles of one numeric gap, whose exact distribution is a mixture of Student t's in two views."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, stdtr

from drsl_cli.density.blend.ensemble import Ensemble, Reading
from drsl_cli.density.blend.views import View

_NEGLIGIBLE_SHARE = 1e-8
_TOLERANCE = 1e-7
"""Of the probability below a quantile."""
_MOST_STEPS = 100


@dataclass(frozen=True, eq=False)
class _Terms:
    """The components of one view that matter, as flat lists of equal length."""

    view: View
    rows: np.ndarray
    shares: np.ndarray
    centres: np.ndarray
    scales: np.ndarray
    freedom: np.ndarray

    def below(self, points: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """(2, n): their probability below each `wanted` row's point, and their density at it."""
        kept = wanted[self.rows]
        rows, shares, scales, freedom = (
            self.rows[kept],
            self.shares[kept],
            self.scales[kept],
            self.freedom[kept],
        )
        t = (self.view.forward(points[:, None])[rows, 0] - self.centres[kept]) / scales
        logs = (
            gammaln((freedom + 1) / 2) - gammaln(freedom / 2) - (freedom + 1) / 2 * np.log1p(t * t / freedom)
        )
        densities = (
            np.exp(logs + self.view.log_slopes(points[:, None])[rows, 0]) / scales / np.sqrt(np.pi * freedom)
        )
        return np.array(
            [np.bincount(rows, shares * part, len(points)) for part in (stdtr(freedom, t), densities)]
        )


def quantiles(
    ensemble: Ensemble, reading: Reading, column: int, levels: Sequence[float], span: tuple[float, float]
) -> np.ndarray:
    """(n, levels) for a numeric column that is a gap in every row. They stay within `span`."""
    terms, count = _terms(ensemble, reading, column), len(reading.rows)
    middle = sum(
        np.bincount(t.rows, t.shares * t.view.backward(t.centres, 0).clip(*span), count) for t in terms
    )
    result = np.empty((count, len(levels)))
    for index, level in enumerate(levels):
        result[:, index] = _root(terms, level, np.clip(middle, *span), span)
    return result


def _terms(ensemble: Ensemble, reading: Reading, column: int) -> list[_Terms]:
    gaps = np.isnan(reading.rows[:, ensemble.layout.numeric])
    cells, observed = np.cumsum(gaps).reshape(gaps.shape)[:, column] - 1, (~gaps).sum(axis=1)
    shares, terms = ensemble.overall(reading.terms)[1], []
    shares[shares < _NEGLIGIBLE_SHARE] = 0.0
    shares /= shares.sum(axis=1, keepdims=True)
    for members, span, solution in zip(ensemble.sets, ensemble.spans, reading.solutions, strict=True):
        rows, own = np.nonzero(shares[:, span])
        freedom = members.freedom[own] + observed[rows]
        stretch = (members.freedom[own] + solution.distances[rows, own]) / freedom
        centres, scales = (
            solution.centres[cells[rows], own],
            np.sqrt(stretch * solution.variances[cells[rows], own]),
        )
        terms.append(
            _Terms(members.view.column(column), rows, shares[:, span][rows, own], centres, scales, freedom)
        )
    return terms


def _root(terms: list[_Terms], level: float, points: np.ndarray, span: tuple[float, float]) -> np.ndarray:
    """Newton's method within a shrinking bracket. A step that leaves it tries its end, or else its middle."""
    width = span[1] - span[0]
    low, high = np.full(len(points), span[0] - width), np.full(len(points), span[1] + width)
    open_rows, moves = np.ones(len(points), bool), high - low
    for _ in range(_MOST_STEPS):
        below, density = np.sum([part.below(points, open_rows) for part in terms], axis=0)
        low, high = np.where(below < level, points, low), np.where(below < level, high, points)
        open_rows &= (np.abs(below - level) > _TOLERANCE) & (low < span[1]) & (high > span[0])
        if not open_rows.any():
            break
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            newton = points + (level - below) / density
        trusted = (newton > low) & (newton < high) & (np.abs(newton - points) < moves)
        proposals = np.where(trusted, newton, (low + high) / 2).clip(*span)
        moves, points = np.abs(proposals - points), np.where(open_rows, proposals, points)
    return points
