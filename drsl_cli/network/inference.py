"""Exact inference on the missing cells of rows, by variable elimination.

Given a row's observed cells, its missing ones fall into independent groups: the connected parts of the moral
graph. Each group is eliminated on its own, for all the rows that have it at once. So the cost depends on how
the gaps hang together, and not on the width of the whole network.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from drsl_cli.monitor import Progress, no_progress
from drsl_cli.network.elimination import ancestors, gap_tasks, groups_around, in_batches, moral_neighbours
from drsl_cli.network.model import Network, topological_order
from drsl_cli.tables.schema import MISSING_STATE

MISSING = -1
# Added to a log-probability, this loses to any possible state and, unlike -inf, keeps the order of the rest.
_LAST_RESORT = -1e6

# Variables in ascending order, and log-values with an axis for each of them and a last one for the rows.
Factor = tuple[tuple[int, ...], np.ndarray]


def log_marginal(network: Network, codes: np.ndarray, progress: Progress = no_progress) -> np.ndarray:
    """The log-probability of each row's observed cells."""
    tables = _LogTables.of(network)
    codes = _fill_constants(network, codes)
    informed = ancestors(network, (codes != MISSING).any(axis=0))
    tables, total = tables.within(informed), np.zeros(len(codes))
    for family, table in zip(tables.families, tables.values, strict=True):
        cells = codes[:, family]
        # A gap's code, -1, is a valid index, and what it picks is not used.
        total += np.where((cells != MISSING).all(axis=1), table[tuple(cells.T)], 0.0)
    for order, rows in gap_tasks(network, codes == MISSING, progress, informed):
        factors = tables.given(codes[rows], order)
        _sum_out(factors, order)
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
    for order, rows in gap_tasks(network, codes == MISSING, progress, np.ones(len(network.names), bool)):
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


def draw(
    network: Network, codes: np.ndarray, rng: np.random.Generator, progress: Progress = no_progress
) -> np.ndarray:
    """The rows with their gaps drawn from their exact joint distribution."""
    tables, codes = _LogTables.of(network), _fill_constants(network, codes)
    drawn = codes.copy()
    # Only the observed variables' ancestors are informed by them. The others follow their own tables.
    informed = ancestors(network, (codes != MISSING).any(axis=0))
    tables = tables.within(informed)
    for order, rows in gap_tasks(network, codes == MISSING, progress, informed):
        joints = _sum_out(tables.given(codes[rows], order), order)
        for variable, (scope, joint) in zip(order[::-1], joints[::-1], strict=True):
            known = (*(drawn[rows, other] for other in _without(scope, variable)), np.arange(len(rows)))
            drawn[rows, variable] = _choose(np.moveaxis(joint, scope.index(variable), -1)[known], rng)
    for variable in topological_order(network.parents):
        if not informed[variable]:
            lines = tables.values[variable][tuple(drawn[:, tables.families[variable][:-1]].T)]
            drawn[:, variable] = _choose(np.broadcast_to(lines, (len(codes), lines.shape[-1])), rng)
    return drawn


def posteriors(network: Network, codes: np.ndarray, targets: Sequence[int]) -> Iterator[np.ndarray]:
    """For each target, the log-probabilities (n, states) of its states given the rest of each row.

    Only the group of gaps that touches the target is eliminated.
    """
    all_tables, codes = _LogTables.of(network), _fill_constants(network, codes)
    gaps = np.asfortranarray(codes == MISSING)
    observed = (~gaps).sum(axis=0) > 0
    informed = ancestors(network, observed)
    neighbours = moral_neighbours(network, informed)
    for target in targets:
        if not informed[target]:
            informed = ancestors(network, informed | (np.arange(len(informed)) == target))
            neighbours = moral_neighbours(network, informed)
        tables, result = all_tables.within(informed), np.empty((len(codes), network.sizes[target]))
        for group, rows in groups_around(target, gaps, neighbours):
            for order, batch in in_batches(network, neighbours, group, rows, last=target):
                factors = tables.given(codes[batch], order)
                _sum_out(factors, order[:-1])
                result[batch] = _take_product(factors, target)[1].T
        yield result - np.logaddexp.reduce(result, axis=1, keepdims=True)


def _choose(log_weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (log_weights + rng.gumbel(size=log_weights.shape)).argmax(axis=-1)


def _sum_out(factors: list[Factor], order: Sequence[int]) -> list[Factor]:
    """Eliminate the variables from the list, and return the product from which each was summed."""
    joints = []
    for variable in order:
        scope, joint = _take_product(factors, variable)
        factors.append((_without(scope, variable), np.logaddexp.reduce(joint, axis=scope.index(variable))))
        joints.append((scope, joint))
    return joints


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

    def within(self, kept: np.ndarray) -> "_LogTables":
        """Without the tables of the variables outside a mask, which holds every ancestor of its own."""
        if kept.all():
            return self
        return replace(self, mentions=[[child for child in own if kept[child]] for own in self.mentions])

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
