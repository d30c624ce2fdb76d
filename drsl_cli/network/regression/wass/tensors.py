"""The inner searches as tensor operations on any device, for all nodes, starts and rows at once.

Variables are padded to the same number of states, and nodes to the same width.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from drsl_cli.network.regression.wass.problem import MAX_SWEEPS, Problem, Starts, WorstCase

BLOCK_CELLS = 2**27
"""Rows are searched in blocks, so that no temporary tensor has many more elements than this."""


def greedy(problem: Problem, starts: Starts) -> WorstCase:
    padded = _Padded(problem)
    orders, first_states = (torch.as_tensor(array, device=problem.rows.device) for array in starts)
    return padded.worst_case(lambda rows: _greedy(padded, rows, orders, first_states), copies=len(orders))


def ascent(problem: Problem, order: np.ndarray) -> WorstCase:
    padded = _Padded(problem)
    return padded.worst_case(lambda rows: _ascend(padded, rows, order.tolist()))


def exact(problem: Problem) -> WorstCase:
    padded = _Padded(problem)
    best = _best_joint_states(padded)
    sizes = problem.sizes.tolist()
    return padded.worst_case(lambda rows: torch.stack(torch.unravel_index(best[:, *rows.T], sizes), dim=-1))


class _Padded:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.gamma = problem, problem.gamma
        device = problem.rows.device
        self.nodes = torch.arange(len(problem.sizes), device=device)
        sizes = torch.as_tensor(problem.sizes, device=device)
        states = torch.arange(int(problem.sizes.max()), device=device)
        is_state, is_last = states < sizes[:, None], states == sizes[:, None] - 1
        # Index -1 reads, and writes, a row and a column of zeros that are added for the purpose.
        first = (sizes.cumsum(0) - sizes)[:, None]
        state_index = torch.where(is_state, first + states, -1)
        column_index = torch.where(is_state[:, 1:], first - self.nodes[:, None] + states[:-1], -1)
        self._index = state_index[None, :, :, None], column_index[:, None, None, :]
        self.vectors = pad(problem.vectors, (0, 1, 0, 1))[self._index]
        """(node, variable, state, width)"""
        self.halves = (self.vectors.square().sum(-1) / 2).masked_fill(~is_state, -math.inf)
        apart = torch.where(is_last[:, :, None] | is_last[:, None, :], sizes[:, None, None], 2)
        self.distances = (apart * (states[:, None] != states)).to(self.vectors.dtype)
        """(variable, state, state)"""

    def worst_case(self, search: Callable[[Tensor], Tensor], copies: int = 1) -> WorstCase:
        """Run `search`, which maps (rows, variables) states to (node, rows, variables) ones."""
        nodes, _, states, _ = self.vectors.shape
        step = max(1, BLOCK_CELLS // (nodes * max(nodes * states, copies * max(nodes, states))))
        values, distance, gradient = [], torch.zeros_like(self.gamma), torch.zeros_like(self.vectors)
        for rows, shares in zip(self.problem.rows.split(step), self.problem.shares.split(step), strict=True):
            chosen = search(rows.long())
            residual, moved = self.residual(chosen), self.distances[self.nodes, rows, chosen].sum(-1)
            values.append(residual.square().sum(-1) / 2 - self.gamma[:, None] * moved)
            distance += moved @ shares
            is_chosen = one_hot(chosen, states).to(shares.dtype)
            gradient += torch.einsum("nrvs,nrw->nvsw", is_chosen, residual * shares[:, None])
        unpadded = pad(torch.zeros_like(self.problem.vectors), (0, 1, 0, 1)).index_put_(self._index, gradient)
        return WorstCase(torch.cat(values, dim=1), distance, unpadded[:-1, :-1])

    def residual(self, chosen: Tensor) -> Tensor:
        return self.vectors[self.nodes[:, None, None], self.nodes, chosen].sum(2)


def _greedy(padded: _Padded, rows: Tensor, orders: Tensor, first_states: Tensor) -> Tensor:
    """Axes are (node, start, row, ...)."""
    shape = (len(padded.nodes), len(orders), len(rows))
    residual = padded.vectors.new_zeros(*shape, padded.vectors.shape[-1])
    value = padded.vectors.new_zeros(shape)
    visited: list[Tensor] = []
    for variables in orders.T:
        vectors = padded.vectors[:, variables]
        cost = padded.gamma[:, None, None, None] * padded.distances[variables[:, None], rows.T[variables]]
        gains = residual @ vectors.mT + padded.halves[:, variables, None] - cost
        states = gains.argmax(-1) if visited else first_states[:, None].expand(shape)
        value += gains.take_along_dim(states[..., None], -1)[..., 0]
        residual += vectors.take_along_dim(states[..., None], 2)
        visited.append(states)
    winner = value.argmax(1)
    in_visiting_order = torch.stack(visited, -1).take_along_dim(winner[:, None, :, None], 1)[:, 0]
    return in_visiting_order.take_along_dim(orders.argsort(1)[winner], -1)


def _ascend(padded: _Padded, rows: Tensor, order: list[int]) -> Tensor:
    """Axes are (node, row, ...)."""
    chosen = rows.repeat(len(padded.nodes), 1, 1)
    residual = padded.residual(chosen)
    for _ in range(MAX_SWEEPS):
        before = chosen.clone()
        for variable in order:
            vectors = padded.vectors[:, variable]
            residual -= vectors.take_along_dim(chosen[..., variable, None], 1)
            cost = padded.gamma[:, None, None] * padded.distances[variable, rows[:, variable]]
            chosen[..., variable] = (residual @ vectors.mT + padded.halves[:, variable, None] - cost).argmax(
                -1
            )
            residual += vectors.take_along_dim(chosen[..., variable, None], 1)
        if torch.equal(chosen, before):
            break
    return chosen


def _best_joint_states(padded: _Padded) -> Tensor:
    """(node, *sizes): for every joint state as the row, the flat index of the joint state that is worst.

    The distance is a sum over variables, so the maximum over all joint states is taken one axis at a time.
    """
    sizes = padded.problem.sizes.tolist()
    residual = padded.vectors[:, 0, : sizes[0]]
    for variable, size in enumerate(sizes[1:], start=1):
        residual = (residual[:, :, None] + padded.vectors[:, variable, None, :size]).flatten(1, 2)
    value = residual.square().sum(-1) / 2
    best = torch.arange(value.shape[1], device=value.device).expand_as(value)
    for variable, size in enumerate(sizes):
        shape = (len(sizes), math.prod(sizes[:variable]), size, -1)
        cost = padded.gamma[:, None, None] * padded.distances[variable, :size, :size]
        value, states = (value.reshape(shape)[:, :, None] - cost[:, None, :, :, None]).max(3)
        best = best.reshape(shape).gather(2, states)
    return best.reshape(-1, *sizes)
