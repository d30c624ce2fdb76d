"""Mixtures as players of the game."""

from collections.abc import Sequence

import torch
from torch import Tensor

from drsl_cli.compute.threads import serial_libraries
from drsl_cli.density.mixture.em import MixtureEM, Parameters
from drsl_cli.density.mixture.model import Mixture
from drsl_cli.density.mixture.passes import passes_over
from drsl_cli.density.mixture.stack import Moments, Stack, lower_envelope
from drsl_cli.density.settings import MixMGRecipe
from drsl_cli.dro.adversary import Adversary
from drsl_cli.dro.moving import bound, certificate
from drsl_cli.dro.protocols import ClosedForm, Member, Sample


def learner_against(
    adversary: Adversary, train: Sample, starts: Sequence[Mixture], recipe: MixMGRecipe, *, robust: bool
) -> "MixtureLearner":
    """The learner that suits the adversary's set."""
    if adversary.closed_form is None:
        return MixtureLearner(train, starts, recipe, robust=robust)
    if robust:
        return MinimaxLearner(train, starts, recipe, adversary.closed_form, adversary.delta)
    return CertifiedLearner(train, starts, recipe, adversary.delta)


class MixtureLearner(MixtureEM):
    """A `MovingLearner` whose learning step is a number of EM iterations."""

    def __init__(
        self, train: Sample, starts: Sequence[Mixture], recipe: MixMGRecipe, *, robust: bool
    ) -> None:
        super().__init__(train, starts, recipe.em)
        self.members = [Member(f"K={len(start.proportions)}", robust) for start in starts]
        self._recipe = recipe

    def learn(self, weights: Tensor, round_number: int, rounds: int, rows: Tensor | None = None) -> None:
        recipe, before = self._recipe, self._parameters
        self.iterate(weights, recipe.last_iterations if round_number == rounds else recipe.iterations, rows)
        # Ever shorter steps stop a component that circles between covering a far row and dropping it.
        remaining, annealed = rounds - round_number + 1, recipe.annealing * rounds
        if remaining < annealed:
            step = (remaining / annealed) ** 3
            self._set({name: before[name].lerp(after, step) for name, after in self._parameters.items()})


class CertifiedLearner(MixtureLearner):
    """Maximum likelihood, whose worst case is recorded as `MinimaxLearner`'s is: by a certificate."""

    def __init__(self, train: Sample, starts: Sequence[Mixture], recipe: MixMGRecipe, delta: float) -> None:
        super().__init__(train, starts, recipe, robust=False)
        self._delta = delta

    def moved_log_likelihood(self, sample: Sample) -> Tensor:
        mixtures = map(self.export, range(len(self.members)))
        found = (certificate(mixture, sample.rows, self._delta, sample.counts) for mixture in mixtures)
        return torch.stack([terms for terms in found if terms is not None])


class MinimaxLearner(MixtureLearner):
    """A `ClosedFormLearner`: EM that raises the mixtures' certificate against moved rows.

    The E-step takes the responsibilities of the lower envelope. The M-step widens each scatter matrix along
    its own axes, and sets the price of moving. That needs an eigendecomposition, which is slow and makes the
    host wait for a GPU. So it is done in a round's last iteration, and the others add the same `widening`
    as the round before. The fixed points are those of widening anew in every iteration.
    """

    def __init__(
        self,
        train: Sample,
        starts: Sequence[Mixture],
        recipe: MixMGRecipe,
        ambiguity: ClosedForm,
        delta: float,
    ) -> None:
        super().__init__(train, starts, recipe, robust=True)
        self._train, self._ambiguity, self._delta = train, ambiguity, delta
        self._first_components = torch.tensor([0, *self._sizes[:-1]]).cumsum(0).to(self._owners)
        self._widen(self._parameters["covariances"])

    def iterate(self, weights: Tensor | None, iterations: int, rows: Tensor | None = None) -> None:
        super().iterate(weights, iterations, rows)
        self._widen(self._parameters["covariances"] - self._parameters["widening"])

    def _e_step_stack(self, parameters: Parameters) -> Stack:
        return lower_envelope(self._passes, self._stack_of(parameters), parameters["inverse_prices"])

    def _m_step(self, moments: Moments, before: Parameters) -> Parameters:
        parameters = super()._m_step(moments, before)
        return parameters | {"covariances": parameters["covariances"] + parameters["widening"]}

    @serial_libraries()
    def _widen(self, scatters: Tensor) -> None:
        # eigh refuses NaN. A mixture that has diverged stays so, since the widening is added to its scatter.
        variances, axes = torch.linalg.eigh(scatters.nan_to_num(0.0, 0.0, 0.0))
        variances = variances.clamp(min=0)
        widened, inverse_prices = self._ambiguity.minimax_variances(
            variances, self._parameters["proportions"], self._siblings, self._delta
        )
        widening = axes * (widened - variances)[:, None] @ axes.mT
        widening = (widening + widening.mT) / 2
        changes = {"covariances": scatters + widening, "widening": widening, "inverse_prices": inverse_prices}
        self._set(self._parameters | changes)

    def moved_log_likelihood(self, sample: Sample) -> Tensor:
        """At the price of the last M-step, which is the best one for the training rows."""
        passes = self._passes if sample is self._train else passes_over(sample.rows)
        inverse_prices = self._parameters["inverse_prices"]
        envelope = passes.log_likelihood(lower_envelope(passes, self._stack, inverse_prices))
        prices = 1 / inverse_prices.index_select(0, self._first_components)
        return bound(envelope, prices, self._delta**2 * sample.rows.shape[1])
