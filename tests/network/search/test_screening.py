import numpy as np
import pytest

from drsl_cli.monitor import no_progress
from drsl_cli.network.data import GAP
from drsl_cli.network.search.scores.available import counts_of
from drsl_cli.network.search.screening import outlier_probabilities
from tests.network.samples import chain, ratings

JUNK = np.arange(1000) < 200
LOPSIDED = np.array([0, 0, 0, 0, 0, 1, 2, 3])


def screened(codes):
    counts = counts_of(codes, np.ones(len(codes)))
    return outlier_probabilities(counts, no_progress)[counts.places] > 0.5


def honest(rng):
    """Most cells are in state 0, so that shuffled columns are far from flat."""
    return LOPSIDED[chain(30, states=8, fidelity=0.9).sample(1000, rng).codes]


@pytest.mark.parametrize("gaps", [0, 0.15])
@pytest.mark.parametrize("kind", ["shuffled", "one row", "two rows"])
def test_junk_that_is_not_flat_is_found(kind, gaps):
    rng = np.random.default_rng(0)
    codes = honest(rng)
    shuffled = rng.permuted(codes, axis=0)
    source = np.arange(200) % {"shuffled": 200, "one row": 1, "two rows": 2}[kind]
    codes[JUNK] = shuffled[:200]
    codes = np.where(rng.random(codes.shape) < gaps, GAP, codes)
    codes[JUNK] = codes[source]
    assert (screened(codes) != JUNK).sum() < 25


def test_honest_heaps_of_equal_rows_stay():
    codes = honest(np.random.default_rng(0))
    codes[JUNK] = 0
    assert not screened(codes).any()
    assert not screened(np.repeat(codes[200:240], 25, axis=0)).any()


def test_a_second_population_with_ties_of_its_own_stays():
    codes = honest(np.random.default_rng(0))
    codes[JUNK] = 3 - codes[JUNK]
    assert screened(codes).sum() < 10


def test_rows_are_not_screened_for_their_gaps():
    rng = np.random.default_rng(0)
    codes = honest(rng)
    codes[(rng.random(codes.shape) < 0.8) & JUNK[:, None]] = GAP
    assert not screened(codes).any()


@pytest.mark.parametrize(("rows", "items", "traits"), [(400, 12, 3), (1000, 10, 2), (2000, 20, 4)])
def test_people_whose_answers_scatter_more_are_no_junk(rows, items, traits):
    assert screened(ratings(rows, items, traits, np.random.default_rng(0))).mean() < 0.01


def test_random_answers_in_a_survey_are_junk():
    rng = np.random.default_rng(0)
    codes = ratings(1000, 20, 4, rng, variety=0)
    codes[JUNK] = rng.integers(1, 7, (200, 20))
    found = screened(codes)
    assert found[JUNK].mean() > 0.9
    assert found[~JUNK].mean() < 0.02  # A few honest rows look random by chance.


@pytest.mark.parametrize("shuffled", [0, 200])
def test_rows_with_middling_factors_are_not_taken_for_shuffled_ones(shuffled):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1000, 2)) @ rng.normal(size=(2, 100)) + rng.normal(size=(1000, 100))
    codes = values.argsort(axis=0).argsort(axis=0) * 3 // 1000
    codes[:shuffled] = rng.permuted(codes, axis=0)[:shuffled]
    assert screened(codes)[shuffled:].mean() < 0.02


def test_the_allowance_for_scatter_can_be_turned_off():
    counts = counts_of(ratings(1000, 10, 2, np.random.default_rng(0)), np.ones(1000))
    assert counts.weights @ (outlier_probabilities(counts, no_progress, scatter=False) > 0.5) > 50
