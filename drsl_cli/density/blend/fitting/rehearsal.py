"""Filling cells of the validation rows, to learn which members to believe about each column."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.optimize import nnls

from drsl_cli.density.blend.answers.fills import label_probabilities, member_numbers
from drsl_cli.density.blend.answers.values import PossibleValues
from drsl_cli.density.blend.ensemble import Ensemble, Reading
from drsl_cli.density.blend.fitting.columns import Marginal
from drsl_cli.density.blend.members import starts_of

_ROWS = 2000
_FOLDS = 8
"""A row is filled so many times, with other columns hidden in each."""
_BORROWED_CELLS = 100.0
"""A column's errors are joined by so many cells' worth of the average column's."""
_EVENNESS = 10.0
"""The penalty on the squared weights, in cells' worth of squared error."""
_LONGEST_PULL = 0.5
"""In standard deviations."""


def rehearse(
    ensemble: Ensemble,
    rows: np.ndarray,
    counts: np.ndarray,
    marginals: Sequence[Marginal],
    possible: Sequence[PossibleValues],
) -> tuple[np.ndarray, list[PossibleValues]]:
    """The weights (columns, M) with the least squared error, and `possible` with the pull of each spike."""
    rows, counts, layout = rows[:_ROWS], counts[:_ROWS], ensemble.layout
    grams, cells = np.zeros((layout.width, len(ensemble.sizes), len(ensemble.sizes))), np.zeros(layout.width)
    guesses = {}
    for fold in range(min(_FOLDS, layout.width)):
        hidden, positions = rows.copy(), range(fold, layout.width, _FOLDS)
        hidden[:, positions] = np.nan
        start, parts = 0, []
        for length, answers in ensemble.ask(
            partial(_guess, ensemble, positions, possible), hidden, compiled=True
        ):
            block, start = slice(start, start + length), start + length
            for position, guess in answers.items():
                seen = ~np.isnan(rows[block, position])
                errors = _errors(
                    ensemble, position, guess[seen], rows[block, position][seen], marginals[position]
                )
                errors *= np.sqrt(counts[block][seen] / counts.mean())[:, None, None]
                grams[position] += np.tensordot(errors, errors, ((0, 2), (0, 2)))
                cells[position] += seen.sum()
            parts.append({at: guess[:, :, 0] for at, guess in answers.items() if at not in layout.labels})
        guesses |= {position: np.vstack([part[position] for part in parts]) for position in parts[0]}
    weights = _least_squares(grams, cells)
    return weights, [
        _with_pull(values, guesses[at] @ weights[at], rows[:, at], counts, marginals[at])
        for at, values in zip(layout.numeric, possible, strict=True)
    ]


def _guess(
    ensemble: Ensemble, positions: range, possible: Sequence[PossibleValues], reading: Reading
) -> tuple[int, dict[int, np.ndarray]]:
    """For each hidden column, each member's guesses (n, M, 1) or probabilities (n, M, states)."""
    shares, starts = ensemble.within_members(reading.terms)[1], starts_of(ensemble.sizes)
    _, columns, numbers = member_numbers(ensemble, reading, shares, possible)
    answers = {}
    for position in positions:
        if position in ensemble.layout.labels:
            spans = map(slice, starts, starts + ensemble.sizes)
            chances = [label_probabilities(ensemble, reading.rows, shares, position, span) for span in spans]
            answers[position] = np.stack(chances, axis=1)
        else:
            answers[position] = numbers[ensemble.layout.numeric[columns] == position, :, None]
    return len(shares), answers


def _errors(
    ensemble: Ensemble, position: int, guesses: np.ndarray, truth: np.ndarray, marginal: Marginal
) -> np.ndarray:
    if position in ensemble.layout.labels:
        column = ensemble.layout.labels[position][2]
        return guesses - (column.codes(truth)[:, None, None] == np.arange(column.states))
    span = marginal.tame.values[[0, -1]]
    return (guesses.clip(*span) - truth.clip(*span)[:, None, None]) / marginal.tame.moments()[1]


def _least_squares(grams: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """For each Gram matrix of the members' errors, the convex combination with the least."""
    members = grams.shape[1]
    typical = np.median(np.diagonal(grams, axis1=1, axis2=2), axis=1) / np.maximum(cells, 1)
    grams = grams / np.maximum(typical, 1e-12)[:, None, None]
    grams += _BORROWED_CELLS * grams.sum(axis=0) / max(cells.sum(), 1) + _EVENNESS * np.eye(members)
    # Up to its scale, the minimum of w'Gw on the simplex is that of w'Gw - 2 sum(w) over w >= 0.
    factors = np.linalg.cholesky(grams)
    weights = np.array([nnls(factor.T, np.linalg.solve(factor, np.ones(members)))[0] for factor in factors])
    return weights / weights.sum(axis=1, keepdims=True)


def _with_pull(
    values: PossibleValues, fills: np.ndarray, truth: np.ndarray, counts: np.ndarray, marginal: Marginal
) -> PossibleValues:
    seen = ~np.isnan(truth)
    if values.spike is None or not seen.any():
        return values
    share = np.average(truth[seen] == values.spike, weights=counts[seen])
    distances = Marginal.of(np.abs(fills[seen].clip(values.low, values.high) - values.spike), counts[seen])
    pull = min(distances.quantiles((share - 1e-9,))[0], _LONGEST_PULL * marginal.tame.moments()[1])
    return replace(values, pull=float(pull))
