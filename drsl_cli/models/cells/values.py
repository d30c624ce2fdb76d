"""What a cell's own column says of it: a rare label, a number past a bound, or one that is far too small."""

from collections.abc import Sequence

import numpy as np

from drsl_cli.models.calibration.histograms import Histogram, Histograms
from drsl_cli.tables.spelling import resemble_others

_TRUE_RARITY = 0.0125
"""A pseudocount for a rare label that resembles no common one. It is no discovery without other evidence."""
_FEW_LABELS, _OPEN_LIST = 20, 0.5
"""A column with over `_FEW_LABELS` labels gets the pseudocount `_OPEN_LIST` for an unseen one."""
_HEAPING = 0.6
"""Rows also pile up on round numbers that are no bounds, so an end's count is discounted."""
_LOW, _LEAST_RATIO = np.array([0.05, 0.25]), 1.2
_SPARSE_SHARE, _SPARSE_REACH = 0.1, 30


def without_rare_labels(histograms: Histograms, rows: np.ndarray) -> np.ndarray:
    rows = rows.copy()
    for histogram, cells in zip(histograms, rows.T, strict=False):
        if histogram.is_label:
            cells[~np.isin(cells, histogram.common)] = np.nan
    return rows


def expected_novel(histogram: Histogram) -> np.ndarray:
    """How many rows of as large a table would have a new label, or lie under and over the range.

    A label with the count c is missed with the chance exp(-c). Past an end of a range, the counts would go on
    falling as they do toward it, so an end on which many rows pile up is a bound.
    """
    if histogram.is_label:
        counts = histogram.at_points[histogram.common]
        return np.full(2, counts @ np.exp(-counts))
    counts = histogram.counts[histogram.within]
    ends, inner = counts[[0, -1]], [counts[1:3].sum(), counts[:-1][-2:].sum()]
    return 2 * np.exp(-_HEAPING * ends**2 / np.maximum(ends, inner).clip(min=1))


def label_priors(histogram: Histogram, states: Sequence[str]) -> np.ndarray:
    """What each state adds to `expected_novel` if it is rare, and last, what an unseen label adds."""
    priors = np.where(resemble_others(states, histogram.common), 0, _TRUE_RARITY)
    return np.append(priors, _OPEN_LIST * (len(histogram.common) > _FEW_LABELS))


def log_p_of_small(histogram: Histogram, cells: np.ndarray) -> np.ndarray:
    """A positive number can be orders of magnitude too small, yet near the rest on a linear scale.

    Its chance falls as a power below the 5% quantile, with half the exponent that holds just above that.
    """
    below = histogram.counts.cumsum()[1:-1:2]
    low, high = histogram.points[np.searchsorted(below, below[-1] * _LOW)]
    exponent = np.log(_LOW[1] / _LOW[0]) / np.log(max(high / (low or 1), _LEAST_RATIO))
    logs = np.log(np.where((cells > 0) & (cells < low), cells, np.nan) / low)
    return np.log(_LOW[0]) + exponent / 2 * logs


def is_sparse_amount(histogram: Histogram, cells: np.ndarray) -> np.ndarray:
    """The usual amounts in a column of nearly all zeros. They are unlike the bulk, and yet no outliers."""
    if histogram.at_points.max() < (1 - _SPARSE_SHARE) * histogram.counts[:-1].sum():
        return np.zeros(len(cells), bool)
    mode = histogram.mode
    reach = _SPARSE_REACH * np.abs(histogram.points[1:-1] - mode).max(initial=0)
    return (cells != mode) & (np.abs(cells - mode) <= reach)
