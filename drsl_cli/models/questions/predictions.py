"""One column given the others: for each row of a table, or for one row of evidence."""

import logging
from collections.abc import Mapping

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.family import Prediction
from drsl_cli.models.fitted import FittedModel
from drsl_cli.models.intervals import ends_of
from drsl_cli.models.questions.evidence import evidence_row
from drsl_cli.monitor import Progress, no_progress
from drsl_cli.tables.schema import Field
from drsl_cli.tables.spelling import counted, quoted

log = logging.getLogger(__name__)

DEFAULT_LEVEL = 0.9
_NOTED_CHANGE = 0.02
_HOLDS_PREDICTION = 0.8
"""From this level on, an interval reaches at least to the mean, which a rare large value can draw outside."""
_QUERY_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise UserError(f"The level {level} is no probability", "Give one between 0 and 1, such as 0.9")


def predict(
    model: FittedModel,
    rows: np.ndarray,
    column: int,
    level: float,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Prediction:
    """A number's quantiles are the ends of its central interval."""
    check_level(level)
    found = _at_covering_levels(model, rows, column, level, seed, progress)
    if found.quantiles is not None and level >= _HOLDS_PREDICTION:
        ends = np.sort(np.column_stack([found.quantiles, found.values]))[:, [0, -1]]
        return found._replace(quantiles=ends)
    return found


def _at_covering_levels(
    model: FittedModel, rows: np.ndarray, column: int, level: float, seed: int, progress: Progress
) -> Prediction:
    """At the model's own level, unless the held-out rows showed another coverage.

    More gaps than those rows had can widen the truth more than the model, so they get no narrower interval.
    """
    coverage = None if model.schema.fields[column].has_states else model.corrections.coverage
    if coverage is None or (nominal := coverage.nominal(column, level)) == level:
        return model.distribution.predict(rows, column, ends_of(level), seed, progress)
    gaps = np.delete(np.isnan(rows), column, axis=1).sum(axis=1)
    corrected = (gaps <= np.ceil(coverage.gaps)) | (nominal > level)
    levels = ends_of(nominal) + ends_of(level) * (not corrected.all())
    found = model.distribution.predict(rows, column, levels, seed, progress)
    if abs(nominal - level) >= _NOTED_CHANGE and corrected.any():
        log.info(
            "The model's own %g%% intervals cover %.0f%% of held-out rows, so they were %s.",
            100 * level,
            100 * coverage.of_own(column, level),
            "widened" if nominal > level else "narrowed",
        )
    assert found.quantiles is not None
    ends = np.where(corrected[:, None], found.quantiles[:, :2], found.quantiles[:, -2:])
    return found._replace(quantiles=ends, cell_quantiles=None)


def spread_of(prediction: Prediction, field: Field) -> dict[str, np.ndarray]:
    """The columns that follow `row` and `prediction`: an interval, or a probability for each state."""
    if prediction.probabilities is None:
        assert prediction.quantiles is not None
        return dict(zip(("lower", "upper"), prediction.quantiles.T, strict=True))
    prefix = "p_" if {"row", "prediction"} & set(field.states) else ""
    return {prefix + state: own for state, own in zip(field.states, prediction.probabilities.T, strict=True)}


def assessment(prediction: Prediction, truth: np.ndarray, field: Field, level: float) -> str | None:
    """A sentence on the error and the coverage, if any row has its true value."""
    known = ~np.isnan(truth)
    if not known.any():
        return None
    truth, values = truth[known], prediction.values[known]
    opening = f"On the {counted(len(truth), 'row')} with a value of {quoted(field.name)}, which was not used:"
    if prediction.probabilities is None:
        lower, upper = (end[known] for end in spread_of(prediction, field).values())
        error, covered = truth - values, ((lower <= truth) & (truth <= upper)).mean()
        return (
            f"{opening} root mean square error {np.sqrt(np.square(error).mean()):.4g}, mean absolute error "
            f"{np.abs(error).mean():.4g}; the {100 * level:g}% intervals cover {covered:.1%}."
        )
    chances = prediction.probabilities[known]
    own = np.where(truth >= 0, chances[np.arange(len(truth)), truth.astype(int)], 0.0)
    covered = ((chances * (chances > own[:, None])).sum(axis=1) < level).mean()
    return (
        f"{opening} the error rate is {(values != truth).mean():.1%}; the likeliest states that add up to "
        f"{100 * level:g}% cover {covered:.1%}."
    )


def query(model: FittedModel, column: int, given: Mapping[int, object], seed: int = 0) -> dict[str, float]:
    """Each state's probability; or a number's expected value and percentiles."""
    field = model.schema.fields[column]
    if column in given:
        raise UserError(f"{quoted(field.name)} is both the target and given", "Leave it out of the evidence")
    found = model.distribution.predict(evidence_row(model, given), column, _QUERY_LEVELS, seed)
    if found.probabilities is not None:
        return dict(zip(field.states, found.probabilities[0].tolist(), strict=True))
    values = found.quantiles if found.cell_quantiles is None else found.cell_quantiles
    assert values is not None
    percentiles = {
        f"{level:.0%}": float(value) for level, value in zip(_QUERY_LEVELS, values[0], strict=True)
    }
    return {"expected": float(found.values[0]), **percentiles}
