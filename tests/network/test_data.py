import numpy as np
import pandas as pd
import pytest

from drsl_cli.errors import UserError
from drsl_cli.network.data import MISSING_STATE, DiscreteData


def labels(data):
    return [[states[code] for states, code in zip(data.states, row, strict=True)] for row in data.codes]


def test_labels_become_sorted_states_and_blanks_the_last_one():
    frame = pd.DataFrame({"text": ["None", "NA", None, "NA"], "code": [10, None, 2, 10], 3: [True] * 4})
    data = DiscreteData.from_frame(frame)
    assert data.names == ("text", "code", "3")
    assert data.states == (("NA", "None", MISSING_STATE), ("2", "10", MISSING_STATE), ("True",))
    assert labels(data)[1:3] == [["NA", MISSING_STATE, "True"], [MISSING_STATE, "2", "True"]]


def test_values_that_print_alike_are_one_state():
    data = DiscreteData.from_frame(pd.DataFrame({"mixed": [1, "1", "b", 2.5]}))
    assert labels(data) == [["1"], ["1"], ["b"], ["2.5"]]
    assert data.sizes.tolist() == [3]


@pytest.mark.parametrize(
    ("frame", "cause"),
    [(pd.DataFrame({"a": []}), "no rows"), (pd.DataFrame([[0, 1]], columns=[1, "1"]), "named '1'")],
)
def test_an_unusable_frame_is_refused(frame, cause):
    with pytest.raises(UserError, match=cause):
        DiscreteData.from_frame(frame)


def test_taking_rows_keeps_the_states_and_compacting_keeps_the_labels():
    data = DiscreteData.from_frame(pd.DataFrame({"a": list("wxyz"), "b": list("ppqq")}))
    taken = data.take(np.array([3, 2]))
    assert taken.states == data.states
    assert taken.compact().states == (("y", "z"), ("q",))
    assert labels(taken.compact()) == labels(taken) == [["z", "q"], ["y", "q"]]


@pytest.mark.parametrize("codes", [[[2]], [[-1]], [[0.0]], [[0, 0]], [0]])
def test_codes_must_index_the_states(codes):
    with pytest.raises(ValueError, match="code"):
        DiscreteData(np.array(codes), ("a",), (("x", "y"),))
