import numpy as np
import pandas as pd
import pytest

from drsl_cli.network.data import DiscreteData
from tests.network.samples import discrete


def labels(data):
    return [[states[code] for states, code in zip(data.states, row, strict=True)] for row in data.codes]


def test_taking_rows_keeps_the_states():
    data = discrete(pd.DataFrame({"a": list("wxyz"), "b": list("ppqq")}))
    taken = data.take(np.array([3, 2]))
    assert taken.states == data.states
    assert labels(taken) == [["z", "q"], ["y", "q"]]


@pytest.mark.parametrize("codes", [[[2]], [[-2]], [[0.0]], [[0, 0]], [0]])
def test_codes_must_index_the_states(codes):
    with pytest.raises(ValueError, match="code"):
        DiscreteData(np.array(codes), ("a",), (("x", "y"),))
