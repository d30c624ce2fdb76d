import numpy as np
import pytest
from hypothesis import given

from drsl_cli.network.search.scores.bic import bic
from tests.network.samples import compact, frame, small_tables

DAG = np.zeros((5, 5), dtype=bool)
DAG[[0, 0, 1, 3, 4], [1, 2, 2, 2, 3]] = True


@given(small_tables().filter(lambda data: len(data.codes) > 1))
def test_it_is_pgmpys(data):
    from pgmpy.structure_score import BIC

    oracle, names = BIC(frame(data).astype("category")), np.array(data.names)
    expected = sum(
        oracle.local_score(name, tuple(names[column])) for name, column in zip(names, DAG.T, strict=True)
    )
    assert bic(data, DAG) == pytest.approx(expected, abs=1e-8)


@given(small_tables())
def test_states_without_rows_cost_nothing_and_weights_repeat_rows(data):
    weights = np.arange(1, len(data.codes) + 1) % 3
    repeated = compact(data.take(np.repeat(np.arange(len(weights)), weights)))
    assert bic(data, DAG, weights=weights) == bic(repeated, DAG)
