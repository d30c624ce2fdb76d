"""Which of a DAG's arrows the data can fix, and which could point either way and fit as well."""

import numpy as np

from drsl_cli.network.model import parents_of, topological_order
from drsl_cli.network.search.constraints import Constraints


def cpdag(dag: np.ndarray) -> np.ndarray:
    """The DAG's equivalence class: an arrow that some equivalent DAG reverses has both entries set."""
    return dag | reversible_arrows(dag, Constraints.none(len(dag))).T


def reversible_arrows(dag: np.ndarray, constraints: Constraints) -> np.ndarray:
    """The arrows that some equivalent DAG reverses while it keeps to the constraints, as `dag` does."""
    joined, fixed = dag | dag.T, dag & (~constraints.allowed.T | constraints.required)
    parents = parents_of(dag)
    # In this order, one pass settles a whole chain.
    arrows = [(tail, head) for head in topological_order(parents) for tail in parents[head]]
    for tail, head in arrows:  # A collider has another parent that is not joined to the tail.
        fixed[tail, head] |= (dag[:, head] & ~joined[tail]).sum() > 1
    free, changed = joined & ~fixed & ~fixed.T, True
    while changed:
        changed = False
        for tail, head in arrows:
            if free[tail, head] and _follows(tail, head, fixed, free, joined):
                fixed[tail, head] = changed = True
                free[tail, head] = free[head, tail] = False
    return dag & free


def _follows(tail: int, head: int, fixed: np.ndarray, free: np.ndarray, joined: np.ndarray) -> bool:
    """Meek's four rules (UAI 1995): whether the reverse arrow would make a cycle or a new collider."""
    if (fixed[:, tail] & ~joined[head]).any() or (fixed[tail] & fixed[:, head]).any():
        return True
    sides = np.flatnonzero(free[tail] & fixed[:, head])
    if joined[np.ix_(sides, sides)].sum() < len(sides) * (len(sides) - 1):
        return True
    return bool(fixed[np.ix_(free[tail] & ~joined[head], joined[tail] & fixed[:, head])].any())
