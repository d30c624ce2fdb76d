"""Both kinds of passes against brute force, EM's ascent, and the tree against its formula."""

import itertools

import numpy as np
import pytest
import torch
from sklearn.metrics import mutual_info_score

from drsl_cli.density.circuit import compiled, inference
from drsl_cli.density.circuit.changes import regrafted
from drsl_cli.density.circuit.columns import GAP, columns_of
from drsl_cli.density.circuit.hidden_tree import ROOT, HiddenTree, depth_first
from drsl_cli.density.circuit.passes import CompiledPasses, TensorPasses, as_arrays
from drsl_cli.density.circuit.settings import CircuitSettings
from drsl_cli.density.circuit.tree import information, spanning_tree
from drsl_cli.tables.schema import Field
from tests.density.circuit.cases import PARENTS, em_of, joint_states, mixed_rows, random_model

CPU = torch.device("cpu")


def on(device, tree):
    arrays = (torch.tensor(array, dtype=torch.float32, device=device) for array in tree[2:])
    return HiddenTree(tree.parents, tree.order, *arrays)


@pytest.mark.parametrize("kind", ["compiled", "cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("number", [0, 1])
def test_scores_and_expected_counts_agree_with_brute_force(kind, number):
    model, weights = random_model(), np.random.default_rng(0).gamma(1, size=70)
    tree, codes = model.trees[number], model.columns.encode(mixed_rows(70, gaps=0.2))[0]
    states, above, chances = joint_states(tree)
    joint = chances * tree.leaves[codes[:, None], states].prod(axis=2)
    shares = joint / joint.sum(axis=1, keepdims=True) * weights[:, None]
    pairs, cells = np.zeros_like(tree.transitions), np.zeros_like(tree.leaves)
    np.add.at(pairs, (np.arange(4), above, states), shares.sum(axis=0)[:, None])
    np.add.at(cells, (codes[:, None], states), shares[:, :, None])

    device = CPU if kind == "compiled" else torch.device(kind)
    passes = CompiledPasses() if kind == "compiled" else TensorPasses(device)
    own, rows = on(device, tree), torch.tensor(codes, device=device)
    found = as_arrays(passes.expected_counts(own, rows, torch.tensor(weights, device=device).float()))
    np.testing.assert_allclose(
        passes.log_probabilities(own, rows).cpu(), np.log(joint.sum(axis=1)), atol=1e-5
    )
    np.testing.assert_allclose(found.transitions, pairs, rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(found.leaves, cells, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("shape", ["star", "chain"])
def test_nothing_underflows_in_a_wide_tree_of_many_states(shape):
    rng, width, size = np.random.default_rng(0), 400, 20
    parents = np.arange(width) - 1 if shape == "chain" else np.append(ROOT, np.zeros(width - 1, int))
    transitions = 0.8 * np.eye(size) + 0.2 * rng.dirichlet(np.ones(size), (width, size))
    tree = HiddenTree(parents, depth_first(parents), transitions, 10 ** rng.uniform(-4, -2, (50, size)))
    codes = rng.integers(50, size=(35, width), dtype=np.int32)
    states, scores = inference.posteriors(tree, codes)
    assert scores.max() < -1000
    np.testing.assert_allclose(compiled.log_probabilities(tree, codes), scores, rtol=1e-12)
    cells = np.zeros_like(tree.leaves)
    np.add.at(cells, codes.T, states)
    for passes in (CompiledPasses(), TensorPasses(CPU)):
        own, rows = on(CPU, tree), torch.from_numpy(codes)
        np.testing.assert_allclose(passes.log_probabilities(own, rows), scores, rtol=1e-5)
        np.testing.assert_allclose(passes.expected_counts(own, rows, torch.ones(35)).leaves, cells, rtol=2e-3)


@pytest.mark.parametrize("channel", [0, 0.05])
def test_full_batch_em_with_no_prior_never_lowers_the_likelihood(channel):
    rng = np.random.default_rng(0)
    weights = rng.gamma(2, size=300)
    em = em_of(mixed_rows(gaps=0.1), weights, channel=channel, prior=0, smoothing=0)
    counts, values = em.start(PARENTS[0], 4, rng), []
    for _ in range(40):
        values.append(np.average(em.passes.log_probabilities(em.noisy(counts), em.rows), weights=weights))
        counts = em.epoch(counts, weights, 1.0, rng)
    assert np.diff(values).min() > -1e-6  # Single precision rounds by less.
    assert values[-1] > values[0] + 0.5


def test_smoothing_keeps_the_counts_of_each_state_and_leaves_labels_alone():
    em = em_of(mixed_rows())
    counts = torch.rand(em.columns.starts[-1], 3, generator=torch.Generator().manual_seed(0))
    smoothed, span = em._smoothed(counts, 5), em.columns.span(1)
    np.testing.assert_allclose(smoothed[span].sum(0), counts[span].sum(0), rtol=1e-5)
    changed = np.flatnonzero((smoothed != counts).any(1))
    np.testing.assert_array_equal(changed, np.arange(span.start, span.stop))


def test_information_is_that_of_each_pairs_weighted_complete_rows_less_its_bias():
    rows, rng = mixed_rows(gaps=0.15)[:, [0, 2, 3]], np.random.default_rng(0)
    weights, ones = rng.integers(1, 4, len(rows)), np.ones(len(rows))
    columns = columns_of([Field("x", "label", tuple("abcd"))] * 3, rows, ones, CircuitSettings())
    codes = columns.encode(rows)[0]
    found, shares = information(columns, codes, ones, weights.astype(float)), weights / weights.sum()
    for pair in itertools.permutations(range(3), 2):
        both = (codes[:, pair] != GAP).all(axis=1)
        one, other = codes[both][:, pair].repeat(weights[both], axis=0).T
        bias = (len(set(one)) - 1) * (len(set(other)) - 1) * (shares @ shares) / 2
        assert found[pair] == pytest.approx(
            shares[both].sum() * mutual_info_score(one, other) - bias, abs=1e-5
        )


def test_the_tree_is_the_best_of_all_trees():
    gains = np.triu(np.random.default_rng(0).normal(size=(5, 5)), 1)
    gains += gains.T
    best = -np.inf
    for others in itertools.product(range(5), repeat=4):
        parents = np.array([0, *others])
        if not parents[parents][parents[parents]].any():  # Four steps up lead every column to the first.
            best = max(best, gains[np.arange(5), parents].sum())
    parents = spanning_tree(gains)
    assert gains[np.arange(5), parents][parents != ROOT].sum() == pytest.approx(best)


def test_an_edge_that_stays_keeps_its_counts_in_a_new_tree_even_if_it_turns_round():
    em, rng = em_of(mixed_rows()), np.random.default_rng(0)
    old = em.train(em.start(np.array([ROOT, 0, 0, 2]), 3, rng), 2, rng)
    new = regrafted(em, old, np.array([ROOT, 0, 3, 1]), em.counts)
    np.testing.assert_array_equal(new.transitions[:2], old.transitions[:2])
    np.testing.assert_array_equal(new.transitions[2], old.transitions[3].T)
    states = inference.posteriors(as_arrays(em.noisy(old)), em.codes)[0]
    np.testing.assert_allclose(new.transitions[3], states[1].T @ states[3], rtol=1e-4)
