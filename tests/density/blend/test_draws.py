import numpy as np

from drsl_cli.density.blend.answers.draws import draw_components
from drsl_cli.monitor import no_progress
from tests.density.blend.samples import fitted, shop


def test_runs_of_equal_rows_each_draw_from_their_own_posterior():
    fit, rows = fitted(shop(200, gaps=0.2), iterations=3)
    ensemble, lengths = fit.distribution.ensemble, [4000, 1, 4000, 1, 4000]
    drawn = draw_components(ensemble, rows[:5].repeat(lengths, axis=0), np.random.default_rng(0), no_progress)
    posteriors = ensemble.overall(ensemble.read(rows[:5]).terms)[1]
    for own, posterior in zip(np.split(drawn, np.cumsum(lengths))[:5:2], posteriors[::2], strict=True):
        np.testing.assert_allclose(np.bincount(own, minlength=len(posterior)) / 4000, posterior, atol=0.03)
