"""The passes over the rows on the CPU: the compiled kernels, on as many threads as are available."""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from drsl_cli.compute.simd import aligned_zeros
from drsl_cli.compute.threads import available_threads
from drsl_cli.density.mixture.cpu import kernels, screening
from drsl_cli.density.mixture.cpu.e_step import BLOCK, PACKS, Components, Workspace
from drsl_cli.density.mixture.cpu.order import neighbourly_order
from drsl_cli.density.mixture.cpu.tiles import LANES, moments_length, padded
from drsl_cli.density.mixture.cpu.whitening import whiten
from drsl_cli.density.mixture.stack import Moments, Stack

_MAX_STRIPES = 16
_MIN_STRIPE_ROWS = 2048


class CompiledPasses:
    """`Passes` that remember bounds between calls. These save time and change no result.

    Rows that are `reused` are sorted first, which makes the bounds of a pack much tighter.
    """

    def __init__(self, rows: Tensor, *, reused: bool = True) -> None:
        self._count, self._width = rows.shape
        order = neighbourly_order(_array(rows), LANES) if reused else np.arange(self._count)
        self._places = np.argsort(order)
        # Copies fill the last pack. The kernels read a little beyond a row, so there is room for one more.
        self._order = np.append(order, order[-1:].repeat(-self._count % LANES))
        self._rows = aligned_zeros(len(self._order) + LANES, self._width)[:-LANES]
        _array(rows).take(self._order, axis=0, out=self._rows, mode="clip")
        self._blocks = -(-self._count // BLOCK)
        # The stripes depend on the rows alone, so that sums round alike with any number of threads.
        stripes = min(2 ** (((self._count // _MIN_STRIPE_ROWS).bit_length() + 1) // 2), _MAX_STRIPES)
        self._stripes = [np.arange(first, self._blocks, stripes) for first in range(stripes)]
        self._threads = min(available_threads(), stripes)
        self._spaces: list[Workspace] = []
        self._last: Components | None = None

    def stack(self, sizes: tuple[int, ...], proportions: Tensor, means: Tensor, covariances: Tensor) -> Stack:
        found = np.empty(len(means)), np.empty(covariances.shape), np.empty(means.shape)
        whiten(
            _array(means), _array(covariances), aligned_zeros(self._width, 2 * padded(self._width)), *found
        )
        return Stack(sizes, proportions.log(), means, covariances, *map(torch.from_numpy, found))

    def log_likelihood(self, stack: Stack) -> Tensor:
        result = np.empty((len(stack.sizes), len(self._rows)))
        with self._components(stack) as components:
            self._for_stripes(kernels.log_likelihood, lambda _: (components, result))
        return torch.from_numpy(result.take(self._places, axis=1))

    def moments_under(self, weights: Tensor, powers: Tensor, counts: Tensor) -> Callable[[Stack], Moments]:
        length = moments_length(self._width)
        in_order = (_array(values).take(self._order, axis=-1) for values in (weights, powers, counts))
        weighing = kernels.Weighing._make((*in_order, aligned_zeros(self._blocks, len(weights), length)))
        weighing.counts[self._count :] = 0
        parts: np.ndarray | None = None

        def moments(stack: Stack) -> Moments:
            nonlocal parts
            count, knows_wholes = sum(stack.sizes), parts is not None
            sums = parts = (
                aligned_zeros(len(self._stripes), count, length + LANES) if parts is None else parts
            )
            with self._components(stack) as components:
                self._for_stripes(
                    kernels.add_moments, lambda stripe: (components, weighing, knows_wholes, sums[stripe])
                )
            found = [np.empty((count,) + (self._width,) * order) for order in (0, 0, 1, 2)]
            kernels.gather_moments(components, sums, *found)
            return Moments(*map(torch.from_numpy, found))

        return moments

    @contextmanager
    def _components(self, stack: Stack) -> Iterator[Components]:
        """For one pass. Only if it ends are its radii kept, as they all belong to this stack then."""
        count = sum(stack.sizes)
        if not self._spaces or len(self._spaces[0].lengths) < max(stack.sizes):
            self._spaces = [Workspace.of(max(stack.sizes), self._width) for _ in range(self._threads)]
        last, self._last = self._last, None
        if last is None or len(last.centres) != count:
            drifts, radii = np.tile([np.inf, 1, 1], (count, 1)), aligned_zeros(self._blocks, count, 2, PACKS)
        else:
            moved = _array(stack.means), _array(stack.covariances)
            drifts, radii = screening.drifts(last.whiteners, last.centres, *moved), last.radii
        components = Components(
            np.array([0, *itertools.accumulate(stack.sizes)]),
            _array(stack.log_proportions),
            _array(stack.log_scales),
            _array(stack.whiteners),
            _array(stack.centres),
            drifts,
            radii,
        )
        yield components
        self._last = components

    def _for_stripes(self, kernel: Callable[..., None], inputs: Callable[[int], tuple[object, ...]]) -> None:
        stripes = enumerate(self._stripes)

        def drain(space: Workspace) -> None:
            for stripe, blocks in stripes:
                kernel(space, self._rows, blocks, *inputs(stripe))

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
