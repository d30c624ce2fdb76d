"""Li and Ziebart's two kinds of contamination, and the shuffled-columns control."""

from itertools import count, islice

import numpy as np

from drsl_cli.evaluation.skeleton.settings import Noise, NoiseStates
from drsl_cli.network.data import GAP, DiscreteData
from drsl_cli.network.model import Network

NETWORKS = 20
FEWEST_STATES, MOST_STATES = 2, 9
MAX_RANDOM_TABLE_CELLS = 100_000


def contaminate(
    data: DiscreteData, kind: Noise, level: float, states: NoiseStates, rng: np.random.Generator
) -> DiscreteData:
    """Replace each row (`huber`) or cell (`independent`), with probability `level`, from 20 random networks.

    With `states="new"` the random networks have 2 to 9 states a variable. Codes keep their meaning: those
    past a variable's own states are appended to them.
    """
    if kind == "none" or level == 0:
        return data
    networks = [_random_network(data, states, rng) for _ in range(NETWORKS)]
    replace = _replace_rows if kind == "huber" else _replace_cells
    codes = replace(data, networks, level, rng)
    all_states = tuple(map(_extended, data.states, codes.max(axis=0) + 1))
    return DiscreteData(codes, data.names, all_states)


def shuffle_columns(data: DiscreteData, rng: np.random.Generator) -> DiscreteData:
    """Keep every marginal and destroy every dependence: an edge found in the result is an artefact."""
    return DiscreteData(rng.permuted(data.codes, axis=0), data.names, data.states)


def _replace_rows(
    data: DiscreteData, networks: list[Network], level: float, rng: np.random.Generator
) -> np.ndarray:
    codes = data.codes.astype(np.int64)
    hit = rng.random(len(codes)) < level
    source = rng.integers(len(networks), size=len(codes))
    for index, network in enumerate(networks):
        rows = np.flatnonzero(hit & (source == index))
        if len(rows):
            codes[rows] = network.sample(len(rows), rng).codes
    return codes


def _replace_cells(
    data: DiscreteData, networks: list[Network], level: float, rng: np.random.Generator
) -> np.ndarray:
    """Even odds of a network's value or a uniform own state; if that is the old value, another own state."""
    rows, columns = np.nonzero((rng.random(data.codes.shape) < level) & (data.codes != GAP))
    old, sizes = data.codes[rows, columns], data.sizes[columns]
    values = rng.integers(sizes)
    from_network = rng.random(len(rows)) < 0.5
    source = rng.integers(len(networks), size=len(rows))
    for index, network in enumerate(networks):
        cells = np.flatnonzero(from_network & (source == index))
        values[cells] = _marginal_draws(network, columns[cells], rng)
    other = (old + 1 + rng.integers(np.maximum(sizes - 1, 1))) % sizes
    codes = data.codes.astype(np.int64)
    codes[rows, columns] = np.where(values == old, other, values)
    return codes


def _marginal_draws(network: Network, columns: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One value of the network for each entry of `columns`, independent of the others."""
    needed = np.bincount(columns, minlength=len(network.names))
    pool = shuffle_columns(network.sample(max(int(needed.max()), 1), rng), rng).codes
    values = np.empty_like(columns)
    values[np.argsort(columns, kind="stable")] = pool.T[np.arange(len(pool)) < needed[:, None]]
    return values


def _random_network(data: DiscreteData, states: NoiseStates, rng: np.random.Generator) -> Network:
    """Each pair i < j is an edge with probability U(0, 1) * 2 / n; tables are uniform, then normalised."""
    n = len(data.names)
    sizes = data.sizes if states == "own" else rng.integers(FEWEST_STATES, MOST_STATES + 1, size=n)
    edge_probability = rng.random() * 2 / n
    all_parents, tables = [], []
    for node in range(n):
        parents, cells = [], int(sizes[node])
        for parent in np.flatnonzero(rng.random(node) < edge_probability).tolist():
            if cells * int(sizes[parent]) <= MAX_RANDOM_TABLE_CELLS:
                parents.append(parent)
                cells *= int(sizes[parent])
        table = rng.random(cells).reshape(-1, sizes[node])
        all_parents.append(tuple(parents))
        tables.append(table / table.sum(axis=1, keepdims=True))
    labels = tuple(tuple(map(str, range(size))) for size in sizes)
    return Network(data.names, labels, tuple(all_parents), tuple(tables))


def _extended(states: tuple[str, ...], size: int) -> tuple[str, ...]:
    unused = (name for name in (f"noise_{number}" for number in count(1)) if name not in states)
    return (*states, *islice(unused, max(size - len(states), 0)))
