import numpy as np
import pytest
from scipy import stats

from drsl_cli.evaluation.skeleton.metrics import paired_t_test, summarise
from drsl_cli.network.methods import Methods
from drsl_cli.network.settings import MethodSettings

METHODS = Methods(MethodSettings())
RNG = np.random.default_rng(0)
SERIES = {
    method: RNG.normal(mean, 0.1, 8) for method, mean in [("KL", 1), ("MMPC", 2), ("HC", 3), ("KL+HC", 4)]
}
REPEATS = [
    {method: dict.fromkeys(("f1", "shd", "edges"), values[index]) for method, values in SERIES.items()}
    for index in range(8)
]
CELLS = {(cell.method, cell.metric): cell for cell in summarise(REPEATS, [METHODS[name] for name in SERIES])}


def test_means_and_standard_errors_are_over_repeats():
    cell = CELLS["KL", "f1"]
    assert (cell.mean, cell.stderr, cell.count) == pytest.approx(
        (SERIES["KL"].mean(), stats.sem(SERIES["KL"]), 8)
    )


@pytest.mark.parametrize(
    ("metric", "method", "best"), [("f1", "KL", "MMPC"), ("f1", "HC", "KL+HC"), ("shd", "KL+HC", "HC")]
)
def test_each_method_is_tested_against_the_best_of_its_kind(metric, method, best):
    expected = stats.ttest_rel(SERIES[method], SERIES[best]).pvalue
    assert CELLS[method, metric].p_value == pytest.approx(expected, rel=1e-6, abs=0)
    assert CELLS[best, metric].p_value is None
    assert CELLS[method, "edges"].p_value is None


def test_series_with_no_spread_have_a_p_value():
    assert paired_t_test(np.ones(3), np.ones(3)) == 1
    assert paired_t_test(np.ones(3), np.zeros(3)) == 0


def test_one_repeat_has_no_spread():
    assert {
        (cell.std, cell.stderr, cell.p_value)
        for cell in summarise(REPEATS[:1], [METHODS["KL"], METHODS["MMPC"]])
    } == {(None,) * 3}


def test_oracle_figures_are_labelled():
    assert [CELLS[method, "f1"].note for method in SERIES] == ["oracle threshold", "", "", "oracle threshold"]
    assert CELLS["KL+HC", "shd"].note == "fixed threshold"
