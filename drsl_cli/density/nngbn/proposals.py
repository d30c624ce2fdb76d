"""Draws of the missing cells of x from the mixture over x, given the cells that are there."""

import math

import numpy as np
import torch
from scipy.special import log_softmax
from torch import Tensor

from drsl_cli.density.mixture.answers import MixtureAnswers
from drsl_cli.density.mixture.model import Mixture

DRAWS = 256
"""For each row and each component."""


def normal_points(width: int, count: int, generator: torch.Generator) -> Tensor:
    """Evenly spread standard normal points (count, width)."""
    seed = int(torch.randint(2**31, (), generator=generator))
    uniform = torch.quasirandom.SobolEngine(width, scramble=True, seed=seed).draw(count, dtype=torch.float64)
    return torch.special.ndtri(uniform.clamp(1e-9, 1 - 1e-9))


def answers_of(mixture: Mixture) -> MixtureAnswers:
    return MixtureAnswers(*(part.cpu().numpy() for part in mixture.tensors().values()))


def complete(mixture: Mixture, x: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    """Completions (n, K · points, width) of rows with NaN in them, and the log of each one's probability."""
    rows, noise, size = x.cpu().numpy(), points.cpu().numpy().T, len(mixture.means)
    draws, log_weights = np.tile(rows[:, None, :, None], (1, size, 1, len(points))), np.empty((len(x), size))
    with np.errstate(all="ignore"):  # A row that overflows gets NaN, which the model takes for impossible.
        for batch, given, terms in answers_of(mixture).conditionals(rows):
            columns, log_weights[batch] = given.columns[0], log_softmax(terms, 0).T - math.log(len(points))
            gaps = given.means[..., None] + given.roots @ noise[columns]
            draws[batch[:, None], :, columns] = gaps.transpose(1, 2, 0, 3)
    return x.new_tensor(draws).mT.flatten(1, 2), x.new_tensor(log_weights).repeat_interleave(len(points), 1)
