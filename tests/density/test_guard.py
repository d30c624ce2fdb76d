import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from drsl_cli.density.answers import GuardedAnswers
from drsl_cli.density.guard import Guarded, add_guards, widen
from drsl_cli.density.mixture.answers import MixtureAnswers
from drsl_cli.density.mixture.model import Mixture
from tests.density.samples import clustered, generator, random_mixture, scipy_log_prob

BASE = random_mixture(2, 2, spread=0.5)
GUARDED = Guarded(BASE, widen(BASE), 0.05)


def as_one_mixture():
    blurs = [BASE.covariances + width**2 * torch.eye(2).double() for width in (0, 0.03, 0.1, 0.3, 1)]
    shares = torch.cat([share * BASE.proportions for share in (0.95, *[0.0125] * 4)])
    return Mixture(shares, BASE.means.repeat(5, 1), torch.cat(blurs))


def test_integrates_to_one():
    axis = torch.linspace(-15, 15, 301, dtype=torch.float64)
    assert GUARDED.log_prob(torch.cartesian_prod(axis, axis)).exp().sum().item() * 0.1**2 == pytest.approx(
        1, abs=1e-6
    )


def test_is_the_mixture_of_the_blurred_copies_and_costs_no_row_more_than_its_share():
    rows = 4 * torch.randn(500, 2, generator=generator(), dtype=torch.float64)
    np.testing.assert_allclose(GUARDED.log_prob(rows), scipy_log_prob(as_one_mixture(), rows.numpy()))
    assert (GUARDED.log_prob(rows) - BASE.log_prob(rows)).min() >= math.log(0.95)


def answers(mixture):
    return MixtureAnswers(*(tensor.numpy() for tensor in mixture.tensors().values()))


def test_answers_as_that_mixture_does():
    rows = np.array([[math.nan, 0.2], [7.0, math.nan], [math.nan, math.nan], [1.0, 2.0]])
    guarded, whole = GuardedAnswers(answers(BASE), answers(widen(BASE)), 0.05), as_one_mixture()
    for found, expected in zip(
        guarded.condition(rows, 0), whole.condition(torch.tensor(rows), generator()), strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_samples_come_from_the_fallback_as_often_as_its_share():
    far = Mixture(BASE.proportions, BASE.means + 100, BASE.covariances)
    draws = GuardedAnswers(answers(BASE), answers(far), 0.2).sample(20_000, np.random.default_rng(0))
    assert (draws[:, 0] > 50).mean() == pytest.approx(0.2, abs=0.01)


def test_a_model_that_is_no_mixture_falls_back_on_one_fitted_to_the_rows():
    train, validation = clustered(400, 2)
    useless = SimpleNamespace(log_prob=lambda rows: torch.full((len(rows),), -1e3).double())
    guarded = add_guards({"MLE": useless}, 0.5, train, validation, seed=0)["MLE+guard"]
    truth = random_mixture(3, 2).log_prob(validation.rows).mean()
    assert guarded.log_prob(validation.rows).mean() > truth + math.log(0.5) - 0.3
