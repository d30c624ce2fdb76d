"""Which of a DAG's arrows the data can fix, and which could point either way and fit as well."""

import numpy as np

from drsl_cli.network.model import parents_of, topological_order
from drsl_cli.network.search.constraints import Constraints


def cpdag(dag: np.ndarray) -> np.ndarray:
    """The DAG's equivalence class: an arrow that some equivalent DAG reverses has both entries set.

    Chickering's labelling (UAI 1995), which settles all the arrows into a node from its last parent.
    """
    parents = [set(nodes) for nodes in parents_of(dag)]
    position = {node: rank for rank, node in enumerate(topological_order(parents_of(dag)))}
    compelled: list[set[int]] = [set() for _ in parents]
    pattern = dag.copy()
    for node in position:
        if not parents[node]:
            continue
        last = max(parents[node], key=position.__getitem__)
        shielded = compelled[last] <= parents[node] and parents[node] - {last} <= parents[last]
        compelled[node] = compelled[last] if shielded else parents[node]
        pattern[node, list(parents[node] - compelled[node])] = True
    return pattern


def reversible_arrows(dag: np.ndarray, constraints: Constraints) -> np.ndarray:
    """The arrows that some equivalent DAG reverses while it keeps to the constraints, as `dag` does."""
    pattern = cpdag(dag)
    reversible = dag & pattern.T & constraints.allowed.T & ~constraints.required
    joined = dag | dag.T
    changed = (reversible != dag & pattern.T).any()
    while changed:
        changed, fixed, free = False, dag & ~reversible, reversible | reversible.T
        for tail, head in np.argwhere(reversible):
            if _follows(tail, head, fixed, free, joined):
                reversible[tail, head], changed = False, True
    return reversible


def _follows(tail: int, head: int, fixed: np.ndarray, free: np.ndarray, joined: np.ndarray) -> bool:
    """Meek's four rules (UAI 1995): whether the reverse arrow would make a cycle or a new collider."""
    if (fixed[:, tail] & ~joined[head]).any() or (fixed[tail] & fixed[:, head]).any():
        return True
    sides = np.flatnonzero(free[tail] & fixed[:, head])
    if joined[np.ix_(sides, sides)].sum() < len(sides) * (len(sides) - 1):
        return True
    return bool(fixed[np.ix_(free[tail] & ~joined[head], joined[tail] & fixed[:, head])].any())
