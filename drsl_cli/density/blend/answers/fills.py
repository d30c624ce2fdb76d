"""The best guess for a gap: each member's own, averaged with weights that are chosen for its column."""

from collections.abc import Sequence

import numpy as np

from drsl_cli.density.blend.answers.values import PossibleValues
from drsl_cli.density.blend.ensemble import Ensemble, Reading
from drsl_cli.density.blend.members import starts_of


def member_numbers(
    ensemble: Ensemble, reading: Reading, resp: np.ndarray, possible: Sequence[PossibleValues]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each numeric gap's row and numeric column, and each member's guess (gaps, M) for it.

    In a column that a member only scales, the guess is the conditional mean. A warped t has no mean, so each
    component averages the two points one scale from its centre. A warp magnifies errors far from the rows,
    so these guesses are clipped to a window around that of the member with one component.
    """
    gaps = np.isnan(reading.rows[:, ensemble.layout.numeric])
    rows, columns = np.nonzero(gaps)
    plainest = _plainest(ensemble, reading, rows, columns)
    limits = np.empty((2, len(columns)))
    for column in np.unique(columns):
        limits[:, columns == column] = possible[column].window(plainest[columns == column])
    guesses = resp[rows]
    for members, span, solution in zip(ensemble.sets, ensemble.spans, reading.solutions, strict=True):
        if members.view.curved.any():
            dof = members.dof + (~gaps).sum(axis=1, keepdims=True)
            scales = np.sqrt(solution.variances * ((members.dof + solution.distances) / dof)[rows])
            means = members.view.between(solution.centres, scales, columns[:, None])
            guesses[:, span] *= means.clip(*limits[:, :, None]) if members.view.warped else means
        else:
            guesses[:, span] *= members.view.backward(solution.centres, columns[:, None])
    # One member's line may cross zero in a column of one sign, and must not drag the others' guesses along.
    signs = np.array([values.sign_bounds for values in possible]).reshape(-1, 2)[columns]
    guesses = np.add.reduceat(guesses, starts_of(ensemble.sizes), axis=1)
    return rows, columns, guesses.clip(signs[:, :1], signs[:, 1:])


def _plainest(ensemble: Ensemble, reading: Reading, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The first scaled member's guesses, or the first warped one's where that view extrapolates."""
    scaled, warped = (
        ensemble.sets[at].view.backward(reading.solutions[at].centres[:, 0], columns) for at in (0, -1)
    )
    if not ensemble.handicap:
        return scaled
    numbers = reading.rows[:, ensemble.layout.numeric]
    return np.where(
        (ensemble.handicap(numbers, False) > ensemble.handicap(numbers, True))[rows], warped, scaled
    )


def label_probabilities(ensemble: Ensemble, rows: np.ndarray, resp: np.ndarray, position: int) -> np.ndarray:
    """(n, states) for a label that is a gap in all these rows, from the components' responsibilities."""
    number, index, _ = ensemble.layout.labels[position]
    group, table = ensemble.layout.groups[number], ensemble.tables[number]
    return group.probabilities(group.codes(rows), table, resp, index)


def filled(
    ensemble: Ensemble, weights: np.ndarray, possible: Sequence[PossibleValues], reading: Reading
) -> np.ndarray:
    """`weights` is (the table's columns, M)."""
    layout, result = ensemble.layout, reading.rows.copy()
    scores, resp = ensemble.within_members(reading.terms)
    rows, columns, guesses = member_numbers(ensemble, reading, resp, possible)
    trust = ensemble.trust(scores)[rows] * weights[layout.numeric[columns]]
    means = np.einsum("gm,gm->g", guesses, trust) / trust.sum(axis=1)
    for column in np.unique(columns):
        own = columns == column
        result[rows[own], layout.numeric[column]] = possible[column].fill(means[own])
    for position, (_, _, label) in layout.labels.items():
        if (gaps := np.isnan(reading.rows[:, position])).any():
            weighted = resp[gaps] * weights[position].repeat(ensemble.sizes)
            chances = label_probabilities(ensemble, reading.rows[gaps], weighted, position)
            if label.numbers is None:
                result[gaps, position] = chances.argmax(axis=1)
            else:
                nearest = np.abs((chances @ label.numbers)[:, None] - label.numbers).argmin(axis=1)
                result[gaps, position] = label.numbers[nearest]
    return result
