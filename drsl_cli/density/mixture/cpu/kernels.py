"""The CPU's passes over a stripe of blocks. Each block stays in cache from its densities to its moments."""

import math
from typing import NamedTuple

import numpy as np

from drsl_cli.compute.simd import cell, fill, if_greater, load, store, total
from drsl_cli.density.mixture.cpu.e_step import BLOCK, Components, Workspace, list_terms
from drsl_cli.density.mixture.cpu.tiles import (
    LANES,
    add_outer_products,
    fill_packs,
    kernel,
    step,
    unpack_moments,
)

# Below these logarithms, a responsibility is lost in the rounding of the moments, or of the row's density.
NEGLIGIBLE_IN_MOMENTS, NEGLIGIBLE_IN_DENSITY = math.log(1e-12), -40.0
# With less of a block's mass than this, moments found by subtraction would be mostly rounding.
_LEAST_SUBTRACTED_FRACTION = 1e-3


class Weighing(NamedTuple):
    """What stays the same through a round. The rows are in order, and fill whole packs."""

    weights: np.ndarray  # (M, n)
    powers: np.ndarray  # (M, n)
    counts: np.ndarray  # (n,)
    wholes: np.ndarray  # (blocks, M, moments), of all the rows of a block


@kernel
def log_likelihood(
    space: Workspace, rows: np.ndarray, blocks: np.ndarray, components: Components, result: np.ndarray
) -> None:
    ones = np.ones(BLOCK)
    for block in blocks:
        own = rows[block * BLOCK : (block + 1) * BLOCK]
        fill_packs(own, space.packs)
        for mixture in range(len(result)):
            list_terms(space, components, mixture, block, ones[: len(own)], NEGLIGIBLE_IN_DENSITY, np.intp(1))
            taint = _taint(components, mixture)
            for row in range(len(own)):
                result[mixture, block * BLOCK + row] = space.peaks[row] + math.log(space.totals[row]) + taint


@kernel
def add_moments(
    space: Workspace,
    rows: np.ndarray,
    blocks: np.ndarray,
    components: Components,
    weighing: Weighing,
    knows_wholes: bool,
    sums: np.ndarray,
) -> None:
    """Add the blocks to each component's `sums`: its moments, and at the end its occupancy and its mass.

    The first pass adds up the moments of each whole block. In later ones, the component with most of a
    block's rows gets what the others leave of that.
    """
    part = space.part
    for block in blocks:
        span = slice(block * BLOCK, (block + 1) * BLOCK)
        fill_packs(rows[span], space.packs)
        for mixture in range(len(weighing.weights)):
            powers, whole = weighing.powers[mixture, span], weighing.wholes[block, mixture]
            own = sums[components.bounds[mixture] : components.bounds[mixture + 1]]
            list_terms(space, components, mixture, block, powers, NEGLIGIBLE_IN_MOMENTS, np.intp(2))
            _weigh(space, weighing.counts[span], weighing.weights[mixture, span], own)
            heir = _heir(space.loads, len(own)) if knows_wholes else -1
            if heir >= 0:
                _add(whole, 1.0, own[heir])
            for index in range(len(own)):
                if index != heir and space.loads[1, index] > 0:
                    _moments_of(space, rows[span], index)
                    _add(part, 1.0, own[index])
                    _add(part, -1.0 if heir >= 0 else 1.0, own[heir] if heir >= 0 else whole)


@kernel
def gather_moments(
    components: Components,
    parts: np.ndarray,
    occupancy: np.ndarray,
    mass: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
) -> None:
    """Fill in `Moments` from the stripes' sums, and clear those."""
    for mixture in range(len(components.bounds) - 1):
        taint = _taint(components, mixture)
        for component in range(components.bounds[mixture], components.bounds[mixture + 1]):
            sums = parts[0, component]
            for stripe in range(1, len(parts)):
                _add(parts[stripe, component], 1.0, sums)
                _clear(parts[stripe, component])
            for at in range(0, len(sums), LANES):
                store(sums, at, load(sums, at, LANES) + taint)
            occupancy[component], mass[component] = sums[-2], sums[-1]
            unpack_moments(sums, first[component], second[component])
            _clear(sums)


@step
def _taint(components: Components, mixture: int) -> float:
    """NaN if the mixture has one among its parameters, or else 0. The E-step passes over such a component."""
    probe = 0.0
    for component in range(components.bounds[mixture], components.bounds[mixture + 1]):
        probe += components.log_proportions[component] + components.log_scales[component]
        for centre in components.centres[component]:
            probe += centre
    return probe if math.isnan(probe) else 0.0


@step
def _weigh(space: Workspace, counts: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    """Replace the listed terms by masses, each at its row's own place, and add up occupancy and mass."""
    factors, needed, packs = space.totals, space.needed, len(counts) // LANES
    for at in range(0, len(counts), LANES):
        store(factors, at, load(counts, at, LANES) / load(factors, at, LANES))
    for index in range(len(sums)):
        terms, place = space.terms[index], space.lengths[index]
        occupancy = mass = rows = fill(0.0, LANES)
        for pack in range(packs - 1, -1, -1):  # Backwards, as the terms move up to their packs' places.
            at = pack * LANES
            if needed[index, pack] == 0:
                continue
            if needed[-1, pack] == 1:
                counted = load(counts, at, LANES)
            else:
                place -= 1
                term = load(terms, place * LANES, LANES)
                counted = if_greater(term, 0.0, term * load(factors, at, LANES), 0.0)
            weighted = counted * load(weights, at, LANES)
            store(terms, at, weighted)
            occupancy, mass, rows = (
                occupancy + counted,
                mass + weighted,
                rows + if_greater(weighted, 0.0, 1.0, 0.0),
            )
        sums[index, -2] += total(occupancy)
        sums[index, -1] += total(mass)
        space.loads[0, index], space.loads[1, index] = total(mass), total(rows)


@step
def _heir(loads: np.ndarray, count: int) -> int:
    mass, heir, most = 0.0, 0, -1.0
    for index in range(count):
        mass += loads[0, index]
    for index in range(count):
        if loads[1, index] > most and loads[0, index] >= _LEAST_SUBTRACTED_FRACTION * mass:
            heir, most = index, loads[1, index]
    return heir


@step
def _moments_of(space: Workspace, rows: np.ndarray, index: int) -> None:
    """One component's moments in this block, into `space.part`."""
    chosen, masses, terms, length = space.chosen, space.masses, space.terms[index], np.uintp(0)
    for pack in range(len(rows) // LANES):
        if space.needed[index, pack]:
            for lane in range(LANES):
                chosen[length], masses[length] = pack * LANES + lane, cell(terms, pack * LANES + lane)
                length += np.uintp(masses[length] > 0)
    chosen[length] = 0
    _clear(space.part)
    add_outer_products(rows, chosen[:length], masses, space.scratch, space.part)


@step
def _clear(sums: np.ndarray) -> None:
    for at in range(0, len(sums), LANES):
        store(sums, at, fill(0.0, LANES))


@step
def _add(values: np.ndarray, sign: float, sums: np.ndarray) -> None:
    for at in range(0, len(values), LANES):
        store(sums, at, load(sums, at, LANES) + sign * load(values, at, LANES))
