"""The greedy search and coordinate ascent on the CPU, for one node and LANES rows at a time.

A tile has a lane for each row: `own` and `chosen` are (variables, LANES) states, `residual` (width, LANES).
`vectors` is one node's (all states, width), in which variable j owns the rows `bounds[j]:bounds[j + 1]`.
"""

from typing import Any

import numpy as np
import torch

from drsl_cli.compute.jit import njit
from drsl_cli.compute.simd import fill, if_equal, if_greater, load, multiply_add, store, total
from drsl_cli.network.regression.wass.problem import MAX_SWEEPS, Problem, Starts, WorstCase

LANES = 64

Array = np.ndarray


def greedy(problem: Problem, starts: Starts) -> WorstCase:
    return _search(problem, starts.orders, starts.states)


def ascent(problem: Problem, order: Array) -> WorstCase:
    return _search(problem, order[None], np.empty(0, dtype=np.int64))


def _search(problem: Problem, orders: Array, first_states: Array) -> WorstCase:
    count, nodes = problem.rows.shape
    tiles = -(-count // LANES)
    rows, weights = np.zeros((tiles * LANES, nodes), np.float32), np.zeros((tiles, LANES), np.float32)
    rows[:count], weights.flat[:count] = problem.rows.numpy(), problem.weights.numpy()
    rows = np.ascontiguousarray(rows.reshape(tiles, LANES, nodes).transpose(0, 2, 1))
    values, distance = np.empty((nodes, tiles, LANES), np.float32), np.zeros(nodes, np.float32)
    vectors, bounds = problem.vectors.numpy(), np.append(0, problem.sizes.cumsum())
    gammas, gradient = problem.gamma.numpy(), np.zeros_like(vectors)
    _search_nodes(vectors, bounds, gammas, rows, weights, orders, first_states, values, distance, gradient)
    return WorstCase(*map(torch.from_numpy, (values.reshape(nodes, -1)[:, :count], distance, gradient)))


@njit(cache=True, nogil=True)
def _search_nodes(
    all_vectors: Array,
    bounds: Array,
    gammas: Array,
    tiles: Array,
    weights: Array,
    orders: Array,
    first_states: Array,
    values: Array,
    distance: Array,
    gradient: Array,
) -> None:
    """Fills the last three arrays. With no `first_states` the search is the ascent."""
    chosen, trial = _new_tile(len(gammas)), _new_tile(len(gammas))
    for node, gamma in enumerate(gammas):
        column, width = bounds[node] - node, bounds[node + 1] - bounds[node] - 1
        vectors, halves = _node_vectors(all_vectors, column, width)
        residual = _new_tile(width)
        for tile in range(len(tiles)):
            own = tiles[tile]
            if len(first_states):
                _greedy(vectors, halves, bounds, gamma, own, orders, first_states, chosen, trial, residual)
            else:
                _ascend(vectors, halves, bounds, gamma, own, orders[0], chosen, residual)
            _set_residual(vectors, bounds, chosen, residual)
            value, moved = _objective(bounds, gamma, own, chosen, residual)
            _put(values[node], tile, value)
            distance[node] += total(multiply_add(moved, _get(weights, tile), 0))
            _add_gradient(bounds, chosen, residual, _get(weights, tile), gradient, column)


@njit(cache=True, nogil=True)
def _new_tile(height: int) -> Array:
    """Aligned to a cache line, since a vector that straddles two costs double."""
    memory = np.empty((height + 1) * LANES, np.float32)
    skip = -np.int64(memory.ctypes.data) % 64 // 4
    return memory[skip : skip + height * LANES].reshape(height, LANES)


@njit(cache=True, nogil=True)
def _node_vectors(all_vectors: Array, column: int, width: int) -> tuple[Array, Array]:
    """One node's vectors, and half their squared lengths."""
    vectors = np.empty((len(all_vectors), width), np.float32)
    halves = np.empty(len(all_vectors), np.float32)
    for state in range(len(vectors)):
        halves[state] = 0
        for c in range(width):
            vectors[state, c] = all_vectors[state, column + c]
            halves[state] += vectors[state, c] * vectors[state, c] / 2
    return vectors, halves


@njit(cache=True, nogil=True)
def _greedy(
    vectors: Array,
    halves: Array,
    bounds: Array,
    gamma: float,
    own: Array,
    orders: Array,
    first_states: Array,
    chosen: Array,
    trial: Array,
    residual: Array,
) -> None:
    best = _every(-np.inf)
    for start in range(len(orders)):
        for c in range(len(residual)):
            _put(residual, c, _every(0))
        for position in range(len(own)):
            j = orders[start, position]
            states = _every(first_states[start])
            if position:
                states = _best_states(
                    vectors, halves, bounds[j], bounds[j + 1], gamma, _get(own, j), residual
                )
            _put(trial, j, states)
            _add_vectors(vectors, bounds[j], bounds[j + 1], states, 1.0, residual)
        value, _ = _objective(bounds, gamma, own, trial, residual)
        for j in range(len(own)):
            _put(chosen, j, if_greater(best, value, _get(chosen, j), _get(trial, j)))
        best = if_greater(best, value, best, value)


@njit(cache=True, nogil=True)
def _ascend(
    vectors: Array,
    halves: Array,
    bounds: Array,
    gamma: float,
    own: Array,
    order: Array,
    chosen: Array,
    residual: Array,
) -> None:
    for j in range(len(own)):
        _put(chosen, j, _get(own, j))
    _set_residual(vectors, bounds, chosen, residual)
    for _ in range(MAX_SWEEPS):
        changed = _every(0)
        for j in order:
            before = _get(chosen, j)
            _add_vectors(vectors, bounds[j], bounds[j + 1], before, -1.0, residual)
            states = _best_states(vectors, halves, bounds[j], bounds[j + 1], gamma, _get(own, j), residual)
            _add_vectors(vectors, bounds[j], bounds[j + 1], states, 1.0, residual)
            _put(chosen, j, states)
            changed = if_equal(states, before, changed, 1)
        if total(changed) == 0:
            break


# The steps of a search allocate nothing; `_nrt=False` spares them the reference counting of their arrays.
_step = njit(cache=True, nogil=True, forceinline=True, _nrt=False, no_cpython_wrapper=True)


@_step
def _best_states(
    vectors: Array, halves: Array, first: int, end: int, gamma: float, own: Any, residual: Array
) -> Any:
    """The state of one variable that raises the objective most when its vector joins the residual."""
    best, states = _every(-np.inf), _every(0)
    for state in range(end - first):
        gain = multiply_add(-gamma, _distance(own, state, end - first), halves[first + state])
        for c in range(len(residual)):
            gain = multiply_add(vectors[first + state, c], _get(residual, c), gain)
        states = if_greater(gain, best, state, states)
        best = if_greater(gain, best, gain, best)
    return states


@_step
def _distance(own: Any, states: Any, size: int) -> Any:
    return if_equal(own, states, 0, if_equal(states, size - 1, size, if_equal(own, size - 1, size, 2)))


@_step
def _add_vectors(vectors: Array, first: int, end: int, states: Any, sign: float, residual: Array) -> None:
    for c in range(len(residual)):
        entry = _every(vectors[first, c])
        for state in range(1, end - first):
            entry = if_equal(states, state, vectors[first + state, c], entry)
        _put(residual, c, multiply_add(sign, entry, _get(residual, c)))


@_step
def _set_residual(vectors: Array, bounds: Array, chosen: Array, residual: Array) -> None:
    for c in range(len(residual)):
        _put(residual, c, _every(0))
    for j in range(len(chosen)):
        _add_vectors(vectors, bounds[j], bounds[j + 1], _get(chosen, j), 1.0, residual)


@_step
def _objective(bounds: Array, gamma: float, own: Array, chosen: Array, residual: Array) -> tuple[Any, Any]:
    """The objective of the chosen states, and their distance from the row."""
    moved, squares = _every(0), _every(0)
    for j in range(len(own)):
        moved = multiply_add(1, _distance(_get(own, j), _get(chosen, j), bounds[j + 1] - bounds[j]), moved)
    for c in range(len(residual)):
        squares = multiply_add(_get(residual, c), _get(residual, c), squares)
    return multiply_add(0.5, squares, multiply_add(-gamma, moved, 0)), moved


@_step
def _add_gradient(
    bounds: Array, chosen: Array, residual: Array, weights: Any, gradient: Array, column: int
) -> None:
    for c in range(len(residual)):
        weighted = multiply_add(weights, _get(residual, c), 0)
        for j in range(len(chosen)):
            for state in range(bounds[j + 1] - bounds[j]):
                gradient[bounds[j] + state, column + c] += total(
                    if_equal(_get(chosen, j), state, weighted, 0)
                )


@_step
def _get(tile: Array, index: int) -> Any:
    return load(tile, index * LANES, LANES)


@_step
def _put(tile: Array, index: int, lanes: Any) -> None:
    store(tile, index * LANES, lanes)


@_step
def _every(number: float) -> Any:
    return fill(np.float32(number), LANES)
