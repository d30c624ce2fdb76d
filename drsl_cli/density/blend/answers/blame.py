"""The cell to blame: the one whose removal leaves the likeliest row.

If one cell of a row was overwritten by an arbitrary value, the chance that it was cell j is proportional to
the density of the other cells, times the density of an arbitrary value in column j.
"""

import numpy as np

from drsl_cli.density.blend.ensemble import Ensemble
from drsl_cli.density.blend.gaps import alike_rows
from drsl_cli.density.blend.labels import NO_CODE
from drsl_cli.density.blend.members import Members, extend

_ARBITRARY_WIDTH = 6.0
"""An arbitrary number lies anywhere within so many standard deviations."""
_LAST_RESORT = 1e3
"""Taken off for a label that is more likely than not, which is then blamed only if no other cell can be."""
_FAR = 1e4
"""Taking a cell that is further out than this off a distance would leave only rounding errors."""


def culprits(ensemble: Ensemble, rows: np.ndarray) -> np.ndarray:
    """(n,): a column of the table, or -1 for an empty row. The first set of members must be unwarped."""
    layout = ensemble.layout
    scores = _pooled(ensemble, terms_without_each_cell(ensemble, rows))
    whole = _pooled(ensemble, ensemble.read(rows).terms) if layout.labels else np.empty(0)
    _, unit, _, spread = ensemble.sets[0].view.parameters
    scores[:, layout.numeric] -= np.log(_ARBITRARY_WIDTH * unit * spread)
    for position, (_, _, column) in layout.labels.items():
        as_expected = whole - scores[:, position] > np.log(0.5)
        scores[:, position] -= np.log(column.states) + _LAST_RESORT * as_expected
    gaps = np.isnan(rows)
    return np.where(gaps.all(axis=1), -1, np.where(gaps, -np.inf, scores).argmax(axis=1))


def _pooled(ensemble: Ensemble, terms: np.ndarray) -> np.ndarray:
    """Half way from the members' joint log-density to the mean of their own.

    The first alone follows whichever member has learnt a training row by heart, with its error.
    """
    scores = ensemble.within_members(terms.reshape(-1, terms.shape[-1]))[0]
    peaks = scores.max(axis=1)
    joint = peaks + np.log(np.exp(scores - peaks[:, None]) @ ensemble.weights)
    return ((joint + scores @ ensemble.weights) / 2).reshape(terms.shape[:-1])


def terms_without_each_cell(ensemble: Ensemble, rows: np.ndarray) -> np.ndarray:
    """(n, columns, C): each row's terms with one observed cell left out. A gap's entry means nothing."""
    layout, numbers = ensemble.layout, rows[:, ensemble.layout.numeric]
    whole = np.empty((len(rows), ensemble.sizes.sum()))
    terms = np.empty((len(rows), layout.width, ensemble.sizes.sum()))
    for members, span in zip(ensemble.sets, ensemble.spans, strict=True):
        slopes = members.view.log_slopes(numbers)
        complete, without = _numeric_terms(members, members.view.forward(numbers).clip(-_FAR, _FAR))
        whole[:, span] = complete + slopes.sum(axis=1, keepdims=True)
        terms[:, layout.numeric, span] = without + (slopes.sum(axis=1, keepdims=True) - slopes)[:, :, None]
    labels = np.zeros_like(whole)
    for group, table in zip(layout.groups, ensemble.tables, strict=True):
        codes = group.codes(rows)
        together = np.log(group.likelihood(codes, table))
        labels += together
        for index, column in enumerate(group.columns):
            factors = column.log_factors(rows[:, column.position])[:, None]
            others = np.where(np.arange(codes.shape[1]) == index, NO_CODE, codes)
            terms[:, column.position] = whole + np.log(group.likelihood(others, table)) - together - factors
            labels += factors
    terms += labels[:, None]
    return terms


def _numeric_terms(members: Members, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log-terms (n, C) of the observed cells, and those (n, d, C) without each of them."""
    gaps, extended = np.isnan(coordinates), extend(coordinates)
    width, components = gaps.shape[1], len(members.freedom)
    pulls = np.tensordot(extended, members.slopes, (1, 1))
    distances = np.einsum("njc,nj->nc", pulls, extended[:, :width]) - extended @ np.einsum(
        "jic,cj->ic", members.slopes, members.centres
    )
    diagonals = np.tile(members.slopes[range(width), range(width)], (len(gaps), 1, 1))
    log_pivots = np.zeros_like(distances)
    # Eliminating the gaps leaves the precision of the observed cells, of which only the diagonal is needed.
    for rows, columns in alike_rows(gaps, max(width, 1) * components):
        if not columns.size:
            continue
        each, lines = np.arange(len(rows)), members.slopes[columns.T, :width]
        own_pulls, own_diagonals = pulls[rows], diagonals[rows]
        for step, column in enumerate(columns.T):
            pivot, pull = lines[step, each, column], own_pulls[each, column]
            scaled = lines[step] / pivot[:, None]
            distances[rows] -= pull * pull / pivot
            log_pivots[rows] += np.log(pivot)
            own_pulls -= scaled * pull[:, None]
            own_diagonals -= scaled * lines[step]
            lines[step + 1 :] -= lines[step + 1 :, each, column][:, :, None] * scaled
        pulls[rows], diagonals[rows] = own_pulls, own_diagonals
    diagonals[gaps] = 1.0
    observed = width - gaps.sum(axis=1)
    rest = np.maximum(distances[:, None] - pulls * pulls / diagonals, 0.0)
    return (
        members.log_terms(observed, distances.clip(min=0), log_pivots),
        members.log_terms((observed - 1).clip(min=0)[:, None], rest, log_pivots[:, None] + np.log(diagonals)),
    )
