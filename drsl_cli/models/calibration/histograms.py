"""Each column's counts between smoothed quantiles. They serve drift, and tell which values are rare."""

from typing import NamedTuple, Self

import numpy as np

from drsl_cli.density.marginal import BLURRED, Marginal
from drsl_cli.tables.ranges import SHARED_ROWS, outer_range
from drsl_cli.tables.schema import Field

_MOST_QUANTILES = 64
_LOW, _LEAST_RATIO = np.array([0.05, 0.25]), 1.2


class Histogram(NamedTuple):
    points: np.ndarray
    """(k,): a label's codes, or quantiles between the ends of the range. None is a single row's number."""
    counts: np.ndarray
    """(2k + 2,): the rows below the first point, at it, between it and the next, and so on; then the gaps."""
    is_label: bool

    @classmethod
    def of(cls, field: Field, cells: np.ndarray, counts: np.ndarray) -> Self:
        points, marginal = np.arange(max(len(field.states), 1.0)), Marginal.of(cells, counts)
        if not field.has_states and len(marginal.values):
            steps = min(int(marginal.rows.sum()) // (2 * BLURRED), _MOST_QUANTILES)
            quantiles = [marginal.blurred_quantile((step + 0.5) / steps) for step in range(steps)]
            points = np.union1d(quantiles, outer_range(marginal.values, marginal.shared * SHARED_ROWS))
        return cls(points, tally(points, cells, counts), field.has_states)

    @property
    def at_points(self) -> np.ndarray:
        return self.counts[1:-1:2]

    @property
    def common(self) -> np.ndarray:
        """Of a label: the codes that enough rows have to vouch for each other."""
        return np.flatnonzero(self.at_points >= min(SHARED_ROWS - 0.5, self.at_points.max()))

    def expected_novel(self) -> np.ndarray:
        """How many rows of as large a table would lie below, and above, what is common here.

        A label with the count c is missed with the chance exp(-c). Past an end of a range, the counts would
        go on falling as they do toward it, so an end on which many rows pile up is a bound.
        """
        if self.is_label:
            return np.full(2, self.at_points[self.common] @ np.exp(-self.at_points[self.common]))
        ends = self.counts[[1, -3]]
        inner = [self.counts[2:-2][:2].sum(), self.counts[1:-3][-2:].sum()]
        return 2 * np.exp(-(ends**2) / np.maximum(ends, inner).clip(min=1))

    def log_p_of_small(self, cells: np.ndarray) -> np.ndarray:
        """A positive number can be orders of magnitude too small, yet near the rest on a linear scale. Its
        chance falls as a power below the 5% quantile, with half the exponent that holds just above that."""
        low, high = self.points[np.searchsorted(self.counts.cumsum()[1:-1:2], self.counts[:-1].sum() * _LOW)]
        exponent = np.log(_LOW[1] / _LOW[0]) / np.log(max(high / (low or 1), _LEAST_RATIO))
        logs = np.log(np.where((cells > 0) & (cells < low), cells, np.nan) / low)
        return np.log(_LOW[0]) + exponent / 2 * logs


Histograms = tuple[Histogram, ...]


def tally(points: np.ndarray, cells: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The `counts` of a histogram with these points."""
    places = np.searchsorted(points, cells) + np.searchsorted(points, cells, "right") + np.isnan(cells)
    return np.bincount(places, counts, 2 * len(points) + 2)
