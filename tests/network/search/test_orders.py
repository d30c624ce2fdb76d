from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drsl_cli.network.model import parents_of, topological_order
from drsl_cli.network.search.constraints import Constraints
from drsl_cli.network.search.scores.counting import Counts
from tests.network.samples import chain, skeleton_of, small_tables, table
from tests.network.search.calls import order_search


def collider(rows=2000):
    """v0 -> v2 <- v1, and v2 -> v3."""
    rng = np.random.default_rng(0)
    a, b = rng.integers(2, size=(2, rows))
    c = (a | b) ^ (rng.random(rows) < 0.1)
    return np.column_stack([a, b, c, c ^ (rng.random(rows) < 0.1)])


def test_it_finds_a_collider_from_every_start():
    counts = Counts.of(table(collider()))
    for start in permutations(range(4)):
        assert np.argwhere(order_search(counts, start=start).dag).tolist() == [
            [0, 2],
            [1, 2],
            [2, 3],
        ]


@pytest.mark.parametrize("states", [2, 20])
def test_it_recovers_a_chain(states):
    network = chain(6, states)
    dag = order_search(Counts.of(network.sample(3000, np.random.default_rng(0)))).dag
    np.testing.assert_array_equal(dag | dag.T, skeleton_of(network))
    assert dag.sum(axis=0).max() == 1


@settings(max_examples=30)
@given(small_tables(), st.integers(0, 2**32))
def test_it_keeps_to_its_constraints_and_its_order(data, seed):
    rng = np.random.default_rng(seed)
    rank = rng.permutation(5)
    required = (rng.random((5, 5)) < 0.3) & (rank[:, None] < rank)
    allowed = (rng.random((5, 5)) < 0.7) & ~np.eye(5, dtype=bool) | required
    skeleton = np.triu(rng.random((5, 5)) < 0.7, 1)
    skeleton |= skeleton.T
    weights = np.full(len(data.codes), 5)
    dag, order = order_search(Counts.of(data, weights), skeleton, constraints=Constraints(allowed, required))
    assert dag[required].all()
    assert not dag[~(allowed & skeleton | required)].any()
    assert not np.tril(dag[np.ix_(order, order)]).any()


def test_a_start_is_kept_when_nothing_beats_it():
    network = chain(5)
    data = network.sample(2000, np.random.default_rng(0))
    for truth in network.dag, network.dag.T:
        found = order_search(Counts.of(data), start=topological_order(parents_of(truth)), shakes=0)
        np.testing.assert_array_equal(found.dag, truth)


def test_a_serial_number_a_constant_and_a_lone_column_get_no_arc():
    codes = np.column_stack([np.arange(200), np.zeros(200), np.arange(200) % 2])
    assert not order_search(Counts.of(table(codes))).dag.any()
    assert order_search(Counts.of(table(codes[:, 2:]))).dag.tolist() == [[False]]


def test_widening_adds_the_edge_that_a_skeleton_lacks_and_no_other():
    network = chain(5)
    data = network.sample(2000, np.random.default_rng(0))
    skeleton = skeleton_of(network)
    skeleton[[0, 1], [1, 0]] = False
    assert order_search(Counts.of(data), skeleton).dag.sum() == 3
    dag = order_search(Counts.of(data), skeleton, widen=True).dag
    np.testing.assert_array_equal(dag | dag.T, skeleton_of(network))


def test_independent_columns_of_many_states_are_not_joined():
    assert not order_search(
        Counts.of(table(np.random.default_rng(0).integers(100, size=(1000, 4))))
    ).dag.any()


def test_a_weak_edge_beyond_doubt_is_reinstated_and_a_needless_one_is_not():
    counts = np.full((5, 5, 2), 100) + 30 * np.eye(5, dtype=int)[..., None]
    data, weights = table(np.argwhere(counts)), counts.ravel()
    every_pair = ~np.eye(3, dtype=bool)
    assert not order_search(Counts.of(data, weights), every_pair).dag.any()
    dag = order_search(Counts.of(data, weights), every_pair, reinstate=True).dag
    assert np.argwhere(dag | dag.T).tolist() == [[0, 1], [1, 0]]
