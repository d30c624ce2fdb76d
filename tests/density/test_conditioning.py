import numpy as np
import pytest

from drsl_cli.density.conditioning import conditionals


@pytest.mark.parametrize("width", [1, 2, 6])
def test_conditioning_agrees_with_the_formulas_in_the_covariance(width):
    rng = np.random.default_rng(0)
    factors, means = rng.normal(size=(3, width, width + 2)), rng.normal(size=(3, width))
    covariances = factors @ factors.swapaxes(1, 2)
    precisions = np.linalg.inv(covariances)
    rows = np.where(rng.random((40, width)) < 0.4, np.nan, rng.normal(size=(40, width)))

    def marginal(k, row, seen):
        block, residual = covariances[k][np.ix_(seen, seen)], (row - means[k])[seen]
        log_pivot = np.linalg.slogdet(block)[1] - np.linalg.slogdet(covariances[k])[1]
        return pytest.approx((residual @ np.linalg.solve(block, residual), log_pivot), abs=1e-9)

    answered = []
    for batch, given in conditionals(means, precisions, rows):
        answered += batch.tolist()
        falls, rises = given.without_each(precisions)
        distances, log_pivots = given.distances[..., None] - falls, given.log_pivots[..., None] + rises
        for k, at in np.ndindex(given.distances.shape):
            row, covariance, roots = rows[batch[at]], covariances[k], given.roots[k, at]
            seen = ~np.isnan(row)
            slopes = covariance[~seen][:, seen] @ np.linalg.inv(covariance[np.ix_(seen, seen)])
            np.testing.assert_allclose(given.means[k, at], means[k, ~seen] + slopes @ (row - means[k])[seen])
            np.testing.assert_allclose(
                roots @ roots.T, (covariance[~seen] - slopes @ covariance[seen])[:, ~seen]
            )
            assert (given.distances[k, at], given.log_pivots[k, at]) == marginal(k, row, seen)
            for column in np.flatnonzero(seen):
                rest = seen & (np.arange(width) != column)
                assert (distances[k, at, column], log_pivots[k, at, column]) == marginal(k, row, rest)
    assert sorted(answered) == list(range(len(rows)))
