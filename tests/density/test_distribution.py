"""MixMG's answers in the data's own units, on tables whose true answers are known."""

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import kstest

from drsl_cli.api import MixMG, load


def fitted(*columns):
    return MixMG([1, 3], rounds=3, device="cpu", random_state=0).fit(np.column_stack(columns))


def given(first):
    return np.column_stack([first, np.full(len(first), np.nan)])


def test_a_column_of_many_decades_is_log_normal_and_its_density_integrates(tmp_path):
    depth, noise = np.random.default_rng(0).normal(size=(2, 600))
    amount = np.exp(3 + 4 * depth + 0.5 * noise)
    fitted(depth, amount).save(tmp_path)
    model = load(tmp_path)._model.distribution
    logs = np.log(np.abs(model.sample(3000)[:, 1]))
    assert kstest(logs, "norm", (3, np.hypot(4, 0.5))).statistic < 0.06
    assert np.abs(np.log10(model.impute(given(depth))[:, 1] / amount)).max() < 1
    low, high = model.predict(given(depth), 1, [0.25, 0.75]).quantiles.T
    assert 0.45 < np.mean((low < amount) & (amount < high)) < 0.65
    steps, step = np.linspace(-70, 70, 4001, retstep=True)
    line = np.column_stack([np.full(len(steps), 0.3), 1e-12 * np.sinh(steps)])
    total = logsumexp(model.score(line), b=1e-12 * np.cosh(steps) * step)
    assert total == pytest.approx(model.score(given([0.3]))[0], abs=1e-6)


def test_the_guard_does_not_draw_a_row_beyond_the_range_back_to_the_mean():
    rng = np.random.default_rng(1)
    force, forces = rng.uniform(20, 60, 300), np.array([0.0, 70, 120])
    model = fitted(force, 400 + 7 * force + 4 * rng.normal(size=300))._model.distribution
    assert model.kind == "mixmg+guard"
    rows = given(forces)
    for answers in (model.predict(rows, 1).values, model.impute(rows)[:, 1], model.draw(rows)[:, 1]):
        np.testing.assert_allclose(answers, 400 + 7 * forces, rtol=0.05)
