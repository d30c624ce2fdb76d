"""Which densities an E-step can leave out, by bounds carried from one iteration to the next.

Most components are far from most rows, and an iteration moves them little. So for each component and pack
of rows, a lower and an upper bound of the rows' whitened distances are kept. A density is left out only if
its responsibility is sure to be negligible, and such a responsibility counts as 0 whether it was computed or
not. So the bounds change the time, and no bit of the result.

The idea is that of Elkan, "Using the triangle inequality to accelerate k-means" (ICML 2003).
"""

import math

import numpy as np

from drsl_cli.compute.simd import (
    add_product,
    fill,
    if_greater,
    load,
    multiply_add,
    store,
    store_square,
    total,
)
from drsl_cli.density.mixture.cpu.tiles import COUNTING, LANES, SQUARE, kernel, step

# These allow for rounding: in a factor of an ill-conditioned covariance, and in nats.
_SLACK, _MARGIN = 1e-6, 0.01

NEAREST, FARTHEST = 0, 1


@kernel
def drifts(
    old_whiteners: np.ndarray, old_centres: np.ndarray, means: np.ndarray, covariances: np.ndarray
) -> np.ndarray:
    """How much each component's update can have changed a row's whitened distance from it, (C, 3).

    The columns are a shift and two factors, with low * (old - shift) <= new <= high * (old + shift).
    A row's old whitened place is B times its new one, plus b. The shift is |b|. BB' is the new covariance in
    the old whitened space, and its eigenvalues are within the fourth root of the trace of (BB' - I)^4 from 1.
    """
    count, width = means.shape
    result, side = np.empty((count, 3)), -(-width // LANES) * LANES
    matrices = np.zeros((4, side, side))
    transposed, covariance, half, excess = matrices[0], matrices[1], matrices[2], matrices[3]
    for component in range(count):
        shift = 0.0
        for row in range(width):
            moved = -old_centres[component, row]
            for column in range(row + 1):
                transposed[column, row] = old_whiteners[component, row, column]
                moved += old_whiteners[component, row, column] * means[component, column]
            for column in range(width):
                covariance[row, column] = covariances[component, row, column]
            shift += moved * moved
        _multiply_transposed(covariance, transposed, half)
        _multiply_transposed(transposed, half, excess)
        for row in range(width):
            excess[row, row] -= 1.0
        reach = _multiply_transposed(excess, excess, half) ** 0.25 + _SLACK
        result[component, 0], result[component, 1] = math.sqrt(shift), 1 / math.sqrt(1 + reach)
        result[component, 2] = 1 / math.sqrt(1 - reach) if reach < 1 else np.inf
    return result


@step
def _multiply_transposed(left: np.ndarray, right: np.ndarray, product: np.ndarray) -> float:
    """Set product = left' right, of padded matrices, and return the sum of its squared cells."""
    side, squares = len(product), fill(0.0, SQUARE)
    for top in range(0, side, LANES):
        for column in range(0, side, LANES):
            down, across = (left, top, COUNTING, 0, 1, side), (right, column, side)
            (square,) = add_product((fill(0.0, SQUARE),), side, down, across)
            store_square(product, top * side + column, side, square)
            squares = multiply_add(square, square, squares)
    return total(squares)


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
    """Move one mixture's `radii` (K, 2, packs), and mark where a responsibility may reach exp(lowest).

    `powers` (2, packs) are each pack's least and greatest. The logarithm of a ratio of two terms is linear in
    the power, so it is tested at both. Every test fails safely on a NaN. `needed[-1]` gets the marks' sum.
    """
    packs = radii.shape[2]
    for at in range(0, packs, LANES):
        weak, strong = load(powers, at, LANES), load(powers, packs + at, LANES)
        weak_floor = strong_floor = fill(-np.inf, LANES)
        for index in range(len(radii)):
            place, base = (2 * index + FARTHEST) * packs + at, log_proportions[index]
            far = drifts[index, 2] * (load(radii, place, LANES) + drifts[index, 0])
            store(radii, place, far)
            low = multiply_add(-0.5 * far, far, log_scales[index])
            term = multiply_add(weak, low, base)
            strong_floor = if_greater(term, weak_floor, multiply_add(strong, low, base), strong_floor)
            weak_floor = if_greater(term, weak_floor, term, weak_floor)
        weak_floor, strong_floor = weak_floor + (lowest - _MARGIN), strong_floor + (lowest - _MARGIN)
        rivals = fill(0.0, LANES)
        for index in range(len(radii)):
            place, base = (2 * index + NEAREST) * packs + at, log_proportions[index]
            near = drifts[index, 1] * (load(radii, place, LANES) - drifts[index, 0])
            near = if_greater(near, 0.0, near, 0.0)
            store(radii, place, near)
            high = multiply_add(-0.5 * near, near, log_scales[index])
            mark = if_greater(strong_floor, multiply_add(strong, high, base), 0.0, 1.0)
            mark = if_greater(weak_floor, multiply_add(weak, high, base), mark, 1.0)
            store(needed, index * packs + at, mark)
            rivals = rivals + mark
        store(needed, (len(needed) - 1) * packs + at, rivals)
