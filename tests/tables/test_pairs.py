import numpy as np
import pandas as pd

from drsl_cli.tables.pairs import contingency_table, function_of_first


def test_a_contingency_table_is_pandas_crosstab_of_the_rows_with_no_gap():
    rng = np.random.default_rng(0)
    first, second = rng.integers(-1, 20, 5000, np.int8), rng.integers(-1, 30, 5000, np.int8)
    weights = rng.random(5000)
    expected = pd.crosstab(first, second, weights, aggfunc="sum").fillna(0).drop(index=-1, columns=-1)
    np.testing.assert_allclose(contingency_table(first, second, weights, (20, 30)), expected)


def test_a_function_gives_one_code_for_each_code():
    table = np.array([[0, 2.0], [0, 0], [1, 0], [0, 5]])
    assert function_of_first(table).tolist() == [1, -1, 0, 1]
    assert function_of_first(table.T) is None
