"""Reweighting the rows and moving them."""

from drsl_cli.contracts import Response, ScoredRows
from drsl_cli.dro.ambiguity.kl import KL
from drsl_cli.dro.ambiguity.wasserstein import Wasserstein
from drsl_cli.settings import NonNegative, settings


@settings
class Both(Wasserstein):
    """The rows are reweighted within a KL ball of the radius `kl`, and the reweighted rows move by delta."""

    kl: NonNegative = 0.5

    def worst_case(self, scored: ScoredRows, delta: float) -> Response:
        weights = self.without_moving(scored, delta).weights
        return Response(weights, self.worst_rows(scored, weights, delta))

    def without_moving(self, scored: ScoredRows, delta: float) -> Response:
        return KL().worst_case(scored, self.kl)
