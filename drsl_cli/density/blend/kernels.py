"""`conditioning.py` compiled, as the sweep operator, and the E-step that is built on it.

Every component meets the same gaps in a row, so LANES components are swept at once, one in each lane.
Arrays are C-contiguous. `slopes` is (bundles, d, d + 1, LANES), and a *line* has bundles * LANES entries.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from drsl_cli.compute.jit import njit
from drsl_cli.compute.simd import aligned_zeros, fill, load, multiply_add, store
from drsl_cli.density.blend.members import Members

LANES = 16
_PIVOTS_AT_ONCE = 24
"""A product of so many pivots cannot overflow, and needs only one logarithm."""
_LEAST_EXPONENT = -60.0
"""Smaller responsibilities are lost in every sum, and would end as slow denormal numbers."""
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_LOG_SERIES = tuple(2 / power for power in range(19, 0, -2))
_LOG_2 = math.log(2)
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))

Workspace = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Room for a row's gaps, for each bundle's swept matrix, for one column of that, and for two lines."""

kernel: Any = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})


def in_lines(values: np.ndarray) -> np.ndarray:
    """Pad the last axis, of components, to whole bundles with copies of the last one."""
    components = values.shape[-1]
    return values.take(np.arange(components + -components % LANES), axis=-1, mode="clip")


@lru_cache(maxsize=4)
def slopes_in_lanes(members: Members) -> np.ndarray:
    lines = in_lines(members.slopes)
    bundles = lines.reshape(*lines.shape[:2], lines.shape[2] // LANES, LANES)
    slopes = aligned_zeros(bundles.shape[2], *lines.shape[:2], LANES)
    slopes[:] = bundles.transpose(2, 0, 1, 3)
    return slopes


def workspace(gaps: np.ndarray, bundles: int) -> Workspace:
    side = int(gaps.sum(axis=1).max(initial=0)) + 1
    swept = aligned_zeros(bundles, side * (side + 1) // 2 * LANES)
    columns = np.empty(gaps.shape[1] + 1, np.intp)
    return columns, swept, aligned_zeros(side * LANES), aligned_zeros(2, bundles * LANES)


@kernel
def solve_gaps(
    extended: np.ndarray,
    gaps: np.ndarray,
    slopes: np.ndarray,
    room: Workspace,
    distances: np.ndarray,
    log_pivots: np.ndarray,
    centres: np.ndarray,
    variances: np.ndarray,
) -> None:
    """Complete a `gaps.Solution`, whose distances are the whole rows' at first."""
    components, cell = distances.shape[1], 0
    columns, swept, scratch, lines = room
    line, logs = lines[0], lines[1]
    for row in range(len(extended)):
        count = _list_gaps(gaps[row], columns)
        if count == 0:
            continue
        for component in range(components):
            line[component] = distances[row, component]
        _sweep(extended[row], columns[:count], slopes, line, logs, swept, scratch)
        for component in range(components):
            distances[row, component], log_pivots[row, component] = line[component], logs[component]
        for gap in range(count):
            for bundle in range(len(slopes)):
                store(line, bundle * LANES, load(swept[bundle], _entry(count, gap), LANES))
                store(logs, bundle * LANES, load(swept[bundle], _entry(gap, gap), LANES))
            for component in range(components):
                centres[cell, component], variances[cell, component] = -line[component], -logs[component]
            cell += 1


@kernel
def expect(
    extended: np.ndarray,
    gaps: np.ndarray,
    patterns: np.ndarray,
    counts: np.ndarray,
    bounds: np.ndarray,
    dof: np.ndarray,
    log_heights: np.ndarray,
    slopes: np.ndarray,
    log_labels: np.ndarray,
    room: Workspace,
    weights: np.ndarray,
    occupancy: np.ndarray,
    gap_moments: np.ndarray,
    label_masses: np.ndarray,
) -> None:
    """Turn `weights` (n, line) from the whole rows' distances into their weights, and add to the sums.

    `bounds` says where each member's components start, and `patterns` (n, groups) which lines of `log_labels`
    and `label_masses` a row has. `gap_moments`, plus its transpose, is what the gaps add to the moments.
    """
    size = len(dof)
    columns, swept, scratch, lines = room
    logs, resp = lines[0], lines[1]
    for row in range(len(extended)):
        count, line = _list_gaps(gaps[row], columns), weights[row]
        _sweep(extended[row], columns[:count], slopes, line, logs, swept, scratch)
        observed = gaps.shape[1] - count
        heights = log_heights[observed]
        for k in range(size):
            ratio = 1.0 + (line[k] if line[k] > 0.0 else 0.0) / dof[k]
            resp[k] = heights[k] - 0.5 * (logs[k] + (dof[k] + observed) * _log(ratio))
            line[k] = (dof[k] + observed) / (dof[k] * ratio)
        for pattern in patterns[row]:
            _add_line(log_labels, pattern * size, resp, 0, size)
        _responsibilities(resp, bounds, counts[row])
        for k in range(size):
            line[k] *= resp[k]
            occupancy[k] += resp[k]
        for pattern in patterns[row]:
            _add_line(resp, 0, label_masses, pattern * size, size)
        _add_gap_moments(extended[row], columns[:count], swept, resp, line, gap_moments)


@kernel
def _list_gaps(gaps: np.ndarray, columns: np.ndarray) -> int:
    count = 0
    for column in range(len(gaps)):
        columns[count] = column
        count += gaps[column]
    return count


@njit(inline="always")
def _entry(row: int, column: int) -> int:
    """Where the lanes of an entry of a packed symmetric matrix begin, if row >= column."""
    return (row * (row + 1) // 2 + column) * LANES


@kernel
def _sweep(
    row: np.ndarray,
    columns: np.ndarray,
    slopes: np.ndarray,
    distances: np.ndarray,
    logs: np.ndarray,
    swept: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Leave [[-inv(P_mm)], [inv(P_mm) g_m, distance]] in `swept`, and log det P_mm in `logs`."""
    count, side = len(columns), len(row)
    logs[:] = 0.0
    for bundle in range(len(slopes) if count else 0):
        at = bundle * swept.shape[1]
        for gap in range(count):
            first, gradient = (bundle * (side - 1) + columns[gap]) * side * LANES, fill(0.0, LANES)
            for column in range(side):
                gradient = multiply_add(row[column], load(slopes, first + column * LANES, LANES), gradient)
            store(swept, at + _entry(count, gap), gradient)
            for other in range(gap + 1):
                store(swept, at + _entry(gap, other), load(slopes, first + columns[other] * LANES, LANES))
        store(swept, at + _entry(count, count), load(distances, bundle * LANES, LANES))
        product = fill(1.0, LANES)
        for step in range(count):
            for other in range(count + 1):
                entry = load(swept, at + _entry(max(step, other), min(step, other)), LANES)
                store(scratch, other * LANES, entry)
            pivot = load(scratch, step * LANES, LANES)
            product, factor = product * pivot, -1.0 / pivot
            for one in range(count + 1):
                scaled = load(scratch, one * LANES, LANES) * factor
                first = at + _entry(one, 0)
                for two in range(one + 1 if one != step else 0):
                    entry = load(swept, first + two * LANES, LANES)
                    entry = multiply_add(scaled, load(scratch, two * LANES, LANES), entry)
                    store(swept, first + two * LANES, entry)
                store(swept, at + _entry(max(step, one), min(step, one)), -1.0 * scaled)
            store(swept, at + _entry(step, step), factor)
            if step == count - 1 or step % _PIVOTS_AT_ONCE == _PIVOTS_AT_ONCE - 1:
                store(scratch, 0, product)
                _add_logs(scratch, logs[bundle * LANES : (bundle + 1) * LANES])
                product = fill(1.0, LANES)
        store(distances, bundle * LANES, load(swept, at + _entry(count, count), LANES))


@njit(inline="always")
def _add_logs(values: np.ndarray, sums: np.ndarray) -> None:
    for lane in range(len(sums)):
        sums[lane] += _log(values[lane])


@njit(inline="always")
def _add_line(source: np.ndarray, start: int, target: np.ndarray, at: int, size: int) -> None:
    for lane in range(0, size, LANES):
        store(target, at + lane, load(source, start + lane, LANES) + load(target, at + lane, LANES))


@kernel
def _responsibilities(terms: np.ndarray, bounds: np.ndarray, count: float) -> None:
    """Turn each member's log-terms into responsibilities times `count`. The padding gets none."""
    for member in range(len(bounds) - 1):
        own = terms[bounds[member] : bounds[member + 1]]
        peak = own[0]
        for k in range(len(own)):
            peak = own[k] if own[k] > peak else peak
        for k in range(len(own)):
            own[k] -= peak
    terms[bounds[-1] :] = _LEAST_EXPONENT
    for k in range(len(terms)):
        terms[k] = _exp(terms[k])
    for member in range(len(bounds) - 1):
        own, whole = terms[bounds[member] : bounds[member + 1]], 0.0
        for k in range(len(own)):
            whole += own[k]
        for k in range(len(own)):
            own[k] *= count / whole


@kernel
def _add_gap_moments(
    row: np.ndarray,
    columns: np.ndarray,
    swept: np.ndarray,
    resp: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    count, side = len(columns), len(row)
    for bundle in range(len(swept) if count else 0):
        at = bundle * swept.shape[1]
        weight = -1.0 * load(weights, bundle * LANES, LANES)
        own = load(resp, bundle * LANES, LANES)
        for gap in range(count):
            first = (bundle * (side - 1) + columns[gap]) * side * LANES
            weighted = weight * load(swept, at + _entry(count, gap), LANES)
            for column in range(side):
                place = first + column * LANES
                store(sums, place, multiply_add(row[column], weighted, load(sums, place, LANES)))
            for other in range(gap + 1):
                spread = own * load(swept, at + _entry(gap, other), LANES)
                pair = multiply_add(weighted, load(swept, at + _entry(count, other), LANES), spread)
                place, factor = first + columns[other] * LANES, -0.5 if other == gap else -1.0
                store(sums, place, multiply_add(factor, pair, load(sums, place, LANES)))


@njit(inline="always")
def _log(value: float) -> float:
    """Of a positive, normal number, by atanh's series. Unlike libm's, it vectorises."""
    bits = np.float64(value).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    ratio, series = (mantissa - 1.0) / (mantissa + 1.0), 0.0
    for coefficient in _LOG_SERIES:
        series = series * (ratio * ratio) + coefficient
    return series * ratio + np.int32(exponent) * _LOG_2


@njit(inline="always")
def _exp(exponent: float) -> float:
    """Of a number that is not positive."""
    exponent = exponent if exponent > _LEAST_EXPONENT else _LEAST_EXPONENT
    twos = np.int32(exponent * (1 / _LOG_2) - 0.5)
    rest, series = exponent - twos * _LOG_2, 0.0
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    return series * np.int64((np.int64(twos) + 1023) << 52).view(np.float64)
