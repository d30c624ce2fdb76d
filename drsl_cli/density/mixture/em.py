"""Weighted EM for several mixtures at once, each with weights of its own."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from drsl_cli.compute.replay import Replay
from drsl_cli.compute.threads import serial_libraries
from drsl_cli.density.mixture.model import Mixture
from drsl_cli.density.mixture.passes import passes_over
from drsl_cli.density.mixture.plain import PlainPasses
from drsl_cli.density.mixture.stack import Moments, Stack
from drsl_cli.density.settings import EMSettings
from drsl_cli.dro.protocols import Sample

# The authors add this to every divisor and proportion.
_PUBLISHED_SMOOTHING = 1e-4
# As a fraction of all rows. Keeps a component that no row wants finite.
_EMPTY_MASS = 1e-14
_NAMES = ("proportions", "means", "covariances")

Parameters = dict[str, Tensor]


class MixtureEM:
    """The E-step sums the rows' moments under their responsibilities, as `plain.py` spells out."""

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
        self._set({name: torch.cat([start.tensors()[name] for start in starts]) for name in _NAMES})

    # After each small factorisation, torch's idle threads would spin on the cores that the passes need.
    @serial_libraries()
    def iterate(self, weights: Tensor | None, iterations: int, rows: Tensor | None = None) -> None:
        """`weights` (M, n) have mean 1; None stands for ones. `rows` (M, n, d) replace the training rows."""
        weights = self._ones if weights is None else weights.to(torch.float64, copy=True)
        if iterations:
            start = self._parameters, self._powers
            self._set(self._replay(self._iterated, *start, weights, iterations, rows))
            self._powers = weights if self._published else self._powers

    def _iterated(
        self, parameters: Parameters, powers: Tensor, weights: Tensor, iterations: int, rows: Tensor | None
    ) -> Parameters:
        passes = self._passes if rows is None else PlainPasses(rows)
        e_step = passes.moments_under(weights, powers, self._counts)
        for iteration in range(iterations):
            parameters = self._m_step(e_step(self._e_step_stack(parameters)), parameters)
            if self._published and iteration == 0:
                # So a round's first E-step still raises the densities to the previous round's weights.
                e_step = passes.moments_under(weights, weights, self._counts)
        return parameters

    def _e_step_stack(self, parameters: Parameters) -> Stack:
        """The components whose responsibilities the E-step takes."""
        return self._stack_of(parameters)

    def _m_step(self, moments: Moments, before: Parameters) -> Parameters:
        if self._published:
            proportions = self._normalised(moments.occupancy / self._total + _PUBLISHED_SMOOTHING)
            mean_divisor = moments.mass + _PUBLISHED_SMOOTHING
            scatter_divisor = self._total * proportions + _PUBLISHED_SMOOTHING
        else:
            mean_divisor = scatter_divisor = moments.mass + _EMPTY_MASS * self._total
            proportions = self._normalised(mean_divisor)
        means = moments.first / mean_divisor[:, None]
        # The sum of w (z - mean)(z - mean)', given that the sum of w z is mean_divisor * mean.
        outer = means[:, :, None] * means[:, None, :]
        scatter = torch.addcmul(moments.second, outer, (moments.mass - 2 * mean_divisor)[:, None, None])
        covariances = torch.addcdiv(self._floor, scatter, scatter_divisor[:, None, None])
        return before | {"proportions": proportions, "means": means, "covariances": covariances}

    def _normalised(self, masses: Tensor) -> Tensor:
        # Not a product with a mask, through which one mixture's NaN would reach the others.
        return masses / torch.where(self._siblings, masses, 0.0).sum(1)

    def _stack_of(self, parameters: Parameters) -> Stack:
        return self._passes.stack(self._sizes, *(parameters[name] for name in _NAMES))

    def _set(self, parameters: Parameters) -> None:
        self._parameters, self._stack = parameters, self._stack_of(parameters)

    def train_log_likelihood(self) -> Tensor:
        return self._passes.log_likelihood(self._stack)

    def log_likelihood(self, rows: Tensor) -> Tensor:
        return passes_over(rows).log_likelihood(self._stack)

    def differentiable_log_prob(self, rows: Tensor) -> Tensor:
        return PlainPasses(rows).log_likelihood(self._stack)

    def state(self) -> dict[str, Tensor]:
        return self._parameters | ({"powers": self._powers} if self._published else {})

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self._set({name: state[name] for name in self._parameters})
        self._powers = state.get("powers", self._ones)

    def export(self, member: int) -> Mixture:
        return Mixture(*(self._parameters[name].split(self._sizes)[member].clone() for name in _NAMES))
