import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drsl_cli.tables.ranges import outer_range


@pytest.mark.parametrize(
    ("values", "counts", "expected"),
    [
        ([31250.5, 48000, 912345.67], [1, 1, 1], (30000, 920000)),
        ([0.00312, 5, 9e5], [1, 1, 2], (0.003, 910000)),
        ([1, 2, 5], [4, 1, 3], (1, 5)),
        ([0, 17.3], [1, 1], (0, 18)),
        ([-1999.5, -1990], [1, 1], (-1999.6, -1989.9)),
    ],
)
def test_an_end_that_few_rows_have_is_rounded_outward(values, counts, expected):
    assert outer_range(np.array(values, float), np.array(counts)) == expected


@given(st.sets(st.floats(1e-9, 1e9, width=64).map(lambda x: float(f"{x:.9g}")), min_size=1, max_size=4))
def test_the_range_holds_every_value_strictly_and_keeps_their_sign(values):
    values = np.array(sorted(values))
    low, high = outer_range(values, np.ones(len(values)))
    assert 0 < low < values[0] <= values[-1] < high
