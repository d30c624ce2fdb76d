"""An ambiguity set of your own: each row's weight may rise or fall by a factor of at most exp(delta).

This is the fear of a sample that over- or under-represents some rows by a bounded factor. Unlike `cvar`, it
never lets the model forget a row. From the repository's root:

    PYTHONPATH=examples drsl run ambiguity=custom ambiguity._target_=own_ambiguity.Band delta=1

In Python, pass the object: `MixMG(ambiguity=Band(), delta=1)`.
"""

import math

import torch

from drsl_cli.contracts import Response, ScoredRows


class Band:
    """The weights r with exp(-delta) <= r <= exp(delta) and a mean of 1."""

    def worst_case(self, scored: ScoredRows, delta: float) -> Response:
        # Several models play side by side, so everything works along the last axis.
        scores = scored.log_likelihood
        lowest, highest = math.exp(-delta), math.exp(delta)
        order = scores.argsort(dim=-1)
        probabilities = scored.probabilities.expand_as(scores).gather(-1, order)

        # Every row gets the lowest weight. What is left lifts the worst rows to the highest, one by one.
        lifted = (1 - lowest) / (highest - lowest)
        before = probabilities.cumsum(-1) - probabilities
        part = ((lifted - before) / probabilities).nan_to_num().clamp(0, 1)
        weights = lowest + (highest - lowest) * part
        return Response(torch.empty_like(weights).scatter(-1, order, weights))
