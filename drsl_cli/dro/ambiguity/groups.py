"""A KL ball over the proportions of known groups (Sagawa, Koh, Hashimoto and Liang, ICLR 2020)."""

from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor

from drsl_cli.contracts import Response, ScoredRows
from drsl_cli.dro.ambiguity.kl import KL


@dataclass(frozen=True)
class Groups(KL):
    """The weights of the KL ball that are equal within each group.

    The worst are the KL ball's answer when each row has its group's mean score.
    """

    uses: ClassVar[str] = "groups"
    column: str | None = None
    """The column that holds the groups, in place of the dataset's own."""

    def worst_case(self, scored: ScoredRows, delta: float) -> Response:
        scores, probabilities, groups = scored.log_likelihood, scored.probabilities, scored.groups
        assert groups is not None  # The adversary refuses rows without them.
        # Each group gets one of n slots, since counting the groups would make the host wait for a GPU.
        slots = torch.searchsorted(groups.sort().values, groups)

        def group_totals(values: Tensor) -> Tensor:
            return torch.zeros_like(values).index_add_(-1, slots, values).index_select(-1, slots)

        masses = group_totals(probabilities)
        # A group that is trimmed away must not count as the worst.
        best = scores.amax(-1, keepdim=True)
        means = torch.where(masses > 0, group_totals(scores * probabilities) / masses, best)
        return super().worst_case(replace(scored, log_likelihood=means), delta)
