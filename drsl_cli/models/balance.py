"""Weights that make a few held-out rows stand for all the training rows.

By chance a held-out fifth has too many odd rows or too few, and every p-value would inherit that. So it is
post-stratified, by a measure of oddness that treats held-out rows and the others alike. On real tables the
fitted blend's own surprise explains about four fifths of that chance.
"""

import numpy as np

from drsl_cli.family import Distribution
from drsl_cli.tables.scaling import Scaling

_FIRST_STRATUM, _GROWTH = 2, 1.5
_NEIGHBOUR = 5
_RIDGE = 1e-4


def balancing_weights(held: np.ndarray, rows: np.ndarray, refitted: Distribution | None) -> np.ndarray:
    """For each held-out row; they sum to 1. No row has gaps. `refitted` has learnt from both sets."""
    both = np.vstack([held, rows])
    oddness = refitted.surprise(both) if refitted else _isolation(both, len(held))
    own, others = np.split(oddness.round(6), [len(held)])
    # The strata are smallest among the oddest rows, where small p-values come from.
    ends = np.cumsum(np.round(_FIRST_STRATUM * _GROWTH ** np.arange(30))).astype(int)
    ranked, ends = np.sort(own)[::-1], ends[ends < len(held) * 0.8]
    edges = np.unique((ranked[ends - 1] + ranked[ends]) / 2)
    strata = np.searchsorted(edges, own)
    sizes = np.bincount(np.searchsorted(edges, others), minlength=len(edges) + 1).clip(min=1)
    weights = sizes[strata] / np.bincount(strata)[strata]
    return weights / weights.sum()


def _isolation(both: np.ndarray, held: int) -> np.ndarray:
    """The log of each row's Mahalanobis distance to a near row among those from `held` on, but not a copy."""
    scaled = (both - np.median(both, axis=0)) / Scaling.of(both).scale
    variances, axes = np.linalg.eigh(scaled.T @ scaled / len(both))
    points = scaled @ axes / np.sqrt(variances + _RIDGE)
    lengths = np.square(points).sum(axis=1)
    distances = lengths[:, None] + lengths[held:] - 2 * points @ points[held:].T
    distances[distances < 1e-8] = np.inf
    rank = min(_NEIGHBOUR, distances.shape[1]) - 1
    return np.log(np.partition(distances, rank, axis=1)[:, rank])
