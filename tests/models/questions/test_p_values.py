import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2, false_discovery_control

from drsl_cli.models.questions.p_values import discoveries, p_values
from drsl_cli.models.reference import Reference
from drsl_cli.models.tails import tail_shares

WIDTH = 14
SCALES = np.geomspace(0.01, 100, WIDTH)


def surprise(rows):
    """Of independent normal cells, on scales so far apart that each gap shifts it in its own way."""
    return np.nansum(np.square(rows / SCALES) / 2 + np.log(SCALES), axis=1)


@pytest.mark.parametrize("share", [0, 0.05, 0.4, 0.8])
def test_p_values_follow_the_exact_ones_whatever_the_gaps(share):
    rng = np.random.default_rng(0)
    held, rows = (rng.normal(size=(count, WIDTH)) * SCALES for count in (2000, 4000))
    rows[rng.random(rows.shape) < share] = np.nan
    cells = np.count_nonzero(~np.isnan(rows), axis=1)
    exact = np.where(cells, chi2.sf(np.nansum(np.square(rows / SCALES), axis=1), cells), 1)

    reference = Reference(held, np.full(2000, 1 / 2000), None, held, np.array([2000, 2000]), np.empty((0, 4)))
    found = p_values(rows, surprise(rows), reference, surprise, seed=0)

    assert np.abs(found - exact).mean() < 0.03
    for part in (cells >= np.median(cells), cells <= np.median(cells)):
        assert 0.03 < (found[part] < 0.05).mean() < 0.07
    assert (found[cells == 0] == 1).all()


def test_within_the_known_values_a_share_is_a_rank():
    known = np.arange(99.0)
    found = tail_shares(np.array([-1, 48.5, 49, 97.5]), known, np.ones(99), 99)
    np.testing.assert_allclose(found, [1, 0.505, 0.5, 0.015])


def test_a_weight_acts_as_copies_and_a_tie_counts_half():
    values, known, weights = np.arange(5.0), np.arange(1.0, 4), np.array([70, 20, 9])
    found = tail_shares(values[1:4], known, weights, 99)
    np.testing.assert_allclose(found, tail_shares(values[1:4], known.repeat(weights), np.ones(99), 99))
    np.testing.assert_allclose(found, [0.645, 0.195, 0.05])


def test_beyond_them_it_keeps_falling_but_overstates_no_exponential_tail():
    rng, values = np.random.default_rng(0), np.array([8.0, 12, 30, 1000])
    shares = np.mean(
        [tail_shares(values, rng.exponential(size=200), np.ones(200), 200) for _ in range(200)], axis=0
    )
    assert (np.diff(shares) < 0).all()
    assert (shares > np.exp(-values)).all()
    assert shares[-1] < 1e-12


def test_a_heavy_tail_seldom_gives_false_discoveries():
    rng = np.random.default_rng(0)

    def share_of_files(tail):
        files = np.square(rng.standard_t(3, (300, 700)))
        p = [tail_shares(file[200:], file[:200], np.ones(200), 200, tail) for file in files]
        return np.mean([discoveries(own, 0.05) > 0 for own in p])

    assert share_of_files("squared") <= 0.06 < share_of_files("bounded")


def test_a_surprise_that_steepens_far_out_seldom_gives_false_discoveries():
    """That of a Student t with 8 degrees of freedom, for rows whose own tails are longer."""
    rows = np.random.default_rng(0).standard_t(4, (600, 700, 6))
    files = 7 * np.log1p(np.square(rows).sum(axis=2) / 8)

    def share_of_files(tail):
        p = [tail_shares(file[300:], file[:300], np.ones(300), 300, tail) for file in files]
        return np.mean([discoveries(own, 0.05) > 0 for own in p])

    assert share_of_files("logarithmic") <= 0.05 < share_of_files("bounded")


@given(st.integers(0, 1000))
def test_discoveries_are_scipys(seed):
    p = np.random.default_rng(seed).random(50) ** (1 + seed % 5)
    assert discoveries(p, 0.05) == (false_discovery_control(p) <= 0.05).sum()
