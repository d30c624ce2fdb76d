"""The CPU's passes over a stripe of rows. Each block stays in cache from its densities to its moments."""

import math

import numpy as np

from drsl_cli.density.mixture.cpu.shares import BLOCK, Components, Workspace, share_out
from drsl_cli.density.mixture.cpu.tiles import add_outer_products, kernel, step

# The logarithms of a share of a row that is lost in the rounding of the moments, and of the row's density.
NEGLIGIBLE_IN_MOMENTS, NEGLIGIBLE_IN_DENSITY = math.log(1e-12), -40.0


@kernel
def log_likelihood(
    space: Workspace, rows: np.ndarray, begin: int, end: int, components: Components, result: np.ndarray
) -> None:
    """Fill result[:, begin:end]."""
    ones = np.ones(BLOCK)
    for start in range(begin, end, BLOCK):
        count = min(BLOCK, end - start)
        _copy(rows[start : start + count], space.block)
        for mixture in range(len(result)):
            share_out(space, components, mixture, start, ones[:count], NEGLIGIBLE_IN_DENSITY)
            for row in range(count):
                result[mixture, start + row] = space.peaks[row] + math.log(space.totals[row])


@kernel
def add_moments(
    space: Workspace,
    rows: np.ndarray,
    begin: int,
    end: int,
    components: Components,
    weights: np.ndarray,
    powers: np.ndarray,
    counts: np.ndarray,
    wanted: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add rows begin..end to each component's `sums`: its moments if `wanted`, its occupancy and its mass."""
    factors, bounds = space.totals, components.bounds
    for start in range(begin, end, BLOCK):
        stop = min(start + BLOCK, end)
        _copy(rows[start:stop], space.block)
        for mixture in range(len(weights)):
            share_out(space, components, mixture, start, powers[mixture, start:stop], NEGLIGIBLE_IN_MOMENTS)
            repeats, weight = counts[start:stop], weights[mixture, start:stop]
            for row in range(len(repeats)):
                factors[row] = repeats[row] / factors[row]
            for index, component in enumerate(range(bounds[mixture], bounds[mixture + 1])):
                listed, terms = space.listed[index, : space.lengths[index]], space.terms[index]
                _weigh(listed, terms, factors, weight, sums[component, -2:])
                if wanted[component]:
                    add_outer_products(space.block, listed, terms, space.scratch, sums[component])


@kernel
def add_whole_moments(
    space: Workspace,
    rows: np.ndarray,
    begin: int,
    end: int,
    weights: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add rows begin..end to the moments in `sums`, as if each mixture had one component."""
    listed, masses = space.listed[0], space.terms[0]
    for start in range(begin, end, BLOCK):
        count = min(BLOCK, end - start)
        _copy(rows[start : start + count], space.block)
        for mixture in range(len(weights)):
            for row in range(count):
                listed[row], masses[row] = row, weights[mixture, start + row] * counts[start + row]
            add_outer_products(space.block, listed[:count], masses, space.scratch, sums[mixture])


@step
def _copy(rows: np.ndarray, block: np.ndarray) -> None:
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            block[row, column] = rows[row, column]


@step
def _weigh(
    listed: np.ndarray, terms: np.ndarray, factors: np.ndarray, weights: np.ndarray, totals: np.ndarray
) -> None:
    """Scale the terms to each row's mass, and add to the occupancy and the mass in `totals`."""
    occupancy = mass = 0.0
    for place in range(len(listed)):
        share = terms[place] * factors[listed[place]]
        terms[place] = share * weights[listed[place]]
        occupancy += share
        mass += terms[place]
    totals[0] += occupancy
    totals[1] += mass
