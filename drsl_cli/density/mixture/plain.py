"""The passes over the rows in the textbook's formulas. Read these first: the fast ones must agree with them.

They also serve where the fast ones cannot: they have gradients for the rows, and each mixture may have rows
of its own.
"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from drsl_cli.density.mixture.stack import Moments, Stack

_BLOCK_CELLS = 2**20


class PlainPasses:
    """`Passes` over rows (n, d) that all mixtures share, or (M, n, d)."""

    stack = Stack.of

    def __init__(self, rows: Tensor) -> None:
        self._rows = rows

    def log_likelihood(self, stack: Stack) -> Tensor:
        def log_prob(own: slice, rows: Tensor) -> Tensor:
            return (stack.log_proportions[own, None] + _log_gaussians(stack, own, rows)).logsumexp(0)

        return torch.stack(
            [
                torch.cat([log_prob(own, rows[block]) for block in blocks])
                for own, rows, blocks in self._mixtures(stack)
            ]
        )

    def moments_under(self, weights: Tensor, powers: Tensor, counts: Tensor) -> Callable[[Stack], Moments]:
        def e_step(stack: Stack) -> Moments:
            totals = Moments(
                *map(torch.zeros_like, (stack.log_scales, stack.log_scales, stack.means, stack.covariances))
            )
            for mixture, (own, rows, blocks) in enumerate(self._mixtures(stack)):
                for block in blocks:
                    log_gaussians = powers[mixture, block] * _log_gaussians(stack, own, rows[block])
                    responsibilities = (stack.log_proportions[own, None] + log_gaussians).softmax(0)
                    masses = responsibilities * (counts[block] * weights[mixture, block])
                    totals.occupancy[own] += responsibilities @ counts[block]
                    totals.mass[own] += masses.sum(1)
                    totals.first[own] += masses @ rows[block]
                    totals.second[own] += (masses[:, None] * rows[block].T) @ rows[block]
            return totals

        return e_step

    def _mixtures(self, stack: Stack) -> Iterator[tuple[slice, Tensor, list[slice]]]:
        """For each mixture: its place among the components, its rows, and the blocks to take them in."""
        count, width = self._rows.shape[-2:]
        first = 0
        for size, rows in zip(stack.sizes, self._rows.expand(len(stack.sizes), -1, -1), strict=True):
            step = max(_BLOCK_CELLS * (16 if rows.is_cuda else 1) // (size * width), 1)
            yield slice(first, first + size), rows, [slice(at, at + step) for at in range(0, count, step)]
            first += size


def _log_gaussians(stack: Stack, own: slice, rows: Tensor) -> Tensor:
    """(K, n): the log-density of each row under each of these components."""
    whitened = rows @ stack.whiteners[own].mT - stack.centres[own, None]
    return stack.log_scales[own, None] - whitened.square().sum(2) / 2
