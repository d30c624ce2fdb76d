"""A discrete Bayesian network: sampling from it, scoring rows, and fitting its tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.network.data import GAP, DiscreteData
from drsl_cli.tables.spelling import quoted

MAX_TABLE_CELLS = 10_000_000
MAX_NETWORK_CELLS = 20_000_000


@dataclass(frozen=True, eq=False)
class Network:
    """A table has a column for each state and a row for each state of the parents (the last is fastest)."""

    names: tuple[str, ...]
    states: tuple[tuple[str, ...], ...]
    parents: tuple[tuple[int, ...], ...]
    tables: tuple[np.ndarray, ...]

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        return tuple(map(len, self.states))

    @property
    def dag(self) -> np.ndarray:
        dag = np.zeros((len(self.names), len(self.names)), dtype=bool)
        for child, parents in enumerate(self.parents):
            dag[list(parents), child] = True
        return dag

    def sample(self, rows: int, rng: np.random.Generator) -> DiscreteData:
        """Draw each variable after its parents."""
        sizes = self.sizes
        codes = np.zeros((rows, len(sizes)), dtype=np.int64, order="F")
        for node in topological_order(self.parents):
            table_rows = _table_rows(codes, self.parents[node], sizes)
            cumulative = self.tables[node].cumsum(axis=1)
            # Scaled by each row's own total, so that rounding never picks a state of probability zero.
            draws = rng.random(rows) * cumulative[table_rows, -1]
            for bounds in cumulative.T[:-1]:
                codes[:, node] += draws >= bounds[table_rows]
        return DiscreteData(codes, self.names, self.states)


def topological_order(parents: Sequence[Sequence[int]]) -> list[int]:
    """The nodes, each after its parents. Raises `graphlib.CycleError` if there is no such order."""
    return list(TopologicalSorter(dict(enumerate(parents))).static_order())


def cycle_in(parents: Sequence[Sequence[int]], names: Sequence[str]) -> str:
    """A cycle as 'a' -> 'b' -> 'a', or nothing if there is none."""
    try:
        topological_order(parents)
    except CycleError as error:
        return " -> ".join(quoted(names[node]) for node in error.args[1])
    return ""


def parents_of(dag: np.ndarray) -> tuple[tuple[int, ...], ...]:
    return tuple(tuple(np.flatnonzero(column).tolist()) for column in dag.T)


def table_cells(names: Sequence[str], sizes: Sequence[int], parents: Sequence[Sequence[int]]) -> list[int]:
    """The size of each variable's table, once each and their sum are known to be within the limits."""
    cells = [math.prod(sizes[member] for member in (node, *own)) for node, own in enumerate(parents)]
    largest = names[cells.index(max(cells))]
    remedy = f"Give '{largest}' fewer parents, or merge some of its or their states"
    if max(cells) > MAX_TABLE_CELLS:
        raise UserError(
            f"The table of '{largest}' has more cells than the limit of {MAX_TABLE_CELLS:,}", remedy
        )
    if sum(cells) > MAX_NETWORK_CELLS:
        cause = (
            f"The network's tables have {sum(cells):,} cells in all, and the limit is {MAX_NETWORK_CELLS:,}"
        )
        raise UserError(cause, remedy)
    return cells


def fit_network(
    data: DiscreteData, dag: np.ndarray, smoothing: float = 1.0, weights: np.ndarray | None = None
) -> Network:
    """Relative frequencies, after spreading `smoothing` (> 0) imaginary rows evenly over each table row.

    Each table counts the rows that have no gap in its variables.
    """
    sizes = data.sizes.tolist()
    parents = parents_of(dag)
    weights = np.ones(len(data.codes)) if weights is None else weights
    tables = []
    for node, (size, cells) in enumerate(zip(sizes, table_cells(data.names, sizes, parents), strict=True)):
        family = [*parents[node], node]
        shown = (data.codes[:, family] != GAP).all(axis=1)
        cell_of_row = _table_rows(data.codes, family, sizes)[shown]
        counts = np.bincount(cell_of_row, weights[shown], cells).reshape(-1, size) + smoothing / size
        tables.append(counts / counts.sum(axis=1, keepdims=True))
    return Network(data.names, data.states, parents, tuple(tables))


def _table_rows(codes: np.ndarray, parents: Sequence[int], sizes: Sequence[int]) -> np.ndarray:
    rows = np.zeros(len(codes), dtype=np.int64)
    for parent in parents:
        rows = rows * sizes[parent] + codes[:, parent]
    return rows
