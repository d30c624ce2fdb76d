"""The chi-squared ball (Duchi and Namkoong, "Variance-based regularization with convex objectives", 2019)."""

import torch
from torch.nn.functional import pad

from drsl_cli.contracts import Response, ScoredRows
from drsl_cli.dro.weighted import ascending, normalised, unit_gaps

_TINY = 1e-300


class ChiSquared:
    """The weights r with mean((r - 1)^2) <= delta.

    The worst are proportional to max(level - l, 0). One sort tells which rows lie below the level, and the
    level then follows from their mean and variance.
    """

    def worst_case(self, scored: ScoredRows, delta: float) -> Response:
        gaps = unit_gaps(scored.log_likelihood)
        ordered, masses = ascending(gaps, scored.probabilities)
        mass, first, second = (terms.cumsum(-1) for terms in (masses, masses * ordered, masses * ordered**2))

        # A higher level gives flatter weights. Find the first row's score that would be a feasible level.
        levels, below = ordered[..., 1:], (..., slice(-1))
        total = mass[below] * levels - first[below]
        squares = (total - first[below]) * levels + second[below]
        feasible = (levels > 0) & (squares <= (1 + delta) * total**2)
        last = pad(feasible.byte(), (0, 1), value=1).argmax(-1, keepdim=True)

        inside = mass.gather(-1, last)
        centre = first.gather(-1, last) / inside
        variance = (second.gather(-1, last) / inside - centre**2).clamp(min=0)
        room = inside * delta - (mass[..., -1:] - inside)
        level = centre + (variance / room.clamp(min=_TINY)).sqrt()
        # Where the room is lost in rounding, the next row's score is still a feasible level.
        level = level.minimum(pad(levels, (0, 1), value=torch.inf).gather(-1, last))
        weights = (1 - gaps / level.clamp(min=_TINY)).clamp_(min=0)
        return Response(normalised(weights, scored.probabilities))
