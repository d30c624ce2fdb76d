"""Gathering what the scorers and the columns say of each cell."""

from typing import NamedTuple

import numpy as np

from drsl_cli.models.calibration.histograms import Histograms
from drsl_cli.models.cells import values
from drsl_cli.models.folds import Folds
from drsl_cli.monitor import Progress
from drsl_cli.tables.schema import Schema


class Evidence(NamedTuple):
    """Each array is (n, d), with NaN where its test does not apply."""

    rows: np.ndarray
    """With gaps for rare labels and sparse amounts, which the test of the whole row does not score."""
    odds: np.ndarray
    """As `Scorer.cell_odds` gives them."""
    under: np.ndarray
    over: np.ndarray
    """A factor on the rate of cells like this rare label or number under its range; and over its range."""
    priors: np.ndarray
    """What a rare label's spelling adds to that rate."""
    small: np.ndarray
    """The log of a small number's p-value."""


def examine(
    rows: np.ndarray, folds: Folds, schema: Schema, histograms: Histograms, seed: int, progress: Progress
) -> Evidence:
    """With no `histograms`, only the scorers are asked."""
    known = values.without_rare_labels(histograms, rows)
    odds = folds.ask(lambda scorer, part: scorer.cell_odds(part, seed, progress), known)
    under, over, small = np.full((3, *rows.shape), np.nan, np.float32)
    priors, sparse = np.zeros(rows.shape, np.float32), np.zeros(rows.shape, bool)
    for at, (histogram, cells) in enumerate(zip(histograms, rows.T, strict=False)):
        if not histogram.is_label:
            low, high = histogram.points[list(histogram.ends)]
            under[cells < low, at] = over[cells > high, at] = 1
            small[:, at] = values.log_p_of_small(histogram, cells)
            sparse[:, at] = values.is_sparse_amount(histogram, cells)
        elif (rare := np.isnan(known[:, at]) & ~np.isnan(cells)).any():
            # A truly new label is the less likely, the more surely the rest of its row names another.
            sure = folds.ask(lambda own, part, at=at: own.predict(part, at).probabilities, known, rare)
            usual = histogram.at_points.max() / max(histogram.at_points[histogram.common].sum(), 1e-9)
            under[rare, at] = ((1 - sure.max(axis=1) + 1e-6) / (1 - usual + 1e-6)).clip(0, 1)
            own = values.label_priors(histogram, schema.fields[at].states) / histogram.counts.sum()
            priors[rare, at] = own[cells[rare].astype(int)]
    known[sparse] = np.nan
    return Evidence(known, odds, under, over, priors, small)
