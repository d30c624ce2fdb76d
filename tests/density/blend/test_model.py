"""A fitted blend's answers against quadrature, enumeration and its own score."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp, stdtr
from scipy.stats import kstest

from drsl_cli.density.blend.answers.fills import member_numbers
from drsl_cli.density.blend.answers.quantiles import _curve
from drsl_cli.density.blend.answers.values import PossibleValues
from drsl_cli.density.blend.model import load
from drsl_cli.tables.frames import from_frame
from drsl_cli.tables.table import UNSEEN
from tests.density.blend.samples import fitted, shop

PRICE, WEIGHT, ITEMS, REFUND, REGION, MEMBER, TIER, CODE = range(8)
EMPTY = np.full(8, np.nan)


@pytest.fixture(scope="module")
def model():
    return fitted(shop(600, gaps=0.1), most=8)[0].distribution


@pytest.fixture(scope="module")
def rows():
    return from_frame(shop(400, seed=1), {}).values


def varied(row, column, values):
    rows = np.tile(row, (len(values), 1))
    rows[:, column] = values
    return rows


def without(rows, *columns):
    rows = rows.copy()
    rows[..., list(columns)] = np.nan
    return rows


def line(centre, reach=14.0, count=3001):
    """Points that reach far into heavy tails, and their weights in the trapezoid rule."""
    steps, step = np.linspace(-reach, reach, count, retstep=True)
    return centre + np.sinh(steps), np.cosh(steps) * step


@pytest.mark.parametrize("column", [PRICE, WEIGHT, ITEMS])
def test_integrating_a_number_out_gives_the_score_of_its_gap(model, rows, column):
    points, weights = line(rows[:, column].mean(), reach=40, count=6001)
    for row in (rows[0], without(rows[1], REGION, REFUND), EMPTY):
        total = logsumexp(model.score(varied(row, column, points)), b=weights)
        assert total == pytest.approx(model.score(without(row, column)[None])[0], abs=2e-5)


def test_the_labels_sum_to_one_with_the_unseen_ones(model, rows):
    combinations = list(itertools.product([0, 1, 2, UNSEEN], [0, 1, UNSEEN], [0, 1, 2, UNSEEN]))
    for row in (rows[0], EMPTY):
        total = logsumexp(model.score(varied(row, [REGION, MEMBER, TIER], combinations)))
        assert total == pytest.approx(model.score(without(row, REGION, MEMBER, TIER)[None])[0], abs=1e-12)


def test_a_number_that_is_tied_to_a_label_has_a_density_too(model, rows):
    assert CODE in model.ensemble.layout.labels
    near, (far, weights) = np.arange(-0.495, 6.5, 0.01), line(3.0, count=20001)
    outside = (far < -0.5) | (far > 6.5)
    points, weights = np.r_[near, far[outside]], np.r_[np.full(len(near), 0.01), weights[outside]]
    total = logsumexp(model.score(varied(rows[0], CODE, points)), b=weights)
    assert total == pytest.approx(model.score(without(rows[:1], CODE))[0], abs=1e-8)


def test_each_unwarped_members_conditional_mean_agrees_with_quadrature(model, rows):
    ensemble, row = model.ensemble, without(rows[2], WEIGHT, ITEMS, MEMBER)
    points, weights = line(10.0)
    masses = np.exp(ensemble.member_scores(varied(row, WEIGHT, points))) * weights[:, None]
    reading = ensemble.read(row[None])
    means = member_numbers(ensemble, reading, ensemble.within_members(reading.terms)[1], model.possible)[2][0]
    np.testing.assert_allclose(
        means[~ensemble.warped], (points @ masses / masses.sum(axis=0))[~ensemble.warped]
    )


@pytest.mark.parametrize("column", [REGION, TIER])
def test_a_labels_probabilities_are_ratios_of_scores(model, rows, column):
    some = np.vstack([rows[:3], without(rows[3], CODE, PRICE), EMPTY])
    prediction = model.predict(some, column)
    for row, chances, best in zip(some, prediction.probabilities, prediction.values, strict=True):
        scores = model.score(varied(row, column, [0, 1, 2]))
        np.testing.assert_allclose(chances, np.exp(scores - logsumexp(scores)), atol=1e-12)
        assert best == scores.argmax()


def test_quantiles_agree_with_quadrature(model, rows):
    levels, some = [0.05, 0.5, 0.9], np.vstack([rows[:2], without(rows[2], WEIGHT, REGION), EMPTY])
    for row, found in zip(some, model.predict(some, PRICE, levels).quantiles, strict=True):
        points, weights = line(found[1], count=8001)
        masses = np.exp(model.score(varied(row, PRICE, points))) * weights
        below = (masses.cumsum() - masses / 2) / masses.sum()
        np.testing.assert_allclose(np.interp(found, points, below), levels, atol=2e-4)


def test_intervals_cover_and_a_spike_is_a_point_mass(model, rows):
    low, high = model.predict(rows, PRICE, [0.05, 0.95]).quantiles.T
    assert 0.85 < np.mean((low <= rows[:, PRICE]) & (rows[:, PRICE] <= high)) < 0.96
    middle, top = model.predict(EMPTY[None], REFUND, [0.7, 0.95]).quantiles[0]
    assert middle == 0 < top
    np.testing.assert_array_equal(model.predict(rows, CODE, [0.1, 0.9]).quantiles, rows[:, [CODE, CODE]])


@pytest.mark.parametrize("given", [(), (WEIGHT, TIER)])
def test_draws_follow_the_predicted_distributions(model, rows, given):
    smooth = replace(model, possible=tuple(PossibleValues(-1e9, 1e9, -1e9, 1e9) for _ in model.possible))
    row = without(rows[5], *(set(range(8)) - set(given)))
    copies = np.tile(row, (4000, 1))
    copies[0] = rows[0]  # Unequal rows take the longer way.
    copies[0, PRICE] = np.nan
    drawn = smooth.draw(copies, seed=1)[1:] if given else smooth.sample(4000, seed=1)
    assert (drawn[:, given] == row[list(given)]).all()
    levels = np.linspace(0.005, 0.995, 100)
    quantiles = smooth.predict(row[None], PRICE, levels).quantiles[0]
    assert kstest(np.interp(drawn[:, PRICE], quantiles, levels), "uniform").statistic < 0.03
    shares = np.bincount(drawn[:, REGION].astype(int)) / len(drawn)
    np.testing.assert_allclose(shares, smooth.predict(row[None], REGION).probabilities[0], atol=0.03)


def test_fills_and_samples_are_possible_values(model, rows):
    gapped = np.where(np.random.default_rng(0).random(rows.shape) < 0.4, np.nan, rows)
    training = from_frame(shop(600, gaps=0.1), {}).values
    for completed in (model.impute(gapped), model.draw(gapped)):
        np.testing.assert_array_equal(completed[~np.isnan(gapped)], rows[~np.isnan(gapped)])
    for made in (
        model.sample(2000),
        *(np.where(np.isnan(gapped), how(gapped), np.nan) for how in (model.impute, model.draw)),
    ):
        assert np.nanmin(made) >= 0
        assert np.nanmin(made[:, PRICE]) > 0
        assert (np.nanmax(made, axis=0) <= 1.3 * np.nanmax(training, axis=0)).all()
        assert not np.nansum(made[:, ITEMS:].take([0, 2, 3, 4, 5], axis=1) % 1)
        assert np.mean(made[~np.isnan(made[:, REFUND]), REFUND] == 0) == pytest.approx(0.8, abs=0.12)


def test_a_code_and_its_name_fill_each_other_and_agree_in_samples(model, rows):
    for column in (TIER, CODE):
        np.testing.assert_array_equal(model.impute(without(rows, column)), rows)
    samples = model.sample(2000)
    assert np.mean(np.array([1, 5, 2])[samples[:, TIER].astype(int)] == samples[:, CODE]) > 0.99


def test_ranks_are_the_levels_of_the_quantiles(model, rows):
    levels = np.linspace(0.02, 0.98, 25)
    for column in (PRICE, REFUND, CODE):
        first, last = model.ranks(rows[:40], column).T[:, :, None]
        found, truth = model.predict(rows[:40], column, levels).quantiles, rows[:40, [column]]
        assert (found < truth)[levels < first - 0.01].all()
        assert (found == truth)[(first + 0.01 < levels) & (levels < last - 0.01)].all()
        assert (found > truth)[levels > last + 0.01].all()


def test_no_rows_and_empty_rows(model):
    assert model.score(EMPTY[None]) == 0
    none = np.empty((0, 8))
    assert model.impute(none).shape == model.draw(none).shape == (0, 8)
    assert model.predict(none, PRICE, [0.5]).quantiles.shape == (0, 1)
    assert len(model.score(none)) == 0


def test_arrays_that_do_not_fit_each_other_are_refused(model):
    stored, schema = model.stored(), from_frame(shop(600, gaps=0.1), {}).schema
    load(stored, schema, "cpu")
    for name in ("scaled.centres", "warped.table0", "fill_weights"):
        with pytest.raises(ValueError, match="do not fit"):
            load(stored._replace(arrays={**stored.arrays, name: stored.arrays[name][1:]}), schema, "cpu")


@pytest.mark.parametrize("dof", [3, 4, 15, 100])
def test_the_tabulated_distribution_function_is_students(dof):
    points, curve = np.linspace(-8, 8, 1001), _curve(dof)
    found = np.interp(np.arctan(points / np.sqrt(dof)), np.linspace(-np.pi / 2, np.pi / 2, len(curve)), curve)
    np.testing.assert_allclose(found, stdtr(dof, points), atol=1e-6, rtol=0)
