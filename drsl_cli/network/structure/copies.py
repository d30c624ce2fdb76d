"""Columns that are functions of another, such as a code beside its label, or a coarser grouping.

Given its source such a column is independent of everything, and so is an exact copy's source given the copy.
Each would explain away the other's neighbours, and both would end up cut off.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from drsl_cli.network.data import DiscreteData
from drsl_cli.network.search.constraints import Constraints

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
            states = _function(codes[:, source], codes[:, column], weights, data.sizes[source])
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


def _function(source: np.ndarray, column: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray | None:
    """The column's code for each of the source's, if there is but one and that is no accident."""
    both = (source >= 0) & (column >= 0)
    states = np.full(size, -1)
    states[source[both]] = column[both]
    if (states[source[both]] != column[both]).any() or (states[source[source >= 0]] < 0).any():
        return None
    counts = np.bincount(column[both], weights[both])
    total = counts.sum()
    if total < max(weights[column >= 0].sum() / 2, 2):
        return None
    # Everything is a function of a serial number, so the arrow must pay for itself under BIC.
    parameters = (np.count_nonzero(states >= 0) - 1) * (np.count_nonzero(counts) - 1)
    return states.clip(min=0) if total * entr(counts / total).sum() > parameters * np.log(total) else None
