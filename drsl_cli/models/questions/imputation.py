"""A table's gaps, filled once with best guesses or drawn several times for multiple imputation."""

import logging

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.models.fitted import FittedModel
from drsl_cli.monitor import Progress, no_progress
from drsl_cli.tables.limits import MAX_CELLS
from drsl_cli.tables.schema import Field
from drsl_cli.tables.spelling import counted, listing

log = logging.getLogger(__name__)


def impute(
    model: FittedModel, rows: np.ndarray, seed: int = 0, progress: Progress = no_progress
) -> np.ndarray:
    """The rows with their gaps filled. No fill has a sign that its column never had in training."""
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
    stacked = np.tile(rows, (draws, 1))
    drawn = model.distribution.draw(stacked, seed, progress)
    for column, values, given in zip(model.schema.fields, drawn.T, stacked.T, strict=True):
        _keep_sign(values, np.isnan(given), column)
    return drawn.reshape(draws, *rows.shape)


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
