"""The passes over the rows on the CPU: the compiled kernels, on as many threads as are available."""

import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from drsl_cli.density.mixture import kernels
from drsl_cli.density.mixture.stack import Moments, Stack
from drsl_cli.threads import available_threads

_MAX_STRIPES = 16
_MIN_STRIPE_ROWS = 2048


class CompiledPasses:
    def __init__(self, rows: Tensor) -> None:
        self._rows = _array(rows)
        self._side = -(-rows.shape[1] // kernels.GROUP) * kernels.GROUP
        # The stripes depend on the rows alone, so that sums round alike with any number of threads.
        stripes = min(2 ** (len(rows) // _MIN_STRIPE_ROWS).bit_length(), _MAX_STRIPES)
        self._edges = [len(rows) * stripe // stripes for stripe in range(stripes + 1)]
        self._threads = min(available_threads(), stripes)

    def log_likelihood(self, stack: Stack) -> Tensor:
        parameters = self._parameters(stack)
        result = np.empty((len(stack.sizes), len(self._rows)))
        self._for_stripes(lambda _, *span: kernels.log_likelihood(self._rows, *span, *parameters, result))
        return torch.from_numpy(result)

    def moments(self, stack: Stack, weights: Tensor, powers: Tensor, counts: Tensor) -> Moments:
        inputs = (*self._parameters(stack), _array(weights), _array(powers), _array(counts))
        side, width = self._side, self._rows.shape[1]
        parts = np.zeros((len(self._edges) - 1, sum(stack.sizes), side + 2, side))
        self._for_stripes(
            lambda stripe, *span: kernels.add_moments(self._rows, *span, *inputs, parts[stripe])
        )
        sums = parts.sum(axis=0)
        upper = sums[:, :width, :width]
        second = np.where(np.tri(width, dtype=bool), upper.transpose(0, 2, 1), upper)
        return Moments(
            *map(torch.from_numpy, (sums[:, -1, 0], sums[:, -1, 1], sums[:, side, :width], second))
        )

    def _parameters(self, stack: Stack) -> tuple[np.ndarray, ...]:
        components, width = stack.centres.shape
        whiteners, centres = (
            np.zeros((components, self._side, self._side)),
            np.zeros((components, self._side)),
        )
        whiteners[:, :width, :width], centres[:, :width] = stack.whiteners.numpy(), stack.centres.numpy()
        bounds = np.array([0, *itertools.accumulate(stack.sizes)])
        return bounds, _array(stack.log_proportions), _array(stack.log_scales), whiteners, centres

    def _for_stripes(self, work: Callable[[int, int, int], None]) -> None:
        stripes = iter(range(len(self._edges) - 1))

        def drain() -> None:
            for stripe in stripes:
                work(stripe, self._edges[stripe], self._edges[stripe + 1])

        helpers = [self._pool.submit(drain) for _ in range(self._threads - 1)]
        drain()
        for helper in helpers:
            helper.result()

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self._threads - 1)


def _array(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.detach().numpy(), dtype=np.float64)
