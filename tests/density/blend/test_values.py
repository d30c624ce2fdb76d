"""A blend's fills, intervals and samples on tables whose true answers are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import kstest

from drsl_cli.density.marginal import Marginal, possible_values
from tests.density.blend.samples import fitted


def model_of(**columns):
    return fitted(pd.DataFrame(columns), most=16, iterations=16)[0].distribution


def given(first):
    return np.column_stack([first, np.full(len(first), np.nan)])


@pytest.mark.parametrize("kind", ["positive", "negative", "with zeros"])
def test_a_column_of_many_decades_is_log_normal_in_samples_fills_and_intervals(kind):
    rng, sign = np.random.default_rng(0), -1 if kind == "negative" else 1
    depth, noise = rng.normal(size=(2, 900))
    amount = sign * np.exp(3 + 4 * depth + 0.5 * noise)
    zeros = rng.random(900) < 0.15 * (kind == "with zeros")
    model = model_of(depth=depth[:600], amount=np.where(zeros, 0, amount)[:600])
    samples = sign * model.sample(4000)[:, 1]
    assert samples.min() >= 0
    assert np.mean(samples == 0) == pytest.approx(zeros[:600].mean(), abs=0.02)
    assert kstest(np.log(samples[samples > 0]), "norm", (3, np.hypot(4, 0.5))).statistic < 0.06
    errors = np.log10(model.impute(given(depth[600:]))[:, 1] / amount[600:])
    assert np.mean(np.abs(errors) < 1) > 0.98
    low, high = model.predict(given(depth[600:]), 1, [0.25, 0.75]).quantiles.T
    truth = np.where(zeros, 0, amount)[600:]
    assert 0.4 < np.mean((low <= truth) & (truth <= high)) < 0.65


@pytest.mark.parametrize("decimals", [0, 2])
def test_answers_follow_a_relation_beyond_the_training_range(decimals):
    rng = np.random.default_rng(1)
    load = rng.uniform(20, 60, 300)
    model = model_of(load=load, sag=(400 + 7 * load + 4 * rng.normal(size=300)).round(decimals))
    loads = np.array([-10.0, 5, 70, 120, 2000])
    rows, truth = given(loads), 400 + 7 * loads
    found = model.predict(rows, 1, [0.025, 0.975])
    low, high = found.quantiles.T
    assert ((low < truth) & (truth < high)).all()
    draws = model.draw(rows.repeat(200, axis=0))[:, 1].reshape(-1, 200)
    for answers in (found.values, model.impute(rows)[:, 1], np.median(draws, axis=1)):
        np.testing.assert_allclose(answers, truth, rtol=0.1)


def test_growth_goes_on_being_exponential_beyond_the_training_range():
    rng, later = np.random.default_rng(1), np.array([7.0, 8.0])
    day = rng.uniform(1, 6, 300)
    model = model_of(day=day, cells=np.exp(0.5 * day + 0.05 * rng.normal(size=300)))
    np.testing.assert_allclose(model.impute(given(later))[:, 1], np.exp(0.5 * later), rtol=0.15)


def test_no_answer_copies_the_one_person_who_is_far_from_the_rest():
    rng = np.random.default_rng(2)
    years = np.append(55, rng.uniform(1, 40, 299))
    pay = np.append(2_345_678.9, 30_000 * np.exp(0.02 * years[1:] + 0.2 * rng.normal(size=299)))
    model, rows = model_of(years=years, pay=pay), given([55, 500, 0, -200])
    samples = model.sample(10_000)
    answers = samples, model.impute(rows)[:, 1], model.predict(rows, 1, [1e-4, 0.5, 1 - 1e-4]).quantiles
    assert not np.isin(np.concatenate([part.ravel() for part in answers]), np.append(pay, years)).any()
    assert len(np.unique(samples)) == samples.size
    assert samples.min() > 0
    assert np.mean(np.abs(samples[:, 1] / pay[0] - 1) < 0.1) < 0.001


def test_samples_pile_up_on_a_bound_only_as_the_rows_do():
    rng = np.random.default_rng(3)
    share, capped = rng.uniform(0, 1, 1000), rng.normal(50, 10, 1000).clip(max=70)
    samples = model_of(share=share, capped=capped).sample(10_000)
    assert 0 < samples[:, 0].min() < samples[:, 0].max() < 1
    assert samples[:, 1].max() == 70
    assert np.mean(samples[:, 1] == 70) == pytest.approx(np.mean(capped == 70), abs=0.006)


def test_a_rating_that_is_missing_at_random_is_not_drawn_as_its_observed_values_are():
    rng = np.random.default_rng(4)
    quality, noise = rng.normal(size=(2, 3000))
    price, rating = 0.8 * quality + 0.6 * noise, np.rint(5 + 1.5 * quality).clip(1, 10)
    seen = np.where(rng.random(3000) < expit(2 * price), np.nan, rating)
    drawn = model_of(price=price, rating=seen).draw(np.tile(np.column_stack([price, seen]), (3, 1)))[:, 1]
    assert set(drawn) <= set(range(1, 11))
    assert abs(drawn.mean() - rating.mean()) < 0.15 * abs(np.nanmean(seen) - rating.mean())


@pytest.mark.parametrize(
    ("cells", "name", "floor", "ceiling"),
    [
        ([0] + [*range(1, 10)] * 9 + [10], "liking", 0, 10),
        ([-3] + [*range(-2, 3)] * 9 + [3], "mood", -3, 3),
        ([*range(5)] * 9 + [6], "children", 0, None),
        (np.arange(20, 700) / 10, "humidity_pct", 0.1, 100),
        (np.arange(20, 700) / -10, "depth", None, -0.1),
        (np.arange(-20, 700), "balance", None, None),
    ],
)
def test_only_a_scale_or_a_sign_bounds_a_column(cells, name, floor, ceiling):
    found = possible_values(Marginal.of(np.array(cells, float), np.ones(len(cells))), name)
    assert found.floor < -1e6 if floor is None else found.floor == floor
    assert found.ceiling > 1e6 if ceiling is None else found.ceiling == ceiling
