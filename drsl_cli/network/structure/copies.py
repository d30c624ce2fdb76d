"""Columns that are functions of another, such as a code beside its label, or a coarser grouping.

Given its source such a column is independent of everything, and so is an exact copy's source given the copy.
Each would explain away the other's neighbours, and both would end up cut off.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from drsl_cli.network.data import DiscreteData
from drsl_cli.network.search.constraints import Constraints
from drsl_cli.tables.pairs import contingency_table, function_of_first

_FIRST_ROWS = 100


class Copy(NamedTuple):
    column: int
    source: int
    states: np.ndarray
    """The column's code for each of the source's."""
    exact: bool
    """Whether the source is a function of the column too."""


def find_copies(data: DiscreteData, weights: np.ndarray, constraints: Constraints) -> list[Copy]:
    """Each has a source that is no copy, and an arrow from it that the constraints allow.

    Of two exact copies, the source is the one with more constraints, or else fewer gaps, or else the first.
    """
    codes, weights = data.codes[weights > 0], weights[weights > 0]
    sizes = np.array([np.count_nonzero(np.bincount(column[column >= 0])) for column in codes.T])
    bound = ~constraints.allowed | constraints.required
    preferred = np.lexsort(((codes < 0).sum(axis=0), -(bound.sum(axis=0) + bound.sum(axis=1)), -sizes))
    arrows = constraints.required.sum(axis=0) + constraints.required.sum(axis=1)
    may_attach = (
        constraints.allowed & (arrows == constraints.required) & (sizes[:, None] >= sizes) & (sizes > 1)
    )
    found: dict[int, Copy] = {}
    for source in preferred.tolist():
        others = np.flatnonzero(may_attach[source])
        for rows in codes[:_FIRST_ROWS], codes:
            others = others[_never_differ(rows[:, source], rows[:, others])] if len(others) else others
        for column in others.tolist():
            states = _function(codes[:, [source, column]], weights, tuple(data.sizes[[source, column]]))
            if states is not None:
                found[column] = Copy(column, source, states, bool(sizes[column] == sizes[source]))
                may_attach[column] = may_attach[:, column] = may_attach[:, source] = False
    return sorted(found.values(), key=lambda copy: copy.column)


def _never_differ(source: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A quick sieve: whether each of `others` is the same in neighbouring rows that share a source state."""
    order = np.argsort(source, kind="stable")
    source, others = source[order], others[order]
    comparable = (
        ((source[1:] == source[:-1]) & (source[1:] >= 0))[:, None] & (others[1:] >= 0) & (others[:-1] >= 0)
    )
    return ~(comparable & (others[1:] != others[:-1])).any(axis=0)


def _function(codes: np.ndarray, weights: np.ndarray, shape: tuple[int, int]) -> np.ndarray | None:
    """Of two columns, the second's code for each of the first's, if there is one and that is no accident."""
    source, column = codes.T
    table = contingency_table(source, column, weights, shape)
    states, counts, total = function_of_first(table), table.sum(axis=0), table.sum()
    if states is None or (states[source[source >= 0]] < 0).any():
        return None
    if total < max(weights[column >= 0].sum() / 2, 2):
        return None
    # Everything is a function of a serial number, so the arrow must pay for itself under BIC.
    parameters = (np.count_nonzero(states >= 0) - 1) * (np.count_nonzero(counts) - 1)
    return states.clip(min=0) if total * entr(counts / total).sum() > parameters * np.log(total) else None
