"""The adversary: an ambiguity set with its radius. The rest of drsl asks it, and names no set."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from drsl_cli.contracts import AmbiguitySet, ScoredRows
from drsl_cli.errors import UserError


class Worst(NamedTuple):
    weights: Tensor
    """(..., n), with mean 1."""
    value: Tensor
    """(...), the weighted mean log-likelihood."""


@dataclass(frozen=True, eq=False)
class Adversary:
    ambiguity: AmbiguitySet
    delta: float

    def respond(
        self, log_likelihood: Tensor, counts: Tensor | None = None, groups: Tensor | None = None
    ) -> Worst:
        """The worst case of log-likelihoods (..., n), whose rows are repeated `counts` (n,) times."""
        scores = log_likelihood.double()
        probabilities = row_probabilities(scores, counts)
        weights = self.ambiguity.worst_case(ScoredRows(scores, probabilities, groups), self.delta).weights
        if weights.shape != scores.shape:
            raise UserError(
                f"The ambiguity set gave weights of the shape {tuple(weights.shape)} for log-likelihoods of "
                f"the shape {tuple(scores.shape)}",
                "Make it work along the last axis",
            )
        return Worst(weights, (weights * log_likelihood) @ probabilities)


def row_probabilities(per_row: Tensor, counts: Tensor | None) -> Tensor:
    """Each row's probability (n,) under the empirical distribution."""
    counts = per_row.new_ones(per_row.shape[-1]) if counts is None else counts.to(per_row)
    return counts / counts.sum()
