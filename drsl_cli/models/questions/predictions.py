"""One column given the others: for each row of a table, or for one row of evidence."""

import logging
from collections.abc import Mapping
from functools import cache
from statistics import NormalDist

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.family import Prediction
from drsl_cli.models.fitted import FittedModel
from drsl_cli.models.questions.evidence import evidence_row
from drsl_cli.monitor import Progress, no_progress
from drsl_cli.tables.schema import Field
from drsl_cli.tables.spelling import counted, quoted

log = logging.getLogger(__name__)

DEFAULT_LEVEL = 0.9
_CHECKED_ROWS = 1000
_MOST_MASKS = 3
_CORRECTIONS = 3
_SAFE_STEP = 0.4
"""Of the probability outside the interval. A smaller step is taken without trying it."""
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
    is_label = model.schema.fields[column].has_states
    nominal = level if is_label else _covering_level(model, np.isnan(rows), column, level, seed)
    found = model.distribution.predict(rows, column, _ends(nominal), seed, progress)
    if found.quantiles is not None and level >= _HOLDS_PREDICTION:
        ends = np.sort(np.column_stack([found.quantiles, found.values]))[:, [0, -1]]
        return found._replace(quantiles=ends)
    return found


def _ends(level: float) -> list[float]:
    return [(1 - level) / 2, (1 + level) / 2]


def _normal_reach(level: float) -> float:
    """Half the width of a standard normal's interval. scipy's function would take longer to import."""
    return NormalDist().inv_cdf(float(np.clip((1 + level) / 2, 0.5 + 1e-12, 1 - 1e-12)))


def _covering_level(model: FittedModel, gaps: np.ndarray, column: int, level: float, seed: int) -> float:
    """The model's own level, unless held-out rows with such gaps show another coverage.

    A robust model is wider than its data on purpose, so its own intervals can cover too much.
    """
    if (reference := model.reference) is None:
        return level
    judge, count = reference.judge or model.distribution, min(len(reference.rows), _CHECKED_ROWS)
    # A few rows are tried under several masks each, so that the choice of masks adds little chance.
    is_varied = np.delete(gaps != gaps[0], column, axis=1).any()
    tried = np.tile(np.arange(count), min(_CHECKED_ROWS // count, _MOST_MASKS) if is_varied else 1)
    masks = gaps[np.random.default_rng(seed).integers(len(gaps), size=len(tried))]
    held, truth = np.where(masks, np.nan, reference.rows[tried]), reference.rows[tried, column]

    @cache
    def coverage(nominal: float) -> float:
        ends = judge.predict(held, column, _ends(nominal), seed).quantiles
        assert ends is not None
        is_within = (ends[:, 0] <= truth) & (truth <= ends[:, 1])
        share = np.average(is_within, weights=reference.weights[tried])
        return float(share * count + level) / (count + 1)

    # James and Stein's rule: mend only as much of the difference as chance does not explain.
    excess, variance = coverage(level) - level, level * (1 - level) / min(reference.worth[0], count)
    if model.family.tail == "logarithmic":
        variance /= 2  # A blend's long tails are known to cover too much, so less is put down to chance.
    if excess**2 <= variance:
        return level
    aim, best = level + variance / excess, level
    for _ in range(_CORRECTIONS):
        # Each step widens the interval by the factor that would be right for normal errors.
        reach = _normal_reach(best) * _normal_reach(aim) / _normal_reach(coverage(best))
        step = float(np.clip(2 * NormalDist().cdf(reach) - 1, 1e-3, 1 - 1e-6))
        miss = abs(coverage(best) - aim)
        if miss < _SAFE_STEP * (1 - level):
            best = step
            break
        if abs(coverage(step) - aim) >= miss:  # As where most rows share one value.
            break
        best = step
    if abs(best - level) >= _NOTED_CHANGE:
        log.info(
            "The model's own %g%% intervals cover %.0f%% of held-out rows, so these are its %.0f%% ones.",
            *(100 * share for share in (level, coverage(level), best)),
        )
    return best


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
