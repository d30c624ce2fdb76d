"""The KL ball (Dong, Amato, Gogate and Ruozzi, UAI 2024, Algorithm 1)."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from drsl_cli.contracts import Response, ScoredRows
from drsl_cli.dro.weighted import mean, normalised, unit_gaps

# The temperature is sought over this many e-folds below one that is surely feasible. At the cold end only
# rows within 1e-28 of the spread from the minimum keep any weight, which is the limit to rounding.
_SEARCH_RANGE = 70.0
# exp is many times slower where it underflows, and exp(-200) is already lost in every sum.
_LOWEST_EXPONENT = -200.0
_NEWTON_STEPS = 12


@dataclass(frozen=True)
class KL:
    """The weights r with mean(r log r) <= delta.

    The worst are r = n softmax(-l / alpha) at the lowest feasible temperature alpha, found to a relative
    `epsilon` from the feasible side. With `max_weight`, alpha also rises until no weight exceeds it.
    """

    epsilon: float = 1e-5
    max_weight: float | None = None

    def worst_case(self, scored: ScoredRows, delta: float) -> Response:
        if delta == 0:
            return Response(torch.ones_like(scored.log_likelihood))
        gaps, probabilities = unit_gaps(scored.log_likelihood), scored.probabilities
        tilt = _strongest_tilt(gaps, probabilities, delta, self.epsilon, self.max_weight or math.inf)
        weights = (gaps * -tilt).clamp_(min=_LOWEST_EXPONENT).exp_()
        return Response(normalised(weights, probabilities))


def divergence(weights: Tensor, probabilities: Tensor) -> Tensor:
    """mean(r log r) along the last axis."""
    return torch.xlogy(weights, weights) @ probabilities


def _strongest_tilt(
    gaps: Tensor, probabilities: Tensor, delta: float, epsilon: float, max_weight: float
) -> Tensor:
    """1 / alpha (..., 1) for gaps in [0, 1]: the last feasible point of a grid whose steps are `epsilon`."""
    # For a tilt t the divergence is at most t^2 / 8 (Hoeffding's lemma), and no weight exceeds exp(t).
    lowest = min(math.sqrt(8 * delta), math.log(max_weight), 1.0)
    halvings = math.ceil(math.log2(_SEARCH_RANGE / math.log1p(epsilon)))
    strides = [math.exp(_SEARCH_RANGE / 2**halving) for halving in range(1, halvings + 1)]
    use_newton = gaps.is_cpu and lowest > 0 and 1 < halvings < np.finfo(float).nmant
    return (_by_newton if use_newton else _by_bisection)(
        gaps, probabilities, delta, max_weight, lowest, strides
    )


def _by_bisection(
    gaps: Tensor, probabilities: Tensor, delta: float, max_weight: float, lowest: float, strides: list[float]
) -> Tensor:
    """A fixed number of steps keeps a GPU from ever waiting."""
    feasible = gaps.new_full((*gaps.shape[:-1], 1), lowest)
    exponents, masses = torch.empty_like(gaps), torch.empty_like(gaps)

    def mean_of(values: Tensor) -> Tensor:
        return mean(values, probabilities).unsqueeze(-1)

    for stride in strides:
        trial = feasible * stride
        torch.mul(gaps, -trial, out=exponents).clamp_(min=_LOWEST_EXPONENT)
        total = mean_of(torch.exp(exponents, out=masses))
        kl = mean_of(exponents.mul_(masses)) / total - total.log()
        feasible = torch.where((kl <= delta) & (total >= 1 / max_weight), trial, feasible)
    return feasible


def _by_newton(
    gaps: Tensor, probabilities: Tensor, delta: float, max_weight: float, lowest: float, strides: list[float]
) -> Tensor:
    """The point that bisection finds, in a third of its steps. Newton's method only picks the trials."""
    lines, top = gaps.reshape(-1, gaps.shape[-1]), 2 ** len(strides)
    probabilities = probabilities if probabilities.ndim == 1 else probabilities.reshape(lines.shape)
    factors, bits = np.array([lowest, *strides]), top >> np.arange(len(strides) + 1)

    def tilts(points: np.ndarray) -> Tensor:
        return torch.from_numpy(np.where((points[:, None] | top) & bits, factors, 1.0).cumprod(1)[:, -1:])

    feasible, infeasible = np.zeros(len(lines), np.int64), np.full(len(lines), top)
    trial = feasible + 1
    exponents, masses = torch.empty_like(lines), torch.empty_like(lines)
    for number in itertools.count():
        torch.mul(lines, -tilts(trial), out=exponents).clamp_(min=_LOWEST_EXPONENT)
        total = mean(torch.exp(exponents, out=masses), probabilities).numpy()
        first, square = (mean(masses.mul_(exponents), probabilities).numpy() / total for _ in range(2))
        kl = first - np.log(total)
        holds = (kl <= delta) & (total >= 1 / max_weight) | (trial == feasible)
        feasible, infeasible = np.where(holds, trial, feasible), np.where(holds, infeasible, trial)
        if (infeasible - feasible == 1).all():
            break
        with np.errstate(all="ignore"):
            # In log t, log kl has the slope variance / kl, and log total has the slope `first`.
            to_budget = np.log(delta / kl) * kl / (square - first**2)
            to_cap = np.log(max_weight * total) / np.abs(first)
            guess = np.floor(trial + np.fmin(to_budget, to_cap) * (top / _SEARCH_RANGE))
        guess = np.where(infeasible == top, np.fmin(guess, top - 1), guess)
        trusted = (feasible <= guess) & (guess <= infeasible) & (number < _NEWTON_STEPS)
        trial = np.where(trusted, guess, (feasible + infeasible) // 2).astype(np.int64)
        trial = np.minimum(np.maximum(trial, feasible + 1), infeasible - 1)
    return tilts(feasible).reshape(*gaps.shape[:-1], 1)
