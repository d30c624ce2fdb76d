"""A blend as multiple imputation draws from it."""

from dataclasses import replace

import numpy as np

from drsl_cli.density.blend.answers.draws import draw_components
from drsl_cli.density.blend.ensemble import Reading
from drsl_cli.density.blend.model import BlendModel
from drsl_cli.monitor import Progress

_ROWS_PER_PARAMETER = 20
"""In a component's regression of one number on the others, which makes a row's leverage about 1/20."""
_ENOUGH_FOR_LABELS = 8
"""Components in a member."""
_LEAST_WEIGHT = 1e-6


class Imputer(BlendModel):
    """It weighs the members in a draw as it does in a fill.

    The density's own weights insure against a shift. They favour the widest members, whose draws would
    weaken the relations between columns.
    """

    def _components(self, rows: np.ndarray, rng: np.random.Generator, progress: Progress) -> np.ndarray:
        return draw_components(self.ensemble, rows, rng, progress, self._responsibilities)

    def _responsibilities(self, reading: Reading) -> np.ndarray:
        scores, within = self.ensemble.within_members(reading.terms)
        weights = (np.isnan(reading.rows) @ self.fill_weights) * self.ensemble.trust(scores)
        return within * (weights / weights.sum(axis=1, keepdims=True)).repeat(self.ensemble.sizes, axis=1)


def imputer_of(model: BlendModel, training_rows: float | None) -> Imputer:
    """Given the number of `training_rows`, it lacks the members that are sharp enough to remember them."""
    ensemble, most = model.ensemble, np.inf
    if training_rows is not None:
        most = max(training_rows / (_ROWS_PER_PARAMETER * max(len(ensemble.layout.numeric), 1)), 1)
    kept = ensemble.sizes <= most
    weights, fill_weights = ensemble.weights[kept], model.fill_weights[:, kept] + _LEAST_WEIGHT
    # Within a component a label ignores the rest of its row. A small member's vague guess does no harm to
    # the likeliest state, but its draws would give babies the labels of adults.
    fill_weights[list(ensemble.layout.labels)] *= (
        np.minimum(ensemble.sizes[kept] / _ENOUGH_FOR_LABELS, 1) ** 3
    )
    ensemble = replace(ensemble.evenly(kept), weights=weights / weights.sum())
    return Imputer(ensemble, fill_weights / fill_weights.sum(axis=1, keepdims=True), model.possible)
