"""The odds that a cell was overwritten by an arbitrary value.

They are the density of the other cells, times that of an arbitrary value, over the density of the whole row.
"""

import numpy as np

from drsl_cli.density.blend.ensemble import Ensemble
from drsl_cli.density.blend.labels import NO_CODE
from drsl_cli.density.blend.members import Members
from drsl_cli.density.conditioning import conditionals
from drsl_cli.family import ARBITRARY_WIDTH, AS_EXPECTED

_FAR = 1e4
"""Taking a cell that is further out than this off a distance would leave only rounding errors."""


def cell_odds(ensemble: Ensemble, rows: np.ndarray) -> np.ndarray:
    """(n, columns): the mean of the members' log-odds, since any one member may have learnt an error.

    All the mixtures may have learnt an error that many rows share, so a number gets at least the odds of the
    members with one component. It is arbitrary in each member's own view.
    """
    layout, terms = ensemble.layout, terms_without_each_cell(ensemble, rows)
    scores = ensemble.within_members(terms.reshape(-1, terms.shape[-1]))[0]
    scores = scores.reshape(*terms.shape[:-1], len(ensemble.sizes))
    each, start = scores[:, :-1] - scores[:, -1:], 0
    for members in ensemble.sets:
        slopes = members.view.log_slopes(rows[:, layout.numeric])[:, :, None] - np.log(ARBITRARY_WIDTH)
        each[:, layout.numeric, start : start + len(members.sizes)] += slopes
        start += len(members.sizes)
    odds = each.mean(axis=2)
    single = each[:, layout.numeric][:, :, ensemble.sizes == 1].mean(axis=2)
    odds[:, layout.numeric] = np.maximum(odds[:, layout.numeric], single)
    for position, (_, _, column) in layout.labels.items():
        odds[:, position] += AS_EXPECTED * (odds[:, position] < np.log(2)) - np.log(column.states)
    return np.where(np.isnan(rows), np.nan, odds)


def terms_without_each_cell(ensemble: Ensemble, rows: np.ndarray) -> np.ndarray:
    """(n, columns + 1, C): the terms without each cell, and then with all. A gap's entry means nothing."""
    layout, numbers = ensemble.layout, rows[:, ensemble.layout.numeric]
    terms = np.empty((len(rows), layout.width + 1, ensemble.sizes.sum()))
    whole = terms[:, -1]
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
    whole = np.empty((len(coordinates), len(members.dof)))
    without = np.empty((*coordinates.shape, len(members.dof)))
    for rows, given in conditionals(members.centres, members.precisions, coordinates):
        observed = np.array(coordinates.shape[1] - given.columns.shape[2])
        whole[rows] = members.log_terms(observed, given.distances.T, given.log_pivots.T)
        falls, rises = (part.transpose(1, 2, 0) for part in given.without_each(members.precisions))
        distances, log_pivots = given.distances.T[:, None] - falls, given.log_pivots.T[:, None] + rises
        np.maximum(distances, 0.0, out=distances)
        without[rows] = members.log_terms(np.maximum(observed - 1, 0), distances, log_pivots)
    return whole, without
