"""The inner searches as tensor operations on any device, for many nodes, starts and rows at once.

Variables are padded to the same number of states, and the nodes of a block to the same width. Nothing here
waits for a GPU, so a whole search is replayed as one graph.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from drsl_cli.compute.devices import upload
from drsl_cli.compute.replay import Replay
from drsl_cli.network.regression.wass.problem import MAX_SWEEPS, Problem, Starts, WorstCase

BLOCK_BYTES = 2**30
"""Nodes and rows go in blocks, so that each stage's temporary tensors take about this much."""


class TensorSearches:
    """The searches of problems whose variables have these `sizes`."""

    def __init__(self, sizes: np.ndarray, device: torch.device) -> None:
        self._device = device
        self._padding = _Padding(sizes, device)
        self._replay = Replay()

    def greedy(self, problem: Problem, starts: Starts) -> WorstCase:
        return self._run(problem, _greedy, len(starts.states), *starts)

    def ascent(self, problem: Problem, order: np.ndarray) -> WorstCase:
        return self._run(problem, _ascend, 1, order)

    def exact(self, problem: Problem) -> WorstCase:
        return self._run(problem, _look_up, 1)

    def _run(
        self, problem: Problem, search: Callable[..., Tensor], copies: int, *plan: np.ndarray
    ) -> WorstCase:
        there = [upload(array, self._device) for array in plan]
        return self._replay(partial(_worst_case, self._padding), search, copies, there, *problem[:-1])


class _Padding:
    """Where each state and each column goes. Index -1 names an added column of zeros."""

    def __init__(self, sizes: np.ndarray, device: torch.device) -> None:
        self.sizes, self.most = sizes.tolist(), int(sizes.max())
        self.state_type = torch.uint8 if self.most <= 256 else torch.int16
        states, firsts = np.arange(self.most), sizes.cumsum() - sizes
        is_state = states < sizes[:, None]
        there = partial(upload, device=device)
        self.is_state, self.slots, self.firsts = map(there, (is_state, np.flatnonzero(is_state), firsts))
        self.states = there(np.where(is_state, firsts[:, None] + states, 0))
        """(variable, state): its row in `Problem.vectors`."""
        self.lasts = there(sizes - 1)
        columns = np.where(is_state[:, 1:], (firsts - np.arange(len(sizes)))[:, None] + states[:-1], -1)
        self.blocks = [
            (there(nodes), there(columns[nodes, : sizes[nodes[0]] - 1])) for nodes in self._node_blocks(sizes)
        ]
        """For each block, its nodes and their columns (node, width)."""

    def _node_blocks(self, sizes: np.ndarray) -> Iterator[np.ndarray]:
        """The widest first, so that the narrow ones are not padded to their width."""
        left = np.argsort(-sizes, kind="stable")
        while len(left):
            count = max(BLOCK_BYTES // (16 * len(sizes) * self.most * int(sizes[left[0]] - 1)), 1)
            yield left[:count]
            left = left[count:]

    def distances(self, rows: Tensor) -> Tensor:
        """(variable, row, state): how far the state is from the row's."""
        own, lasts = rows.T[:, :, None], self.lasts[:, None, None]
        states = torch.arange(self.most, device=rows.device)
        return torch.where((own == lasts) | (states == lasts), lasts + 1.0, 2.0) * (own != states)

    def indicators(self, states: Tensor) -> Tensor:
        """From (..., variables) states to (..., all states) zeros and ones."""
        zeros = torch.zeros(*states.shape[:-1], len(self.slots), device=states.device)
        return zeros.scatter_(-1, states + self.firsts, 1.0)


class _Block:
    def __init__(self, padding: _Padding, vectors: Tensor, gamma: Tensor) -> None:
        self.padding, self.gamma = padding, gamma[:, None, None]
        self.flat = vectors
        """(node, all states, width)"""
        self.vectors = vectors[:, padding.states].transpose(0, 1).contiguous()
        """(variable, node, state, width)"""
        halves = self.vectors.square().sum(-1) / 2
        self.halves = halves.masked_fill(~padding.is_state[:, None], -math.inf)[:, :, None]
        """(variable, node, 1, state)"""

    def rows_at_once(self, bytes_per_node: int) -> int:
        return max(BLOCK_BYTES // (len(self.flat) * bytes_per_node + 16 * self.padding.states.numel()), 1)

    @cached_property
    def best_joint_states(self) -> Tensor:
        """(node, *sizes): for every joint state as the row, the flat index of the joint state that is worst.

        The distance is a sum over variables, so the maximum over joint states is taken one axis at a time.
        """
        sizes, nodes = self.padding.sizes, len(self.flat)
        residual = self.vectors[0, :, : sizes[0]]
        for variable, size in enumerate(sizes[1:], start=1):
            residual = (residual[:, :, None] + self.vectors[variable, :, None, :size]).flatten(1, 2)
        value = residual.square().sum(-1) / 2
        best = torch.arange(value.shape[1], device=value.device).expand_as(value)
        every_state = torch.arange(self.padding.most, device=value.device)[:, None].expand(-1, len(sizes))
        distances = self.padding.distances(every_state)
        for variable, size in enumerate(sizes):
            shape = (nodes, math.prod(sizes[:variable]), size, -1)
            cost = self.gamma * distances[variable, :size, :size]
            value, states = (value.reshape(shape)[:, :, None] - cost[:, None, :, :, None]).max(3)
            best = best.reshape(shape).gather(2, states)
        return best.reshape(-1, *sizes)


def _worst_case(
    padding: _Padding,
    search: Callable[..., Tensor],
    copies: int,
    plan: list[Tensor],
    vectors: Tensor,
    gamma: Tensor,
    rows: Tensor,
    weights: Tensor,
) -> WorstCase:
    """`search` maps a block, rows and the `plan` to the chosen states (variable, node, row)."""
    vectors, variables = pad(vectors, (0, 1)), len(gamma)
    values, moves = (gamma.new_empty(variables, len(rows)) for _ in range(2))
    gradient = torch.zeros_like(vectors)
    for nodes, columns in padding.blocks:
        block = _Block(padding, vectors.T[columns].mT.contiguous(), gamma[nodes])
        block_gradient = torch.zeros_like(block.flat)
        # A search is thousands of small operations for each block of rows, so its blocks are the larger.
        searched = block.rows_at_once((copies + 1) * variables + copies * (20 * padding.most + 32))
        summed = block.rows_at_once(4 * len(padding.slots) + 16 * variables)
        for start in range(0, len(rows), searched):
            chosen = search(block, rows[start : start + searched].long(), *plan)
            for index, states in enumerate(chosen.permute(1, 2, 0).split(summed, dim=1)):
                part = slice(start + index * summed, start + index * summed + states.shape[1])
                is_chosen = padding.indicators(states)
                distances = padding.distances(rows[part]).transpose(0, 1).flatten(1)[:, padding.slots]
                residual, moved = is_chosen @ block.flat, torch.einsum("nrs,rs->nr", is_chosen, distances)
                values[nodes, part] = residual.square().sum(-1) / 2 - block.gamma[:, 0] * moved
                moves[nodes, part] = moved
                block_gradient.baddbmm_(is_chosen.mT, residual * weights[part, None])
                del is_chosen
        gradient[:, columns] = block_gradient.transpose(0, 1)
    return WorstCase(values, moves @ weights, gradient[:, :-1])


def _greedy(block: _Block, rows: Tensor, orders: Tensor, first_states: Tensor) -> Tensor:
    """Axes are (start, node, row, ...)."""
    shape, width = (len(orders), len(block.flat), len(rows)), block.flat.shape[-1]
    residual, value = block.flat.new_zeros(*shape, width), block.flat.new_zeros(*shape, 1)
    visited = rows.new_empty(rows.shape[1], *shape, dtype=block.padding.state_type)
    starts, distances = torch.arange(len(orders), device=rows.device), block.padding.distances(rows)
    for position, variables in enumerate(orders.T.contiguous()):
        vectors = block.vectors[variables]
        gains = torch.addcmul(block.halves[variables], block.gamma, distances[variables, None], value=-1)
        gains += residual @ vectors.mT
        states = (
            gains.argmax(-1, keepdim=True) if position else first_states.view(-1, 1, 1, 1).expand_as(value)
        )
        value += gains.gather(-1, states)
        residual += vectors.gather(2, states.expand_as(residual))
        visited[variables, starts] = states[..., 0].to(visited.dtype)
    return visited.gather(1, value[..., 0].argmax(0).expand(len(visited), 1, -1, -1))[:, 0]


def _ascend(block: _Block, rows: Tensor, order: Tensor) -> Tensor:
    """Axes are (node, row, ...). Every sweep is made, since asking whether all rows settled would wait."""
    padding = block.padding
    chosen = rows.T[order, None, :, None].to(padding.state_type).repeat(1, len(block.flat), 1, 1)
    residual = padding.indicators(rows) @ block.flat
    in_order = (part[order] for part in (block.vectors, block.halves, padding.distances(rows)))
    visits = list(zip(chosen, *in_order, strict=True))
    for _ in range(MAX_SWEEPS):
        for own, vectors, halves, distances in visits:
            residual -= vectors.gather(1, own.long().expand_as(residual))
            gains = torch.addcmul(halves, block.gamma, distances, value=-1).baddbmm_(residual, vectors.mT)
            states = gains.argmax(-1, keepdim=True)
            residual += vectors.gather(1, states.expand_as(residual))
            own.copy_(states)
    return chosen[order.argsort(), ..., 0]


def _look_up(block: _Block, rows: Tensor) -> Tensor:
    best, sizes = block.best_joint_states[:, *rows.T], block.padding.sizes
    return torch.stack([best // math.prod(sizes[axis + 1 :]) % size for axis, size in enumerate(sizes)])
