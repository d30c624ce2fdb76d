"""A row's p-value: the smaller of its own and its worst cell's, by scorers that never saw the row."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from drsl_cli.family import Scorer
from drsl_cli.models.calibration.histograms import Histograms
from drsl_cli.models.calibration.nulls import CellNull, RowNull
from drsl_cli.monitor import Progress
from drsl_cli.tables.hashing import row_hashes

RATE, CELLS_WEIGHT = 0.05, 0.1
"""The false discovery rate, and the share of a level that all the cells' tests may add to the row's."""


class Folds(NamedTuple):
    """A row's hash picks its scorer, which was fitted without any training row that has such a hash."""

    scorers: Sequence[Scorer]
    places: np.ndarray

    @classmethod
    def of(cls, scorers: Sequence[Scorer], rows: np.ndarray) -> Self:
        return cls(scorers, row_hashes(rows) % len(scorers))

    def ask(self, question: Callable, rows: np.ndarray, chosen: np.ndarray | bool = True) -> np.ndarray:
        """`question(scorer, rows)` for each of the `chosen` rows, in their order."""
        own = [np.flatnonzero((self.places == place) & chosen) for place in range(len(self.scorers))]
        parts = [question(self.scorers[at], rows[some]) for at, some in enumerate(own) if len(some) or not at]
        return np.concatenate(parts)[np.argsort(np.concatenate(own))]


class Evidence(NamedTuple):
    rows: np.ndarray
    """With gaps for rare labels, which the scorers know nothing of."""
    surprises: np.ndarray
    odds: np.ndarray
    novel: np.ndarray
    """(2, n, d), for a rare label or a number under or over its range: a factor on the rate of such cells."""
    small: np.ndarray


def examine(rows: np.ndarray, folds: Folds, columns: Histograms, seed: int, progress: Progress) -> Evidence:
    known, found = without_rare_labels(columns, rows), np.full((3, *rows.shape), np.nan, np.float32)
    for at, (histogram, cells) in enumerate(zip(columns, rows.T, strict=False)):
        if not histogram.is_label:
            found[0, cells < histogram.points[0], at] = found[1, cells > histogram.points[-1], at] = 1
            found[2, :, at] = histogram.log_p_of_small(cells)
        elif (rare := np.isnan(known[:, at]) & ~np.isnan(cells)).any():
            # A truly new label is the less likely, the more surely the rest of its row names another.
            sure = folds.ask(lambda own, part, at=at: own.predict(part, at).probabilities, known, rare)
            usual = histogram.at_points.max() / histogram.at_points[histogram.common].sum()
            found[0, rare, at] = ((1 - sure.max(axis=1) + 1e-6) / (1 - usual + 1e-6)).clip(0, 1)
    surprises = folds.ask(lambda scorer, part: scorer.surprise(part, seed, progress), known)
    odds = folds.ask(lambda scorer, part: scorer.cell_odds(part, seed, progress), known)
    return Evidence(known, surprises, odds, found[:2], found[2])


class Calibration(NamedTuple):
    rows: RowNull
    cells: CellNull | None
    """None for a model that was saved in version 2, whose p-values are those of whole rows."""
    mean_p: float = 0.5
    size: float = 1.0
    """The mean p-value of so many independent rows like the training rows."""

    def log_p(self, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
        """Of the rows (n,), and of their cells (n, d). A gap has NaN."""
        rows = self.rows.log_p(np.isnan(evidence.rows), evidence.surprises)
        if self.cells is None:
            return rows, -evidence.odds
        rates = np.fmin(*evidence.novel * self.cells.novel_rates[:, None]) + self.cells.least_rate
        cells = np.fmin(self.cells.log_p(evidence.odds), np.fmin(np.log(rates), evidence.small))
        return np.fmin(rows, np.fmin.reduce(cells, axis=1) + np.log(cells.shape[1] / CELLS_WEIGHT)), cells


def without_rare_labels(histograms: Histograms, rows: np.ndarray) -> np.ndarray:
    rows = rows.copy()
    for histogram, cells in zip(histograms, rows.T, strict=False):
        if histogram.is_label:
            cells[~np.isin(cells, histogram.common)] = np.nan
    return rows


def discoveries(p: np.ndarray) -> np.ndarray:
    """A mask of those that pass Benjamini and Hochberg's rule."""
    ranked = np.sort(p)
    return p <= ranked[ranked <= RATE * np.arange(1, len(p) + 1) / len(p)].max(initial=-1)
