import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from scipy.special import xlogy

from drsl_cli.network.search.scores.counting import Counts
from drsl_cli.network.search.scores.qnml import ARROW_PRICE, parent_gains, regret
from tests.network.samples import frame, small_tables


@pytest.mark.parametrize(("rows", "cells"), [(40, 2), (30, 3), (12, 5)])
def test_the_regret_is_close_to_the_sum_that_defines_it(rows, cells):
    total = 0.0
    for counts in product(range(rows + 1), repeat=cells - 1):
        if sum(counts) <= rows:
            counts = np.array([*counts, rows - sum(counts)])
            ways = math.factorial(rows) / math.prod(map(math.factorial, counts))
            total += ways * np.exp(xlogy(counts, counts / rows).sum())
    assert regret(rows, cells) == pytest.approx(math.log(total), abs=0.1)


@settings(max_examples=20)
@given(small_tables())
def test_a_gain_is_a_difference_of_quotients_of_joint_scores(data):
    rows = max(len(data.codes), 2)

    def joint(*variables):
        counts = frame(data).iloc[:, list(variables)].value_counts().to_numpy()
        return counts @ np.log(counts / counts.sum()) - regret(rows, data.sizes[list(variables)].prod())

    expected = [joint(0, 1, other) - joint(1, other) - joint(0, 1) + joint(1) for other in (2, 3)]
    gains = parent_gains(Counts.of(data), 0, [1], np.array([2, 3]))
    np.testing.assert_allclose(gains + ARROW_PRICE, expected, atol=1e-8)
