"""The bounded sample of the training data that a model keeps, for p-values and for the test of drift."""

import logging
from dataclasses import dataclass

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.family import Distribution, Fit
from drsl_cli.models.balance import balancing_weights
from drsl_cli.models.exclusions import find_exclusions
from drsl_cli.models.tails import Tail, gross_limit
from drsl_cli.tables.schema import MISSING_STATE, Schema
from drsl_cli.tables.split import distinct_rows
from drsl_cli.tables.table import Table

log = logging.getLogger(__name__)

MOST_ROWS = 2000
_MOST_CELLS = 400_000
_WORTH_BALANCING = 0.6
"""Held-out rows that are a larger share of the sample than this would learn little from it."""
_LONE_SHARE = 0.04
"""The model knows a row that it saw once better than a new one, so such rows must be rarer than 5%."""
_FEW_VALUES = 20
_USUAL_COUNTS = 0.99


@dataclass(frozen=True, eq=False)
class Reference:
    rows: np.ndarray
    """Complete rows that were held out. A gap that one had is drawn from the judge, so any mask fits it."""
    weights: np.ndarray
    """Of those rows, summing to 1."""
    judge: Distribution | None
    """A distribution that never saw those rows. None if that is the model's own."""
    columns: np.ndarray
    """A sample of the training rows with each column sorted on its own, so that no row is left of it."""
    worth: np.ndarray
    """(2,): as how many independent rows `rows` and `columns` count."""
    exclusions: np.ndarray
    """As `find_exclusions` gives them."""


def reference_of(table: Table, fit: Fit, seed: int, tail: Tail = "bounded") -> Reference | None:
    if fit.held_out is None:
        return None
    rng, schema, judge = np.random.default_rng([seed, 1]), table.schema, fit.held_out.distribution
    held, held_worth = _sample(schema, fit.held_out.rows, fit.held_out.weights, rng)
    sample, worth = _sample(schema, table.values, table.row_weights, rng)
    held_worth, worth = (max(own / fit.held_out.repetition, 1) for own in (held_worth, worth))
    if (
        tail != "bounded"
        and table.groups is None
        and table.times is None
        and _repeats_by_chance(sample, seed)
    ):
        # A density's split held whole values out, which would stand for new rows far worse than all do.
        held, judge, held_worth = sample, None, len(sample)
    rows = _completed(held, judge or fit.distribution, seed)
    if not len(rows):
        log.warning("No held-out row could be completed, so this model will give no p-values.")
        return None
    # One gross error among them would pass for the tail of ordinary rows, and hide every lesser error.
    surprise, limit = (judge or fit.distribution).surprise, np.inf
    if tail == "logarithmic":  # A Gaussian fit has left its wild rows out, and a network sees none.
        limit = gross_limit(surprises := surprise(rows), min(held_worth, len(rows)), tail)
        rows = rows[surprises <= limit]
    weights = np.full(len(rows), 1 / len(rows))
    if held_worth < _WORTH_BALANCING * len(sample):
        others = _completed(sample, judge or fit.distribution, seed + 1)
        others = others[surprise(others) <= limit] if limit < np.inf else others
        if len(others) > len(rows):
            weights = balancing_weights(rows, others, judge and fit.distribution)
    columns = np.sort(sample, axis=0)
    worths = np.minimum([held_worth, worth], [len(rows), len(columns)]).astype(float)
    return Reference(rows, weights, judge, columns, worths, find_exclusions(table, columns, worth))


def _repeats_by_chance(rows: np.ndarray, seed: int) -> bool:
    """Whether the columns hold so few values that nearly every new row has twins among these."""
    shuffled = np.random.default_rng(seed).permuted(rows, axis=0)
    return all(
        np.count_nonzero(np.bincount(distinct_rows(own)[1]) == 1) < _LONE_SHARE * len(rows)
        for own in (rows, shuffled)
    )


def _completed(rows: np.ndarray, distribution: Distribution, seed: int) -> np.ndarray:
    try:
        return distribution.draw(rows, seed)
    except UserError:  # Too many linked gaps for a network's exact inference.
        return rows[~np.isnan(rows).any(axis=1)]


def independent_rows(schema: Schema, rows: np.ndarray, weights: np.ndarray | None = None) -> float:
    """As how many independent rows these count.

    Among labels, copies of a row come by chance, and each is evidence. Among measurements they do not.
    """
    weights = np.ones(len(rows)) if weights is None else weights
    factors = np.random.default_rng(0).random(rows.shape[1])
    keys = (np.nan_to_num(rows, nan=-np.pi) * factors).sum(axis=1)
    _, firsts, ranks = np.unique(keys, return_index=True, return_inverse=True)
    counts, distinct = np.bincount(ranks, weights), rows[firsts[:: -(-len(firsts) // MOST_ROWS)]]
    are_measured = any(
        not field.has_states and len(np.unique(cells)) > _FEW_VALUES
        for field, cells in zip(schema.fields, distinct.T, strict=True)
    )
    if not are_measured and np.allclose(weights, weights.round(), rtol=0, atol=1e-6):
        return float(weights.sum())
    # Kish's number. A row that is far commoner than the rest, such as one of zeros, is so by nature.
    shares = counts.clip(max=np.quantile(counts, _USUAL_COUNTS, method="lower"))
    shares /= shares.sum()
    return float(1 / (shares @ shares))


def _as_read_later(schema: Schema, rows: np.ndarray) -> np.ndarray:
    """Where the fit took a blank for a state, a later table has a gap."""
    blanks = [f.states.index(MISSING_STATE) if MISSING_STATE in f.states else np.nan for f in schema.fields]
    return rows if np.isnan(blanks).all() else np.where(rows == blanks, np.nan, rows)


def _sample(
    schema: Schema, rows: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Rows of equal weight, whatever the given ones' order: all of them, if they are few.

    And as how many independent rows the given ones count.
    """
    rows = _as_read_later(schema, rows)
    used = (weights > 0) & ~np.isnan(rows).all(axis=1)
    if not used.any():
        return rows[used], 0.0
    rows, weights = rows if used.all() else rows[used], weights[used]
    firsts, ranks = distinct_rows(rows)
    order = rng.permutation(len(firsts))
    counts = np.bincount(ranks, weights)[order]
    worth = independent_rows(schema, rows[firsts[order]], counts)
    copies = counts.sum() / min(counts.min(), 1)
    size = max(round(min(float(copies), MOST_ROWS, _MOST_CELLS // rows.shape[1])), 1)
    places = np.searchsorted((counts / counts.sum()).cumsum()[:-1], (np.arange(size) + 0.5) / size)
    return rows[firsts[order[places]]], worth
