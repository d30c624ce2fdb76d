"""From the held-out rows of a saved model of version 2 to the summaries that stand in their place."""

from dataclasses import replace
from functools import partial

import numpy as np

from drsl_cli.family import Scorer, Stored
from drsl_cli.models import intervals
from drsl_cli.models.calibration.fitting import with_other_gaps
from drsl_cli.models.calibration.histograms import Histogram
from drsl_cli.models.calibration.null import EXCESSES, RowNull
from drsl_cli.models.calibration.p_values import Calibration
from drsl_cli.models.families import load_distribution
from drsl_cli.models.fitted import Corrections
from drsl_cli.models.folds import Folds
from drsl_cli.models.summary import Summary
from drsl_cli.monitor import Arrays
from drsl_cli.tables.ranges import outer_range
from drsl_cli.tables.schema import Schema


def summary_of_version_2(arrays: Arrays, schema: Schema, kind: str) -> Summary:
    """Its sorted cells are a sample, which may lack the ends of a range, so those join with no weight."""
    columns, histograms = arrays["reference.columns"], []
    effective_rows = arrays["reference.worth"][1]
    for field, cells in zip(schema.fields, columns.T, strict=True):
        ends = np.setdiff1d(field.seen or (), cells)
        counts = np.r_[np.full(len(cells), effective_rows / len(columns)), np.zeros(len(ends))]
        histograms.append(Histogram.of(field, np.r_[cells, ends], counts))
    # A Gaussian's fit left out the rows with gaps, and did not count them. They may have been the most.
    incomplete = 10 * effective_rows * kind.startswith(("mixmg", "nngbn"))
    return Summary(tuple(histograms), arrays["reference.exclusions"], np.ones(len(histograms)), incomplete)


def with_rounded_limits(schema: Schema) -> Schema:
    """The limits of a column's bins followed from its least and its greatest number."""
    fields = [
        replace(field, limits=outer_range(np.array(field.limits), np.ones(2))) if field.limits else field
        for field in schema.fields
    ]
    return replace(schema, fields=tuple(fields))


def corrections_of_version_2(
    arrays: Arrays, model: Stored, scorer: Scorer, schema: Schema, seed: int
) -> Corrections:
    """The calibration `model` never saw the rows, and `scorer` gives its surprises."""
    rows, weights, size = arrays["reference.rows"], arrays["reference.weights"], arrays["reference.worth"][0]
    family, distribution = model.kind.partition("+")[0], load_distribution(model, schema, "cpu")
    _, gaps, surprises = with_other_gaps(rows, Folds.of([scorer], rows), distribution, seed)
    null = RowNull.of(gaps, surprises, partial(_curve, weights=np.ones(1), size=size, family=family))
    null.curves[0] = _curve(scorer.surprise(rows, seed), weights, size, family)
    some = rows[: intervals.MOST_ROWS]
    coverage = intervals.Coverage.of(distribution, schema, some, min(size, len(some)), seed)
    return Corrections(Calibration(null, None, 0.5, float(size)), coverage)


def _curve(known: np.ndarray, weights: np.ndarray, size: float, family: str) -> np.ndarray:
    """That version's p-values at fixed knots: weighted ranks, and a tail that is fitted to the last rows."""
    known, weights = known.clip(max=1e200).round(8), np.resize(weights, len(known))
    points, places = np.unique(known, return_inverse=True)
    masses = np.bincount(places, weights / weights.sum())
    ranks = size * (1 - masses.cumsum() + masses / 2) + 0.5
    count = min(30 if family == "blend" else 10, int(size // 2))
    last = np.sort(known)[-1 - round(count * len(known) / size) :]
    bulk = np.quantile(known, np.r_[np.arange(0, 0.9, 0.004), 1 - np.geomspace(0.1, 1e-4, 200)])
    knots = np.r_[bulk, points[-1] + max(np.ptp(last), 1e-3) * np.r_[1e-6, EXCESSES / 8]]
    logs, values = np.log(np.interp(knots, points, ranks.clip(min=1), size + 1, 1) / (size + 1)), knots
    if family in ("mixmg", "nngbn") and last[0] > (origin := np.quantile(known, 0.25)):
        values, last = np.log(knots.clip(min=last[0]) - origin), np.log(last - origin)
    if (reach := count * (last.mean() - last[0]) * (2 if family == "blend" else 1)) > 0:
        logs -= count * np.log1p((values - last[-1]).clip(min=0) / (reach + last[-1] - last[0]))
    return np.array([knots, logs])
