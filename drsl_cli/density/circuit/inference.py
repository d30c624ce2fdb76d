"""Exact posteriors and draws of a hidden tree's states, in double precision, for a block of codes (n, d)."""

import numpy as np

from drsl_cli.density.circuit.hidden_tree import ROOT, HiddenTree
from drsl_cli.density.sampling import categorical

BLOCK_CELLS = 2**21
"""Of rows times columns times states."""
_FLOOR = 1e-200


def posteriors(tree: HiddenTree[np.ndarray], codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each hidden variable's distribution (d, n, M) given the row, and the row's log-probability (n,)."""
    beliefs, messages, scores = _upward(tree, codes)
    for node in tree.order:
        beliefs[node] *= (beliefs[tree.parents[node]] / messages[node]) @ tree.transitions[node]
    return beliefs[:ROOT], scores


def draw_states(tree: HiddenTree[np.ndarray], codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(d, n), jointly given the row."""
    beliefs, states = _upward(tree, codes)[0], np.zeros((codes.shape[1] + 1, len(codes)), int)
    for node in tree.order:
        states[node] = categorical(beliefs[node] * tree.transitions[node, states[tree.parents[node]]], rng)
    return states[:ROOT]


def _upward(tree: HiddenTree[np.ndarray], codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A belief is the probability of the cells at and below a column, given its state, up to a factor. The
    column's message is that probability given its parent's state."""
    beliefs = np.zeros((codes.shape[1] + 1, len(codes), tree.leaves.shape[1]))
    beliefs[:ROOT], beliefs[ROOT, :, 0] = tree.leaves[codes.T], 1
    messages, totals = np.empty_like(beliefs), np.empty(codes.shape[::-1])
    for node in tree.order[::-1]:
        above = beliefs[tree.parents[node]]
        above *= np.matmul(beliefs[node], tree.transitions[node].T, out=messages[node])
        totals[node] = above.sum(axis=1)
        above /= totals[node, :, None]
        above += _FLOOR
    return beliefs, messages, np.log(totals).sum(axis=0)
