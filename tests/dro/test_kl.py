import math

import cvxpy
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from drsl_cli.dro.adversary import Adversary
from drsl_cli.dro.ambiguity import kl

scores = st.lists(st.floats(-1e12, 1e3) | st.sampled_from([-3.0, 0.0, 1e-9]), min_size=1, max_size=40)
deltas = st.sampled_from([1e-9, 0.01, 0.5, 3.0, 50.0])


def best_response(values, delta, counts=None, **options):
    return Adversary(kl.KL(**options), delta).respond(values, counts)


def divergence(weights):
    return torch.xlogy(weights, weights).mean()


def vector(values):
    return torch.tensor(values, dtype=torch.float64)


@pytest.mark.parametrize("delta", [0.05, 0.5, 2.0])
@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_a_convex_solver(seed, delta):
    values = np.random.default_rng(seed).standard_t(3, 25)
    weights = cvxpy.Variable(25, nonneg=True)
    constraints = [cvxpy.sum(weights) == 25, -cvxpy.sum(cvxpy.entr(weights)) <= 25 * delta]
    optimum = cvxpy.Problem(cvxpy.Minimize(weights @ values / 25), constraints).solve()

    response = best_response(vector(values), delta, epsilon=1e-9)

    assert response.value.item() == pytest.approx(optimum, abs=1e-5)
    np.testing.assert_allclose(response.weights, weights.value, atol=5e-3)


@given(scores, deltas)
def test_keeps_its_constraints_and_ends_at_the_bound_or_the_limit(values, delta):
    values = vector(values)
    weights, value = best_response(values, delta)

    assert weights.min() >= 0
    assert weights.mean().item() == pytest.approx(1, abs=1e-12)
    assert divergence(weights) <= delta + 1e-12
    at_the_limit = value - values.min() <= 1e-12 * values.abs().max() + 1e-300
    assert at_the_limit or divergence(weights) >= delta * (1 - 1e-3) - 1e-12


@pytest.mark.parametrize(("values", "delta"), [([-2.0] * 5, 0.5), ([1.0, -4.0, 9.0], 0.0), ([3.0], 0.5)])
def test_equal_scores_or_no_budget_leave_the_rows_alone(values, delta):
    np.testing.assert_allclose(best_response(vector(values), delta).weights, 1)


def test_a_budget_beyond_reach_shares_everything_among_the_tied_minima():
    weights, value = best_response(vector([-5.0, 1e12, -5.0, -4.999999]), math.log(2) + 0.1)
    np.testing.assert_allclose(weights, [2, 0, 2, 0], atol=1e-12)
    assert value.item() == pytest.approx(-5)


def test_the_cap_binds_before_the_budget():
    values = vector([-1e4, *np.linspace(0, 1, 2000)])
    assert best_response(values, 0.5).weights.max() > 200

    capped = best_response(values, 0.5, max_weight=143.016).weights

    assert 143 < capped.max() <= 143.016
    assert divergence(capped) < 0.5


@given(st.lists(st.tuples(st.floats(-50, 50), st.integers(1, 5)), min_size=1, max_size=12), st.booleans())
def test_counts_act_as_repeated_rows(pairs, capped):
    values, counts = vector([pair[0] for pair in pairs]), torch.tensor([pair[1] for pair in pairs])
    options = {"epsilon": 1e-10, "max_weight": 2.1 if capped else None}
    merged = best_response(values, 0.3, counts=counts, **options)
    repeated = best_response(values.repeat_interleave(counts), 0.3, **options)
    np.testing.assert_allclose(merged.weights.repeat_interleave(counts), repeated.weights, atol=1e-6)


def test_a_vector_of_nan_does_not_touch_its_neighbours():
    healthy = vector([0.0, -1.0, -7.0, 2.0])
    weights, values = best_response(torch.stack([healthy, vector([0, math.nan, 1, 2])]), 0.5)
    np.testing.assert_allclose(weights[0], best_response(healthy, 0.5).weights)
    np.testing.assert_allclose(weights[1], 1)
    assert values[1].isnan()


def test_an_impossible_row_takes_all_that_the_budget_allows():
    weights, value = best_response(vector([-math.inf, *range(30)]), 0.5)
    assert divergence(weights).item() == pytest.approx(0.5, rel=1e-3)
    assert weights.argmax() == 0
    assert value == -math.inf


@pytest.mark.parametrize("epsilon", [0.3, 1e-5, 1e-9])
@pytest.mark.parametrize(("delta", "cap"), [(0.01, None), (0.5, None), (0.5, 3.0), (4.0, 143.0), (9.0, None)])
def test_newtons_method_ends_where_a_devices_bisection_does(monkeypatch, delta, cap, epsilon):
    normal = torch.randn(4, 300, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    values = torch.stack([normal, -(5 * normal).exp(), normal.sign(), 0 * normal])
    options = {"epsilon": epsilon, "max_weight": cap, "counts": torch.arange(300) % 3 + 1}
    found = best_response(values, delta, **options).weights

    monkeypatch.setattr(kl, "_by_newton", kl._by_bisection)

    np.testing.assert_allclose(found, best_response(values, delta, **options).weights, rtol=1e-12)
