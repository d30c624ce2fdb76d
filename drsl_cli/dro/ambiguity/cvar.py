"""The conditional value at risk (Rockafellar and Uryasev, 2000)."""

import math

from drsl_cli.contracts import Response, ScoredRows
from drsl_cli.dro.weighted import lower_tail, normalised

_LARGEST_RADIUS = 600.0
"""Beyond this exp(-delta) underflows. The worst row alone has long had all the weight."""


class CVaR:
    """The weights r <= exp(delta). The worst put all the weight on the lowest exp(-delta) of the rows."""

    def worst_case(self, scored: ScoredRows, delta: float) -> Response:
        fraction = math.exp(-min(delta, _LARGEST_RADIUS))
        tail, _ = lower_tail(scored.log_likelihood, scored.probabilities, fraction)
        return Response(normalised(tail, scored.probabilities))
