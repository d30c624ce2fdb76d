"""Which variables and states a network is learned from."""

import numpy as np
import pandas as pd
import pytest

from drsl_cli.errors import UserError
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.limits import MAX_STATES
from drsl_cli.tables.reading import read_table
from tests.tables.samples import answers, discrete, labels, states, with_cell

FRAME = answers()
ROWS = len(FRAME)


def test_none_is_a_state_unless_it_is_called_a_marker(tmp_path, notes):
    assert labels(discrete(tmp_path, FRAME)) == FRAME.to_dict("list")
    assert "dataset.missing=None" in notes.text
    marked = discrete(tmp_path, FRAME, missing="none")
    assert labels(marked) == FRAME.replace("None", "").to_dict("list")


@pytest.mark.parametrize("title", ["", "Survey\n\n", "Survey,,\n,,\n"])
def test_a_header_is_told_from_text_states(tmp_path, title):
    assert labels(discrete(tmp_path, title + FRAME.to_csv(index=False))) == FRAME.to_dict("list")
    bare = discrete(tmp_path, title + FRAME.to_csv(index=False, header=False), header=0)
    assert list(labels(bare).values()) == FRAME.to_numpy().T.tolist()


def test_a_first_row_that_counts_up_is_data_among_codes(tmp_path):
    codes = np.vstack([[0, 1, 2], np.random.default_rng(0).integers(3, size=(40, 3))])
    text = pd.DataFrame(codes).to_csv(index=False, header=False)
    np.testing.assert_array_equal(discrete(tmp_path, text).values, codes)


def test_numbered_names_over_text_states_are_a_header(tmp_path):
    assert discrete(tmp_path, FRAME.set_axis([0, 1, 2], axis=1)).schema.names == ("0", "1", "2")


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_names_and_states_with_commas_and_quotes(tmp_path, separator):
    frame = FRAME.set_axis(["smokes, daily", 'pain "now"', "it's; é"], axis=1).replace("no", 'no, "never"')
    table = discrete(tmp_path, frame.to_csv(index=False, sep=separator))
    assert labels(table) == frame.to_dict("list")


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ([f"person {row}" for row in range(ROWS)], "a different value in each row"),
        ([f"person {row % 50}" for row in range(ROWS)], "a different value in most rows"),
        (range(ROWS), "an identifier"),
        (pd.date_range("2024-01-01", periods=ROWS), "dates"),
        (["x", "x", "", "", ""] * 12, "one value in 24 of 60 rows"),
    ],
)
def test_a_column_is_left_out_with_its_reason(tmp_path, cells, reason):
    table = discrete(tmp_path, FRAME.assign(x=cells))
    assert labels(table) == FRAME.to_dict("list")
    assert table.origin.left_out_columns["x"].startswith(reason)


def test_a_constant_and_a_mostly_empty_column_stay_unless_rows_with_gaps_are_dropped(tmp_path):
    frame = FRAME.assign(same="same", errors="0", rare=["a", "b", "", "", ""] * 12)
    assert labels(discrete(tmp_path, frame)) == frame.to_dict("list")
    assert labels(discrete(tmp_path, frame, blanks="drop")) == FRAME.to_dict("list")


def test_integer_codes_with_gaps_and_blanks(tmp_path):
    table = discrete(tmp_path, FRAME.assign(code=["10", "1", "1.0", " 2", "", "-5"] * 10), blanks="drop")
    assert states(table)[-1] == ("-5", "1", "2", "10")
    assert labels(table)["code"] == ["10", "1", "1", "2", "-5"] * 10
    assert table.origin.left_out_rows == {"missing cells": list(range(6, 62, 6))}
    assert list(table.origin.rows[:6]) == [1, 2, 3, 4, 6, 7]


def test_a_blank_is_a_gap_unless_it_is_called_a_state(tmp_path):
    frame = with_cell(with_cell(FRAME, slice(0, 19), "smoker", ""), slice(40, None), "pain", "")
    assert labels(discrete(tmp_path, frame)) == frame.to_dict("list")
    frame = frame.assign(ticked=["x", "", ""] * 20)
    assert labels(discrete(tmp_path, frame, blanks="state")) == frame.replace("", "(missing)").to_dict("list")


def test_dropping_nearly_every_row_is_refused(tmp_path):
    frame = with_cell(with_cell(FRAME, slice(0, 27), "smoker", ""), slice(31, None), "pain", "")
    with pytest.raises(UserError, match=r"3 complete rows.*dataset\.blanks=gap"):
        discrete(tmp_path, frame, blanks="drop")


def test_a_word_among_codes_is_pointed_out(tmp_path, notes):
    table = discrete(tmp_path, with_cell(FRAME.assign(code=[1, 2, 3] * 20), 7, "code", "4+"))
    assert states(table)[-1] == ("1", "2", "3", "4+")
    assert "'4+' on line 9" in notes.text


def test_padding_and_letter_case_make_no_new_states(tmp_path, notes):
    frame = FRAME.assign(x=["yes", "yes", " Yes", "no ", "no", "NO."] * 10)
    assert labels(discrete(tmp_path, frame))["x"] == (["yes"] * 3 + ["no"] * 3) * 10
    assert "dataset.keep_case=true" in notes.text
    assert states(discrete(tmp_path, frame, keep_case=True))[-1] == ("NO.", "Yes", "no", "yes")


@pytest.mark.parametrize("cells", [("AA", "Aa", "aa"), ("11", "1_1"), ("FALSE", "TRUE"), ("+", "-")])
def test_states_that_resemble_each_other_stay_apart(tmp_path, cells):
    assert states(discrete(tmp_path, FRAME.assign(x=np.resize(cells, ROWS))))[-1] == cells


def test_a_continuous_column_of_few_rows_is_cut_at_its_median(tmp_path, notes):
    weight = np.random.default_rng(0).normal(70, 9, ROWS).round(2)
    data = discrete(tmp_path, FRAME.assign(weight=weight))
    [cut] = data.schema.fields[-1].cuts
    assert (weight <= cut).mean() == 0.5
    assert labels(data)["weight"] == [f"<={cut}" if value <= cut else f">{cut}" for value in weight]
    assert "Cut 'weight' into" in notes.text


def test_the_limit_on_states(tmp_path):
    frame = answers(400)
    allowed = frame.assign(x=[f"s{row % MAX_STATES}" for row in range(400)])
    assert len(states(discrete(tmp_path, allowed))[-1]) == MAX_STATES
    with pytest.raises(UserError, match=r"101 states.*dataset\.exclude=x"):
        discrete(tmp_path, with_cell(allowed, 9, "x", "one more"))


def test_one_variable_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"fewer than the two.*'pain', 'region': constant"):
        discrete(tmp_path, FRAME.assign(pain="a", region="b"))


@pytest.mark.parametrize("name", ["voting/house-votes-84.data", "nltcs/nltcs.train.data"])
def test_real_files_with_no_header(real_data, name):
    expected = pd.read_csv(real_data / name, header=None, dtype=str).replace("?", "")
    data = read_table(real_data / name, ReadOptions(), "labels")
    assert list(labels(data).values()) == expected.to_numpy().T.tolist()


@pytest.mark.parametrize("names", ["abc", "abcde", "ABC", "CAB"])
def test_names_that_resemble_the_states_are_a_header(tmp_path, names):
    cells = np.random.default_rng(0).choice(list("abc"), size=(40, len(names)))
    assert discrete(tmp_path, pd.DataFrame(cells, columns=list(names))).schema.names == tuple(names)


def test_a_first_row_that_may_be_names_or_states_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"Line 1 .* 'place' .* dataset\.header=1"):
        discrete(tmp_path, FRAME.set_axis(["yes", "Mild", "place"], axis=1))


@pytest.mark.parametrize(
    "cells",
    [
        ("007", "012", "30"),
        ("1.1", "1.10", "1.2"),
        ("1.0", "1.5", "2.0"),
        ("07", "7"),
        ("1E3", "2E3"),
        ("1,2,3", "1,3"),
    ],
)
def test_codes_keep_their_spelling(tmp_path, cells):
    frame = FRAME.assign(x=np.resize(cells, ROWS))
    assert labels(discrete(tmp_path, frame))["x"] == list(frame.x)


def test_codes_too_long_for_a_float_stay_apart(tmp_path):
    cells = ("90071992547409930", "90071992547409931")
    assert states(discrete(tmp_path, FRAME.assign(x=np.resize(cells, ROWS))))[-1] == cells


def test_two_spellings_of_one_number_are_pointed_out(tmp_path, notes):
    frame = FRAME.assign(dose=["2.5", "2.50", "5", "5", "5.0"] * 12)
    assert states(discrete(tmp_path, frame))[-1] == ("2.5", "2.50", "5")
    assert "read '5.0' as '5'" in notes.text
    assert (
        "'2.5', '2.50' are different states. If they are one number, set 'dataset.kinds={dose:number}'"
        in notes.text
    )
    assert states(discrete(tmp_path, frame, kinds={"dose": "number"}))[-1] == ("2.5", "5")
