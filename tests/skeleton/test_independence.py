import numpy as np
from scipy import special, stats

from drsl_cli.skeleton.independence import log_p_values


def test_the_tail_is_scipys():
    statistic, freedom = np.array([0.0, 3.0, 80.0, 900.0]), np.array([1.0, 2.5, 60.0, 4.0])
    np.testing.assert_allclose(log_p_values(statistic, freedom), stats.chi2.logsf(statistic, freedom))


def test_the_tail_stays_right_where_scipys_underflows():
    statistic = np.array([1500.0, 1e4, 1e7])
    one = np.log(2) + special.log_ndtr(-np.sqrt(statistic))
    four = np.log1p(statistic / 2) - statistic / 2
    np.testing.assert_allclose(log_p_values(statistic, np.full(3, 1.0)), one, rtol=1e-8)
    np.testing.assert_allclose(log_p_values(statistic, np.full(3, 4.0)), four, rtol=1e-8)


def test_no_freedom_is_no_evidence():
    assert log_p_values(np.array([0.0, 1e-12]), np.zeros(2)).tolist() == [0, 0]
