import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from drsl_cli.density.mixture.model import Mixture
from tests.density.samples import generator, random_mixture, scipy_log_prob


@given(st.integers(0, 1000), st.integers(2, 6))
def test_marginals_are_the_mixtures_of_the_observed_blocks(seed, width):
    mixture = random_mixture(3, width, seed)
    rows = mixture.sample(12, generator(seed))
    rows[torch.rand(rows.shape, generator=generator(seed)) < 0.4] = math.nan

    log_prob, filled = mixture.condition(rows, generator())

    assert torch.equal(filled[~rows.isnan()], rows[~rows.isnan()])
    assert filled.isfinite().all()
    for row, found in zip(rows, log_prob, strict=True):
        seen = ~row.isnan()
        block = Mixture(mixture.proportions, mixture.means[:, seen], mixture.covariances[:, seen][:, :, seen])
        expected = scipy_log_prob(block, row[seen].numpy()).item() if seen.any() else 0
        assert found.item() == pytest.approx(expected, abs=1e-9)


def test_conditional_means_agree_with_quadrature():
    mixture = random_mixture(3, 4, seed=5, spread=0.7)
    axis = np.linspace(-12, 12, 241)
    grid = np.stack(np.meshgrid(axis, [0.3], axis, [-0.8]), axis=-1).reshape(-1, 4)
    masses = np.exp(scipy_log_prob(mixture, grid)) * 0.1**2

    log_prob, filled = mixture.condition(
        torch.tensor([[math.nan, 0.3, math.nan, -0.8]], dtype=torch.float64), generator()
    )

    assert log_prob.item() == pytest.approx(np.log(masses.sum()), abs=1e-7)
    np.testing.assert_allclose(filled[0], masses @ grid / masses.sum(), atol=1e-7)


def test_samples_have_the_mixtures_moments():
    mixture = random_mixture(3, 3)
    draws = mixture.sample(200_000, generator())
    second = mixture.covariances + mixture.means[:, :, None] * mixture.means[:, None]
    np.testing.assert_allclose(draws.mean(0), mixture.proportions @ mixture.means, atol=0.03)
    np.testing.assert_allclose(
        draws.T @ draws / len(draws), torch.tensordot(mixture.proportions, second, 1), atol=0.08
    )


def test_a_row_too_far_out_for_a_float_scores_minus_infinity():
    rows = torch.tensor([[1e200, 0.0, 0.0], [1e200, math.nan, 0.0]], dtype=torch.float64)
    log_prob, filled = random_mixture(2, 3).condition(rows, generator())
    assert log_prob.tolist() == [-math.inf, -math.inf]
    assert not filled.isnan().any()


@pytest.mark.parametrize(
    ("name", "damage"),
    [("proportions", lambda t: 2 * t), ("covariances", lambda t: -t), ("means", lambda t: t[:, :2])],
)
def test_tensors_that_are_no_mixture_are_refused(name, damage):
    tensors = random_mixture(2, 3).tensors()
    with pytest.raises(ValueError, match=r"mixture|covariance"):
        Mixture.from_tensors(tensors | {name: damage(tensors[name])})
