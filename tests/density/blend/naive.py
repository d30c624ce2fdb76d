"""Blend's formulas, one row and one component at a time, with scipy and no precision matrix."""

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_t

from drsl_cli.density.blend.members import Members
from drsl_cli.density.blend.views import View


def random_members(sizes, width, rng):
    count = sum(sizes)
    factors = rng.normal(size=(count, width, width + 2))
    return Members(
        View(False, np.array([[0.0], [1.0], [0.0], [1.0]]).repeat(width, axis=1), np.zeros(width, bool)),
        np.array(sizes),
        rng.integers(3, 12, len(sizes)).repeat(sizes).astype(float),
        np.concatenate([rng.dirichlet(np.full(size, 3)) for size in sizes]),
        rng.normal(size=(count, width)),
        factors @ factors.transpose(0, 2, 1) / (width + 2),
        (),
    )


def component(members, k, row):
    """log(proportion * density), the weight, the filled row, and the gaps' conditional scatter."""
    seen, centre, scatter = ~np.isnan(row), members.centres[k], members.scatters[k]
    block, residual, dof = scatter[np.ix_(seen, seen)], row[seen] - centre[seen], members.dof[k]
    log = multivariate_t(centre[seen], block, dof).logpdf(row[seen]) if seen.any() else 0.0
    slopes = scatter[:, seen] @ np.linalg.inv(block)
    weight = (dof + seen.sum()) / (dof + residual @ np.linalg.solve(block, residual))
    return (
        np.log(members.proportions[k]) + log,
        weight,
        centre + slopes @ residual,
        scatter - slopes @ scatter[seen],
    )


def moments(members, rows, log_labels):
    count, width = members.centres.shape
    occupancy, products = np.zeros(count), np.zeros((count, width + 1, width + 1))
    masses = np.zeros_like(log_labels)
    for row, patterns, repeats in zip(rows.coordinates, rows.patterns, rows.counts, strict=True):
        parts = [component(members, k, row) for k in range(count)]
        terms = np.array([part[0] for part in parts]) + log_labels[patterns].sum(axis=0)
        own = np.split(terms, members.sizes.cumsum()[:-1])
        shares = repeats * np.exp(np.concatenate([part - logsumexp(part) for part in own]))
        occupancy += shares
        masses[patterns] += shares
        for k, (_, weight, filled, spread) in enumerate(parts):
            products[k] += shares[k] * weight * np.outer([*filled, 1], [*filled, 1])
            products[k, :width, :width] += shares[k] * spread
    return occupancy, products, masses
