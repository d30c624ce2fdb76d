import numpy as np
import pytest
from scipy import special, stats

from drsl_cli.network.search.scores.counting import Counts
from drsl_cli.network.search.scores.independence import (
    calibrated_test,
    chi_squared_test,
    full_dof_test,
    log_p_values,
)
from tests.network.samples import chain, frame, table


def test_the_usual_test_is_pgmpys():
    from pgmpy.ci_tests import GSq

    data = chain(4, fidelity=0.5).sample(600, np.random.default_rng(0))
    oracle = GSq(frame(data))
    oracle.run_test("v0", "v2", ["v1", "v3"])
    counts = Counts.of(data)
    assert counts.g_squared(0, [2], [1, 3]).statistic[0] == pytest.approx(oracle.statistic_)
    assert np.exp(chi_squared_test(counts, 0, [2], [1, 3])[0]) == pytest.approx(oracle.p_value_)


@pytest.mark.parametrize("states", [20, 60])
def test_only_the_calibrated_test_keeps_its_level_in_sparse_tables(states):
    counts = Counts.of(table(np.random.default_rng(0).integers(states, size=(800, 400))))

    def rejected(test):
        return (test(counts, 0, range(1, 400), ()) < np.log(0.1)).mean()

    assert rejected(calibrated_test) == pytest.approx(0.1, abs=0.05)
    assert rejected(chi_squared_test) != pytest.approx(0.1, abs=0.09)


def test_the_tail_is_scipys():
    statistic, dof = np.array([0.0, 3.0, 80.0, 900.0]), np.array([1.0, 2.5, 60.0, 4.0])
    np.testing.assert_allclose(log_p_values(statistic, dof), stats.chi2.logsf(statistic, dof))


def test_the_tail_stays_right_where_scipys_underflows():
    statistic = np.array([1500.0, 1e4, 1e7])
    one = np.log(2) + special.log_ndtr(-np.sqrt(statistic))
    four = np.log1p(statistic / 2) - statistic / 2
    np.testing.assert_allclose(log_p_values(statistic, np.full(3, 1.0)), one, rtol=1e-8)
    np.testing.assert_allclose(log_p_values(statistic, np.full(3, 4.0)), four, rtol=1e-8)


def test_no_freedom_is_no_evidence():
    assert log_p_values(np.array([0.0, 1e-12]), np.zeros(2)).tolist() == [0, 0]


def test_the_full_freedom_counts_the_empty_cells_too():
    first, second = np.random.default_rng(0).integers(3, size=(2, 200))
    counts = Counts.of(table(np.column_stack([first, second, (first + second) // 2])))
    found = counts.g_squared(0, [1], [2])
    assert found.dof[0] < 12
    np.testing.assert_allclose(
        full_dof_test(counts, 0, [1], [2]), stats.chi2.logsf(found.statistic, 2 * 2 * 3)
    )
