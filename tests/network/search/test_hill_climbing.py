from itertools import permutations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings

from drsl_cli.network.search.constraints import Constraints
from drsl_cli.network.search.scores.bic import bic
from tests.network.samples import chain, skeleton_of, small_tables, table
from tests.network.search.calls import hill_climb


def is_acyclic(dag):
    return nx.is_directed_acyclic_graph(nx.from_numpy_array(dag, create_using=nx.DiGraph))


def neighbours(dag):
    for parent, child in permutations(range(len(dag)), 2):
        other = dag.copy()
        other[parent, child], other[child, parent] = not dag[parent, child], False
        if is_acyclic(other):
            yield other


@settings(max_examples=20)
@given(small_tables())
def test_it_ends_at_a_dag_that_no_single_move_improves(data):
    weights = np.full(len(data.codes), 5)
    dag = hill_climb(data, weights=weights)
    assert is_acyclic(dag)
    best = bic(data, dag, weights=weights)
    assert all(bic(data, other, weights=weights) <= best + 1e-6 for other in neighbours(dag))


@pytest.mark.parametrize("states", [2, 20])
def test_it_recovers_a_chain(states):
    network = chain(6, states)
    dag = hill_climb(network.sample(3000, np.random.default_rng(0)))
    np.testing.assert_array_equal(dag | dag.T, skeleton_of(network))


def test_it_stays_within_a_skeleton():
    data = chain(4).sample(1000, np.random.default_rng(0))
    skeleton = np.zeros((4, 4), dtype=bool)
    skeleton[[0, 2, 2, 3], [2, 0, 3, 2]] = True
    dag = hill_climb(data, constraints=Constraints.none(len(skeleton)).within(skeleton))
    np.testing.assert_array_equal(dag | dag.T, skeleton)


def test_a_serial_number_a_constant_and_a_lone_column_get_no_arc():
    codes = np.column_stack([np.arange(200), np.zeros(200), np.arange(200) % 2])
    assert not hill_climb(table(codes)).any()
    assert hill_climb(table(codes[:, 2:])).tolist() == [[False]]
