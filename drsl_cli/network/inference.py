"""Exact inference on the missing cells of rows, by variable elimination.

Given a row's observed cells, its missing ones fall into independent groups: the connected parts of the moral
graph. Each group is eliminated on its own, for all the rows that have it at once. So the cost depends on how
the gaps hang together, and not on the width of the whole network.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from drsl_cli.errors import UserError
from drsl_cli.monitor import Progress, no_progress
from drsl_cli.network.model import Network
from drsl_cli.tables.schema import MISSING_STATE

MISSING = -1
MAX_FACTOR_CELLS = 1_000_000
_BLOCK_CELLS = 4_000_000
# Added to a log-probability, this loses to any possible state and, unlike -inf, keeps the order of the rest.
_LAST_RESORT = -1e6

# Variables in ascending order, and log-values with an axis for each of them and a last one for the rows.
Factor = tuple[tuple[int, ...], np.ndarray]


def log_marginal(network: Network, codes: np.ndarray, progress: Progress = no_progress) -> np.ndarray:
    """The log-probability of each row's observed cells."""
    tables = _LogTables.of(network)
    codes = _fill_constants(network, codes)
    total = np.zeros(len(codes))
    for family, table in zip(tables.families, tables.values, strict=True):
        cells = codes[:, family]
        # A gap's code, -1, is a valid index, and what it picks is not used.
        total += np.where((cells != MISSING).all(axis=1), table[tuple(cells.T)], 0.0)
    for order, rows in _tasks(network, codes, progress):
        factors = tables.given(codes[rows], order)
        for variable in order:
            scope, joint = _take_product(factors, variable)
            factors.append(
                (_without(scope, variable), np.logaddexp.reduce(joint, axis=scope.index(variable)))
            )
        total[rows] += sum(values for _, values in factors)
    return total


def most_probable(network: Network, codes: np.ndarray, progress: Progress = no_progress) -> np.ndarray:
    """The rows with their gaps set to the jointly most probable states, other than `MISSING_STATE`."""
    tables = _LogTables.of(network)
    for states, table in zip(network.states, tables.values, strict=True):
        if MISSING_STATE in states:
            table[..., states.index(MISSING_STATE)] += _LAST_RESORT
    codes = _fill_constants(network, codes)
    filled = codes.copy()
    for order, rows in _tasks(network, codes, progress):
        factors = tables.given(codes[rows], order)
        choices = []
        for variable in order:
            scope, joint = _take_product(factors, variable)
            rest, axis = _without(scope, variable), scope.index(variable)
            factors.append((rest, joint.max(axis=axis)))
            choices.append((variable, rest, joint.argmax(axis=axis)))
        for variable, rest, best in reversed(choices):
            filled[rows, variable] = best[(*(filled[rows, other] for other in rest), np.arange(len(rows)))]
    return filled


@dataclass(frozen=True)
class _LogTables:
    """Each variable's family (its parents, then itself), and its log-table with an axis for each member."""

    families: list[list[int]]
    values: list[np.ndarray]
    mentions: list[list[int]]
    sizes: tuple[int, ...]

    @classmethod
    def of(cls, network: Network) -> "_LogTables":
        sizes = network.sizes
        families = [[*parents, child] for child, parents in enumerate(network.parents)]
        with np.errstate(divide="ignore"):
            values = [
                np.log(table).reshape([sizes[member] for member in family])
                for family, table in zip(families, network.tables, strict=True)
            ]
        mentions = [[node, *np.flatnonzero(children).tolist()] for node, children in enumerate(network.dag)]
        return cls(families, values, mentions, sizes)

    def given(self, codes: np.ndarray, group: Sequence[int]) -> list[Factor]:
        """The tables that mention the group, at the observed states of each row."""
        factors = []
        for child in sorted({child for variable in group for child in self.mentions[variable]}):
            family = self.families[child]
            scope = tuple(sorted(set(family).intersection(group)))
            grid = np.indices((*(self.sizes[variable] for variable in scope), 1), sparse=True)
            index = tuple(grid[scope.index(node)] if node in scope else codes[:, node] for node in family)
            values = self.values[child][index]
            factors.append((scope, np.broadcast_to(values, (*values.shape[:-1], len(codes)))))
        return factors


def _take_product(factors: list[Factor], variable: int) -> Factor:
    """Remove the factors that mention the variable from the list, and return their product."""
    taken = [factor for factor in factors if variable in factor[0]]
    factors[:] = [factor for factor in factors if variable not in factor[0]]
    scope = tuple(sorted({node for nodes, _ in taken for node in nodes}))
    aligned = [
        values[tuple(slice(None) if node in nodes else None for node in scope)] for nodes, values in taken
    ]
    return scope, sum(aligned[1:], start=aligned[0])


def _without(scope: tuple[int, ...], variable: int) -> tuple[int, ...]:
    return tuple(node for node in scope if node != variable)


def _fill_constants(network: Network, codes: np.ndarray) -> np.ndarray:
    return np.where(np.array(network.sizes) == 1, 0, codes)


def _tasks(network: Network, codes: np.ndarray, progress: Progress) -> Iterator[tuple[list[int], np.ndarray]]:
    """Each group of gaps in its order of elimination, with as many of its rows as fit in memory at a time."""
    dag = network.dag
    moral = dag | dag.T | (dag.astype(float) @ dag.T > 0)
    np.fill_diagonal(moral, False)
    neighbours = [set(np.flatnonzero(row).tolist()) for row in moral]
    sizes = network.sizes
    step = max(_BLOCK_CELLS // len(sizes), 1)
    for start in range(0, len(codes), step):
        for group, rows in _groups(codes[start : start + step] == MISSING, moral):
            order, cells = _elimination_order({node: neighbours[node] & group for node in group}, sizes)
            if max(cells) > MAX_FACTOR_CELLS:
                raise UserError(
                    f"Row {start + rows[0] + 1} lacks {len(group)} linked cells, such as "
                    f"'{network.names[order[-1]]}'; exact inference on them is past the limit of "
                    f"{MAX_FACTOR_CELLS:,} cells in one table",
                    "Fill in some of them, or leave the row out",
                )
            batch = max(_BLOCK_CELLS // sum(cells), 1)
            for first in range(0, len(rows), batch):
                yield order, start + rows[first : first + batch]
        if len(codes) > step:
            progress("Rows", min(start + step, len(codes)), len(codes))


def _groups(gaps: np.ndarray, moral: np.ndarray) -> Iterator[tuple[set[int], np.ndarray]]:
    """Each set of variables that is a connected part of some row's gaps, and those rows."""
    row_of_gap, variable_of_gap = np.nonzero(gaps)
    if not len(row_of_gap):
        return
    number = np.cumsum(gaps).reshape(gaps.shape) - 1
    links = [number[np.ix_(gaps[:, a] & gaps[:, b], [a, b])] for a, b in np.argwhere(np.triu(moral))]
    ends = np.concatenate([np.empty((0, 2), dtype=int), *links]).T
    graph = coo_array((np.ones(ends.shape[1], dtype=bool), tuple(ends)), shape=(len(row_of_gap),) * 2)
    parts, part_of_gap = connected_components(graph, directed=False)

    row_of_part = np.empty(parts, dtype=int)
    row_of_part[part_of_gap] = row_of_gap
    members = np.zeros((parts, math.ceil(len(moral) / 64)), dtype=np.uint64)  # a bit for each variable
    word, bit = np.divmod(variable_of_gap.astype(np.uint64), np.uint64(64))
    np.bitwise_or.at(members, (part_of_gap, word), np.uint64(1) << bit)

    by_members = np.lexsort(members.T)
    changes = np.flatnonzero(np.diff(members[by_members], axis=0).any(axis=1)) + 1
    for same in np.split(by_members, changes):
        bits = np.unpackbits(members[same[0]].astype("<u8").view(np.uint8), bitorder="little")
        yield set(np.flatnonzero(bits).tolist()), row_of_part[same]


def _elimination_order(neighbours: dict[int, set[int]], sizes: Sequence[int]) -> tuple[list[int], list[int]]:
    """Greedily, the variable whose product of factors is smallest; and the cells of each such product."""

    def product_cells(node: int) -> int:
        return sizes[node] * math.prod(sizes[other] for other in neighbours[node])

    waiting = {node: product_cells(node) for node in sorted(neighbours)}
    order, cells = [], []
    while waiting:
        node = min(waiting, key=waiting.__getitem__)
        order.append(node)
        cells.append(waiting.pop(node))
        for other in neighbours[node]:
            neighbours[other] = (neighbours[other] | neighbours[node]) - {node, other}
            waiting[other] = product_cells(other)
    return order, cells
