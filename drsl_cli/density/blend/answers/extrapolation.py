"""Which view answers for a row that lies beyond the training range.

Within the range, sharp members bend to any relation in either view. Beyond it, a straight line in one view
is a curve in the other, and the density would believe whichever has the longer tails.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from drsl_cli.density.blend.answers.values import PossibleValues
from drsl_cli.density.blend.ensemble import Ensemble
from drsl_cli.density.blend.views import View

_NATS_PER_DEVIATION = 30.0
"""After tempering, one standard deviation beyond the range cuts the other view's weight to a twentieth."""
_MOST_NATS = 600.0


def extrapolating(ensemble: Ensemble, possible: Sequence[PossibleValues]) -> Ensemble:
    """For conditional answers only: a cell beyond its range counts against the view that suits it less."""
    view, suited = ensemble.sets[0].view, np.array([values.is_warped_beyond for values in possible], object)
    ends = view.forward(np.array([(values.low, values.high) for values in possible]).reshape(-1, 2).T)
    return replace(ensemble, handicap=partial(_handicap, view, ends, suited))


def _handicap(
    view: View, ends: np.ndarray, suited: np.ndarray, numbers: np.ndarray, warped: bool
) -> np.ndarray:
    coordinates = view.forward(numbers)
    excess = np.abs(coordinates - coordinates.clip(*ends))[:, suited == (not warped)]
    return np.minimum(_NATS_PER_DEVIATION * np.nansum(excess, axis=1), _MOST_NATS)
