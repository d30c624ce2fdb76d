"""Both solvers against cvxpy, on the objectives as the paper writes them."""

import cvxpy as cp
import numpy as np
import pytest
import torch
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from drsl_cli.errors import UserError
from drsl_cli.network.regression import encoding, kl, lbfgs, reg
from tests.network.regression.regressions import chain, coefficients_of, node_problems, table
from tests.network.samples import compact

CHAIN = chain([2, 3, 4, 2], 60)
TABLES = {
    "chain": CHAIN,
    "independent": chain([2, 2, 3], 60, copying=0),
    "duplicate column": table(CHAIN.codes[:, [0, 1, 1, 2]]),
    "fewer rows than columns": compact(chain([4, 4, 4, 4], 9)),
}


@pytest.mark.parametrize("lambda_", [0, 0.01, 0.2])
@pytest.mark.parametrize("name", TABLES)
def test_reg_reaches_the_optimum(name, lambda_):
    data = TABLES[name]
    for inputs, outputs, owner, found in node_problems(
        data, coefficients_of(reg.Reg(penalty=lambda_), data).numpy()
    ):
        w = cp.Variable(found.shape)
        penalty = sum(cp.norm(w[owner == variable], "fro") for variable in set(owner))
        objective = cp.sum_squares(outputs - inputs @ w) / (2 * len(inputs)) + lambda_ * penalty
        best = cp.Problem(cp.Minimize(objective)).solve(solver=cp.CLARABEL)
        w.value = found
        assert objective.value == pytest.approx(best, abs=1e-6)


def kl_objective(losses, radius):
    def at(log_gamma):
        gamma = np.exp(log_gamma)
        return gamma * (logsumexp(losses / gamma) - np.log(len(losses)) + radius)

    return minimize_scalar(at, bounds=(-25, 10), options={"xatol": 1e-10}).fun


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("epsilon", [0.1, 1, 20])
@pytest.mark.parametrize("name", TABLES)
def test_kl_reaches_the_optimum(name, epsilon):
    data = TABLES[name]
    rows = len(data.codes)
    for inputs, outputs, _, found in node_problems(
        data, coefficients_of(kl.KL(epsilon=epsilon), data).numpy()
    ):
        w, gamma, level = cp.Variable(found.shape), cp.Variable(nonneg=True), cp.Variable()
        losses, tilted = cp.Variable(rows), cp.Variable(rows)
        constraints = [
            losses >= cp.sum(cp.square(outputs - inputs @ w), axis=1) / 2,
            cp.ExpCone(losses - level, gamma * np.ones(rows), tilted),
            cp.sum(tilted) / rows <= gamma,
        ]
        best = cp.Problem(cp.Minimize(level + gamma * epsilon / rows), constraints).solve(solver=cp.CLARABEL)
        ours = kl_objective(np.square(outputs - inputs @ found).sum(axis=1) / 2, epsilon / rows)
        assert ours == pytest.approx(best, abs=1e-5)


def test_kl_with_no_budget_is_least_squares():
    for inputs, outputs, _, found in node_problems(CHAIN, coefficients_of(kl.KL(epsilon=0), CHAIN).numpy()):
        np.testing.assert_allclose(found, np.linalg.lstsq(inputs, outputs)[0], atol=1e-5)


def test_kl_does_not_depend_on_which_nodes_share_a_block(monkeypatch):
    together = coefficients_of(kl.KL(epsilon=1), CHAIN)
    monkeypatch.setattr(encoding, "BLOCK_COLUMNS", 2)
    torch.testing.assert_close(coefficients_of(kl.KL(epsilon=1), CHAIN), together, atol=1e-3, rtol=0)


def test_kl_refuses_too_many_cells(monkeypatch):
    monkeypatch.setattr(kl, "MAX_CELLS", 100)
    with pytest.raises(UserError, match="at most 100 cells"):
        coefficients_of(kl.KL(epsilon=1), CHAIN)


@pytest.mark.parametrize(
    ("learner", "module", "limit"),
    [(kl.KL(epsilon=5), lbfgs, "MAX_EVALUATIONS"), (reg.Reg(penalty=5), reg, "MAX_ITERATIONS")],
)
def test_a_solver_that_stops_early_says_so(learner, module, limit, monkeypatch, caplog):
    monkeypatch.setattr(module, limit, 1)
    coefficients_of(learner, CHAIN)
    assert "has not converged" in caplog.text


@pytest.mark.cuda
@pytest.mark.parametrize("learner", [kl.KL(epsilon=1), reg.Reg(penalty=0.01)])
def test_cuda_agrees_with_the_cpu(learner):
    on_gpu = coefficients_of(learner, CHAIN, device="cuda")
    assert on_gpu.is_cuda
    torch.testing.assert_close(on_gpu.cpu(), coefficients_of(learner, CHAIN), atol=1e-4, rtol=0)
