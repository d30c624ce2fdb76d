"""A table's gaps, filled once with best guesses or drawn several times for multiple imputation."""

import logging

import numpy as np

from drsl_cli.density.blend.blunt import blunted
from drsl_cli.density.blend.model import BlendModel
from drsl_cli.errors import UserError
from drsl_cli.models.fitted import FittedModel
from drsl_cli.models.imputing.draws import proper_draws
from drsl_cli.models.imputing.gaps import Region
from drsl_cli.monitor import Progress, no_progress
from drsl_cli.tables.limits import MAX_CELLS
from drsl_cli.tables.schema import Field
from drsl_cli.tables.spelling import counted, listing

log = logging.getLogger(__name__)

_FEW_ROWS = 100
"""Fewer rows could correct a model only a little, so they are drawn from all of it. A model that does not
say how many rows it was fitted to is trusted for so many."""
_NAMED_REGIONS = 3


def impute(
    model: FittedModel, rows: np.ndarray, seed: int = 0, progress: Progress = no_progress
) -> np.ndarray:
    """The rows with their gaps filled. No fill has a sign that its column never had in training."""
    _note_extrapolation(model, rows)
    filled = model.distribution.impute(rows, seed, progress)
    strays = {
        column.name: _keep_sign(values, np.isnan(given), column)
        for column, values, given in zip(model.schema.fields, filled.T, rows.T, strict=True)
    }
    if any(strays.values()):
        log.warning(
            "%s in %s went beyond the range of the training rows. Check those rows. A fill that would "
            "have had a sign unseen in its column is the nearest value that was seen.",
            counted(sum(strays.values()), "fill"),
            listing(name for name, count in strays.items() if count),
        )
    return filled


def completions(
    model: FittedModel, rows: np.ndarray, draws: int, seed: int = 0, progress: Progress = no_progress
) -> np.ndarray:
    """(draws, n, d): the rows with their gaps drawn anew each time, for multiple imputation."""
    if draws < 1:
        raise UserError(f"{draws} is no number of draws", "Give a whole number from 1")
    if draws * rows.size > MAX_CELLS:
        raise UserError(
            f"{draws:,} draws of this table are past the limit of {MAX_CELLS:,} cells",
            f"Ask for up to {MAX_CELLS // rows.size:,} at a time, each time with another seed",
        )
    _note_extrapolation(model, rows)
    distribution, is_training_table = model.distribution, model.was_fitted_to(rows)
    if isinstance(distribution, BlendModel) and (is_training_table or len(rows) >= _FEW_ROWS):
        # These may be training rows. A member that remembers their cells would seem to need no correction.
        distribution = blunted(distribution, model.provenance.get("rows", len(rows)))
    recorded = 1 - np.array(model.provenance.get("gaps", {}).get("shares", [0.0] * rows.shape[1]))
    fitted_cells = recorded * (0 if is_training_table else model.provenance.get("rows", _FEW_ROWS))
    rng = np.random.default_rng(seed)
    drawn = proper_draws(distribution, model.schema, rows, fitted_cells, draws, rng, progress)
    for column, values, given in zip(model.schema.fields, drawn.T, rows.T, strict=True):
        _keep_sign(values, np.isnan(given)[:, None], column)
    return drawn


def _note_extrapolation(model: FittedModel, rows: np.ndarray) -> None:
    regions = [Region(*parts) for parts in model.provenance.get("gaps", {}).get("regions", ())]
    found = sorted(((region.gaps_in(rows), region) for region in regions), key=lambda pair: -pair[0])
    if places := [region.describe(model.schema) for count, region in found if count]:
        log.warning(
            "%s %s from the nearest rows, since no training row records %s%s.",
            counted(total := sum(count for count, _ in found), "fill"),
            "extrapolates" if total == 1 else "extrapolate",
            ", or ".join(places[:_NAMED_REGIONS]),
            f", and likewise for {counted(more, 'more column')}"
            if (more := len(places[_NAMED_REGIONS:]))
            else "",
        )


def _keep_sign(values: np.ndarray, gaps: np.ndarray, column: Field) -> int:
    """Mend the fills in place, and count those that were out of range.

    Others are not clipped: for a row beyond the training rows, a fill beyond them can be right.
    """
    if column.seen is None:
        return 0
    low, high = column.seen
    count = np.count_nonzero(gaps & ((values < low) | (values > high)))
    impossible = gaps & (((values < 0) & (low >= 0)) | ((values > 0) & (high <= 0)))
    values[impossible] = values[impossible].clip(low, high)
    return int(count)
