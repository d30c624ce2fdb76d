"""The Chow-Liu tree of weighted rows."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from drsl_cli.density.circuit.columns import Columns, Labels
from drsl_cli.density.circuit.hidden_tree import ROOT

_CLASSES, _WIDE_CLASSES, _WIDE = 8, 4, 256
"""Of a column. The work grows as their square, so a table of more than _WIDE columns gets fewer."""
_BLOCK_CLASSES = 1024
_MOST_PRODUCTS, _MOST_CELLS = 1.5e11, 1e8
"""A table that needs more than these gives its tree a sample of its rows."""
_LOYALTY = 1.1
"""A new edge starts with less than the old one has learnt, so it must be better by this factor."""


def information(columns: Columns, codes: np.ndarray, counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(d, d): the mutual information of each pair of columns, less its bias, in nats for each row.

    Each row stands for `counts` independent ones, and those have its `weights`. It tells only of the pairs
    that it has both cells of. The rows must be in a random order.
    """
    classes, starts = _classes(columns, np.bincount(codes.ravel(), minlength=columns.starts[-1]))
    most = int(min(_MOST_PRODUCTS / starts[-1] ** 2, _MOST_CELLS / starts[-1]))
    codes, shares = codes[:most], (counts * weights)[:most] / (counts * weights)[:most].sum()
    row_share = shares @ (shares / np.maximum(counts[:most], 1))
    marks = np.zeros((starts[-1] + 1, len(codes)), np.float32)
    marks[classes[codes.T], np.arange(len(codes))] = np.sqrt(shares)
    found = np.zeros((codes.shape[1],) * 2)
    bounds = np.unique([*np.searchsorted(starts, range(0, starts[-1], _BLOCK_CLASSES)), len(found)])
    for first, last in pairwise(bounds):
        own, later = starts[first : last + 1], starts[first:]
        joint = marks[own[0] : own[-1]] @ marks[own[0] : later[-1]].T
        found[first:last, first:] = _corrected(joint, own[:-1] - own[0], later[:-1] - own[0], row_share)
    return np.triu(found, 1) + np.triu(found, 1).T


def _corrected(joint: np.ndarray, rows: np.ndarray, columns: np.ndarray, row_share: float) -> np.ndarray:
    """Of the tables of shares that start at these rows and columns. The bias is Miller and Madow's."""

    def down(cells: np.ndarray) -> np.ndarray:
        return np.add.reduceat(cells, rows, axis=0, dtype=float)

    def across(cells: np.ndarray) -> np.ndarray:
        return np.add.reduceat(cells, columns, axis=1, dtype=float)

    def terms(shares: np.ndarray) -> np.ndarray:
        return shares * np.log(shares + 1e-30)

    left, top = across(joint), down(joint)
    plain = down(across(terms(joint))) - down(terms(left)) - across(terms(top)) + terms(down(left))
    return plain - (down(left > 0) - 1).clip(0) * (across(top > 0) - 1).clip(0) * row_share / 2


def _classes(columns: Columns, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each code's class, and each column's first. Bins join their neighbours, and rare labels each other."""
    most = _CLASSES if len(columns.each) <= _WIDE else _WIDE_CLASSES
    classes, starts = np.full(len(counts), -1), [0]
    for position, column in enumerate(columns.each):
        own = counts[columns.span(position)]
        if isinstance(column, Labels) or np.count_nonzero(own) <= most:
            groups = np.argsort(np.argsort(-own, kind="stable")).clip(max=most - 1)
        else:
            groups = (most * (own.cumsum() - own / 2) / own.sum()).astype(int)
        used = np.unique(groups[own > 0]) if own.any() else groups[:1]
        classes[columns.span(position)] = starts[-1] + np.searchsorted(used, groups).clip(max=len(used) - 1)
        starts.append(starts[-1] + len(used))
    return classes, np.array(starts)


def spanning_tree(information: np.ndarray, old: np.ndarray | None = None) -> np.ndarray:
    """The tree with the most information. It hangs from its centre, or from the root of an `old` tree."""
    gains = information.copy()
    if old is not None:
        children = np.flatnonzero(old != ROOT)
        kept = gains[children, old[children]]
        gains[children, old[children]] = gains[old[children], children] = kept + (_LOYALTY - 1) * np.abs(kept)
    edges = minimum_spanning_tree(csr_array(np.triu(gains.max() + 1 - gains, 1)))
    root = _centre(edges) if old is None else int(old.argmin())
    return breadth_first_order(edges, root, directed=False)[1].clip(min=ROOT).astype(np.int64)


def _centre(edges: csr_array) -> int:
    """The middle of a longest path, from which the tree is shallowest."""
    end = breadth_first_order(edges, 0, directed=False)[0][-1]
    order, parents = breadth_first_order(edges, end, directed=False)
    path = [order[-1]]
    while path[-1] != end:
        path.append(parents[path[-1]])
    return int(path[len(path) // 2])
