"""The best guess for a gap: each member's own, averaged with weights that are chosen for its column."""

from collections.abc import Sequence

import numpy as np

from drsl_cli.density.blend.answers.values import PossibleValues
from drsl_cli.density.blend.ensemble import Ensemble, Reading
from drsl_cli.density.blend.members import starts_of


def member_numbers(
    ensemble: Ensemble, reading: Reading, shares: np.ndarray, possible: Sequence[PossibleValues]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each numeric gap's row and numeric column, and each member's guess (gaps, M) for it.

    That is the conditional mean for an unwarped member. A warped one has none, so each of its components
    gives the mean of the points one scale either side of its centre, kept within the column's range.
    """
    gaps = np.isnan(reading.rows[:, ensemble.layout.numeric])
    rows, columns = np.nonzero(gaps)
    low, high = np.array([(values.low, values.high) for values in possible]).reshape(-1, 2)[columns].T
    guesses = shares[rows]
    for members, span, solution in zip(ensemble.sets, ensemble.spans, reading.solutions, strict=True):
        if members.view.warped:
            freedom = members.freedom + (~gaps).sum(axis=1, keepdims=True)
            scales = np.sqrt(solution.variances * ((members.freedom + solution.distances) / freedom)[rows])
            means = members.view.between(solution.centres, scales, columns[:, None])
            guesses[:, span] *= means.clip(low[:, None], high[:, None])
        else:
            guesses[:, span] *= members.view.backward(solution.centres, columns[:, None])
    return rows, columns, np.add.reduceat(guesses, starts_of(ensemble.sizes), axis=1)


def label_probabilities(
    ensemble: Ensemble, rows: np.ndarray, shares: np.ndarray, position: int, span: slice = slice(None)
) -> np.ndarray:
    """(n, states) for a label that is a gap in all these rows, from the shares of a span of components."""
    number, index, _ = ensemble.layout.labels[position]
    group, table = ensemble.layout.groups[number], ensemble.tables[number]
    return group.probabilities(group.codes(rows), table[:, span], shares[:, span], index)


def filled(
    ensemble: Ensemble, weights: np.ndarray, possible: Sequence[PossibleValues], reading: Reading
) -> np.ndarray:
    """`weights` is (the table's columns, M)."""
    layout, result = ensemble.layout, reading.rows.copy()
    shares = ensemble.within_members(reading.terms)[1]
    rows, columns, guesses = member_numbers(ensemble, reading, shares, possible)
    means = np.einsum("gm,gm->g", guesses, weights[layout.numeric[columns]])
    for column in np.unique(columns):
        own = columns == column
        result[rows[own], layout.numeric[column]] = possible[column].fill(means[own])
    for position, (_, _, label) in layout.labels.items():
        if (gaps := np.isnan(reading.rows[:, position])).any():
            weighted = shares[gaps] * weights[position].repeat(ensemble.sizes)
            chances = label_probabilities(ensemble, reading.rows[gaps], weighted, position)
            if label.numbers is None:
                result[gaps, position] = chances.argmax(axis=1)
            else:
                nearest = np.abs((chances @ label.numbers)[:, None] - label.numbers).argmin(axis=1)
                result[gaps, position] = label.numbers[nearest]
    return result
