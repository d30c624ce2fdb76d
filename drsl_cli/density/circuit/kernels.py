"""The passes up and down a hidden tree, for a block of rows that stays in the CPU's cache.

A vector holds several states of one row. So a leaf is one load, and the number of states must be a multiple
of LANES. Nothing here checks a bound: `compiled.py` is the only caller.
"""

import math
from typing import Any

import numpy as np

from drsl_cli.compute.jit import njit
from drsl_cli.compute.simd import WIDE_REGISTERS, cell, fill, load, multiply_add, store, total

LANES = 16 if WIDE_REGISTERS else 8
BLOCK = 64
"""Rows. A shorter block is filled up with copies of its last row, which have no weight."""

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


@njit(no_cpython_wrapper=True, **_OPTIONS)
def _product(out: Any, left: Any, right: Any, shape: tuple[int, int, int], adds: bool) -> None:
    """A matrix product, stored or added, whose sums stay in registers for eight lines at a time.

    Each matrix is an array and a start in it. The left one also has the strides of its two axes.
    """
    (c, c_start), (a, a_start, pitch, stride), (b, b_start), (height, depth, width) = out, left, right, shape
    for line in range(0, height, 8):
        for lane in range(0, width, LANES):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = fill(c.dtype.type(0), LANES)
            for k in range(depth):
                vector, at = load(b, b_start + k * width + lane, LANES), a_start + line * pitch + k * stride
                s0 = multiply_add(cell(a, at), vector, s0)
                s1 = multiply_add(cell(a, at + pitch), vector, s1)
                s2 = multiply_add(cell(a, at + 2 * pitch), vector, s2)
                s3 = multiply_add(cell(a, at + 3 * pitch), vector, s3)
                s4 = multiply_add(cell(a, at + 4 * pitch), vector, s4)
                s5 = multiply_add(cell(a, at + 5 * pitch), vector, s5)
                s6 = multiply_add(cell(a, at + 6 * pitch), vector, s6)
                s7 = multiply_add(cell(a, at + 7 * pitch), vector, s7)
            at = c_start + line * width + lane
            for sums in (s0, s1, s2, s3, s4, s5, s6, s7):
                store(c, at, sums + load(c, at, LANES) if adds else sums)
                at += width


@njit(cache=True, **_OPTIONS)
def upward(
    codes: np.ndarray, tree: Any, beliefs: np.ndarray, messages: np.ndarray, work: Any, scores: np.ndarray
) -> None:
    """Write the rows' log-probabilities into `scores`, and leave the last block's beliefs and messages.

    `tree` has the parents, the order, the transposed transitions, the leaves, and a tiny floor. A belief is
    the probability of the cells below a state, but for a factor that keeps it in range.
    """
    (parents, order, backward, leaves, floor), (scales, products) = tree, work
    (count, width), size = codes.shape, leaves.shape[1]
    area, zero = BLOCK * size, fill(beliefs.dtype.type(0), LANES)
    for first in range(0, count, BLOCK):
        used = min(BLOCK, count - first)
        for row in range(BLOCK):
            products[row], scales[width, row] = 1.0, 1.0
            for lane in range(0, size, LANES):
                store(beliefs, width * area + row * size + lane, zero)
            beliefs[width, row, 0] = 1.0
        for node in range(width):
            scales[node, 0] = 0.0
        for place in range(width - 1, -1, -1):
            node = order[place]
            parent, own = parents[node], node * area
            for needed in (node, parent):
                if scales[needed, 0] == 0:  # A belief starts as its leaf, no sooner than it must.
                    for row in range(BLOCK):
                        leaf = cell(codes, (first + min(row, used - 1)) * width + needed) * size
                        for lane in range(0, size, LANES):
                            store(
                                beliefs, needed * area + row * size + lane, load(leaves, leaf + lane, LANES)
                            )
                        scales[needed, row] = 1.0
            left, right = (beliefs, own, size, np.intp(1)), (backward, node * size * size)
            _product((messages, own), left, right, (np.intp(BLOCK), size, size), np.bool_(False))
            for row in range(BLOCK):
                sums, above, below = zero, scales[parent, row], scales[node, row]
                for lane in range(row * size, (row + 1) * size, LANES):
                    message = load(messages, own + lane, LANES) * below
                    belief = multiply_add(load(beliefs, parent * area + lane, LANES) * above, message, floor)
                    store(beliefs, parent * area + lane, belief)
                    sums = sums + belief
                scales[parent, row] = total(sums)
            for row in range(BLOCK):
                products[row] *= scales[parent, row]
                scales[parent, row] = scales.dtype.type(1) / scales[parent, row]
            if place % 8 == 0:  # So many factors cannot underflow.
                for row in range(used):
                    if place == 0 or products[row] < 1e-100:
                        scores[first + row] += math.log(products[row])
                        products[row] = 1.0


@njit(cache=True, **_OPTIONS)
def downward(
    codes: np.ndarray, weights: np.ndarray, tree: Any, beliefs: np.ndarray, messages: np.ndarray, counts: Any
) -> None:
    """After `upward` on one block, add its expected counts. Those of the pairs still lack their transitions.

    `tree` has the parents, the order, the transitions, and the floor. Each belief becomes its state's
    posterior probability, times the row's weight.
    """
    (parents, order, forward, floor), (pairs, cells) = tree, counts
    (used, width), size = codes.shape, cells.shape[1]
    area, block, one = BLOCK * size, np.intp(BLOCK), np.intp(1)
    for row in range(BLOCK):
        for state in range(size):
            beliefs[width, row, state] = weights[row] if row < used and state == 0 else 0.0
    for node in order:
        own, above, square, spare = node * area, parents[node] * area, node * size * size, width * area
        for lane in range(0, area, LANES):
            ratio = load(beliefs, above + lane, LANES) / (load(messages, own + lane, LANES) + floor)
            store(messages, own + lane, ratio)
        _product(
            (pairs, square), (messages, own, one, size), (beliefs, own), (size, block, size), np.bool_(True)
        )
        left = (messages, own, size, one)
        _product((messages, spare), left, (forward, square), (block, size, size), np.bool_(False))
        for row in range(BLOCK):
            leaf = cell(codes, min(row, used - 1) * width + node) * size
            for lane in range(0, size, LANES):
                at = row * size + lane
                posterior = load(beliefs, own + at, LANES) * load(messages, spare + at, LANES)
                store(beliefs, own + at, posterior)
                store(cells, leaf + lane, load(cells, leaf + lane, LANES) + posterior)
