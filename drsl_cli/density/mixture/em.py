"""Weighted EM for several mixtures at once, each with weights of its own."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from drsl_cli.compute.replay import Replay
from drsl_cli.compute.threads import serial_libraries
from drsl_cli.density.mixture.model import Mixture
from drsl_cli.density.mixture.passes import passes_over
from drsl_cli.density.mixture.stack import Moments, Stack
from drsl_cli.density.settings import EMSettings
from drsl_cli.dro.protocols import Sample

# The authors add this to every divisor and proportion.
_PUBLISHED_SMOOTHING = 1e-4
# As a share of all rows. Keeps a component that no row wants finite.
_EMPTY_MASS = 1e-14

Parameters = dict[str, Tensor]


class MixtureEM:
    _stack: Stack

    def __init__(self, train: Sample, starts: Sequence[Mixture], settings: EMSettings) -> None:
        rows = train.rows
        self._published = settings.update == "published"
        self._passes = passes_over(rows, reused=True)
        self._replay = Replay()
        self._counts = rows.new_ones(len(rows)) if train.counts is None else train.counts.to(rows)
        self._total = self._counts.sum()
        self._sizes = tuple(len(start.proportions) for start in starts)
        self._floor = settings.covariance_floor * torch.eye(rows.shape[1]).to(rows)
        self._owners = torch.arange(len(starts)).repeat_interleave(torch.tensor(self._sizes)).to(rows.device)
        self._siblings = self._owners[:, None] == self._owners
        self._ones = self._powers = rows.new_ones((len(starts), len(rows)))
        self._set(*(torch.cat([start.tensors()[name] for start in starts]) for name in starts[0].tensors()))

    # After each small factorisation, torch's idle threads would spin on the cores that the passes need.
    @serial_libraries()
    def iterate(self, weights: Tensor | None, iterations: int) -> None:
        """`weights` (M, n) have mean 1; None stands for ones."""
        weights = self._ones if weights is None else weights.to(torch.float64, copy=True)
        if iterations:
            start = self._stack, self._powers
            self._parameters, self._stack = self._replay(self._iterated, *start, weights, iterations)
            self._powers = weights if self._published else self._powers

    def _iterated(
        self, stack: Stack, powers: Tensor, weights: Tensor, iterations: int
    ) -> tuple[Parameters, Stack]:
        moments_of = self._passes.moments_under(weights, powers, self._counts)
        for iteration in range(iterations):
            moments = moments_of(stack)
            if self._published:
                parameters = self._updated_as_published(moments)
                if iteration == 0:
                    # So a round's first E-step still raises the densities to the previous round's weights.
                    moments_of = self._passes.moments_under(weights, weights, self._counts)
            else:
                mass = moments.mass + _EMPTY_MASS * self._total
                parameters = self._updated(moments, self._normalised(mass), mass, mass)
            stack = self._passes.stack(self._sizes, *parameters.values())
        return parameters, stack

    def _updated_as_published(self, moments: Moments) -> Parameters:
        proportions = self._normalised(moments.occupancy / self._total + _PUBLISHED_SMOOTHING)
        divisors = moments.mass + _PUBLISHED_SMOOTHING, self._total * proportions + _PUBLISHED_SMOOTHING
        return self._updated(moments, proportions, *divisors)

    def _updated(
        self, moments: Moments, proportions: Tensor, mean_divisor: Tensor, scatter_divisor: Tensor
    ) -> Parameters:
        means = moments.first / mean_divisor[:, None]
        # The sum of w (z - mean)(z - mean)', given that the sum of w z is mean_divisor * mean.
        outer = means[:, :, None] * means[:, None, :]
        scatter = torch.addcmul(moments.second, outer, (moments.mass - 2 * mean_divisor)[:, None, None])
        covariances = torch.addcdiv(self._floor, scatter, scatter_divisor[:, None, None])
        return {"proportions": proportions, "means": means, "covariances": covariances}

    def _normalised(self, masses: Tensor) -> Tensor:
        # Not a product with a mask, through which one mixture's NaN would reach the others.
        return masses / torch.where(self._siblings, masses, 0.0).sum(1)

    def _set(self, proportions: Tensor, means: Tensor, covariances: Tensor) -> None:
        self._parameters = {"proportions": proportions, "means": means, "covariances": covariances}
        self._stack = self._passes.stack(self._sizes, proportions, means, covariances)

    def train_log_likelihood(self) -> Tensor:
        return self._passes.log_likelihood(self._stack)

    def log_likelihood(self, rows: Tensor) -> Tensor:
        return passes_over(rows).log_likelihood(self._stack)

    def state(self) -> dict[str, Tensor]:
        return self._parameters | ({"powers": self._powers} if self._published else {})

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self._set(state["proportions"], state["means"], state["covariances"])
        self._powers = state.get("powers", self._ones)

    def export(self, member: int) -> Mixture:
        return Mixture(*(tensor.split(self._sizes)[member].clone() for tensor in self._parameters.values()))
