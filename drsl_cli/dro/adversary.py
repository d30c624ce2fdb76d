"""The adversary: the reweighting of rows, within a KL ball, that hurts a model most."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

# The temperature is sought over this many e-folds below one that is surely feasible. At the cold end only
# rows within 1e-28 of the spread from the minimum keep any weight, which is the limit to rounding.
_SEARCH_RANGE = 70.0
# exp is many times slower where it underflows, and exp(-200) is already lost in every sum.
_LOWEST_EXPONENT = -200.0
_LOWEST_LOG_LIKELIHOOD = -1e250


class Response(NamedTuple):
    weights: Tensor
    """(..., n), with mean 1."""
    value: Tensor
    """(...), the weighted mean log-likelihood."""


def best_response(
    log_likelihood: Tensor,
    delta: float,
    *,
    counts: Tensor | None = None,
    epsilon: float = 1e-5,
    max_weight: float | None = None,
) -> Response:
    """Minimise mean(r * l) over r >= 0 with mean(r) = 1 and mean(r log r) <= delta, along the last axis.

    The answer is r = n softmax(-l / alpha) at the lowest feasible temperature alpha, found to a relative
    `epsilon` from the feasible side. With `max_weight`, alpha also rises until no weight exceeds it.
    `counts` (n,) repeat the rows. A vector that holds NaN gets weights of 1 and a value of NaN.

    Reference: Dong, Amato, Gogate and Ruozzi (UAI 2024), Algorithm 1.
    """
    scores = log_likelihood.double().clamp(min=_LOWEST_LOG_LIKELIHOOD)
    shares = row_shares(scores, counts)
    gaps = scores - scores.amin(-1, keepdim=True)
    spread = gaps.amax(-1, keepdim=True)
    if delta == 0:
        weights = torch.ones_like(scores)
    else:
        unit_gaps = torch.where((spread > 0) & spread.isfinite(), gaps / spread, 0.0)
        tilt = _strongest_tilt(unit_gaps, shares, delta, epsilon, max_weight or math.inf)
        weights = (unit_gaps * -tilt).clamp_(min=_LOWEST_EXPONENT).exp_()
        weights /= (weights @ shares).unsqueeze(-1)
    return Response(weights, (weights * log_likelihood) @ shares)


def row_shares(per_row: Tensor, counts: Tensor | None) -> Tensor:
    """Each row's probability (n,) under the empirical distribution."""
    counts = per_row.new_ones(per_row.shape[-1]) if counts is None else counts.to(per_row)
    return counts / counts.sum()


def divergence(weights: Tensor, counts: Tensor | None = None) -> Tensor:
    """mean(r log r) along the last axis."""
    return torch.xlogy(weights, weights) @ row_shares(weights, counts)


def _strongest_tilt(gaps: Tensor, shares: Tensor, delta: float, epsilon: float, max_weight: float) -> Tensor:
    """1 / alpha (..., 1) for gaps in [0, 1]. A fixed number of bisections keeps a GPU from ever waiting."""
    # For a tilt t the divergence is at most t^2 / 8 (Hoeffding's lemma), and no weight exceeds exp(t).
    feasible = gaps.new_full((*gaps.shape[:-1], 1), min(math.sqrt(8 * delta), math.log(max_weight), 1.0))
    exponents, masses = torch.empty_like(gaps), torch.empty_like(gaps)
    shares = shares.unsqueeze(-1)
    for halving in range(1, math.ceil(math.log2(_SEARCH_RANGE / math.log1p(epsilon))) + 1):
        trial = feasible * math.exp(_SEARCH_RANGE / 2**halving)
        torch.mul(gaps, -trial, out=exponents).clamp_(min=_LOWEST_EXPONENT)
        total = torch.exp(exponents, out=masses) @ shares
        kl = exponents.mul_(masses) @ shares / total - total.log()
        feasible = torch.where((kl <= delta) & (total >= 1 / max_weight), trial, feasible)
    return feasible
