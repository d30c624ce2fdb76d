"""Reg, the group lasso: for each node, minimise mean loss + lambda * (sum of the blocks' Frobenius norms)."""

import logging
import math

import torch

from drsl_cli.monitor import Progress, no_progress
from drsl_cli.network.regression.encoding import Encoding, NodeBlock, Warn, node_blocks, node_sums

log = logging.getLogger(__name__)

TOLERANCE = 1e-6
MAX_ITERATIONS = 5000
CHECK_EVERY = 10
RELAXATION = 1.7


def fit_reg(
    encoding: Encoding, lambda_: float, progress: Progress = no_progress, warn: Warn = log.warning
) -> torch.Tensor:
    """The coefficients, by ADMM. With no intercept, the Gram matrix is ill-conditioned for gradient steps."""
    # The iterations are fewest near this rho, for lambda from 0.001 to 0.1 on the benchmark networks.
    rho = max(1.5 * math.sqrt(lambda_), 1e-7)
    coefficients = encoding.zeros(encoding.width, encoding.width)
    for block in node_blocks(encoding, ridge=rho):
        coefficients[:, block.columns] = _admm(encoding, block, lambda_, rho, warn)
        progress("Reg", block.nodes.stop, len(encoding.sizes))
    return coefficients


def _admm(encoding: Encoding, block: NodeBlock, lambda_: float, rho: float, warn: Warn) -> torch.Tensor:
    ridge_solution = block.ridge_solution()
    sparse, dual = torch.zeros_like(ridge_solution), torch.zeros_like(ridge_solution)
    for iteration in range(1, MAX_ITERATIONS + 1):
        dense = ridge_solution.add(block.solve(sparse - dual), alpha=rho)
        dual += sparse.lerp(dense, RELAXATION)
        previous, sparse = sparse, _shrink(encoding, block, dual, lambda_ / rho)
        dual -= sparse
        if iteration % CHECK_EVERY == 0:
            errors = (dense - sparse).abs().max(), rho * (sparse - previous).abs().max()
            if max(errors) < TOLERANCE:
                return sparse
    warn(f"Reg has not converged after {MAX_ITERATIONS} iterations; its scores are approximate.")
    return sparse


def _shrink(encoding: Encoding, block: NodeBlock, values: torch.Tensor, amount: float) -> torch.Tensor:
    """Take `amount` off each block's norm, stopping at zero."""
    norms = node_sums(node_sums(values.square(), encoding.widths, 0), block.widths, 1).sqrt()
    kept = (1 - amount / norms.clamp_min(1e-300)).clamp_min(0)
    return values * kept[:, block.owners][encoding.owners]
