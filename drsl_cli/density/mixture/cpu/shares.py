"""The CPU's E-step for one mixture and one block of rows. Each component keeps a list of the rows it shares.

Lists are indexed by unsigned numbers, which need no test for wrapping round.
"""

import math
from typing import NamedTuple

import numpy as np

from drsl_cli.density.mixture.cpu.screening import list_marked, mark_needed, raise_floors
from drsl_cli.density.mixture.cpu.tiles import CHUNK, padded, squared_distances, step
from drsl_cli.simd import aligned_zeros, fill, larger, load, multiply_add, store

BLOCK = 512

_EXP_LANES = 16
_ROOM = BLOCK + _EXP_LANES
_EVEN, _ODD = (tuple(1 / math.factorial(power) for power in range(top, -1, -2)) for top in (12, 13))


class Components(NamedTuple):
    """A `Stack` as the kernels read it."""

    bounds: np.ndarray  # (M + 1,), where each mixture's components start
    log_proportions: np.ndarray
    log_scales: np.ndarray
    panels: np.ndarray  # See `tiles`
    drifts: np.ndarray  # (C, 3), see `screening`
    radii: np.ndarray  # (C, n)


class Workspace(NamedTuple):
    """One thread's memory. Component k has `lengths[k]` rows in `listed[k]`, with `terms[k]` for them."""

    block: np.ndarray  # (BLOCK, side), the rows
    listed: np.ndarray
    terms: np.ndarray
    lengths: np.ndarray
    peaks: np.ndarray  # (BLOCK,), the logarithm of each row's largest term
    totals: np.ndarray  # (BLOCK,), the sum of each row's terms
    scratch: np.ndarray
    narrow: np.ndarray  # float32 lines: powers, floors and radii
    marks: np.ndarray
    words: np.ndarray  # The marks, eight to a word

    @classmethod
    def of(cls, components: int, width: int) -> "Workspace":
        side, words = padded(width), np.zeros(BLOCK // 8, np.uint64)
        return cls(
            block=aligned_zeros(BLOCK, side),
            listed=np.zeros((components, _ROOM), np.uint16),
            terms=aligned_zeros(components, _ROOM),
            lengths=np.zeros(components, np.intp),
            peaks=aligned_zeros(BLOCK),
            totals=aligned_zeros(BLOCK),
            scratch=aligned_zeros(CHUNK * side),
            narrow=aligned_zeros(3, BLOCK // 2).view(np.float32),
            marks=words.view(np.bool_),
            words=words,
        )


@step
def share_out(
    space: Workspace, components: Components, mixture: int, start: int, powers: np.ndarray, lowest: float
) -> None:
    """List the terms proportion * N ** power / exp(peak) from exp(lowest) up, and total each row's.

    The block's rows are those from `start` in the components' radii, which are brought up to date.
    """
    own = slice(components.bounds[mixture], components.bounds[mixture + 1])
    log_proportions, log_scales = components.log_proportions[own], components.log_scales[own]
    panels, drifts, radii = components.panels[own], components.drifts[own], components.radii[own]
    count, peaks, totals, marks = len(powers), space.peaks, space.totals, space.marks
    narrow_powers, floors, roots = space.narrow[0], space.narrow[1], space.narrow[2]
    for row in range(count):
        narrow_powers[row], floors[row], peaks[row], totals[row] = powers[row], -np.inf, -np.inf, 0.0
    for row in range(count, BLOCK):
        marks[row] = False
    for index in range(len(panels)):
        radius = radii[index, start : start + count]
        raise_floors(radius, drifts[index], log_proportions[index], log_scales[index], narrow_powers, floors)

    for index in range(len(panels)):
        radius, listed, terms = radii[index, start : start + count], space.listed[index], space.terms[index]
        log_proportion, log_scale = log_proportions[index], log_scales[index]
        mark_needed(radius, drifts[index], log_proportion, log_scale, narrow_powers, floors, lowest, marks)
        length = space.lengths[index] = list_marked(space.words[: (count + 7) // 8], listed)
        squared_distances(space.block, listed[:length], panels[index], space.scratch, terms)
        for place in range(length):
            roots[place] = np.sqrt(np.float32(terms[place]))
        for place in range(length):
            row = listed[place]
            term = log_proportion + powers[row] * (log_scale - 0.5 * terms[place])
            terms[place], peaks[row], radius[row] = term, larger(term, peaks[row]), roots[place]

    for index in range(len(panels)):
        listed, terms, kept = space.listed[index], space.terms[index], np.uintp(0)
        for place in range(space.lengths[index]):  # With no branch for the CPU to mispredict.
            row = listed[place]
            exponent = terms[place] - peaks[row]
            listed[kept], terms[kept] = row, exponent
            kept += np.uintp(exponent >= lowest)
        length = space.lengths[index] = np.intp(kept)
        _exponentiate(terms, length)
        for place in range(length):
            totals[listed[place]] += terms[place]


@step
def _exponentiate(values: np.ndarray, count: int) -> None:
    """exp(x) for x in [-40, 0], to 1e-13, as exp(x / 64) ** 64. Unlike libm's, it runs in vectors."""
    store(values, count, fill(0.0, _EXP_LANES))
    for start in range(0, count, _EXP_LANES):
        reduced = multiply_add(1 / 64, load(values, start, _EXP_LANES), -0.0)
        squared = multiply_add(reduced, reduced, -0.0)
        even, odd = fill(_EVEN[0], _EXP_LANES), fill(_ODD[0], _EXP_LANES)
        for index in range(1, len(_EVEN)):
            even, odd = multiply_add(even, squared, _EVEN[index]), multiply_add(odd, squared, _ODD[index])
        value = multiply_add(odd, reduced, even)
        for _ in range(6):
            value = multiply_add(value, value, -0.0)
        store(values, start, value)
