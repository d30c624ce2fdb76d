"""The CPU's fused E-step and M-step. A block of rows stays in cache from its densities to its moments.

Arrays are C-contiguous float64. `whiteners` (C, D, D) and `centres` (C, D) are padded with zeros to a
multiple of GROUP columns, and `bounds` (M + 1,) says where each mixture's components start.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from drsl_cli.simd import WIDE_REGISTERS, Vector, fill, load, multiply_add, store

LANES = 8 if WIDE_REGISTERS else 4
TILE = 4 * LANES
GROUP = 8
BLOCK = 256

# A row that adds less than this share of an average row to a component is lost in the sum's rounding.
NEGLIGIBLE = 1e-12

_TAYLOR = tuple(1 / math.factorial(power) for power in range(14, -1, -1))

kernel: Any = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})
inline: Any = njit(inline="always")


@kernel
def log_likelihood(
    rows: np.ndarray,
    begin: int,
    end: int,
    bounds: np.ndarray,
    log_proportions: np.ndarray,
    log_scales: np.ndarray,
    whiteners: np.ndarray,
    centres: np.ndarray,
    result: np.ndarray,
) -> None:
    """Fill result[:, begin:end]."""
    tiles = _aligned_zeros(BLOCK * centres.shape[1])
    terms = _aligned_zeros(len(centres) * BLOCK).reshape(-1, BLOCK)
    ones, peaks, totals = np.ones(BLOCK), np.empty(BLOCK), np.empty(BLOCK)
    for start in range(begin, end, BLOCK):
        count = min(BLOCK, end - start)
        _log_densities(rows[start : start + count], log_scales, whiteners, centres, tiles, terms)
        for mixture in range(len(bounds) - 1):
            first, last = bounds[mixture], bounds[mixture + 1]
            _exponentiate(terms[first:last], log_proportions[first:last], ones[:count], peaks, totals)
            for row in range(count):
                overflowed = peaks[row] == -np.inf and not np.isnan(log_scales[first:last].sum())
                result[mixture, start + row] = -np.inf if overflowed else peaks[row] + math.log(totals[row])


@kernel
def add_moments(
    rows: np.ndarray,
    begin: int,
    end: int,
    bounds: np.ndarray,
    log_proportions: np.ndarray,
    log_scales: np.ndarray,
    whiteners: np.ndarray,
    centres: np.ndarray,
    weights: np.ndarray,
    powers: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add rows begin..end to `sums` (C, D + 2, D).

    Of each component it holds the second moments' upper triangle, then the first moments, then the
    occupancy and the mass.
    """
    width, side = rows.shape[1], centres.shape[1]
    tiles, padded = _aligned_zeros(BLOCK * side), _aligned_zeros(BLOCK * side)
    terms = _aligned_zeros(len(centres) * BLOCK).reshape(-1, BLOCK)
    peaks, totals, masses = np.empty(BLOCK), np.empty(BLOCK), np.empty(BLOCK)
    offsets = np.empty(BLOCK, np.intp)
    threshold = NEGLIGIBLE * counts[begin:end].mean()
    for start in range(begin, end, BLOCK):
        stop = min(start + BLOCK, end)
        block, repeats = rows[start:stop], counts[start:stop]
        _log_densities(block, log_scales, whiteners, centres, tiles, terms)
        for row in range(len(block)):
            for column in range(width):
                padded[np.uintp(row * side + column)] = block[row, column]
        for mixture in range(len(bounds) - 1):
            first, last = bounds[mixture], bounds[mixture + 1]
            _exponentiate(
                terms[first:last], log_proportions[first:last], powers[mixture, start:stop], peaks, totals
            )
            for row in range(len(block)):
                totals[row] = repeats[row] / totals[row]
            for component in range(first, last):
                _weigh(terms[component], totals, weights[mixture, start:stop], sums[component, side + 1])
                active = _keep_above(threshold, terms[component, : len(block)], side, masses, offsets)
                _add_outer_products(padded, offsets[:active], masses, width, sums[component])


@kernel
def _aligned_zeros(size: int) -> np.ndarray:
    """A vector that straddles two cache lines takes two loads."""
    space = np.zeros(size + 8)
    skip = -np.intp(space.ctypes.data // 8) % 8
    return space[skip : skip + size]


@kernel
def _log_densities(
    block: np.ndarray,
    log_scales: np.ndarray,
    whiteners: np.ndarray,
    centres: np.ndarray,
    tiles: np.ndarray,
    terms: np.ndarray,
) -> None:
    """terms[component, row] = log N, for TILE rows and two whitened coordinates at a time."""
    count, width = block.shape
    for start in range(0, count, TILE):
        tile = block[start : start + TILE]
        for row in range(len(tile)):
            for column in range(width):
                tiles[np.uintp(column * TILE + row)] = tile[row, column]
        for component in range(len(centres)):
            distance = fill(0.0, TILE)
            for pair in range((width + 1) // 2):
                upper, lower = np.uintp(2 * pair), np.uintp(2 * pair + 1)
                one, two = fill(-centres[component, upper], TILE), fill(-centres[component, lower], TILE)
                for column in range(2 * pair + 2):
                    values = load(tiles, column * TILE, TILE)
                    one = multiply_add(whiteners[component, upper, column], values, one)
                    two = multiply_add(whiteners[component, lower, column], values, two)
                distance = multiply_add(two, two, multiply_add(one, one, distance))
            store(terms, component * BLOCK + start, multiply_add(-0.5, distance, log_scales[component]))


@kernel
def _exponentiate(
    terms: np.ndarray, log_proportions: np.ndarray, powers: np.ndarray, peaks: np.ndarray, totals: np.ndarray
) -> None:
    """Turn one mixture's log N into proportion * N ** power / exp(peak), and total it for each row."""
    peaks[:] = -np.inf
    totals[:] = 0.0
    for component in range(len(terms)):
        line, log_proportion = terms[component], log_proportions[component]
        for row in range(len(powers)):
            line[row] = log_proportion + powers[row] * line[row]
            peaks[row] = line[row] if line[row] > peaks[row] else peaks[row]
    for component in range(len(terms)):
        line = terms[component]
        for row in range(len(powers)):
            line[row] = _exp(line[row] - peaks[row])
            totals[row] += line[row]


@inline
def _exp(exponent: float) -> float:
    """exp(max(x, -40)) for x <= 0, to 1e-13, as exp(x / 64) ** 64. Unlike libm's, it vectorises."""
    reduced = (-40.0 if exponent < -40.0 else exponent) / 64
    value = 0.0
    for coefficient in _TAYLOR:
        value = value * reduced + coefficient
    for _ in range(6):
        value *= value
    return value


@kernel
def _weigh(terms: np.ndarray, factors: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> None:
    """Scale the terms to each row's mass, and add to the occupancy and the mass in `totals`."""
    occupancy = mass = 0.0
    for row in range(len(weights)):
        share = terms[row] * factors[row]
        terms[row] = share * weights[row]
        occupancy += share
        mass += terms[row]
    totals[0] += occupancy
    totals[1] += mass


@kernel
def _keep_above(
    threshold: float, masses: np.ndarray, stride: int, kept: np.ndarray, offsets: np.ndarray
) -> int:
    """List the rows that matter, with no branch for the CPU to mispredict."""
    count = np.uintp(0)
    for row in range(len(masses)):
        kept[count] = masses[row]
        offsets[count] = row * stride
        count += np.uintp(masses[row] > threshold)
    return int(count)


@kernel
def _add_outer_products(
    padded: np.ndarray, offsets: np.ndarray, masses: np.ndarray, width: int, sums: np.ndarray
) -> None:
    """Add mass * z z' and mass * z of the listed rows, with GROUP x LANES sums in registers at a time."""
    side = sums.shape[1]
    for left in range(0, width, LANES):
        for top in range(0, left + 1, GROUP):
            first = s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = fill(0.0, LANES)
            for index in range(len(offsets)):
                values = multiply_add(masses[index], load(padded, offsets[index] + left, LANES), -0.0)
                first = multiply_add(1.0, values, first)
                at = np.uintp(offsets[index] + top)
                s0 = multiply_add(padded[at], values, s0)
                s1 = multiply_add(padded[at + np.uintp(1)], values, s1)
                s2 = multiply_add(padded[at + np.uintp(2)], values, s2)
                s3 = multiply_add(padded[at + np.uintp(3)], values, s3)
                s4 = multiply_add(padded[at + np.uintp(4)], values, s4)
                s5 = multiply_add(padded[at + np.uintp(5)], values, s5)
                s6 = multiply_add(padded[at + np.uintp(6)], values, s6)
                s7 = multiply_add(padded[at + np.uintp(7)], values, s7)
            for line, tile in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                _accumulate(sums, (top + line) * side + left, tile)
            if top == 0:
                _accumulate(sums, side * side + left, first)


@inline
def _accumulate(sums: np.ndarray, offset: int, vector: Vector) -> None:
    store(sums, offset, multiply_add(1.0, vector, load(sums, offset, LANES)))
