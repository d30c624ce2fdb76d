"""Both solvers against cvxpy, on the objectives as the paper writes them."""

import cvxpy as cp
import numpy as np
import pytest
import torch
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from drsl_cli.errors import UserError
from drsl_cli.network.regression import kl, lbfgs, reg
from drsl_cli.network.regression.encoding import Encoding
from drsl_cli.network.regression.kl import fit_kl
from drsl_cli.network.regression.reg import fit_reg
from tests.network.regression.regressions import chain, node_problems, table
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
    for inputs, outputs, owner, found in node_problems(data, fit_reg(Encoding(data), lambda_).numpy()):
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
    for inputs, outputs, _, found in node_problems(data, fit_kl(Encoding(data), epsilon).numpy()):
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
    for inputs, outputs, _, found in node_problems(CHAIN, fit_kl(Encoding(CHAIN), 0).numpy()):
        np.testing.assert_allclose(found, np.linalg.lstsq(inputs, outputs)[0], atol=1e-5)


def test_kl_does_not_depend_on_which_nodes_share_a_block(monkeypatch):
    together = fit_kl(Encoding(CHAIN), 1)
    monkeypatch.setattr(kl, "BLOCK_COLUMNS", 2)
    torch.testing.assert_close(fit_kl(Encoding(CHAIN), 1), together, atol=1e-3, rtol=0)


def test_kl_refuses_too_many_cells(monkeypatch):
    monkeypatch.setattr(kl, "MAX_CELLS", 100)
    with pytest.raises(UserError, match="at most 100 cells"):
        fit_kl(Encoding(CHAIN), 1)


@pytest.mark.parametrize(
    ("fit", "module", "limit"), [(fit_kl, lbfgs, "MAX_EVALUATIONS"), (fit_reg, reg, "MAX_ITERATIONS")]
)
def test_a_solver_that_stops_early_says_so(fit, module, limit, monkeypatch, caplog):
    monkeypatch.setattr(module, limit, 1)
    fit(Encoding(CHAIN), 5)
    assert "has not converged" in caplog.text


@pytest.mark.cuda
@pytest.mark.parametrize(("fit", "strength"), [(fit_kl, 1), (fit_reg, 0.01)])
def test_cuda_agrees_with_the_cpu(fit, strength):
    on_gpu = fit(Encoding(CHAIN, device="cuda"), strength)
    assert on_gpu.is_cuda
    torch.testing.assert_close(on_gpu.cpu(), fit(Encoding(CHAIN), strength), atol=1e-4, rtol=0)
