import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, precision_score, recall_score

from drsl_cli.evaluation.skeleton.accuracy import (
    best_threshold,
    cpdag,
    directed_f1,
    precision,
    recall,
    shd,
)
from tests.network.samples import undirected_f1

seeds = st.integers(0, 2**32 - 1)


def random_dag(rng, n=6):
    order = rng.permutation(n)
    return np.triu(rng.random((n, n)) < rng.random(), 1)[np.ix_(order, order)]


def graph(*arrows, n=3):
    dag = np.zeros((n, n), dtype=bool)
    for arrow in arrows:
        dag[arrow] = True
    return dag


def colliders(dag):
    joined = dag | dag.T
    pairs = itertools.combinations(range(len(dag)), 2)
    return {(a, b, c) for a, b in pairs if not joined[a, b] for c in np.flatnonzero(dag[a] & dag[b])}


@given(seeds)
def test_f1_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    found, truth, pairs = random_dag(rng), random_dag(rng), np.triu_indices(6, 1)
    assert directed_f1(found, truth) == pytest.approx(f1_score(truth.ravel(), found.ravel(), zero_division=1))
    expected = f1_score((truth | truth.T)[pairs], (found | found.T)[pairs], zero_division=1)
    assert undirected_f1(found, truth) == pytest.approx(expected)


@given(seeds)
def test_precision_and_recall_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    found, truth = random_dag(rng, 4), random_dag(rng, 4)
    both_empty = float(not (found | truth).any())
    for ours, theirs in (precision, precision_score), (recall, recall_score):
        assert ours(found, truth) == pytest.approx(
            theirs(truth.ravel(), found.ravel(), zero_division=both_empty)
        )


@given(seeds)
def test_best_threshold_agrees_with_trying_every_one_despite_ties(seed):
    rng = np.random.default_rng(seed)
    truth, scores = random_dag(rng), rng.integers(5, size=(6, 6)) * (1 - np.eye(6)) / 4
    threshold, f1 = best_threshold(scores, truth)
    assert f1 == pytest.approx(undirected_f1(scores > threshold, truth))
    assert f1 == pytest.approx(max(undirected_f1(scores > cut, truth) for cut in np.linspace(0, 1, 9)))


@given(seeds)
def test_cpdag_is_the_union_of_the_equivalent_dags(seed):
    dag = random_dag(np.random.default_rng(seed), n=5)
    ranks = (np.array(order) for order in itertools.permutations(range(5)))
    orientations = ((dag | dag.T) & (rank[:, None] < rank) for rank in ranks)
    own = colliders(dag)
    assert np.array_equal(
        cpdag(dag), np.any([other for other in orientations if colliders(other) == own], axis=0)
    )


def test_shd_counts_the_pairs_that_the_equivalence_classes_join_differently():
    chain = graph((0, 1), (1, 2))
    assert shd(graph((1, 0), (1, 2)), chain) == 0
    assert shd(graph((0, 1), (2, 1)), chain) == 2
    assert shd(graph((0, 1), (1, 2), (0, 2)), chain) == 1
    assert shd(graph(), chain) == 2
