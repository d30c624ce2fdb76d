"""Which densities an E-step can leave out, by bounds carried from one iteration to the next.

Most components are far from most rows, and an iteration moves them little. So for each component and pack
of rows, a lower and an upper bound of the rows' whitened distances are kept. A density is left out only if
its responsibility is sure to be negligible, and such a responsibility counts as 0 whether it was computed or
not. So the bounds change the time, and no bit of the result.

The idea is that of Elkan, "Using the triangle inequality to accelerate k-means" (ICML 2003).
"""

import numpy as np

from drsl_cli.density.mixture.cpu.tiles import LANES, step
from drsl_cli.simd import fill, if_greater, load, store

# These allow for rounding: in a factor of an ill-conditioned covariance, and in nats.
_SLACK, _MARGIN = 1e-6, 0.01

NEAREST, FARTHEST = 0, 1


@np.errstate(all="ignore")
def drifts(
    old_whiteners: np.ndarray, old_centres: np.ndarray, means: np.ndarray, covariances: np.ndarray
) -> np.ndarray:
    """(C, 3): a shift, a least and a most, with least * (old - shift) <= distance <= most * (old + shift).

    A row's old whitened place is B times its new one, plus b. The shift is |b|. BB' is the new covariance in
    the old whitened space, and its eigenvalues are within the fourth root of the trace of (BB' - I)^4 from 1.
    """
    excess = old_whiteners @ covariances @ old_whiteners.swapaxes(1, 2)
    np.einsum("cii->ci", excess)[:] -= 1
    squared, moved = excess @ excess, (old_whiteners @ means[:, :, None])[:, :, 0] - old_centres
    reach = np.einsum("cij,cij->c", squared, squared) ** 0.25 + _SLACK
    squares = np.einsum("ci,ci->c", moved, moved), 1 / (1 + reach), 1 / np.maximum(1 - reach, 0)
    return np.sqrt(np.column_stack(squares))


@step
def mark_needed(
    radii: np.ndarray,
    drifts: np.ndarray,
    log_proportions: np.ndarray,
    log_scales: np.ndarray,
    powers: np.ndarray,
    lowest: float,
    needed: np.ndarray,
) -> None:
    """Move one mixture's `radii` (K, 2, packs), and mark with 1 each pack whose share may reach exp(lowest).

    `powers` (2, packs) are each pack's least and greatest. The logarithm of a ratio of two terms is linear in
    the power, so it is tested at both. Every test fails safely on a NaN. `needed[-1]` gets the marks' sum.
    """
    packs = radii.shape[2]
    for at in range(0, packs, LANES):
        weak, strong = load(powers, at, LANES), load(powers, packs + at, LANES)
        weak_floor = strong_floor = fill(-np.inf, LANES)
        for index in range(len(radii)):
            place, base = (2 * index + FARTHEST) * packs + at, log_proportions[index] + lowest - _MARGIN
            far = drifts[index, 2] * (load(radii, place, LANES) + drifts[index, 0])
            store(radii, place, far)
            low = log_scales[index] - 0.5 * far * far
            term = base + weak * low
            strong_floor = if_greater(term, weak_floor, base + strong * low, strong_floor)
            weak_floor = if_greater(term, weak_floor, term, weak_floor)
        rivals = fill(0.0, LANES)
        for index in range(len(radii)):
            place, base = (2 * index + NEAREST) * packs + at, log_proportions[index]
            near = drifts[index, 1] * (load(radii, place, LANES) - drifts[index, 0])
            near = if_greater(near, 0.0, near, 0.0)
            store(radii, place, near)
            high = log_scales[index] - 0.5 * near * near
            mark = if_greater(strong_floor, base + strong * high, 0.0, 1.0)
            mark = if_greater(weak_floor, base + weak * high, mark, 1.0)
            store(needed, index * packs + at, mark)
            rivals = rivals + mark
        store(needed, (len(needed) - 1) * packs + at, rivals)
