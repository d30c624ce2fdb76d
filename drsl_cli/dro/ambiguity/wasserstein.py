"""The Wasserstein ball of order 2."""

from typing import Annotated, ClassVar

import torch
from pydantic import Field
from torch import Tensor

from drsl_cli.contracts import Response, ScoredRows
from drsl_cli.dro.moving import ascend
from drsl_cli.settings import Count, Number, settings

_NEWTON_STEPS = 6


@settings
class Wasserstein:
    """The rows may move, by delta a column in root mean square: mean(|move|^2) <= delta^2 d.

    A mixture of Gaussians is fitted against it in closed form. For other models it climbs the loss by
    projected gradients (Sinha, Namkoong and Duchi, ICLR 2018).
    """

    moves_rows: ClassVar[bool] = True

    steps: Count = 3
    """Of the ascent, in each round."""
    reach: Annotated[Number, Field(ge=1)] = 3.0
    """The ascent moves no row by more than this many radii. A network's loss can grow so fast far from the
    data that it would otherwise spend everything on one row, from which the model learns nothing."""

    def worst_case(self, scored: ScoredRows, delta: float) -> Response:
        ones = torch.ones_like(scored.log_likelihood)
        return Response(ones, self.worst_rows(scored, ones, delta))

    def worst_rows(self, scored: ScoredRows, weights: Tensor, delta: float) -> Tensor:
        """(..., n, d): the best of the ascent's steps, for rows that have these weights."""
        assert scored.rows is not None  # The adversary refuses a model without these.
        assert scored.log_prob is not None
        masses = weights * scored.probabilities
        best = scored.rows.expand(*masses.shape, -1)
        lowest = (masses * scored.log_likelihood).sum(-1)
        for moves, scores in ascend(scored.log_prob, scored.rows, masses, delta, self.steps, self.reach):
            value = torch.where(masses > 0, masses * scores, 0.0).sum(-1)
            best = torch.where((value < lowest)[..., None, None], scored.rows + moves, best)
            lowest = lowest.fmin(value)
        return best

    def minimax_variances(
        self, variances: Tensor, proportions: Tensor, siblings: Tensor, delta: float
    ) -> tuple[Tensor, Tensor]:
        """See `ClosedForm`. This is the estimator of Nguyen, Kuhn and Mohajerin Esfahani (2022).

        At the price g, a standard deviation s grows by sqrt(s^2 / 4 + 1 / g) - s / 2. The components of a
        mixture share the price at which the mean squared growth is delta^2.
        """
        halves = variances.sqrt() / 2

        def mixture_mean(values: Tensor) -> Tensor:
            # Not a product with a mask, through which one mixture's NaN would reach the others.
            return torch.where(siblings, proportions * values.mean(1), 0.0).sum(1, keepdim=True)

        # Newton's method for log cost against log(1 / g), whose slope stays between 1 and 2.
        inverse_price = delta**2 + 2 * delta * mixture_mean(halves)
        for _ in range(_NEWTON_STEPS):
            roots = (halves**2 + inverse_price).sqrt()
            growth = inverse_price / (roots + halves)
            cost = mixture_mean(growth**2)
            slope = inverse_price * mixture_mean(growth / roots) / cost
            inverse_price = inverse_price * (delta**2 / cost) ** (1 / slope)
        return (halves + (halves**2 + inverse_price).sqrt()) ** 2, inverse_price[:, 0]
