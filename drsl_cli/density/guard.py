"""The guard: a small share of probability for rows unlike any in training."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from drsl_cli.density.distribution import GUARD_WIDTHS
from drsl_cli.density.mixture.fit import fit_mle
from drsl_cli.density.mixture.model import Mixture
from drsl_cli.density.settings import EMSettings, MixMGSettings
from drsl_cli.dro.moving import LogProb, input_gradients
from drsl_cli.dro.protocols import Sample, TorchDensity
from drsl_cli.dro.settings import GameSettings
from drsl_cli.monitor import UNMONITORED, Monitor


@dataclass(frozen=True, eq=False)
class Guarded:
    """The `Density` (1 - share) * base + share * fallback. No row loses more than -log(1 - share) nats."""

    base: TorchDensity
    fallback: Mixture
    share: float

    def tensors(self) -> dict[str, Tensor]:
        return {
            **{f"base.{key}": value for key, value in self.base.tensors().items()},
            **{f"fallback.{key}": value for key, value in self.fallback.tensors().items()},
            "share": self.fallback.means.new_tensor(self.share),
        }

    def log_prob(self, rows: Tensor) -> Tensor:
        return self.log_prob_given(self.base.log_prob(rows), rows)

    def log_prob_given(self, base_log_prob: Tensor, rows: Tensor) -> Tensor:
        return self._mixed(base_log_prob, self.fallback.log_prob(rows))

    @property
    def differentiable_log_prob(self) -> LogProb | None:
        if (base := input_gradients(self.base)) is None:
            return None
        return lambda rows: self._mixed(base(rows), self.fallback.differentiable_log_prob(rows))

    def lower_envelope(self, rows: Tensor, price: Tensor) -> Tensor:
        """The fallback alone gives a bound, so a guard certifies any model."""
        fallback, base = self.fallback.lower_envelope(rows, price), getattr(self.base, "lower_envelope", None)
        return self._mixed(base(rows, price) if base else torch.full_like(fallback, -math.inf), fallback)

    def _mixed(self, base: Tensor, fallback: Tensor) -> Tensor:
        return torch.logaddexp(base + math.log1p(-self.share), fallback + math.log(self.share))


def widen(mixture: Mixture) -> Mixture:
    """The mean over GUARD_WIDTHS s of the mixture convolved with N(0, s^2 I)."""
    identity = torch.eye(mixture.means.shape[1]).to(mixture.means)
    return Mixture(
        mixture.proportions.repeat(len(GUARD_WIDTHS)) / len(GUARD_WIDTHS),
        mixture.means.repeat(len(GUARD_WIDTHS), 1),
        torch.cat([mixture.covariances + width**2 * identity for width in GUARD_WIDTHS]),
    )


def unwiden(fallback: Mixture) -> Mixture:
    """The inverse of `widen`."""
    proportions, means, covariances = (
        part.chunk(len(GUARD_WIDTHS))[0] for part in fallback.tensors().values()
    )
    blur = GUARD_WIDTHS[0] ** 2 * torch.eye(means.shape[1]).to(means)
    return Mixture(proportions * len(GUARD_WIDTHS), means, covariances - blur)


def add_guards(
    models: Mapping[str, TorchDensity],
    share: float,
    train: Sample,
    validation: Sample,
    seed: int,
    monitor: Monitor = UNMONITORED,
) -> dict[str, Guarded]:
    """Each model guarded, under `<method>+guard`.

    A mixture falls back on widened copies of itself. Other models share one mixture, fitted here.
    """
    guarded, fitted = {}, None
    for method, model in models.items():
        if isinstance(model, Mixture):
            mixture = model
        else:
            mixture = fitted = fitted or fit_mle(
                train, validation, MixMGSettings(), EMSettings(), seed, monitor, stage="guard"
            )
        guarded[f"{method}+guard"] = Guarded(model, widen(mixture), share)
    return guarded


def most_robust(models: Mapping[str, TorchDensity], validation: Sample, game: GameSettings) -> str:
    """The method with the best worst case on the validation rows. Once both are guarded, it can be MLE."""
    return max(models, key=lambda name: game.referee.value(models[name], validation))
