"""Integrating rows' gaps out of every component: by `conditioning.py`, or for many rows by its kernel."""

import sys
from typing import NamedTuple

import numpy as np

from drsl_cli.density.blend.members import Members, extend, pair_products
from drsl_cli.density.conditioning import conditionals

_KERNEL_PAYS_FROM = 1e8
"""So many steps of arithmetic take numpy as long as numba takes to load."""
_STEPS_PER_ROW = 50
"""What numpy spends on a row and a component, whatever its gaps."""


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
    steps = counts * (counts + 1) ** 2 + _STEPS_PER_ROW * (counts > 0)
    return bool(steps.sum() * components > _KERNEL_PAYS_FROM)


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
        cells, incomplete = np.cumsum(gaps).reshape(gaps.shape) - 1, np.flatnonzero(gaps.any(axis=1))
        for batch, given in conditionals(members.centres, members.precisions, coordinates[incomplete]):
            rows = incomplete[batch]
            distances[rows], solution.log_pivots[rows] = given.distances.T, given.log_pivots.T
            own = cells[rows[:, None], given.columns[0]].T
            centres[own], variances[own] = given.means.T, given.variances.T
    np.maximum(distances, 0.0, out=distances)
    return solution
