import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp, xlogy
from scipy.stats import norm
from sklearn.neighbors import KernelDensity

from drsl_cli.api import UserError, make_robust, worst_case


@given(st.integers(0, 1000), st.floats(0.01, 1.5))
def test_the_worst_case_meets_its_dual(seed, delta):
    scores = np.random.default_rng(seed).normal(size=30)
    dual = minimize_scalar(
        lambda t: t * (logsumexp(-scores / t, b=1 / 30) + delta), bounds=(1e-3, 100), method="bounded"
    )
    weights, value = worst_case(scores.tolist(), delta, epsilon=1e-10)
    assert value == pytest.approx(-dual.fun, abs=1e-6)
    assert value == pytest.approx(np.mean(weights * scores))
    assert weights.mean() == pytest.approx(1)
    assert xlogy(weights, weights).mean() <= delta + 1e-12


@given(st.integers(0, 1000), st.sampled_from([None, 2.0]))
def test_integer_weights_act_as_repeated_rows_in_the_adversary(seed, cap):
    rng = np.random.default_rng(seed)
    scores, counts = rng.normal(size=20), rng.integers(0, 4, 20)
    weighted = worst_case(np.where(counts, scores, -np.inf), sample_weight=counts, max_weight=cap)
    repeated = worst_case(scores.repeat(counts), max_weight=cap)
    np.testing.assert_allclose(weighted.weights.repeat(counts), repeated.weights, rtol=1e-9)
    assert weighted.value == pytest.approx(repeated.value)
    assert not weighted.weights[counts == 0].any()
    assert weighted.weights.max() <= (cap or np.inf)


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        ([], {}, "shape"),
        ([[1.0, 2.0]], {}, "shape"),
        ([1.0, np.nan], {}, r"log_likelihood\[1\] is nan"),
        ([1.0, 2.0], {"delta": -1}, "delta=-1"),
        ([1.0, 2.0], {"max_weight": 0.5}, "max_weight"),
        ([1.0, 2.0], {"sample_weight": [1, -1]}, "negative"),
    ],
)
def test_the_adversary_refuses_bad_input(scores, options, message):
    with pytest.raises(UserError, match=message):
        worst_case(scores, **options)


class Normal:
    calls = 0

    def fit(self, rows, sample_weight):
        self.calls += 1
        self.mean = np.average(rows[:, 0], weights=sample_weight)
        self.spread = np.sqrt(np.average((rows[:, 0] - self.mean) ** 2, weights=sample_weight))

    def score_samples(self, rows):
        return norm.logpdf(rows[:, 0], self.mean, self.spread)


def skewed(count=400):
    return np.random.default_rng(0).exponential(size=(count, 1))


def test_the_game_nears_the_minimax_optimum_of_a_simple_model():
    rows, given_model = skewed(2000), Normal()
    found = make_robust(given_model, rows, random_state=0)
    grid = [(mean, spread) for mean in np.linspace(1, 3, 11) for spread in np.linspace(1, 3, 11)]
    best = max(worst_case(norm.logpdf(rows[:, 0], *point)).value for point in grid)
    plain = worst_case(norm.logpdf(rows[:, 0], rows.mean(), rows.std())).value
    response = worst_case(found.model.score_samples(rows))

    assert response.value > best - 0.05 > plain + 0.5
    np.testing.assert_allclose(found.adversary_weights, response.weights, rtol=1e-6)
    assert given_model.calls == 0


def test_the_model_is_that_of_the_best_round_and_not_the_last():
    class Worsening(Normal):
        def score_samples(self, rows):
            return super().score_samples(rows) - 10 * abs(self.calls - 3)

    found = make_robust(Worsening(), skewed(), rounds=8, random_state=0)
    assert found.model.calls == 3
    assert found.history["round"].tolist() == list(range(1, 9))


def test_integer_weights_act_as_repeated_rows_in_the_game():
    rows, counts = skewed(60), np.random.default_rng(1).integers(0, 4, 60)
    weighted = make_robust(Normal(), rows, sample_weight=counts, rounds=5, random_state=0)
    repeated = make_robust(Normal(), rows.repeat(counts, axis=0), rounds=5, random_state=0)
    assert weighted.model.mean == repeated.model.mean
    assert weighted.model.mean != make_robust(Normal(), rows[counts > 0], rounds=5, random_state=0).model.mean


def test_a_scikit_learn_estimator_plays_as_it_is():
    found = make_robust(KernelDensity(bandwidth=0.5), skewed(100), rounds=5, random_state=0)
    assert found.history["train_worst_case"].iloc[-1] > found.history["train_worst_case"].iloc[0]


@pytest.mark.parametrize(
    ("scores", "message"), [(lambda rows: rows, "shape"), (lambda rows: rows[:, 0] * np.nan, "finite")]
)
def test_a_model_that_breaks_the_contract_is_told_so(scores, message):
    model = Normal()
    model.score_samples = scores
    with pytest.raises(UserError, match=message):
        make_robust(model, skewed(), rounds=2)


def test_the_example_trades_the_average_for_the_worst_case(capsys):
    example = runpy.run_path(
        str(Path(__file__).parents[2] / "examples/robust_regression.py"), run_name="__main__"
    )
    assert "robust" in capsys.readouterr().out
    plain, robust = example["compare"](seed=1).values()
    assert robust["as in training"] < plain["as in training"]
    assert robust["worst case"] > plain["worst case"] + 0.5
    assert robust["minority at 50%"] > plain["minority at 50%"] + 0.2
