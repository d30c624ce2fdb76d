"""The CPU's E-step for one mixture and one block of rows.

A pack is as many rows as one vector register holds. Each component lists the packs in which it may have some
responsibility, and computes its densities only there.
"""

import math
from typing import NamedTuple

import numpy as np

from drsl_cli.compute.simd import (
    aligned_zeros,
    cell,
    fill,
    greatest,
    if_greater,
    least,
    load,
    multiply_add,
    store,
)
from drsl_cli.density.mixture.cpu.screening import FARTHEST, NEAREST, mark_needed
from drsl_cli.density.mixture.cpu.tiles import CHUNK, LANES, moments_length, padded, squared_distances, step

BLOCK = 512
PACKS = BLOCK // LANES

_EXP_LANES = 4 * LANES
_EVEN, _ODD = (tuple(1 / math.factorial(power) for power in range(top, -1, -2)) for top in (12, 13))


class Components(NamedTuple):
    """A `Stack` as the kernels read it."""

    bounds: np.ndarray  # (M + 1,), where each mixture's components start
    log_proportions: np.ndarray
    log_scales: np.ndarray
    whiteners: np.ndarray
    centres: np.ndarray
    drifts: np.ndarray  # (C, 3), see `screening`
    radii: np.ndarray  # (blocks, C, 2, PACKS)


class Workspace(NamedTuple):
    """One thread's memory. Component k has `lengths[k]` packs in `listed[k]`, with their `terms[k]`."""

    packs: np.ndarray  # (PACKS, d, LANES), the block's rows
    listed: np.ndarray
    terms: np.ndarray
    lengths: np.ndarray
    peaks: np.ndarray  # (BLOCK,), the logarithm of each row's largest term
    totals: np.ndarray  # (BLOCK,), the sum of each row's terms
    powers: np.ndarray  # For `mark_needed`
    needed: np.ndarray
    loads: np.ndarray  # (2, K), each component's mass and number of rows in the block
    chosen: np.ndarray  # The rest is for `add_outer_products`
    masses: np.ndarray
    scratch: np.ndarray
    part: np.ndarray

    @classmethod
    def of(cls, components: int, width: int) -> "Workspace":
        return cls(
            packs=aligned_zeros(PACKS, width, LANES),
            listed=np.zeros((components, PACKS + 3), np.intp),
            terms=aligned_zeros(components, BLOCK + _EXP_LANES),
            lengths=np.zeros(components, np.intp),
            peaks=aligned_zeros(BLOCK),
            totals=aligned_zeros(BLOCK),
            powers=aligned_zeros(2, PACKS),
            needed=aligned_zeros(components + 1, PACKS),
            loads=np.zeros((2, components)),
            chosen=np.zeros(BLOCK + 1, np.intp),
            masses=aligned_zeros(BLOCK + 1),
            scratch=aligned_zeros(CHUNK * padded(width)),
            part=aligned_zeros(moments_length(width)),
        )


@step
def list_terms(
    space: Workspace,
    components: Components,
    mixture: int,
    block: int,
    powers: np.ndarray,
    lowest: float,
    fewest: int,
) -> None:
    """List the terms proportion * N ** power / exp(peak), with 0 below exp(lowest), and total each row's.

    A term over its row's total is a responsibility. A pack that needs fewer than `fewest` components is not
    listed, and stays marked in `space.needed`.
    """
    own = slice(components.bounds[mixture], components.bounds[mixture + 1])
    log_proportions, log_scales = components.log_proportions[own], components.log_scales[own]
    whiteners, centres, radii = (
        components.whiteners[own],
        components.centres[own],
        components.radii[block, own],
    )
    count, peaks, totals, needed = len(powers) // LANES, space.peaks, space.totals, space.needed
    for pack in range(count):
        line = load(powers, pack * LANES, LANES)
        space.powers[0, pack], space.powers[1, pack] = least(line), greatest(line)
        store(peaks, pack * LANES, fill(-np.inf, LANES))
        store(totals, pack * LANES, fill(0.0, LANES))
    mark_needed(radii, components.drifts[own], log_proportions, log_scales, space.powers, lowest, needed)

    for index in range(len(radii)):
        listed, terms, kept = space.listed[index], space.terms[index], np.uintp(0)
        for pack in range(count):  # With no branch for the CPU to mispredict.
            listed[kept] = pack
            kept += np.uintp(needed[index, pack] * needed[-1, pack] >= fewest)
        length = space.lengths[index] = np.intp(kept)
        squared_distances(space.packs, listed[:length], whiteners[index], centres[index], terms)
        base, log_scale, radius = log_proportions[index], log_scales[index], radii[index]
        for place in range(length):
            slot, squares = np.uintp(listed[place]), load(terms, place * LANES, LANES)
            squares = if_greater(np.inf, squares, squares, np.inf)  # An overflow can leave a NaN.
            radius[NEAREST, slot] = np.sqrt(least(squares))
            radius[FARTHEST, slot] = np.sqrt(greatest(squares))
            at = listed[place] * LANES
            term = multiply_add(load(powers, at, LANES), multiply_add(-0.5, squares, log_scale), base)
            peak = load(peaks, at, LANES)
            store(terms, place * LANES, term)
            store(peaks, at, if_greater(term, peak, term, peak))

    for index in range(len(radii)):
        listed, terms, length = space.listed[index], space.terms[index], space.lengths[index]
        for place in range(length):
            peak = load(peaks, cell(listed, place) * LANES, LANES)
            store(terms, place * LANES, load(terms, place * LANES, LANES) - peak)
        _exponentiate(terms, length * LANES, lowest)
        for place in range(length):
            at = cell(listed, place) * LANES
            store(totals, at, load(totals, at, LANES) + load(terms, place * LANES, LANES))


@step
def _exponentiate(values: np.ndarray, count: int, lowest: float) -> None:
    """exp(x) for x in (lowest, 0], to 1e-13, as exp(x / 64) ** 64, or else 0. libm's has no vectors."""
    for start in range(0, count, _EXP_LANES):
        exponent = load(values, start, _EXP_LANES)
        reduced = if_greater(exponent, lowest, exponent, lowest) * (1 / 64)
        squared = reduced * reduced
        even, odd = fill(_EVEN[0], _EXP_LANES), fill(_ODD[0], _EXP_LANES)
        for index in range(1, len(_EVEN)):
            even, odd = multiply_add(even, squared, _EVEN[index]), multiply_add(odd, squared, _ODD[index])
        value = multiply_add(odd, reduced, even)
        for _ in range(6):
            value = value * value
        store(values, start, if_greater(exponent, lowest, value, 0.0))
