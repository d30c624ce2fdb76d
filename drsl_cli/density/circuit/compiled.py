"""A hidden tree's scores and expected counts on the CPU, in the precision of its arrays."""

import math
from typing import Any

import numpy as np

from drsl_cli.density.circuit.hidden_tree import ROOT, HiddenTree
from drsl_cli.density.circuit.kernels import BLOCK, LANES, downward, upward

_FLOORS = {4: 1e-22, 8: 1e-200}
"""By the bytes of a number. It is added to every belief, so that none becomes zero, or slow to multiply."""
_CACHE_LINE = 64


def log_probabilities(tree: HiddenTree[np.ndarray], codes: np.ndarray) -> np.ndarray:
    """(n,), of codes (n, d)."""
    scores = np.zeros(len(codes))
    upward(codes, *_upward_arguments(tree), scores)
    return scores


def expected_counts(
    tree: HiddenTree[np.ndarray], codes: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Those of the pairs of states, to be multiplied by the transitions; and those of the leaves."""
    rising, beliefs, messages, work = _upward_arguments(tree)
    parents, order, backward, leaves, floor = rising
    falling = parents, order, _padded(tree.transitions, backward.shape), floor
    pairs, cells = _zeros(backward.shape, leaves.dtype), _zeros(leaves.shape, leaves.dtype)
    scores, size = np.zeros(BLOCK), tree.leaves.shape[1]
    for first in range(0, len(codes), BLOCK):
        block = codes[first : first + BLOCK]
        upward(block, rising, beliefs, messages, work, scores)
        downward(block, weights[first : first + BLOCK], falling, beliefs, messages, (pairs, cells))
    return pairs[:, :size, :size], cells[:, :size]


def _upward_arguments(tree: HiddenTree[np.ndarray]) -> tuple[Any, ...]:
    width, dtype, size = len(tree.parents), tree.leaves.dtype, -(-tree.leaves.shape[1] // LANES) * LANES
    rising = (
        np.where(tree.parents == ROOT, width, tree.parents),
        tree.order,
        _padded(tree.transitions.transpose(0, 2, 1), (width, size, size)),
        _padded(tree.leaves, (len(tree.leaves), size)),
        dtype.type(_FLOORS[dtype.itemsize]),
    )
    beliefs, messages = _empty((2, width + 1, BLOCK, size), dtype)
    return rising, beliefs, messages, (np.empty((width + 1, BLOCK), dtype), np.empty(BLOCK))


def _padded(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """With further states that never occur."""
    if array.shape == shape and array.flags.carray and not array.ctypes.data % _CACHE_LINE:
        return array
    padded = (_empty if array.shape == shape else _zeros)(shape, array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded


def _empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """A vector that straddles two cache lines takes two loads."""
    space = np.empty(math.prod(shape) + _CACHE_LINE, dtype)
    skip = -space.ctypes.data % _CACHE_LINE // dtype.itemsize
    return space[skip : skip + math.prod(shape)].reshape(shape)


def _zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    array = _empty(shape, dtype)
    array.fill(0)
    return array
