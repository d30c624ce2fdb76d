"""A table's gaps, filled once with best guesses or drawn several times for multiple imputation."""

import logging
from dataclasses import replace

import numpy as np

from drsl_cli.density.blend.imputer import imputer_of
from drsl_cli.density.blend.model import BlendModel
from drsl_cli.errors import UserError
from drsl_cli.models.fitted import FittedModel
from drsl_cli.models.imputing.draws import proper_draws
from drsl_cli.models.imputing.gaps import record_of_gaps, recorded_fractions, regions_of
from drsl_cli.models.imputing.plain import PlainAnswers
from drsl_cli.models.imputing.within_bins import WithinBins
from drsl_cli.monitor import Progress, no_progress
from drsl_cli.tables.limits import MAX_CELLS
from drsl_cli.tables.spelling import counted, listing
from drsl_cli.tables.table import Table

log = logging.getLogger(__name__)

_FEW_CELLS = 100
"""Fewer known cells of a column could correct a model only a little."""
_ASSUMED_ROWS = 100
"""A model of format 1 or 2 may not say how many rows it was fitted to, and is then trusted for so many."""
_NAMED_REGIONS = 3


def impute(
    model: FittedModel,
    rows: np.ndarray,
    seed: int = 0,
    progress: Progress = no_progress,
    numeric: Table | None = None,
) -> np.ndarray:
    """The rows with their gaps filled. No fill has a sign that its column never had in training.

    `numeric` has the same rows, with the numbers that a network's bins stand for.
    """
    _note_regions(model, rows, numeric)
    plain = PlainAnswers(model, np.random.default_rng(seed))
    filled = plain.guess(rows, seed, progress)
    _note_strays(model, rows, filled)
    return plain.with_seen_signs(rows, filled)


def completions(
    model: FittedModel,
    rows: np.ndarray,
    draws: int,
    seed: int = 0,
    progress: Progress = no_progress,
    numeric: Table | None = None,
) -> np.ndarray:
    """(draws, n, d): the rows with their gaps drawn anew each time, for multiple imputation.

    `numeric` is as for `impute`. If it is given, the result is in its schema.
    """
    if draws < 1:
        raise UserError(f"{draws} is no number of draws", "Give a whole number from 1")
    if draws * rows.size > MAX_CELLS:
        raise UserError(
            f"{draws:,} draws of this table are past the limit of {MAX_CELLS:,} cells",
            f"Ask for up to {MAX_CELLS // rows.size:,} at a time, each time with another seed",
        )
    _note_regions(model, rows, numeric)
    is_training_table, gaps = model.was_fitted_to(rows), np.isnan(rows)
    if isinstance(blend := model.distribution, BlendModel):
        # Any file may hold training rows. A member that remembers them would seem to need no correction.
        checks = is_training_table or ((~gaps).sum(axis=0)[gaps.any(axis=0)] >= _FEW_CELLS).any()
        training_rows = model.provenance.get("rows", len(rows))
        model = replace(model, distribution=imputer_of(blend, training_rows if checks else None))
    fitted_rows = 0 if is_training_table else model.provenance.get("rows", _ASSUMED_ROWS)
    fitted_cells = fitted_rows * recorded_fractions(model.provenance, rows.shape[1])
    rng = np.random.default_rng(seed)
    if numeric is not None and numeric.schema != model.schema:
        return proper_draws(WithinBins(model, rng, numeric), numeric.values, fitted_cells, draws, progress)
    return proper_draws(PlainAnswers(model, rng), rows, fitted_cells, draws, progress)


def _note_regions(model: FittedModel, rows: np.ndarray, numeric: Table | None) -> None:
    regions, schema = regions_of(model.provenance), model.schema
    if numeric is not None and numeric.schema != schema and model.was_fitted_to(rows):
        # A network keeps its regions as whole bins. Its training table shows where in a bin they end.
        regions = regions_of({"gaps": record_of_gaps(numeric, binned=True)})
        schema, rows = numeric.schema, numeric.values
    found = sorted(((region.gaps_in(rows).sum(), region) for region in regions), key=lambda pair: -pair[0])
    if places := [region.describe(schema) for count, region in found if count]:
        total, more = sum(count for count, _ in found), len(places[_NAMED_REGIONS:])
        log.warning(
            "%s %s from the nearest rows, since no training row records %s%s.",
            counted(int(total), "fill"),
            "extrapolates" if total == 1 else "extrapolate",
            ", or ".join(places[:_NAMED_REGIONS]),
            f", and likewise for {counted(more, 'more column')}" if more else "",
        )


def _note_strays(model: FittedModel, rows: np.ndarray, filled: np.ndarray) -> None:
    low, high = np.transpose([field.seen or (-np.inf, np.inf) for field in model.schema.fields])
    strays = (np.isnan(rows) & ((filled < low) | (filled > high))).sum(axis=0)
    if strays.any():
        log.warning(
            "%s in %s went beyond the range of the training rows. Check those rows.",
            counted(int(strays.sum()), "fill"),
            listing(name for name, count in zip(model.schema.names, strays, strict=True) if count),
        )
