"""The adversary: an ambiguity set with its radius. The rest of drsl asks it, and names no set."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drsl_cli.contracts import AmbiguitySet, Response, ScoredRows
from drsl_cli.dro.moving import LogProb, input_gradients
from drsl_cli.dro.protocols import ClosedForm, LogDensity, Sample
from drsl_cli.dro.weighted import lower_tail, mean, normalised, row_probabilities
from drsl_cli.errors import UserError

_LOWEST_LOG_LIKELIHOOD = -1e250
_MEAN_TOLERANCE = 1e-4
"""Of a user's weights, which may come from a solver or from float32."""


class Worst(NamedTuple):
    weights: Tensor
    """(..., n), with mean 1."""
    value: Tensor
    """(...), the weighted mean log-likelihood."""


@dataclass(frozen=True, eq=False)
class Adversary:
    """A line of scores that holds NaN gets weights of 1 and the value NaN, and does not affect the others."""

    ambiguity: AmbiguitySet
    delta: float
    trim: float = 0.0
    """This fraction of the rows, those with the lowest scores, gets no weight. The set sees the rest."""

    @property
    def moves_rows(self) -> bool:
        return self.delta > 0 and getattr(self.ambiguity, "moves_rows", False)

    @property
    def closed_form(self) -> ClosedForm | None:
        """The set, if it moves the rows and knows a mixture's best answer to that."""
        return self.ambiguity if self.moves_rows and isinstance(self.ambiguity, ClosedForm) else None

    @property
    def is_built_in(self) -> bool:
        """drsl's own sets never wait for a GPU, and their answers need no check."""
        return type(self.ambiguity).__module__.startswith("drsl_cli.")

    def require_fixed_rows(self, model: str) -> None:
        """Refuse a set that moves rows, for a model that has no gradients for its inputs."""
        if getattr(self.ambiguity, "moves_rows", False):
            raise UserError(
                f"This ambiguity set moves the rows along the model's gradients, and {model} has none",
                "Choose a set that reweights the rows, such as kl or chi2, or else MixMG, NN-GBN or a torch "
                "model with a differentiable log_prob(rows)",
            )

    def require_groups(self, groups: Tensor | np.ndarray | None) -> None:
        """Before a fit, refuse a set that uses groups unless the training rows have at least two."""
        if self._uses_groups and (groups is None or groups.min() == groups.max()):
            raise _no_groups("the rows have none" if groups is None else "the training rows are all in one")

    @property
    def _uses_groups(self) -> bool:
        return getattr(self.ambiguity, "uses", None) == "groups"

    def respond(
        self, log_likelihood: Tensor, counts: Tensor | None = None, groups: Tensor | None = None
    ) -> Worst:
        """The worst case of log-likelihoods (..., n), whose rows are repeated `counts` (n,) times.

        Scores alone cannot be moved. So a set that moves rows does only the reweighting that it has, if any.
        """
        scores = log_likelihood.double()
        return self._answer(ScoredRows(scores, row_probabilities(scores, counts), groups))[0]

    def respond_to(
        self, log_likelihood: Tensor, sample: Sample, log_prob: LogProb | None
    ) -> tuple[Worst, Tensor | None]:
        """As `respond`, for a set that sees the rows and the model. Also any moved rows (..., n, d)."""
        scores = log_likelihood.double()
        probabilities = row_probabilities(scores, sample.counts)
        return self._answer(ScoredRows(scores, probabilities, sample.groups, sample.rows, log_prob))

    def value(self, density: LogDensity, sample: Sample) -> float:
        """A fitted density's mean log-likelihood under the worst that the set finds, moves included."""
        if (log_prob := input_gradients(density)) is None:
            self.require_fixed_rows("this model")
        return self.respond_to(density.log_prob(sample.rows), sample, log_prob)[0].value.item()

    def _answer(self, given: ScoredRows) -> tuple[Worst, Tensor | None]:
        if self._uses_groups and given.groups is None:
            raise _no_groups("the rows have none")
        scores, probabilities = given.log_likelihood, given.probabilities
        usable = scores.amax(-1, keepdim=True) < torch.inf
        finite = torch.where(usable, scores.clamp(min=_LOWEST_LOG_LIKELIHOOD), 0.0)
        if self.trim:
            aside, quantile = lower_tail(finite, probabilities, self.trim)
            kept = normalised(1 - aside, probabilities)
            # Raised to the lowest score that stays, a trimmed row cannot be taken for the worst.
            rest = replace(given, log_likelihood=finite.maximum(quantile), probabilities=kept * probabilities)
            weights, rows = self._worst_case(rest)
            weights = weights * kept
        else:
            weights, rows = self._worst_case(replace(given, log_likelihood=finite))
        if rows is not None and given.log_prob is not None:
            with torch.no_grad():
                scores = torch.where(usable, given.log_prob(rows), scores)
        # A row with no weight counts for nothing, even if it is impossible.
        terms = (weights * scores).masked_fill_((weights == 0) & usable, 0.0)
        return Worst(weights, terms @ probabilities), rows

    def _worst_case(self, scored: ScoredRows) -> Response:
        ask = self.ambiguity.worst_case
        if self.moves_rows and scored.log_prob is None:
            ask = getattr(self.ambiguity, "without_moving", _even)
        if self.delta == 0:
            return _even(scored, 0)
        response = ask(scored, self.delta)
        return response if self.is_built_in else self._checked(response, scored)

    def _checked(self, response: object, scored: ScoredRows) -> Response:
        def refusal(fault: str, remedy: str) -> UserError:
            return UserError(f"The ambiguity set {type(self.ambiguity).__name__} gave {fault}", remedy)

        if not isinstance(response, Response) or not isinstance(response.weights, Tensor):
            raise refusal("no Response of tensors", "Return drsl_cli.contracts.Response(weights)")
        scores = scored.log_likelihood
        weights, rows = response.weights.detach().to(scores), response.rows
        if weights.shape != scores.shape:
            raise refusal(
                f"weights of the shape {tuple(weights.shape)} for scores of the shape {tuple(scores.shape)}",
                "Make it work along the last axis",
            )
        if not (weights.isfinite() & (weights >= 0)).all():
            raise refusal(
                "a weight that is negative, infinite or NaN",
                "Make it give finite weights of 0 or more, also where all scores are equal",
            )
        means = mean(weights, scored.probabilities).flatten()
        if len(wrong := means[(means - 1).abs() > _MEAN_TOLERANCE]):
            raise refusal(
                f"weights with a mean of {wrong[0]:.6g}, where it must be 1",
                "Divide them by (weights * scored.probabilities).sum(-1, keepdim=True)",
            )
        if rows is None:
            return Response(weights)
        if not self.moves_rows or scored.rows is None:
            raise refusal("moved rows, but does not declare that", "Give it the attribute moves_rows = True")
        shape = (*scores.shape, scored.rows.shape[1])
        if not isinstance(rows, Tensor) or rows.shape != shape or not rows.isfinite().all():
            raise refusal(
                f"rows that are no finite tensor of the shape {shape}", "Give each model its own rows"
            )
        return Response(weights, rows.detach().to(scored.rows))


def _no_groups(found: str) -> UserError:
    return UserError(
        f"This ambiguity set reweights groups of rows, and {found}",
        "Name a column with several groups in ambiguity.column, or in Python pass them as groups=",
    )


def _even(scored: ScoredRows, delta: float, /) -> Response:
    return Response(torch.ones_like(scored.log_likelihood))
