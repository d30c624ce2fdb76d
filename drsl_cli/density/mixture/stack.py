"""Several mixtures side by side, and what a pass over the rows computes for them.

Shapes: M mixtures with C components between them, n rows, d columns.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import torch
from torch import Tensor


class Stack(NamedTuple):
    """Component c has log N(z) = log_scales[c] - |whiteners[c] z - centres[c]|^2 / 2."""

    sizes: tuple[int, ...]
    log_proportions: Tensor  # (C,)
    means: Tensor  # (C, d)
    covariances: Tensor  # (C, d, d)
    log_scales: Tensor  # (C,), NaN where a covariance is not positive definite
    whiteners: Tensor  # (C, d, d), lower triangular
    centres: Tensor  # (C, d)

    @classmethod
    def of(cls, sizes: tuple[int, ...], proportions: Tensor, means: Tensor, covariances: Tensor) -> "Stack":
        width = means.shape[1]
        factors, failures = torch.linalg.cholesky_ex(covariances)
        identity = torch.eye(width, dtype=means.dtype, device=means.device)
        whiteners = torch.linalg.solve_triangular(factors, identity.expand_as(factors), upper=False)
        log_scales = whiteners.diagonal(dim1=1, dim2=2).log().sum(1) - width / 2 * math.log(2 * math.pi)
        log_scales.masked_fill_(failures != 0, math.nan)
        centres = (whiteners * means[:, None]).sum(2)
        return cls(sizes, proportions.log(), means, covariances, log_scales, whiteners, centres)


class Moments(NamedTuple):
    """Sums over rows i, with responsibilities q, adversary's weights r and counts c."""

    occupancy: Tensor  # (C,), of c q
    mass: Tensor  # (C,), of c r q
    first: Tensor  # (C, d), of c r q z
    second: Tensor  # (C, d, d), of c r q z z'


class Passes(Protocol):
    """The two computations that touch every row, bound to their rows."""

    def stack(self, sizes: tuple[int, ...], proportions: Tensor, means: Tensor, covariances: Tensor) -> Stack:
        """`Stack.of`, in the way that suits the device."""

    def log_likelihood(self, stack: Stack) -> Tensor:
        """Each mixture's log-density of each row, (M, n)."""

    def moments_under(self, weights: Tensor, powers: Tensor, counts: Tensor) -> Callable[[Stack], Moments]:
        """With q proportional to proportion * N ** power. Weights and powers are (M, n), counts (n,)."""


def lower_envelope(passes: Passes, stack: Stack, inverse_prices: Tensor) -> Stack:
    """For each component, the least of log N(z) + price |z - x|^2 / 2 over z, as a function of x.

    It is a Gaussian with the same peak and 1 / price less variance in every direction. A component that has
    no such variance to lose can be escaped altogether, and gets a peak of 0. `inverse_prices` is () or (C,).
    """
    narrowed = stack.covariances.clone()
    narrowed.diagonal(dim1=1, dim2=2).sub_(inverse_prices.unsqueeze(-1))
    inner = passes.stack(stack.sizes, stack.log_proportions.exp(), stack.means, narrowed)
    holds = inner.log_scales.isfinite()
    return stack._replace(
        log_proportions=stack.log_proportions.masked_fill(~holds, -math.inf),
        covariances=torch.where(holds[:, None, None], narrowed, stack.covariances),
        whiteners=torch.where(holds[:, None, None], inner.whiteners, stack.whiteners),
        centres=torch.where(holds[:, None], inner.centres, stack.centres),
    )
