"""One hidden tree. Each of d columns has a hidden variable of M states, and hangs from it."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

ArrayT = TypeVar("ArrayT")

ROOT = -1
"""The parent of the root. It is one more variable, after the columns', which is always in its first state."""


class HiddenTree(NamedTuple, Generic[ArrayT]):
    """Its probabilities, or expected counts of the same shapes."""

    parents: np.ndarray
    """(d,)."""
    order: np.ndarray
    """(d,): every column after its parent."""
    transitions: ArrayT
    """(d, M, M): for each state of the parent, a distribution over the column's own."""
    leaves: ArrayT
    """(codes, M): for each state, a distribution over each column's codes. A gap's line is all ones."""


def depth_first(parents: np.ndarray) -> np.ndarray:
    """An order in which a column is used soon after its parent, while that is still in the CPU's cache."""
    children: dict[int, list[int]] = {}
    for child, parent in enumerate(parents.tolist()):
        children.setdefault(parent, []).append(child)
    order, waiting = [], children.get(ROOT, [])
    while waiting:
        order.append(waiting.pop())
        waiting += children.get(order[-1], [])
    if len(order) != len(parents):
        raise ValueError("its columns form no tree")
    return np.array(order)
