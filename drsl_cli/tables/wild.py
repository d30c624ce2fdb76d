"""Wild cells: values so far from the rest of their column that they would set its whole scale."""

import numpy as np

_BULK = 0.2
"""The share of a column's distinct values, at each end, that may be wild."""
_FAR = 25.0
"""The least distance of a wild value from the bulk, in widths of the bulk."""
_APART = 8.0
"""How many times further out a wild value lies than the last tame one. A heavy tail has no such jump."""
_FEWEST_VALUES = 8


def wild_cells(values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """A mask as large as `values` (rows, columns), in which a gap is never wild."""
    weights = np.ones(len(values)) if weights is None else weights
    wild = np.zeros(values.shape, bool)
    for position, column in enumerate(values.T):
        used = np.isfinite(column) & (weights > 0)
        low, high = _tame_range(np.unique(column[used]))
        outside = used & ((column < low) | (column > high))
        # Many rows at a far value are a second group, and no mistake.
        if weights[outside].sum() <= _BULK / 2 * weights[used].sum():
            wild[:, position] = outside
    return wild


def _tame_range(distinct: np.ndarray) -> tuple[float, float]:
    if len(distinct) < _FEWEST_VALUES:
        return -np.inf, np.inf
    tail = int(_BULK * len(distinct))
    low, high = distinct[tail], distinct[-1 - tail]
    distances = np.maximum(low - distinct, distinct - high)
    ranked = np.sort(distances)
    jumps = (ranked[1:] > _FAR * (high - low)) & (ranked[1:] > _APART * ranked[:-1])
    tame = distinct[distances < ranked[1:][jumps].min(initial=np.inf)]
    return tame[0], tame[-1]
