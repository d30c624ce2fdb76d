import numpy as np

from drsl_cli.models.imputing.tilts import Evidence, draw_coefficients


def coefficients(truth, x, precisions, rng, count=200):
    """Of a tilt of the standard normal distribution, by the value times (1, x)."""
    values = np.column_stack([truth, rng.standard_normal((len(x), 12))])[..., None].astype(np.float32)
    design = np.column_stack([np.ones(len(x)), x]).astype(np.float32)
    evidence = Evidence(np.arange(len(x)), design, values, np.array(precisions)[:, None], 1.0)
    return draw_coefficients([evidence], rng.standard_exponential((len(x), count)), rng)[0][:, 0]


def test_the_tilts_of_a_normal_distribution_are_the_posterior_of_a_linear_regression():
    rng = np.random.default_rng(0)
    x, noise = rng.standard_normal((2, 900))
    truth = 0.4 + 0.3 * x + noise
    found = coefficients(truth, x, [1.0, 1.0], rng)
    np.testing.assert_allclose(found.mean(axis=1), np.polyfit(x, truth, 1)[::-1], atol=0.05)
    # Twelve draws stand in for the whole distribution, which costs a little precision.
    np.testing.assert_allclose(found.std(axis=1), 1.1 / np.sqrt(900), rtol=0.2)


def test_with_no_trial_the_tilts_are_drawn_from_the_prior():
    found = coefficients(np.empty(0), np.empty(0), [25.0, np.inf], np.random.default_rng(0))
    np.testing.assert_allclose([found[0].mean(), found[0].std()], [0, 0.2], atol=0.04)
    assert not found[1].any()
