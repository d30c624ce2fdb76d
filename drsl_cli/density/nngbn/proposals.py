"""Draws of the missing cells of x from the mixture over x, given the cells that are there."""

import math

import torch
from torch import Tensor

from drsl_cli.density.mixture.model import Mixture

DRAWS = 256
"""For each row and each component."""


def normal_points(width: int, count: int, generator: torch.Generator) -> Tensor:
    """Evenly spread standard normal points (count, width)."""
    seed = int(torch.randint(2**31, (), generator=generator))
    uniform = torch.quasirandom.SobolEngine(width, scramble=True, seed=seed).draw(count, dtype=torch.float64)
    return torch.special.ndtri(uniform.clamp(1e-9, 1 - 1e-9))


def complete(mixture: Mixture, x: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    """Completions (n, K · points, width) of rows with NaN in them, and the log of each one's probability."""
    missing = x.isnan()[:, None]
    factors = torch.linalg.cholesky(mixture.covariances)
    precisions = torch.cholesky_inverse(factors)
    # The identity stands in for the observed cells, so that all patterns of gaps have one shape.
    both_missing = missing[..., :, None] & missing[..., None, :]
    roots = torch.linalg.cholesky(torch.where(both_missing, precisions, torch.eye(x.shape[1]).to(x)))
    offsets = (x[:, None] - mixture.means).masked_fill(missing, 0.0)[..., None]
    offsets = offsets - torch.cholesky_solve((precisions @ offsets) * missing[..., None], roots)

    distances = (offsets.mT @ precisions @ offsets)[..., 0, 0]
    log_volumes = sum(matrix.diagonal(dim1=-2, dim2=-1).log().sum(-1) for matrix in (factors, roots))
    log_shares = (mixture.proportions.log() - distances / 2 - log_volumes).log_softmax(1) - math.log(
        len(points)
    )

    noise = torch.linalg.solve_triangular(roots.mT, points.T, upper=True) * missing[..., None]
    draws = (mixture.means[..., None] + offsets + noise).mT
    return draws.flatten(1, 2), log_shares.repeat_interleave(len(points), dim=1)
