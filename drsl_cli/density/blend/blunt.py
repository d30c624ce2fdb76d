"""A blend without the members that are sharp enough to remember their training rows."""

from dataclasses import replace

from drsl_cli.density.blend.model import BlendModel

_ROWS_PER_PARAMETER = 20
"""In a component's regression of one number on the others, which makes a row's leverage about 1/20."""
_LEAST_WEIGHT = 1e-6


def blunted(model: BlendModel, rows: float) -> BlendModel:
    """For a model that was fitted to so many rows."""
    ensemble = model.ensemble
    kept = ensemble.sizes <= max(rows / (_ROWS_PER_PARAMETER * max(len(ensemble.layout.numeric), 1)), 1)
    weights, fill_weights = ensemble.weights[kept], model.fill_weights[:, kept] + _LEAST_WEIGHT
    return replace(
        model,
        ensemble=replace(ensemble.evenly(kept), weights=weights / weights.sum()),
        fill_weights=fill_weights / fill_weights.sum(axis=1, keepdims=True),
    )
