"""Small seeded problems for the density tests."""

import numpy as np
import torch
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from drsl_cli.density.mixture.model import Mixture
from drsl_cli.dro.protocols import Sample


def random_mixture(size, width, seed=0, spread=2.0):
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(size, width, width)) / np.sqrt(width)
    covariances = roots @ roots.transpose(0, 2, 1) + 0.2 * np.eye(width)
    parts = rng.dirichlet(np.full(size, 5.0)), spread * rng.normal(size=(size, width)), covariances
    return Mixture(*map(torch.tensor, parts))


def generator(seed=0):
    return torch.Generator().manual_seed(seed)


def clustered(count=300, width=3, seed=0):
    """Training and validation rows from one mixture."""
    rows = random_mixture(3, width, seed).sample(count + count // 3, generator(seed))
    return Sample(rows[:count]), Sample(rows[count:])


def component_log_densities(mixture, rows):
    pairs = zip(mixture.means.numpy(), mixture.covariances.numpy(), strict=True)
    return np.array([np.atleast_1d(multivariate_normal(*pair).logpdf(rows)) for pair in pairs])


def scipy_log_prob(mixture, rows):
    return logsumexp(component_log_densities(mixture, rows), b=mixture.proportions.numpy()[:, None], axis=0)
