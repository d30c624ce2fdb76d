"""Which rows are unusual, how sure that is, and which cell is to blame."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from drsl_cli.models.fitted import FittedModel
from drsl_cli.models.questions.drift import Drift, find_drift
from drsl_cli.models.questions.p_values import discoveries, p_values
from drsl_cli.monitor import Progress, no_progress
from drsl_cli.tables.spelling import counted, listing

COLUMNS = ("row", "surprise", "p_value", "column", "value", "expected")
FALSE_DISCOVERY_RATE = 0.05


@dataclass(frozen=True, eq=False)
class Outliers:
    """Each array has an entry for each row."""

    surprises: np.ndarray
    p_values: np.ndarray
    """NaN if the model keeps no held-out rows."""
    columns: np.ndarray
    """The position of the cell most to blame, or -1 in an empty row."""
    expected: np.ndarray
    drift: Drift | None

    def worst(self, count: int) -> np.ndarray:
        """The positions of the most unusual rows that hold anything, the worst first."""
        return _worst_first(self.surprises, self.p_values, self.columns >= 0)[:count]

    def verdict(self) -> str:
        """Some sentences on the table as a whole."""
        if self.drift is None:
            return "This model keeps no held-out rows, so it has no p-values or drift. Fit it again for them."
        rows, passing = counted(len(self.p_values), "row"), discoveries(self.p_values, FALSE_DISCOVERY_RATE)
        text = f"Outliers at a false discovery rate of {FALSE_DISCOVERY_RATE:.0%}: {passing:,} of {rows}.\n"
        if not self.drift:
            return text + "No drift from the training rows was found."
        if self.drift.columns:
            return (
                text + f"The table has drifted from the training rows, in {listing(self.drift.columns, 20)}."
            )
        return (
            text + "The table has drifted from the training rows: in no one column, but in how they relate."
        )


def find_outliers(
    model: FittedModel, rows: np.ndarray, seed: int = 0, progress: Progress = no_progress
) -> Outliers:
    surprises, p = _measure(model, rows, seed, progress)
    drift = find_drift(model.schema, model.reference, rows, p) if model.reference else None
    return Outliers(surprises, p, *model.distribution.blame(rows, seed, progress), drift)


def drift_of(model: FittedModel, rows: np.ndarray, seed: int = 0) -> Drift | None:
    """That of `find_outliers`, which spares blaming."""
    p = _measure(model, rows, seed, no_progress)[1]
    return find_drift(model.schema, model.reference, rows, p) if model.reference else None


def most_unusual(
    model: FittedModel, rows: np.ndarray, count: int, seed: int = 0, progress: Progress = no_progress
) -> tuple[np.ndarray, Outliers]:
    """The positions of the worst rows, and the answer for those alone, which spares blaming the others."""
    surprises, p = _measure(model, rows, seed, progress)
    worst = _worst_first(surprises, p, ~np.isnan(rows).all(axis=1))[:count]
    return worst, Outliers(surprises[worst], p[worst], *model.distribution.blame(rows[worst], seed), None)


def _measure(
    model: FittedModel, rows: np.ndarray, seed: int, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's surprise and p-value."""
    surprises = model.distribution.surprise(rows, seed, progress)
    if (reference := model.reference) is None:
        return surprises, np.full(len(rows), np.nan)
    judge = reference.judge or model.distribution
    judged = judge.surprise(rows, seed, progress) if reference.judge else surprises
    surprise = partial(judge.surprise, seed=seed, progress=progress)
    return surprises, p_values(rows, judged, reference, surprise, seed, model.family.tail)


def _worst_first(surprises: np.ndarray, p: np.ndarray, filled: np.ndarray) -> np.ndarray:
    order = np.lexsort([-surprises, p])
    return order[filled[order]]
