"""The bounded sample of the training data that a model keeps, for p-values and for the test of drift."""

import logging
from dataclasses import dataclass

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.family import Distribution, Fit
from drsl_cli.tables.split import distinct_rows
from drsl_cli.tables.table import Table

log = logging.getLogger(__name__)

MOST_ROWS = 2000
_MOST_CELLS = 400_000


@dataclass(frozen=True, eq=False)
class Reference:
    rows: np.ndarray
    """Complete rows that were held out. A gap that one had is drawn from the judge, so any mask fits it."""
    judge: Distribution | None
    """A distribution that never saw those rows. None if that is the model's own."""
    columns: np.ndarray
    """A sample of the training rows with each column sorted on its own, so that no row is left of it."""


def reference_of(table: Table, fit: Fit, seed: int) -> Reference | None:
    if fit.held_out is None:
        return None
    rng = np.random.default_rng([seed, 1])
    rows = _sample(fit.held_out.rows, fit.held_out.weights, rng)
    try:
        rows = (fit.held_out.distribution or fit.distribution).draw(rows, seed)
    except UserError:  # Too many linked gaps for a network's exact inference.
        rows = rows[~np.isnan(rows).any(axis=1)]
    if not len(rows):
        log.warning("No held-out row could be completed, so this model will give no p-values.")
        return None
    columns = np.sort(_sample(table.values, table.row_weights, rng), axis=0)
    return Reference(rows, fit.held_out.distribution, columns)


def _sample(rows: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows of equal weight, whatever the order of the given ones: all of them, if they are few."""
    used = (weights > 0) & ~np.isnan(rows).all(axis=1)
    if not used.any():
        return rows[used]
    rows, weights = rows if used.all() else rows[used], weights[used]
    firsts, ranks = distinct_rows(rows)
    order = rng.permutation(len(firsts))
    shares = np.bincount(ranks, weights / weights.sum())[order]
    # Whole weights are counts. Others are worth their effective number of rows (Kish's).
    worth = (
        weights.sum() if np.allclose(weights, weights.round(), rtol=0, atol=1e-6) else 1 / (shares @ shares)
    )
    size = max(round(min(float(worth), MOST_ROWS, _MOST_CELLS // rows.shape[1])), 1)
    return rows[firsts[order[np.searchsorted(shares.cumsum()[:-1], (np.arange(size) + 0.5) / size)]]]
