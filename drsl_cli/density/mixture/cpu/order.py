"""An order of the rows in which neighbours are close together, and so far from the same components."""

import numpy as np

_WITNESSES = 32
_POWER_STEPS = 3


@np.errstate(all="ignore")  # Any order gives the right sums.
def neighbourly_order(rows: np.ndarray, leaf: int) -> np.ndarray:
    """Halve the rows along their widest direction, then each half along its own, down to `leaf` rows."""
    (count, width), rows = rows.shape, rows.astype(np.float32)
    order, size = np.arange(count), leaf << ((count - 1) // leaf).bit_length()
    while count and size > leaf:
        whole = count // size * size
        within = [
            (_positions(parts).argsort() + start + size * np.arange(len(parts))[:, None]).ravel()
            for start, parts in ((0, rows[:whole].reshape(-1, size, width)), (whole, rows[None, whole:]))
            if parts.size
        ]
        moves = np.concatenate(within)
        order, rows, size = order[moves], rows.take(moves, axis=0), size // 2
    return order


def _positions(parts: np.ndarray) -> np.ndarray:
    """Where the rows of each part (P, n, d) lie along roughly its first principal component."""
    witnesses = parts[:, :: -(-parts.shape[1] // _WITNESSES)]
    witnesses = witnesses - witnesses.mean(axis=1, keepdims=True)
    direction = witnesses[:, 0] - witnesses[:, -1]
    for _ in range(_POWER_STEPS):
        direction = np.einsum("pnd,pn->pd", witnesses, np.einsum("pnd,pd->pn", witnesses, direction))
        direction /= np.abs(direction).max(axis=1, keepdims=True)
    return np.einsum("pnd,pd->pn", parts, direction)
