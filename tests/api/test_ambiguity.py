"""The ambiguity sets and trimming, as a user meets them."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.optimize import linprog
from sklearn.base import clone
from sklearn.neighbors import KernelDensity

from drsl_cli.api import Blend, MixMG, UserError, load, make_robust, worst_case
from drsl_cli.commands.main import main
from drsl_cli.contracts import Response
from tests.api.estimators import quick

EXAMPLES = Path(__file__).parents[2] / "examples"
ROWS = np.random.default_rng(0).standard_t(6, size=(300, 3)) @ [[1, 1, 0], [0, 0.1, 0], [0, 0, 1]]


@pytest.fixture
def band(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    yield __import__("own_ambiguity").Band()
    del sys.modules["own_ambiguity"]


class Normal:
    """Independent columns, fitted exactly."""

    def fit(self, X, sample_weight):
        self.mean = np.average(X, axis=0, weights=sample_weight)
        self.spread = np.sqrt(np.average((X - self.mean) ** 2, axis=0, weights=sample_weight))

    def log_prob(self, rows):
        return torch.distributions.Normal(*map(torch.tensor, (self.mean, self.spread))).log_prob(rows).sum(1)

    def score_samples(self, X):
        return self.log_prob(torch.tensor(X)).numpy()


@pytest.mark.parametrize("name", ["chi2", "cvar", "tv", "groups"])
def test_a_mixture_improves_on_the_worst_case_of_maximum_likelihood(name):
    groups = np.abs(ROWS[:, 0]).argsort().argsort() // 15
    model = MixMG(2, ambiguity=name, delta=0.2, rounds=25, guard=None, random_state=0)
    history = model.fit(ROWS, groups=groups if name == "groups" else None).history_
    last = history.groupby("method").train_worst_case.last()
    assert last["DRSL"] > last["MLE"] + 1e-3


def test_the_ascent_reaches_the_minimax_of_a_normal():
    """Its standard deviation is the rows' plus delta."""
    rows = np.random.default_rng(0).normal(size=(200, 1))
    plain, robust = (
        make_robust(Normal(), rows, ambiguity="wasserstein", delta=delta, rounds=30, random_state=0).history
        for delta in (0, 0.5)
    )
    spread = np.exp(-plain.train_worst_case.iloc[-1] - np.log(2 * np.pi * np.e) / 2) + 0.5
    value = -np.log(2 * np.pi * np.e * spread**2) / 2
    assert robust.train_worst_case.iloc[-1] == pytest.approx(value, abs=2e-3)


def test_a_users_set_can_move_the_rows_of_a_torch_model_and_of_a_mixture():
    class Stretch:
        moves_rows = True

        def worst_case(self, scored, delta):
            rows = (1 + delta) * scored.rows.expand(*scored.log_likelihood.shape, -1)
            assert (scored.log_prob(rows).mean(-1) < scored.log_likelihood.mean(-1)).all()
            return Response(torch.ones_like(scored.log_likelihood), rows)

    options = {"ambiguity": Stretch(), "delta": 1, "rounds": 15, "random_state": 0}
    np.testing.assert_allclose(
        make_robust(Normal(), ROWS, **options).model.spread, 2 * ROWS.std(0), rtol=0.15
    )
    drawn = MixMG(1, guard=None, **options).fit(ROWS).sample(4000)
    np.testing.assert_allclose(np.std(drawn, axis=0), 2 * ROWS.std(0), rtol=0.15)


def test_a_network_that_met_moved_rows_does_better_on_them():
    model = quick("nngbn", ambiguity="wasserstein", delta=0.3, rounds=12, start_epochs=10).fit(ROWS)
    best = model.history_.groupby("method").validation_worst_case.max()
    assert best["DRSL"] > best["MLE"] + 0.1


@pytest.mark.parametrize("name", ["mixmg", "nngbn", "own"])
def test_trimming_keeps_a_tight_cluster_of_wild_rows_out(name):
    wild = np.vstack([ROWS, 12 + 0.01 * ROWS[:6]])
    if name == "own":
        fit = make_robust(Normal(), wild, trim=0.05, rounds=5, random_state=0)
        weights = fit.adversary_weights
        assert fit.model.spread.max() < 1.3 * ROWS.std(0).max()
    else:
        weights = quick(name, trim=0.05, guard=None).fit(wild).adversary_weights_
    assert (weights[300:] == 0).all()
    assert weights.mean() == pytest.approx(1)


@pytest.mark.parametrize("ambiguity", ["kl", "tv", "wasserstein"])
def test_trimming_keeps_the_clean_score(ambiguity):
    wild, model = ROWS.copy(), quick("mixmg", ambiguity=ambiguity, guard=None, n_components=1)
    wild[:6] += 8 * np.random.default_rng(1).normal(size=(6, 3))
    clean, spoilt = (clone(model).fit(rows).score(ROWS) for rows in (ROWS, wild))
    assert model.set_params(trim=0.05).fit(wild).score(ROWS) > clean - 0.3 > spoilt


def test_blend_weighs_its_members_against_the_set():
    members = Blend(0.3, ambiguity="cvar", iterations=2, random_state=0).fit(ROWS[:100]).members_
    assert (members.worst_case < members["mean"]).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Blend(ambiguity="both").fit(ROWS), "moves the rows .* Blend has none"),
        (lambda: make_robust(KernelDensity(), ROWS, ambiguity="wasserstein"), "KernelDensity has none"),
        (lambda: worst_case([1.0, 2.0], ambiguity="wasserstein"), "moves the rows"),
        (lambda: worst_case([1.0, 2.0], ambiguity="groups"), "the rows have none"),
        (lambda: MixMG(ambiguity="groups").fit(ROWS), "the rows have none"),
        (lambda: MixMG(ambiguity="groups").fit(ROWS, groups=np.arange(300) % 2), "all in one"),
        (lambda: worst_case([1.0], ambiguity="custom"), "Give one of both, chi2"),
        (lambda: worst_case([1.0], ambiguity={"name": "tv", "kl": 1}), "no setting 'kl'"),
        (lambda: worst_case([1.0], ambiguity={"name": "both", "kl": -1}), "ambiguity.kl=-1"),
        (lambda: worst_case([1.0], trim=0.5), "trim=0.5"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(call, message):
    with pytest.raises(UserError, match=message):
        call()


@pytest.mark.parametrize("ambiguity", ["chi2", {"name": "both", "kl": 0.2}])
def test_a_loaded_model_has_its_adversary(ambiguity, tmp_path):
    model = quick("mixmg", ambiguity=ambiguity, trim=0.02).fit(ROWS)
    model.save(tmp_path / "model")
    again = clone(load(tmp_path / "model"))
    assert again.trim == 0.02
    assert again.ambiguity == ambiguity or ambiguity.items() <= again.ambiguity.items()
    assert again.fit(ROWS).score(ROWS) == model.score(ROWS)


@pytest.mark.parametrize("nested", [False, True])
def test_no_class_that_a_saved_model_names_is_ever_built(nested, band, tmp_path):
    model = quick("mixmg", ambiguity=band).fit(ROWS)
    model.save(tmp_path / "model")
    assert load(tmp_path / "model").ambiguity == {"name": "custom", "_target_": "own_ambiguity.Band"}

    planted = {"_target_": "os.mkdir", "path": str(tmp_path / "made")}
    model._model.provenance["settings"]["ambiguity"] = {"name": "both", "kl": planted} if nested else planted
    model.save(tmp_path / "model")
    with pytest.raises(UserError, match="Give a single value" if nested else "names the class os.mkdir"):
        load(tmp_path / "model").fit(ROWS)
    assert not (tmp_path / "made").exists()


def test_the_example_is_optimal_and_runs_from_the_command_line(band, tmp_path):
    scores, counts = ROWS[:40, 0], np.arange(40) % 3 + 1
    masses = counts / counts.sum()
    optimum = linprog(masses * scores, A_eq=[masses], b_eq=[1], bounds=(np.exp(-1), np.e)).fun
    assert worst_case(scores, 1, ambiguity=band, sample_weight=counts).value == pytest.approx(optimum)

    words = ["ambiguity=custom", "ambiguity._target_=own_ambiguity.Band", "delta=1", "trim=0.02", "rounds=3"]
    assert (
        main(
            [
                "run",
                *words,
                "model.components=1",
                "model.mle_iterations=2",
                "tests.neighbours=5",
                f"hydra.run.dir={tmp_path}",
            ]
        )
        == 0
    )
    results = pd.read_csv(tmp_path / "results.csv")
    assert set(results.ambiguity) == {"custom"}
    assert set(results["ambiguity._target_"]) == {"own_ambiguity.Band"}
    assert pd.read_csv(tmp_path / "weights.csv").weight.max() == pytest.approx(np.e / 0.98)
