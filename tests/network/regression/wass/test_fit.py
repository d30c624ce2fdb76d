import itertools
from contextlib import ExitStack

import cvxpy as cp
import numpy as np
import pytest
import torch

from drsl_cli.errors import UserError
from drsl_cli.network.regression.wass.fit import Wass
from drsl_cli.network.settings import SkeletonRecipe
from tests.cuda.waiting import no_waiting
from tests.network.regression.regressions import chain, coefficients_of, encode, node_problems, owners

DATA = chain([2, 3, 2], 80)
AUTHORS = {"start": "uniform", "steps": 200, "batch": 500, "rate": 1, "decay": False, "search": "greedy"}


def fit(data=DATA, epsilon=1, seed=0, device="cpu", **recipe):
    return coefficients_of(Wass(epsilon=epsilon, recipe=SkeletonRecipe(**recipe)), data, device, seed=seed)


def joint_states_and_distances():
    joint = encode(list(itertools.product(*map(range, DATA.sizes))), DATA.sizes)
    return joint, np.abs(encode(DATA.codes, DATA.sizes)[:, None] - joint).sum(axis=-1)


@pytest.mark.parametrize(("search", "epsilon"), [("exact", 1), ("exact", 15), ("ascent", 1), ("greedy", 15)])
def test_the_repaired_optimiser_nears_the_optimum_of_a_general_solver(search, epsilon):
    joint, distances = joint_states_and_distances()
    coefficients = fit(epsilon=epsilon, search=search, starts="all").numpy()
    for node, (_, _, _, found) in enumerate(node_problems(DATA, coefficients)):
        own = owners(DATA.sizes) == node
        w, gamma, losses = cp.Variable(found.shape), cp.Variable(nonneg=True), cp.Variable((1, len(joint)))
        fits = losses[0] >= cp.sum(cp.square(joint[:, own] - joint[:, ~own] @ w), axis=1) / 2
        worst = cp.max(np.ones((80, 1)) @ losses - gamma * distances, axis=1)
        objective = cp.Minimize(gamma * epsilon / 80 + cp.sum(worst) / 80)
        best = cp.Problem(objective, [fits]).solve(solver=cp.CLARABEL)
        ours = cp.Problem(objective, [fits, w == found]).solve(solver=cp.CLARABEL)
        assert ours == pytest.approx(best, rel=2e-3)


def test_steps_are_those_of_autograd_and_torchs_adam():
    rng = np.random.default_rng(0)
    joint, distances = (torch.tensor(array).float() for array in joint_states_and_distances())
    owner = torch.tensor(owners(DATA.sizes))
    free = owner[:, None] != owner
    coefficients = (torch.tensor(rng.random((4, 4), np.float32)) * free).requires_grad_()
    gamma = torch.tensor(rng.random(3, np.float32), requires_grad=True)
    optimiser = torch.optim.Adam([coefficients, gamma], lr=0.03)
    for _ in range(5):
        optimiser.zero_grad()
        squares = (joint - joint @ (coefficients * free)).square()
        for node in range(3):
            worst = (squares[:, owner == node].sum(1) / 2 - gamma[node] * distances).amax(1)
            (gamma[node] / 80 + worst.mean()).backward(retain_graph=True)
        optimiser.step()
        gamma.data.clamp_(min=0)
    found = fit(start="uniform", steps=5, rate=0.03, decay=False, search="exact")
    torch.testing.assert_close(found.float(), coefficients.data, atol=1e-4, rtol=0)


def test_the_budget_is_spread_over_the_rows_of_a_batch():
    whole, in_batches = fit(epsilon=20), fit(epsilon=10, batch=40)
    assert (in_batches - whole).norm() < (in_batches - fit(epsilon=10)).norm() / 2


def test_the_authors_schedule_follows_its_seed():
    data = chain([2, 3, 2, 3], 700)
    assert torch.equal(fit(data, **AUTHORS), fit(data, **AUTHORS))
    assert not torch.equal(fit(data, **AUTHORS), fit(data, seed=1, **AUTHORS))


def test_exact_enumeration_refuses_a_large_network():
    with pytest.raises(UserError, match="at most 200,000 joint states"):
        fit(chain([2] * 70, 50), search="exact")


@pytest.mark.cuda
@pytest.mark.parametrize("search", ["greedy", "ascent", "exact"])
def test_cuda_agrees_with_the_cpu(search):
    """Over few steps: rounding soon sends two runs to different subgradients."""
    recipe = {"start": "uniform", "steps": 5, "rate": 0.03, "batch": 50, "search": search}
    on_gpu = fit(device="cuda", **recipe)
    assert on_gpu.is_cuda
    torch.testing.assert_close(on_gpu.cpu(), fit(**recipe), atol=1e-3, rtol=0)


@pytest.mark.cuda
@pytest.mark.parametrize("search", ["greedy", "ascent", "exact"])
def test_the_steps_never_wait_for_the_gpu(search):
    recipe, steps = SkeletonRecipe(steps=6, batch=20, search=search), []
    with ExitStack() as stack:

        def forbid_waiting_once_captured(stage, done, total):
            steps.append(done)
            if done == 2:
                stack.enter_context(no_waiting())

        coefficients_of(Wass(epsilon=1, recipe=recipe), DATA, "cuda", progress=forbid_waiting_once_captured)
    assert steps == [1, 2, 3, 4, 5, 6]
