"""Proper multiple imputation, by tilting a model's conditional distributions.

Plain draws from one fit share its errors, and hide the doubt about it. So some known cells of the table are
hidden in the patterns of its gaps, and drawn from the model. A regression learns how the true values differ
from those draws: the *tilt*, or log of the ratio of the true density to the model's. It is fitted to another
bootstrap of the rows for each imputation, which then picks among the model's draws of each row's gaps in
proportion to exp(tilt). So every value, and every combination in a row, is one that the model drew.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from drsl_cli.family import Distribution
from drsl_cli.models.imputing.terms import Candidates, Terms
from drsl_cli.models.imputing.tilts import Evidence, draw_coefficients, tilts_of
from drsl_cli.monitor import Progress
from drsl_cli.tables.schema import Schema
from drsl_cli.tables.table import UNSEEN

_PATTERNS_PER_ROW = 6
_MOST_TRIALS = 100_000
_DRAWS_PER_TRIAL = 12
_POOL = 100
"""Draws of each row's gaps, among which the imputations of one round choose."""
_ROUND = 25
_MOST_ROUNDS = 4
"""Further rounds have new pools, and use these rounds' tilts again."""
_SAMPLES = 500
_LEAST_PRIOR_ROWS = 4.0
_BLOCK_CELLS = 2**21


class Trials(NamedTuple):
    rows: np.ndarray
    """(t,): positions in the table."""
    hidden: np.ndarray
    """(t, d): a mask."""


def proper_draws(
    distribution: Distribution,
    schema: Schema,
    rows: np.ndarray,
    fitted_cells: np.ndarray,
    draws: int,
    rng: np.random.Generator,
    progress: Progress,
) -> np.ndarray:
    """(draws, n, d). `fitted_cells` (d,) is how many cells of each column the model learnt from."""
    result, gaps = np.tile(rows, (draws, 1, 1)), np.isnan(rows)
    if not len(incomplete := np.flatnonzero(gaps.any(axis=1))):
        return result
    progress("Checking the model", 0, 0)
    guesses = distribution.impute(rows, _seed(rng))
    trials, terms, evidence = _try_model(distribution, schema, rows, guesses, fitted_cells, rng, progress)
    rounds, tilts = range(0, draws, _ROUND), []
    for number, first in enumerate(rounds):
        own = result[first : first + _ROUND]
        if number < _MOST_ROUNDS:
            progress("Weighing the doubt", 0, 0)
            weights = rng.standard_exponential((len(rows), len(own)))[trials.rows]
            tilts.append(draw_coefficients(evidence, weights, rng))
        coefficients = [part[..., : len(own)] for part in tilts[number % _MOST_ROUNDS]]
        for block, pool in _pools(distribution, rows[incomplete], _POOL, rng):
            places = incomplete[block]
            own[:, places] = _resampled(pool, gaps[places], guesses[places], terms, coefficients, rng)
            progress("Drawing", number * len(incomplete) + block.stop, len(rounds) * len(incomplete))
    return result


def _try_model(
    distribution: Distribution,
    schema: Schema,
    rows: np.ndarray,
    guesses: np.ndarray,
    fitted_cells: np.ndarray,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Trials, list[Terms], list[Evidence]]:
    """The trials; and the terms and the evidence for each column that has gaps."""
    gaps, completed = np.isnan(rows), distribution.draw(rows, _seed(rng))
    known = ~gaps & ~((rows == UNSEEN) & [field.has_states for field in schema.fields])
    trials = _trials(gaps, known, rng)
    masked = np.where(trials.hidden, np.nan, completed[trials.rows])
    expected, tested = distribution.impute(masked, _seed(rng)), trials.hidden & known[trials.rows]
    parts = [np.empty((0, _DRAWS_PER_TRIAL))]
    for block, pool in _pools(distribution, masked, _DRAWS_PER_TRIAL, rng):
        parts.append(pool.swapaxes(1, 2)[tested[block]])
        progress("Checking the model", block.stop, len(masked))
    redrawn, redrawn_columns = np.vstack(parts), np.nonzero(tested)[1]

    candidates = Candidates.of(schema, completed, gaps, distribution.sample(_SAMPLES, _seed(rng)), rng)
    terms, evidence = [], []
    for column in np.flatnonzero(gaps.any(axis=0)).tolist():
        own, missing = np.flatnonzero(tested[:, column]), gaps[:, column]
        values = np.column_stack([rows[trials.rows[own], column], redrawn[redrawn_columns == column]])
        cells = len(np.unique(trials.rows[own]))
        drawn = np.append(values[:, 1], completed[missing, column])
        term = candidates.terms(
            column, cells, drawn, np.append(expected[own, column], guesses[missing, column])
        )
        # The known cells may be those that were fitted, so only the rest vouch for the model, and for half.
        prior_rows = max((fitted_cells[column] - known[:, column].sum()) / 2, _LEAST_PRIOR_ROWS)
        prior = prior_rows * (len(own) / cells if cells else 1.0)
        parts = [term.design(expected[own]), term.statistics(values, expected[own]), term.free]
        evidence.append(Evidence(own, *parts, prior, prior_rows**-0.5))
        terms.append(term)
    return trials, terms, evidence


def _trials(gaps: np.ndarray, known: np.ndarray, rng: np.random.Generator) -> Trials:
    """Each row with the gaps of a few random rows, where those hide something that it knows."""
    patterns, owners = np.unique(gaps[gaps.any(axis=1)], axis=0, return_inverse=True)
    rows = np.resize(rng.permutation(len(gaps)), min(_PATTERNS_PER_ROW * len(gaps), _MOST_TRIALS))
    rows, chosen = np.divmod(
        np.unique(rows * len(patterns) + rng.choice(owners.ravel(), len(rows))), len(patterns)
    )
    useful = (patterns[chosen] & known[rows]).any(axis=1)
    return Trials(rows[useful], patterns[chosen[useful]])


def _pools(
    distribution: Distribution, rows: np.ndarray, size: int, rng: np.random.Generator
) -> Iterator[tuple[slice, np.ndarray]]:
    """For one block of r rows after another: its place, and `size` draws of each, (r, size, d)."""
    step = max(_BLOCK_CELLS // (size * max(rows.shape[1], _ROUND)), 1)
    for start in range(0, len(rows), step):
        block = slice(start, min(start + step, len(rows)))
        drawn = distribution.draw(rows[block].repeat(size, axis=0), _seed(rng))
        yield block, drawn.reshape(-1, size, rows.shape[1])


def _resampled(
    pool: np.ndarray,
    gaps: np.ndarray,
    guesses: np.ndarray,
    terms: Sequence[Terms],
    coefficients: Sequence[np.ndarray],
    rng: np.random.Generator,
) -> np.ndarray:
    """(M, r, d): for each set of coefficients, one of each row's pool."""
    tilts = rng.gumbel(size=(*pool.shape[:2], coefficients[0].shape[2]))
    for term, own in zip(terms, coefficients, strict=True):
        rows = np.flatnonzero(gaps[:, term.column])
        statistics = term.statistics(pool[rows, :, term.column], guesses[rows])
        tilts[rows] += tilts_of(term.design(guesses[rows]), statistics, own)
    return pool[np.arange(len(pool)), tilts.argmax(axis=1).T]


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))
