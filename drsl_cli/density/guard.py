"""The guard: a small share of probability for rows unlike any in training."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from drsl_cli.density.mixture import Mixture
from drsl_cli.density.settings import EMSettings, MixMGSettings
from drsl_cli.dro.adversary import best_response
from drsl_cli.dro.protocols import Density, Sample
from drsl_cli.dro.settings import GameSettings
from drsl_cli.monitor import UNMONITORED, Monitor

WIDTHS = (0.03, 0.1, 0.3, 1.0)
"""Standard deviations, in standardised units, of the blurs that the fallback averages."""


@dataclass(frozen=True, eq=False)
class Guarded:
    """The `Density` (1 - share) * base + share * fallback. No row loses more than -log(1 - share) nats."""

    base: Density
    fallback: Mixture
    share: float

    @classmethod
    def from_tensors(
        cls, tensors: Mapping[str, Tensor], base_from_tensors: Callable[[Mapping[str, Tensor]], Density]
    ) -> "Guarded":
        def part(prefix: str) -> dict[str, Tensor]:
            return {
                key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)
            }

        share = float(tensors["share"])
        if not 0 < share < 1:
            raise ValueError("the guard's share is not between 0 and 1")
        return cls(base_from_tensors(part("base.")), Mixture.from_tensors(part("fallback.")), share)

    def tensors(self) -> dict[str, Tensor]:
        return {
            **{f"base.{key}": value for key, value in self.base.tensors().items()},
            **{f"fallback.{key}": value for key, value in self.fallback.tensors().items()},
            "share": self.fallback.means.new_tensor(self.share),
        }

    def log_prob(self, rows: Tensor) -> Tensor:
        return self.log_prob_given(self.base.log_prob(rows), rows)

    def log_prob_given(self, base_log_prob: Tensor, rows: Tensor) -> Tensor:
        return torch.logaddexp(*self._terms(base_log_prob, self.fallback.log_prob(rows)))

    def condition(self, rows: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        base_log_prob, base_filled = self.base.condition(rows, generator)
        fallback_log_prob, fallback_filled = self.fallback.condition(rows, generator)
        base_term, fallback_term = self._terms(base_log_prob, fallback_log_prob)
        fallback_posterior = torch.sigmoid(fallback_term - base_term).nan_to_num_(1.0)
        filled = torch.lerp(base_filled, fallback_filled, fallback_posterior[:, None])
        return torch.logaddexp(base_term, fallback_term), torch.where(rows.isnan(), filled, rows)

    def _terms(self, base: Tensor, fallback: Tensor) -> tuple[Tensor, Tensor]:
        return base + math.log1p(-self.share), fallback + math.log(self.share)

    def sample(self, count: int, generator: torch.Generator) -> Tensor:
        draws = self.base.sample(count, generator)
        replaced = torch.rand(count, generator=generator, dtype=torch.float64) < self.share
        draws[replaced.to(draws.device)] = self.fallback.sample(int(replaced.sum()), generator)
        return draws


def widen(mixture: Mixture) -> Mixture:
    """The mean over WIDTHS s of the mixture convolved with N(0, s^2 I)."""
    identity = torch.eye(mixture.means.shape[1]).to(mixture.means)
    return Mixture(
        mixture.proportions.repeat(len(WIDTHS)) / len(WIDTHS),
        mixture.means.repeat(len(WIDTHS), 1),
        torch.cat([mixture.covariances + width**2 * identity for width in WIDTHS]),
    )


def add_guards(
    models: Mapping[str, Density],
    share: float,
    train: Sample,
    validation: Sample,
    seed: int,
    monitor: Monitor = UNMONITORED,
) -> dict[str, Guarded]:
    """Each model guarded, under `<method>+guard`.

    A mixture falls back on widened copies of itself. Other models share one mixture, fitted here.
    """
    from drsl_cli.density.mixture.fit import fit_mle  # Late: using a saved model needs no scikit-learn.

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


def most_robust(models: Mapping[str, Density], validation: Sample, game: GameSettings) -> str:
    """The method with the best worst case on the validation rows. Once both are guarded, it can be MLE."""
    scores = torch.stack([model.log_prob(validation.rows) for model in models.values()])
    values = best_response(scores, game.delta, counts=validation.counts, epsilon=game.epsilon).value
    return list(models)[int(values.argmax())]
