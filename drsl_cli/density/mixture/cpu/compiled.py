"""The passes over the rows on the CPU: the compiled kernels, on as many threads as are available."""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drsl_cli.density.mixture.cpu import kernels, screening
from drsl_cli.density.mixture.cpu.shares import Components, Workspace
from drsl_cli.density.mixture.cpu.tiles import LANES, PANEL, fill_panels, padded
from drsl_cli.density.mixture.stack import Moments, Stack
from drsl_cli.simd import aligned_zeros
from drsl_cli.threads import available_threads

_MAX_STRIPES = 16
_MIN_STRIPE_ROWS = 2048
# A component's moments are found by subtraction only if it has this share of its mixture's mass.
_LEAST_SUBTRACTED_SHARE = 1e-3
_OCCUPANCY, _MASS = -2, -1


class _Screen(NamedTuple):
    """The components of the last pass, and the rows' radii about them."""

    whiteners: np.ndarray
    centres: np.ndarray
    radii: np.ndarray


class _Whole(NamedTuple):
    """The moments of all rows, under each mixture's weights."""

    weights: np.ndarray
    counts: np.ndarray
    sums: np.ndarray


class CompiledPasses:
    """`Passes` that remember bounds and totals between calls. These save time and change no result."""

    def __init__(self, rows: Tensor) -> None:
        self._rows = _array(rows)
        self._side = padded(rows.shape[1])
        # The stripes depend on the rows alone, so that sums round alike with any number of threads.
        stripes = min(2 ** (len(rows) // _MIN_STRIPE_ROWS).bit_length(), _MAX_STRIPES)
        self._edges = [len(rows) * stripe // stripes for stripe in range(stripes + 1)]
        self._threads = min(available_threads(), stripes)
        self._spaces: list[Workspace] = []
        self._screen: _Screen | None = None
        self._whole: _Whole | None = None

    def log_likelihood(self, stack: Stack) -> Tensor:
        result = np.empty((len(stack.sizes), len(self._rows)))
        with self._components(stack) as components:
            self._for_stripes(kernels.log_likelihood, lambda _: (components, result))
        result[_broken(components)] = np.nan
        return torch.from_numpy(result)

    def moments(self, stack: Stack, weights: Tensor, powers: Tensor, counts: Tensor) -> Moments:
        """A mixture's largest component gets what the others leave of the moments of all rows."""
        per_row = _array(weights), _array(powers), _array(counts)
        owners = np.arange(len(stack.sizes)).repeat(stack.sizes)
        by_size = np.lexsort((-_array(stack.log_proportions), owners))
        largest = by_size[owners.searchsorted(np.arange(len(stack.sizes)))]
        while True:
            wanted = np.ones(len(owners), dtype=bool)
            wanted[largest] = False
            with self._components(stack) as components:
                sums = self._sum_stripes(kernels.add_moments, len(owners), components, *per_row, wanted)
            totals = np.add.reduceat(sums, components.bounds[:-1])
            # The adversary can drain a large component, and then the difference would be mostly rounding.
            drained = sums[largest, _MASS] < _LEAST_SUBTRACTED_SHARE * totals[owners[largest], _MASS]
            if not drained.any():
                break
            largest = largest[~drained]
        rest = self._whole_sums(per_row[0], per_row[2]) - totals
        sums[largest, :_OCCUPANCY] = rest[owners[largest], :_OCCUPANCY]
        sums[_broken(components)[owners]] = np.nan
        side, width = self._side, self._rows.shape[1]
        first, second = sums[:, side**2 : side**2 + width], sums.take(_places_in_squares(width), axis=1)
        return Moments(*map(torch.from_numpy, (sums[:, _OCCUPANCY], sums[:, _MASS], first, second)))

    @contextmanager
    def _components(self, stack: Stack) -> Iterator[Components]:
        """For one pass. Only if it ends are its radii kept, as they all belong to this stack then."""
        whiteners, centres = _array(stack.whiteners).copy(), _array(stack.centres).copy()
        count, width = centres.shape
        if not self._spaces or len(self._spaces[0].lengths) < max(stack.sizes):
            self._spaces = [Workspace.of(max(stack.sizes), width) for _ in range(self._threads)]
        panels = aligned_zeros(count, -(-width // PANEL), LANES + width, PANEL)
        fill_panels(whiteners, centres, panels)
        old, self._screen = self._screen, None
        if old is None or len(old.centres) != count:
            drifts, radii = np.ones((count, 3)), np.zeros((count, len(self._rows)), np.float32)
        else:
            drifts, radii = screening.drifts(old.whiteners, old.centres, whiteners, centres), old.radii
        bounds = np.array([0, *itertools.accumulate(stack.sizes)])
        yield Components(
            bounds, _array(stack.log_proportions), _array(stack.log_scales), panels, drifts, radii
        )
        self._screen = _Screen(whiteners, centres, radii)

    def _whole_sums(self, weights: np.ndarray, counts: np.ndarray) -> np.ndarray:
        whole = self._whole
        if not (whole and np.array_equal(weights, whole.weights) and np.array_equal(counts, whole.counts)):
            sums = self._sum_stripes(kernels.add_whole_moments, len(weights), weights, counts)
            whole = self._whole = _Whole(weights.copy(), counts.copy(), sums)
        return whole.sums

    def _sum_stripes(self, kernel: Callable[..., None], count: int, *inputs: object) -> np.ndarray:
        """`count` lines of second moments in squares and first moments, which end in occupancy and mass."""
        parts = aligned_zeros(len(self._edges) - 1, count, self._side**2 + self._side + LANES)
        self._for_stripes(kernel, lambda stripe: (*inputs, parts[stripe]))
        return parts.sum(axis=0)

    def _for_stripes(self, kernel: Callable[..., None], inputs: Callable[[int], tuple[object, ...]]) -> None:
        stripes = iter(range(len(self._edges) - 1))

        def drain(space: Workspace) -> None:
            for stripe in stripes:
                kernel(space, self._rows, self._edges[stripe], self._edges[stripe + 1], *inputs(stripe))

        helpers = [self._pool.submit(drain, space) for space in self._spaces[1:]]
        try:
            drain(self._spaces[0])
        finally:
            for helper in helpers:
                helper.result()

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self._threads - 1)


def _array(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.detach().numpy(), dtype=np.float64)


def _broken(components: Components) -> np.ndarray:
    """(M,): whether a mixture has a NaN among its parameters. The kernels would pass over that component."""
    origins = components.panels[:, :, :LANES].sum(axis=(1, 2, 3))
    lost = np.isnan(components.log_proportions + components.log_scales + origins)
    return np.logical_or.reduceat(lost, components.bounds[:-1])


@lru_cache(maxsize=4)
def _places_in_squares(width: int) -> np.ndarray:
    """Where each cell of a symmetric matrix lies among its upper squares."""
    side = padded(width)
    places = np.arange(side**2).reshape(side // LANES, side // LANES, LANES, LANES).swapaxes(1, 2)
    upper = places.reshape(side, side)[:width, :width]
    return np.where(np.tri(width, dtype=bool), upper.T, upper)
