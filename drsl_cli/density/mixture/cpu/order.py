"""An order of the rows in which neighbours are close together, and so far from the same components."""

import numpy as np

_WITNESSES = 32
_POWER_STEPS = 3


def neighbourly_order(rows: np.ndarray, leaf: int) -> np.ndarray:
    """Halve the rows along their widest direction, then each half along its own, down to `leaf` rows."""
    order, size = np.arange(len(rows)), leaf << ((len(rows) - 1) // leaf).bit_length()
    while size > leaf:
        whole = len(rows) // size * size
        for parts in (order[:whole].reshape(-1, size), order[None, whole:]):
            if parts.size:
                parts[:] = np.take_along_axis(parts, _positions(rows[parts]).argsort(kind="stable"), axis=1)
        size //= 2
    return order


@np.errstate(all="ignore")  # Any order gives the right sums.
def _positions(parts: np.ndarray) -> np.ndarray:
    """Where the rows of each part (P, n, d) lie along roughly its first principal component."""
    witnesses = parts[:, :: -(-parts.shape[1] // _WITNESSES)]
    witnesses = witnesses - witnesses.mean(axis=1, keepdims=True)
    direction = witnesses[:, 0] - witnesses[:, -1]
    for _ in range(_POWER_STEPS):
        direction = np.einsum("pnd,pn->pd", witnesses, np.einsum("pnd,pd->pn", witnesses, direction))
    return np.einsum("pnd,pd->pn", parts, direction)
