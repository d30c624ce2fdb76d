"""The total variation ball."""

from drsl_cli.contracts import Response, ScoredRows
from drsl_cli.dro.weighted import lower_tail, mean, normalised


class TotalVariation:
    """The weights r with mean(|r - 1|) / 2 <= delta. The worst hand the best rows' delta to the worst row."""

    def worst_case(self, scored: ScoredRows, delta: float) -> Response:
        scores, probabilities = scored.log_likelihood, scored.probabilities
        taken, _ = lower_tail(-scores, probabilities, delta)
        worst = normalised((scores == scores.amin(-1, keepdim=True)).to(scores), probabilities)
        return Response(1 - taken + worst * mean(taken, probabilities).unsqueeze(-1))
