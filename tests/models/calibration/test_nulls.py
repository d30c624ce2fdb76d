from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2

from drsl_cli.models.calibration.fitting import with_other_gaps
from drsl_cli.models.calibration.null import RowNull, curve_of
from drsl_cli.models.calibration.p_values import discoveries
from drsl_cli.models.folds import Folds

WIDTH = 14
SCALES = np.geomspace(0.01, 100, WIDTH)


class Normal:
    """Independent cells, on scales so far apart that each gap shifts the surprise in its own way."""

    def surprise(self, rows, *_):
        return np.nansum(np.square(rows / SCALES) / 2 + np.log(SCALES), axis=1)


@pytest.mark.parametrize("share", [0, 0.05, 0.4, 0.75])
def test_p_values_follow_the_exact_ones_whatever_the_gaps(share):
    rng = np.random.default_rng(0)
    held, rows = (rng.normal(size=(count, WIDTH)) * SCALES for count in (800, 4000))
    rows[:, 1:][rng.random((4000, WIDTH - 1)) < share] = np.nan
    cells = np.count_nonzero(~np.isnan(rows), axis=1)
    exact = chi2.sf(np.nansum(np.square(rows / SCALES), axis=1), cells)

    null = RowNull.of(
        *with_other_gaps(held, Folds.of([Normal()], held), None, 0)[1:], partial(curve_of, size=800)
    )
    found = np.exp(null.log_p(np.isnan(rows), Normal().surprise(rows)))

    assert np.abs(found - exact).mean() < 0.1
    for part in (cells >= np.median(cells), cells <= np.median(cells)):
        assert 0.03 < (found[part] < 0.05).mean() < 0.07


def share_beyond(values, known):
    return np.exp(np.interp(values, *curve_of(known, len(known))))


def test_in_the_bulk_a_share_is_a_rank_and_a_tie_counts_half():
    np.testing.assert_allclose(
        share_beyond([100, 499.5, 900], np.arange(1000.0)), [0.9, 0.5, 0.1], atol=0.002
    )
    known = np.arange(3.0).repeat([70, 20, 9])
    np.testing.assert_allclose(share_beyond([0, 1, 2], known), [0.645, 0.195, 0.05])


@pytest.mark.parametrize("size", [20, 200, 2000])
def test_the_tail_keeps_falling_but_overstates_no_exponential_one(size):
    rng, values = np.random.default_rng(0), np.array([5.0, 8, 12, 30, 1e4])
    shares = np.mean([share_beyond(3 * values, rng.exponential(3, size)) for _ in range(100)], axis=0)
    assert (np.diff(shares) < 0).all()
    assert (shares > np.exp(-values)).all()
    assert shares[-1] < 1e-8


def test_the_most_extreme_rows_do_not_move_the_tail():
    known = np.sort(np.random.default_rng(0).exponential(2, 1000))
    np.testing.assert_array_equal(
        curve_of(known, 1000), curve_of(np.r_[known[:970], known[970:] + 1e3], 1000)
    )


@given(st.integers(0, 1000))
def test_discoveries_follow_benjamini_and_hochbergs_rule(seed):
    p = np.random.default_rng(seed).random(50) ** (1 + seed % 5)
    passing = [own for rank, own in enumerate(sorted(p), start=1) if own <= 0.05 * rank / len(p)]
    np.testing.assert_array_equal(discoveries(p), p <= max(passing, default=-1))
