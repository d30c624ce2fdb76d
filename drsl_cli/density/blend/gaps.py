"""Integrating a row's gaps out of every component, exactly. Only the gaps' block is ever inverted.

With P the precision, m the gaps and g = P (z - centre) for zeros in the gaps: the observed cells' distance
is the whole row's less g_m' inv(P_mm) g_m, the gaps' centre is -inv(P_mm) g_m, and the observed cells'
log-determinant is the whole one plus log det P_mm. Sweeping [[P_mm, g_m], [g_m', distance]] gives all that.
"""

import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from drsl_cli.density.blend.members import Members, extend, pair_products

_SWEPT_AT_ONCE = 2**17
_WORTH_COMPILED = 1e8
"""Steps of the sweep that take numpy as long as numba takes to load."""


class Solution(NamedTuple):
    distances: np.ndarray
    """(n, C): the squared distance of the observed cells."""
    log_pivots: np.ndarray
    """(n, C): log det P_mm."""
    centres: np.ndarray
    """(gaps, C), with the gaps in the order of `np.nonzero`."""
    variances: np.ndarray
    """(gaps, C): the diagonal of inv(P_mm)."""


def wants_kernel(gaps: np.ndarray, components: int) -> bool:
    """Whether the kernel is loaded already, or would repay its loading. It differs only in rounding."""
    if f"{__package__}.kernels" in sys.modules:
        return True
    counts = gaps.sum(axis=1, dtype=float)
    return bool((counts * (counts + 1) ** 2).sum() * components > _WORTH_COMPILED)


def solve(members: Members, coordinates: np.ndarray, compiled: bool) -> Solution:
    gaps, extended = np.isnan(coordinates), extend(coordinates)
    distances = pair_products(extended) @ members.quadratics
    centres, variances = np.empty((2, np.count_nonzero(gaps), distances.shape[1]))
    solution = Solution(distances, np.zeros(distances.shape), centres, variances)
    if compiled and len(centres):
        from drsl_cli.density.blend import kernels  # Late, since a small table is done before numba loads.

        slopes = kernels.slopes_in_lanes(members)
        kernels.solve_gaps(extended, gaps, slopes, kernels.workspace(gaps, len(slopes)), *solution)
    elif len(centres):
        _sweep(members, extended, gaps, solution)
    np.maximum(distances, 0.0, out=distances)
    return solution


def alike_rows(gaps: np.ndarray, cost: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of rows (r,) with as many gaps, and their gaps' columns (r, m). A gap takes `cost` numbers."""
    counts = gaps.sum(axis=1)
    for count in np.unique(counts):
        rows, step = np.flatnonzero(counts == count), max(_SWEPT_AT_ONCE // ((count + 1) * cost), 1)
        for start in range(0, len(rows), step):
            batch = rows[start : start + step]
            yield batch, np.nonzero(gaps[batch])[1].reshape(len(batch), count)


def _sweep(members: Members, extended: np.ndarray, gaps: np.ndarray, solution: Solution) -> None:
    cells, components = np.cumsum(gaps).reshape(gaps.shape) - 1, len(members.freedom)
    pulls = np.empty_like(solution.centres)
    for column in np.flatnonzero(gaps.any(axis=0)):
        rows = gaps[:, column]
        pulls[cells[rows, column]] = extended[rows] @ members.slopes[column]
    for rows, columns in alike_rows(gaps, components * (gaps.sum(axis=1).max() + 1)):
        count, own = columns.shape[1], cells[rows[:, None], columns].T
        matrix = np.empty((count + 1, count + 1, len(rows), components))
        matrix[:count, :count] = members.slopes[columns.T[:, None], columns.T[None]]
        matrix[count, :count] = matrix[:count, count] = pulls[own]
        matrix[count, count] = solution.distances[rows]
        for step in range(count):
            pivot = matrix[step, step].copy()
            solution.log_pivots[rows] += np.log(pivot)
            scaled = matrix[step] / pivot
            matrix -= matrix[step][:, None] * scaled
            matrix[step] = matrix[:, step] = scaled
            matrix[step, step] = -1 / pivot
        solution.distances[rows] = matrix[count, count]
        solution.centres[own] = -matrix[count, :count]
        solution.variances[own] = -matrix[range(count), range(count)]
