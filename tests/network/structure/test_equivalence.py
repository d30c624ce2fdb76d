from itertools import product

import networkx as nx
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from drsl_cli.network.search.constraints import Constraints
from drsl_cli.network.structure.equivalence import reversible_arrows


def colliders(dag):
    apart = ~(dag | dag.T) & ~np.eye(len(dag), dtype=bool)
    return dag[:, None, :] & dag[None, :, :] & apart[:, :, None]


def reversible_by_brute_force(dag, constraints):
    found, arrows = np.zeros_like(dag), np.argwhere(dag)
    for flips in product([False, True], repeat=len(arrows)):
        flipped = np.zeros_like(dag)
        flipped[tuple(arrows[list(flips)].T)] = True
        other = dag & ~flipped | flipped.T
        if (
            constraints.allowed[other].all()
            and other[constraints.required].all()
            and (colliders(other) == colliders(dag)).all()
            and nx.is_directed_acyclic_graph(nx.DiGraph(other))
        ):
            found |= flipped
    return found


@settings(max_examples=100)
@given(st.integers(0, 2**32))
def test_an_arrow_is_reversible_if_an_equivalent_dag_within_the_constraints_reverses_it(seed):
    rng = np.random.default_rng(seed)
    rank = rng.permutation(5)
    dag = (rng.random((5, 5)) < 0.65) & (rank[:, None] < rank)
    constraints = Constraints(dag | (rng.random((5, 5)) < 0.85), dag & (rng.random((5, 5)) < 0.15))
    np.testing.assert_array_equal(
        reversible_arrows(dag, constraints), reversible_by_brute_force(dag, constraints)
    )
