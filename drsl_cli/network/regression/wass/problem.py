"""Wass's inner problem: for each node and row, max over x of loss(x) - gamma * distance(x, row).

A node's residual is a sum of one vector for each variable's state, so loss(x) = |sum of x's vectors|^2 / 2.
The L1 distance between two codes of a variable with k states is k if one of them is the last, and else 2.
"""

from typing import NamedTuple

import numpy as np
import torch

MAX_SWEEPS = 10
"""Coordinate ascent nearly always settles in three sweeps; the cap ends a cycle between rounded ties."""


class Problem(NamedTuple):
    vectors: torch.Tensor
    """(all states, width): each state's vector, in the columns of each node."""
    gamma: torch.Tensor
    """(nodes,)"""
    rows: torch.Tensor
    """(rows, nodes) states."""
    weights: torch.Tensor
    """(rows,) weights that sum to 1."""
    sizes: np.ndarray


class Starts(NamedTuple):
    """Start i sets the variable `orders[i, 0]` to `states[i]`, then visits the rest of `orders[i]`."""

    orders: np.ndarray
    states: np.ndarray


class WorstCase(NamedTuple):
    values: torch.Tensor
    """(nodes, rows): the best objective found."""
    distance: torch.Tensor
    """(nodes,): the mean distance moved."""
    gradient: torch.Tensor
    """The gradient of the mean loss of the moved rows with respect to `Problem.vectors`."""


def draw_starts(sizes: np.ndarray, count: int | str, rng: np.random.Generator) -> Starts:
    """`count` different (variable, state) pairs, or "all", each with a random order of the rest."""
    variables = np.repeat(np.arange(len(sizes)), sizes)
    pairs = rng.permutation(len(variables))[: None if count == "all" else int(count)]
    ranks = rng.random((len(pairs), len(sizes)))
    ranks[np.arange(len(pairs)), variables[pairs]] = -1
    return Starts(ranks.argsort(axis=1), pairs - (sizes.cumsum() - sizes)[variables[pairs]])
