"""The passes over the rows as matrix products, which is what a GPU does best.

A Gaussian's log-density is linear in the upper triangle of (1, z)(1, z)', and its moments are sums of the
same features. So one product gives every component's E-step, and another the M-step. The moments cancel
badly in float32, so all is float64.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from drsl_cli.compute.devices import upload
from drsl_cli.density.mixture.stack import Moments, Stack

BLOCK_CELLS = 2**26


class LiftedPasses:
    stack = Stack.of

    def __init__(self, rows: Tensor) -> None:
        self._rows = rows
        self._grid = cache(partial(_grid, device=rows.device))
        self._side = rows.shape[1] + 1
        self._left, self._right = torch.triu_indices(self._side, self._side, device=rows.device)
        self._features = self._lift(rows) if len(rows) * len(self._left) <= BLOCK_CELLS else None

    def log_likelihood(self, stack: Stack) -> Tensor:
        result = self._rows.new_empty((len(stack.sizes), len(self._rows)))
        for block, _, log_densities, log_proportions in self._blocks(stack):
            result[:, block] = (log_densities + log_proportions).logsumexp(1)
        return result

    def moments_under(self, weights: Tensor, powers: Tensor, counts: Tensor) -> Callable[[Stack], Moments]:
        return partial(self._moments, weights, powers, counts)

    def _moments(self, weights: Tensor, powers: Tensor, counts: Tensor, stack: Stack) -> Moments:
        _, used = self._grid(stack.sizes)
        occupancy = self._rows.new_zeros(len(used))
        sums = self._rows.new_zeros((len(used), len(self._left)))
        for block, features, log_densities, log_proportions in self._blocks(stack):
            responsibilities = torch.addcmul(log_proportions, log_densities, powers[:, None, block]).softmax(
                1
            )
            responsibilities *= counts[block]
            occupancy += responsibilities.sum(2).flatten()[used]
            sums += responsibilities.mul_(weights[:, None, block]).flatten(0, 1)[used] @ features
        square = sums.new_empty((len(used), self._side, self._side))
        square[:, self._left, self._right] = square[:, self._right, self._left] = sums
        return Moments(occupancy, square[:, 0, 0], square[:, 0, 1:], square[:, 1:, 1:])

    def _blocks(self, stack: Stack) -> Iterator[tuple[slice, Tensor, Tensor, Tensor]]:
        """Each block's features, with log N (M, K, block) and the log-proportions (M, K, 1)."""
        components, used = self._grid(stack.sizes)
        log_proportions = self._rows.new_full((components.numel(),), -math.inf)
        log_proportions = log_proportions.index_copy_(0, used, stack.log_proportions).view(
            *components.shape, 1
        )
        coefficients = self._coefficients(stack)
        step = max(BLOCK_CELLS // max(len(self._left), components.numel()), 1)
        for start in range(0, len(self._rows), step):
            block = slice(start, start + step)
            features = self._lift(self._rows[block]) if self._features is None else self._features[block]
            yield block, features, (coefficients @ features.T)[components], log_proportions

    def _lift(self, rows: Tensor) -> Tensor:
        extended = pad(rows, (1, 0), value=1.0)
        return extended[:, self._left].mul_(extended[:, self._right])

    def _coefficients(self, stack: Stack) -> Tensor:
        maps = torch.cat([-stack.centres[:, :, None], stack.whiteners], dim=2)
        forms = -maps.mT @ maps
        forms.diagonal(dim1=1, dim2=2).mul_(0.5)
        forms[:, 0, 0] += stack.log_scales
        return forms[:, self._left, self._right]


def _grid(sizes: tuple[int, ...], device: torch.device) -> tuple[Tensor, Tensor]:
    """Mixtures padded to one size K: each slot's component (M, K), and the slots (C,) that are no padding."""
    counts = torch.tensor(sizes)[:, None]
    slots = torch.arange(max(sizes))
    components = counts.cumsum(0) - counts + slots.minimum(counts - 1)
    return upload(components.numpy(), device), upload(np.flatnonzero((slots < counts).numpy()), device)
