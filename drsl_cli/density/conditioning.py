"""Conditioning Gaussian or Student t components on a row's observed cells. The kernels are tested against it.

Let P be a component's precision, m the row's gaps, and r its residuals with zeros in the gaps. The gaps have
the covariance inv(P_mm), and their mean lies -inv(P_mm) (P r)_m from the component's. With the gaps at that
mean, r'Pr is the squared distance of the observed cells, and their log-determinant is the whole one plus
log det P_mm. A t has the same formulas for its centre and its scatter. Only the gaps' block is inverted.

Shapes: K components, d columns, and a batch of r rows with g gaps in each.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

_BATCH_NUMBERS = 2**17


class Conditional(NamedTuple):
    columns: np.ndarray
    """(1 or K, r, g): the gaps."""
    means: np.ndarray
    """(K, r, g)."""
    roots: np.ndarray
    """(K, r, g, g): times standard normal noise, these give noise with the gaps' covariance."""
    distances: np.ndarray
    """(K, r): the squared Mahalanobis distance of the observed cells."""
    log_pivots: np.ndarray
    """(K, r): log det P_mm."""
    gradients: np.ndarray
    """(K, r, d): P r, with the gaps at their means."""

    @property
    def variances(self) -> np.ndarray:
        return np.einsum("krgh,krgh->krg", self.roots, self.roots)

    def without_each(self, precisions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What hiding each cell takes off `distances` (K, r, d), and adds to `log_pivots` (K, 1 or r, d).

        Ignore a gap's entries.
        """
        pivots = np.diagonal(precisions, axis1=1, axis2=2)[:, None]
        if self.columns.size:  # A cell's precision given the others falls once the gaps are integrated out.
            explained = self.roots.swapaxes(2, 3) @ precisions.take(self.columns[0], 1)
            pivots = pivots - np.einsum("krgd,krgd->krd", explained, explained)
            np.put_along_axis(pivots, self.columns, 1.0, axis=2)
        falls = np.square(self.gradients)
        falls /= pivots
        return falls, np.log(pivots)


def condition(
    means: np.ndarray, precisions: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> Conditional:
    """`rows` (1 or K, r, d) have their gaps in `columns`: the same rows for all components, or each's own."""
    residuals, (size, width), count = rows - means[:, None], means.shape, rows.shape[1]
    shifts, roots = np.empty((size, count, 0)), np.empty((size, count, 0, 0))
    log_pivots = np.broadcast_to(0.0, (size, count))
    if columns.size:
        roots, log_pivots = _factorise(precisions, columns)
        places = np.arange(size * count).reshape(size, count, 1) * width + columns  # In the flat array.
        residuals.put(places, 0.0)
        whitened = np.einsum("krgh,krg->krh", roots, (residuals @ precisions).take(places))
        shifts = -np.einsum("krgh,krh->krg", roots, whitened)
        residuals.put(places, shifts)
    gradients = residuals @ precisions
    distances = np.einsum("krd,krd->kr", residuals, gradients)
    np.abs(distances, out=distances)  # An overflow can give either sign.
    centres = means.take(np.arange(size)[:, None, None] * width + columns)
    return Conditional(columns, centres + shifts, roots, distances, log_pivots, gradients)


def conditionals(
    means: np.ndarray, precisions: np.ndarray, rows: np.ndarray
) -> Iterator[tuple[np.ndarray, Conditional]]:
    """For all the components, and rows (n, d) with NaN in their gaps: each batch's positions and answer."""
    (size, width), gaps = means.shape, np.isnan(rows)
    order = np.lexsort(np.packbits(gaps, axis=1).T) if width else np.arange(len(rows))
    for batch, columns in by_gap_count(gaps[order], lambda count: size * max(width, count**2, 1)):
        yield order[batch], condition(means, precisions, rows[None, order[batch]], columns[None])


def by_gap_count(gaps: np.ndarray, cost: Callable[[int], int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of rows (r,) with equally many gaps, and their gaps' columns (r, g).

    A batch fits in the processor's cache if a row with g gaps takes `cost(g)` numbers.
    """
    counts = gaps.sum(axis=1)
    for count in np.unique(counts).tolist():
        rows, step = np.flatnonzero(counts == count), max(_BATCH_NUMBERS // cost(count), 1)
        for start in range(0, len(rows), step):
            batch = rows[start : start + step]
            yield batch, np.nonzero(gaps[batch])[1].reshape(len(batch), count)


def _factorise(precisions: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `roots` and the `log_pivots`. Neighbouring rows with the same gaps share the work."""
    is_new = np.append(True, (columns[:, 1:] != columns[:, :-1]).any(axis=(0, 2)))
    patterns, pattern_of_row = columns[:, is_new], is_new.cumsum() - 1
    each = np.arange(len(precisions))[:, None, None, None]
    factors = np.linalg.cholesky(precisions[each, patterns[..., None], patterns[:, :, None]])
    log_pivots = 2 * np.einsum("kpg->kp", np.log(np.diagonal(factors, axis1=2, axis2=3)))
    return _inverse(factors).swapaxes(2, 3).take(pattern_of_row, 1), log_pivots.take(pattern_of_row, 1)


def _inverse(lower: np.ndarray) -> np.ndarray:
    """Of triangular matrices, by forward substitution. For many tiny ones, numpy's is slower."""
    inverse = np.zeros_like(lower)
    for row in range(lower.shape[-1]):
        inverse[..., row, row] = reciprocal = 1 / lower[..., row, row]
        known = np.einsum("...j,...jk->...k", lower[..., row, :row], inverse[..., :row, :row])
        inverse[..., row, :row] = known * -reciprocal[..., None]
    return inverse
