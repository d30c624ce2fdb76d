"""Which densities an E-step can leave out, by bounds carried from one iteration to the next.

Most components are far from most rows, and an iteration moves them little. So for each component and row a
radius is kept: the whitened distance if it was just computed, or else minus a lower bound of it. A density is
left out only if its responsibility is sure to be negligible, and such a responsibility counts as 0 whether
it was computed or not. So the bounds change the time, and no bit of the result.

The idea is that of Elkan, "Using the triangle inequality to accelerate k-means" (ICML 2003).
"""

import math

import numpy as np

from drsl_cli.density.mixture.cpu.tiles import kernel, step
from drsl_cli.simd import add_integers, larger, load, store

# The bounds are worked out in float32. These allow for its rounding, as a share and in nats, and its range.
_SLACK, _MARGIN, _FARTHEST = 1e-5, 0.01, np.float32(1e15)

_BYTES_TO_BITS, _BYTES_TO_SUM = np.uint64(0x0102040810204080), np.uint64(0x0101010101010101)
_SET_BITS = np.array([sorted(range(8), key=lambda bit: ~byte >> bit & 1) for byte in range(256)], np.uint16)


@kernel
def drifts(
    old_whiteners: np.ndarray, old_centres: np.ndarray, whiteners: np.ndarray, centres: np.ndarray
) -> np.ndarray:
    """(C, 3): a shift, a least and a most, with least * (old - shift) <= distance <= most * (old + shift).

    A row's old whitened place is B times its new one, plus b. The shift is |b|. The eigenvalues of B'B are
    within the fourth root of the trace of (B'B - I)^4 from 1.
    """
    width = centres.shape[1]
    result, change = np.empty((len(centres), 3)), np.empty((width, width))
    for component in range(len(centres)):
        whitener, shift = whiteners[component], 0.0
        for row in range(width):
            line, moved = change[row], -old_centres[component, row]
            for column in range(width):
                line[column] = old_whiteners[component, row, column]
            for column in range(row, -1, -1):
                factor = line[column] = line[column] / whitener[column, column]
                moved += factor * centres[component, column]
                for earlier in range(column):
                    line[earlier] -= factor * whitener[column, earlier]
            shift += moved * moved
        excess = np.dot(change.T, change)
        for row in range(width):
            excess[row, row] -= 1.0
        squared = np.dot(excess, excess).ravel()
        reach = np.dot(squared, squared) ** 0.25 + _SLACK
        result[component, 0] = math.sqrt(shift) * (1 + _SLACK)
        result[component, 1] = 1 / math.sqrt(1 + reach)
        result[component, 2] = 1 / math.sqrt(1 - reach) if reach < 1 else np.inf
    return result


@step
def raise_floors(
    radii: np.ndarray,
    drift: np.ndarray,
    log_proportion: float,
    log_scale: float,
    powers: np.ndarray,
    floors: np.ndarray,
) -> None:
    """Raise each row's lower bound of its mixture's largest term, by one component's radii."""
    shift, most, half = np.float32(drift[0]), np.float32(drift[2]), np.float32(0.5)
    base, scale = np.float32(log_proportion), np.float32(log_scale - _SLACK * abs(log_scale))
    for row in range(len(radii)):
        farthest = most * (radii[row] + shift)
        term = base + powers[row] * (scale - half * farthest * farthest)
        floors[row] = larger(term if radii[row] > 0 else np.float32(-np.inf), floors[row])


@step
def mark_needed(
    radii: np.ndarray,
    drift: np.ndarray,
    log_proportion: float,
    log_scale: float,
    powers: np.ndarray,
    floors: np.ndarray,
    lowest: float,
    needed: np.ndarray,
) -> None:
    """Turn one component's radii into bounds, and mark the rows whose share may reach exp(lowest)."""
    shift, least, half, zero = np.float32(drift[0]), np.float32(drift[1]), np.float32(0.5), np.float32(0)
    base = np.float32(log_proportion - lowest + _MARGIN)
    scale = np.float32(log_scale + _SLACK * abs(log_scale))
    for row in range(len(radii)):
        nearest = least * (abs(radii[row]) - shift)
        nearest = nearest if (nearest > zero) & (nearest < _FARTHEST) else zero
        radii[row] = -nearest
        needed[row] = not base + powers[row] * (scale - half * nearest * nearest) < floors[row]


@step
def list_marked(marks: np.ndarray, listed: np.ndarray) -> int:
    """List the marked rows, eight at a time. `marks` are bytes of 0 or 1, viewed as 64-bit words."""
    count = np.intp(0)
    for word in range(len(marks)):
        pattern = (marks[word] * _BYTES_TO_BITS) >> np.uint64(56)
        store(listed, count, add_integers(load(_SET_BITS, pattern * np.uint64(8), 8), 8 * word))
        count += np.intp((marks[word] * _BYTES_TO_SUM) >> np.uint64(56))
    return int(count)
