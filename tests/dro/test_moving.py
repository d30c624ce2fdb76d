"""Moving the rows: the closed form, the ascent, the attack and the certificate."""

import math

import numpy as np
import pytest
import torch
from scipy.optimize import minimize, minimize_scalar

from drsl_cli.api.parameters import ambiguity_values
from drsl_cli.density.guard import Guarded, widen
from drsl_cli.density.mixture.learners import learner_against
from drsl_cli.density.mixture.model import Mixture
from drsl_cli.density.settings import EMSettings, MixMGRecipe
from drsl_cli.dro.moving import attack, certificate
from drsl_cli.dro.own_model import OwnModel
from drsl_cli.dro.protocols import Sample
from drsl_cli.dro.settings import AdversarySettings
from drsl_cli.errors import UserError
from tests.density.samples import clustered, generator, random_mixture


def adversary(name, delta):
    return AdversarySettings(delta=delta, ambiguity=ambiguity_values(name)).adversary()


def worst_gaussian_score(rows, mean, covariance, delta):
    """By a general solver, over the moves of all the rows."""
    precision, budget = np.linalg.inv(covariance), delta**2 * rows.size

    def score(moves):
        errors = rows + moves.reshape(rows.shape) - mean
        return -np.sum(errors @ precision * errors) / 2 / len(rows), -(errors @ precision).ravel() / len(rows)

    within = {"type": "ineq", "fun": lambda moves: budget - moves @ moves, "jac": lambda moves: -2 * moves}
    found = minimize(score, np.zeros(rows.size), jac=True, method="SLSQP", constraints=within, tol=1e-13)
    return found.fun - np.linalg.slogdet(2 * math.pi * covariance)[1] / 2


@pytest.mark.parametrize("delta", [0.1, 0.6])
def test_the_step_for_one_gaussian_is_the_numerical_minimax(delta):
    rows = np.random.default_rng(0).normal(size=(6, 2)) @ [[1, 0.8], [0, 0.4]]

    def gaussian(free):
        root = np.array([[math.exp(free[2]), 0], [free[3], math.exp(free[4])]])
        return free[:2], root @ root.T

    best = minimize(lambda free: -worst_gaussian_score(rows, *gaussian(free), delta), np.zeros(5), tol=1e-5)
    train, recipe = Sample(torch.from_numpy(rows)), MixMGRecipe(em=EMSettings(covariance_floor=1e-12))
    ours = learner_against(
        adversary("wasserstein", delta), train, [random_mixture(1, 2)], recipe, robust=True
    )
    ours.iterate(None, 1)
    fitted = ours.export(0)

    np.testing.assert_allclose(fitted.means[0], gaussian(best.x)[0], atol=1e-3)
    np.testing.assert_allclose(fitted.covariances[0], gaussian(best.x)[1], atol=2e-3)
    # For one Gaussian the certificate is exact, and the attack nears it.
    assert ours.moved_log_likelihood(train).mean().item() == pytest.approx(-best.fun, abs=1e-6)
    assert certificate(fitted, train.rows, delta).mean().item() == pytest.approx(-best.fun, abs=1e-6)
    assert attack(fitted, train.rows, delta).mean().item() == pytest.approx(-best.fun, abs=1e-2)


def test_em_raises_each_mixtures_certificate_and_a_count_acts_as_copies():
    rows, counts = clustered(80)[0].rows, torch.arange(80) % 3 + 1
    starts, ours = [random_mixture(size, 3, seed=size) for size in (2, 4)], adversary("wasserstein", 0.3)
    merged, repeated = Sample(rows, counts), Sample(rows.repeat_interleave(counts, 0))
    first, second = (
        learner_against(ours, own, starts, MixMGRecipe(), robust=True) for own in (merged, repeated)
    )
    values = []
    for _ in range(6):
        first.iterate(None, 1)
        second.iterate(None, 1)
        values.append(second.moved_log_likelihood(repeated).mean(1))
    assert (torch.stack(values).diff(dim=0) > -1e-6).all()
    torch.testing.assert_close(first.export(1).covariances, second.export(1).covariances)
    assert certificate(second.export(1), repeated.rows, 0.3).mean() >= values[-1][1] - 1e-6


@pytest.mark.parametrize("guarded", [False, True])
@pytest.mark.parametrize(("seed", "delta"), [(0, 0.03), (1, 0.3), (2, 2.0)])
def test_no_attack_gets_under_the_certificate(seed, delta, guarded):
    mixture = random_mixture(3, 3, seed)
    mixture.covariances[0] *= 0.01
    rows = mixture.sample(30, generator(seed))
    density = Guarded(mixture, widen(mixture), 0.05) if guarded else mixture
    floor, found = certificate(density, rows, delta).mean(), attack(density, rows, delta).mean()

    # Other attacks: everything on one row, and random moves of many lengths.
    moves = torch.randn(300, 30, 3, generator=generator(), dtype=torch.float64)
    moves[:150] *= torch.eye(30).repeat(5, 1)[..., None]
    moves *= delta / moves.square().mean((1, 2), keepdim=True).sqrt()
    others = density.log_prob((rows + moves).view(-1, 3)).view(300, 30).mean(1)
    assert floor <= found <= others.min() < density.log_prob(rows).mean()


def test_the_envelope_of_one_gaussian_is_its_least_value():
    gaussian = Mixture(*(torch.tensor(part).double() for part in ([1.0], [[0.5]], [[[0.25]]])))
    row, price = torch.tensor([[1.5]]).double(), torch.tensor(9.0).double()
    least = minimize_scalar(lambda z: gaussian.log_prob(row.new_tensor([[z]])).item() + 4.5 * (z - 1.5) ** 2)
    assert gaussian.lower_envelope(row, price).item() == pytest.approx(least.fun)
    assert gaussian.lower_envelope(row, price / 3).item() == -math.inf


def test_the_attack_leaves_the_ridge_of_a_constant_column():
    variances = torch.tensor([1.0, 1e-4]).double()
    gaussian = Mixture(torch.ones(1).double(), torch.zeros(1, 2).double(), variances.diag()[None])
    rows = torch.tensor([[-1.0, 0], [1, 0]]).double()
    loss = (gaussian.log_prob(rows) - attack(gaussian, rows, 0.1)).mean().item()
    assert loss == pytest.approx(2 * 0.1**2 / 1e-4 / 2, rel=1e-2)


@pytest.mark.parametrize("name", ["wasserstein", "both"])
def test_the_ascent_keeps_within_the_radius_and_the_reach(name):
    mixture, counts = random_mixture(2, 3), torch.arange(60) % 3 + 1.0
    sample = Sample(mixture.sample(60, generator()), counts)
    sample.rows[0] += 30
    ours, scores = adversary(name, 0.2), mixture.log_prob(sample.rows)
    (weights, value), moved = ours.respond_to(scores, sample, mixture.differentiable_log_prob)

    costs = (moved - sample.rows).square().mean(1)
    assert 0.99 * 0.2**2 < np.average(costs, weights=weights * counts) <= 0.2**2 + 1e-12
    assert costs.max() <= (3 * 0.2) ** 2 + 1e-12
    assert value.item() == pytest.approx(np.average(mixture.log_prob(moved), weights=weights * counts))
    assert ours.value(mixture, sample) == value < ours.respond(scores, counts).value


def test_a_density_without_gradients_is_neither_attacked_nor_certified():
    class Flat:
        def score_samples(self, X):
            return np.zeros(len(X))

    density, rows = OwnModel(Flat()), torch.zeros(3, 2).double()
    assert attack(density, rows, 0.1) is certificate(density, rows, 0.1) is None
    assert adversary("chi2", 0.1).value(density, Sample(rows)) == 0
    with pytest.raises(UserError, match="moves the rows"):
        adversary("wasserstein", 0.1).value(density, Sample(rows))
