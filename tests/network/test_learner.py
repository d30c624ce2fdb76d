from dataclasses import replace

import numpy as np
import pytest

from drsl_cli.datasets.loaders import ASIA
from drsl_cli.network.bif.reading import read_bif
from drsl_cli.network.learner import TableLearner
from drsl_cli.network.model import parents_of, topological_order
from drsl_cli.network.settings import METHODS, MethodSettings
from drsl_cli.network.structure.arcs import arcs_of
from drsl_cli.settings import parse
from drsl_cli.tables.schema import numbered
from tests.network.samples import chain, learn, skeleton_of, table

ROWS = read_bif(ASIA).sample(600, np.random.default_rng(0))
CHAIN = chain(4)
LINKS = CHAIN.sample(1500, np.random.default_rng(0))


def settings_of(**values):
    return parse(
        MethodSettings, {**values, "recipe": {"steps": 10, "batch": 100, **values.get("recipe", {})}}
    )


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("method", ["Auto+Order", "Order", "MMPC+HC", "GRaSP+HC", "Wass+Order"])
def test_any_order_of_the_columns_and_rows_gives_the_same_network(method, named):
    rng, settings = np.random.default_rng(1), settings_of(auto={"bootstrap": 2 * ("Auto" in method)})

    def outcome(columns, rows):
        data = ROWS.columns(columns).take(rows)
        learner = TableLearner(data if named else replace(data, names=numbered(8)), settings)
        arcs = arcs_of(learner.learn(method), learner.constraints, learner.resampled(method))
        back = np.ix_(*[np.argsort(columns)] * 2)
        return np.array([matrix[back] for matrix in vars(arcs).values() if matrix is not None])

    expected = outcome(np.arange(8), np.arange(600))
    assert expected[0].sum() >= 4
    for columns in np.arange(8)[::-1], rng.permutation(8):
        np.testing.assert_array_equal(outcome(columns, rng.permutation(600)), expected)


def test_numbered_columns_with_equal_counts_are_told_apart_by_their_rows():
    first = np.arange(400) % 2
    second, third = first.copy(), first.copy()
    second[:40] ^= 1
    third[:120] ^= 1
    data = table(np.column_stack([first, second, third]))
    forward, backward = (
        learn("HC", replace(data.columns(order), names=numbered(3))).graph for order in ([0, 1, 2], [2, 1, 0])
    )
    np.testing.assert_array_equal(forward, backward[::-1, ::-1])


def test_the_given_order_still_breaks_ties_when_asked():
    given = settings_of(recipe={"column_order": "given"})
    for order in [0, 1], [1, 0]:
        assert learn("HC", LINKS.columns(order), given).graph[0, 1]


@pytest.mark.parametrize("method", [name for name in METHODS if name.endswith(("HC", "Order"))])
def test_every_directed_method_keeps_to_the_prior(method):
    prior = {"require": "v3:v0", "forbid": ["v1:v2", "v2:v1"], "tiers": ["v3", "v2"]}
    dag = learn(method, LINKS, settings_of(prior=prior)).graph
    assert dag[3, 0]
    assert dag[3, 2]
    assert not dag[[1, 2], [2, 1]].any()
    assert len(topological_order(parents_of(dag))) == 4


@pytest.mark.parametrize("method", ["Auto", "Auto+Order", "Auto+HC"])
def test_a_copy_hangs_on_its_source_and_cuts_no_edge(method):
    graph = learn(method, table(np.column_stack([LINKS.codes, 2 - LINKS.codes[:, 1:3]]))).graph
    joined = graph | graph.T
    np.testing.assert_array_equal(joined[:4, :4], skeleton_of(CHAIN))
    assert np.argwhere(graph[:, 4:]).tolist() == [[1, 0], [2, 1]]


def test_a_coarser_copy_takes_over_the_arrow_that_is_its_own():
    rng = np.random.default_rng(0)
    town = rng.integers(12, size=1000)
    accent = (town // 6) ^ (rng.random(1000) < 0.2)
    dag = learn("Auto+Order", table(np.column_stack([town, town // 6, accent]))).graph
    assert np.argwhere(dag).tolist() == [[0, 1], [1, 2]]


@pytest.mark.parametrize("method", ["Auto+Order", "MMPC+HC"])
def test_the_bootstrap_is_sure_of_a_chains_edges_and_of_their_direction_only_with_a_prior(method):
    for prior, reversible, direction in ({}, True, 0.5), ({"tiers": ["v0"]}, False, 1):
        learner = TableLearner(LINKS, settings_of(auto={"bootstrap": 4}, prior=prior))
        arcs = arcs_of(learner.learn(method), learner.constraints, learner.resampled(method))
        assert arcs.reversible[arcs.dag].tolist() == [reversible] * 3
        assert arcs.confidence[arcs.dag].tolist() == [1] * 3
        assert arcs.direction_confidence[arcs.dag] == pytest.approx([direction] * 3, abs=0.13)
