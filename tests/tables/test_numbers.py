"""Which columns and rows a density is fitted to."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

from drsl_cli.errors import UserError
from tests.tables.samples import continuous, measurements, with_cell

ROWS = 60
FRAME = measurements(ROWS)
RNG = np.random.default_rng(1)
DAYS = pd.date_range("2024-01-01", periods=ROWS)

LEFT_OUT = {
    "constant": ("x", 0.1, "constant"),
    "duplicate": ("x", FRAME.height, "a duplicate of 'height'"),
    "other units": ("x", 5 - FRAME.height / 2.54, "correlated -1.000 with 'height'"),
    "sum of two": ("x", 60 * FRAME.height + FRAME.income, "collinear"),
    "flag": ("x", RNG.choice([0.5, 1.5], ROWS), "discrete"),
    "rating": ("x", RNG.integers(1, 6, ROWS), "discrete"),
    "row number": ("x", np.arange(ROWS), "an identifier"),
    "shuffled row number": ("x", RNG.permutation(ROWS) + 1000, "an identifier"),
    "named identifier": ("patient_id", RNG.integers(10**8, size=ROWS), "an identifier"),
    "text identifier": ("x", [f"P{row:03}" for row in range(ROWS)], "text, such as 'P000' on line 2"),
    "ISO date": ("x", DAYS, "dates"),
    "European date": ("x", DAYS.strftime("%d.%m.%Y"), "dates"),
    "date in words": ("x", DAYS.strftime("%B %d, %Y"), "dates"),
    "packed date": ("x", DAYS.strftime("%Y%m%d"), "dates"),
    "epoch seconds": ("timestamp", RNG.uniform(1.6e9, 1.7e9, ROWS), "dates"),
    "truth values": ("x", RNG.random(ROWS) < 0.5, "text"),
    "empty": ("x", np.nan, "empty"),
    "mostly empty": ("x", np.where(np.arange(ROWS) < 20, RNG.random(ROWS), np.nan), "mostly empty (20 of 60"),
}


@pytest.mark.parametrize("kind", LEFT_OUT)
def test_a_column_is_left_out_with_its_reason(tmp_path, notes, kind):
    name, cells, reason = LEFT_OUT[kind]
    table = continuous(tmp_path, FRAME.assign(**{name: cells}))
    np.testing.assert_array_equal(table.values, FRAME)
    assert table.origin.left_out_columns[name].startswith(reason)
    assert f"'{name}': {reason}" in notes.text


KEPT = {
    "whole measurements": RNG.normal(40, 12, ROWS).round(),
    "sorted whole measurements": np.sort(RNG.choice(5000, ROWS, replace=False)),
    "coarse measurements": RNG.normal(2, 0.15, ROWS).round(1),
    "mostly zeros": np.where(np.arange(ROWS) % 12, 0, RNG.random(ROWS)),
    "large offset": 1e12 + RNG.normal(0, 1e-3, ROWS),
    "tiny": RNG.normal(0, 1e-30, ROWS),
    "correlated 0.95": FRAME.change + RNG.normal(0, 0.33, ROWS),
}


@pytest.mark.parametrize("kind", KEPT)
def test_a_measurement_is_kept_exactly(tmp_path, kind):
    frame = FRAME.assign(x=KEPT[kind])
    np.testing.assert_array_equal(continuous(tmp_path, frame).values, frame)


def test_heavy_ties_are_pointed_out(tmp_path, notes):
    continuous(tmp_path, FRAME.assign(rain=KEPT["mostly zeros"]))
    assert "Heavy ties in 'rain':" in notes.text


def test_a_small_table_of_whole_numbers_is_not_discrete(tmp_path):
    frame = pd.DataFrame({"a": [3, 9, 4, 4, 12, 7, 9, 15, 3, 8], "b": [5, 5, 1, 8, 2, 9, 7, 7, 3, 1]})
    assert continuous(tmp_path, frame).schema.names == ("a", "b")


def test_with_fewer_rows_than_columns_none_counts_as_collinear(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(15, 40))).add_prefix("x")
    np.testing.assert_array_equal(continuous(tmp_path, frame).values, frame)


def test_named_columns_are_kept_whatever_the_rules_of_thumb_say(tmp_path):
    frame = FRAME.assign(id=range(ROWS), rating=LEFT_OUT["rating"][1], inches=FRAME.height / 2.54, one=1)
    table = continuous(tmp_path, frame, columns=[" INCHES", "rating", "id", "1", "one"])
    assert table.schema.names == ("height", "id", "rating", "inches")
    assert table.origin.left_out_columns == {
        "income": "by your settings",
        "change": "by your settings",
        "one": "constant",
    }


def test_names_that_differ_only_in_case_are_two_columns(tmp_path):
    frame = FRAME.set_axis(["t", "T", "x"], axis=1)
    assert continuous(tmp_path, frame).schema.names == ("t", "T", "x")
    assert continuous(tmp_path, frame, exclude="T").schema.names == ("t", "x")


@pytest.mark.parametrize("key", ["columns", "exclude"])
def test_an_unknown_column_is_refused(tmp_path, key):
    with pytest.raises(UserError, match=r"no column 'weight'.*'height'"):
        continuous(tmp_path, FRAME, **{key: ["weight"]})


def test_rows_are_left_out_with_their_lines(tmp_path, notes):
    frame = FRAME
    for row, cell in {0: "", 3: "NA", 4: " n/a ", 7: "-inf", 9: "1e300"}.items():
        frame = with_cell(frame, row, "income", cell)
    table = continuous(tmp_path, frame)
    kept = FRAME.drop(index=[0, 3, 4, 7, 9])
    np.testing.assert_array_equal(table.values, kept)
    np.testing.assert_array_equal(table.origin.rows, kept.index + 1)
    stored = json.loads(json.dumps(table.selection()))
    assert stored["left_out_rows"] == {"missing cells": [2, 5, 6], "infinite values": [9, 11]}
    assert "3 lines (2, 5, 6): missing cells" in notes.text


def test_a_gap_in_a_column_that_is_left_out_costs_no_row(tmp_path):
    frame = with_cell(FRAME.assign(copy=FRAME.height), 3, "copy", "")
    np.testing.assert_array_equal(continuous(tmp_path, frame).values, FRAME)


def test_a_column_that_varies_only_in_incomplete_rows_is_constant(tmp_path):
    frame = with_cell(FRAME.assign(x=[1.5, 2.5] + [0.1] * (ROWS - 2)), [0, 1], "height", "")
    assert continuous(tmp_path, frame).schema.names == tuple(FRAME)


@pytest.mark.parametrize("row", [0, 30, 999])
@pytest.mark.parametrize("word", ["error", "12 kg", 'it\'s "off", I think', "true"])
def test_a_stray_word_is_named_with_a_setting_that_works(tmp_path, row, word):
    clean = measurements(1000)
    frame = with_cell(clean, row, "income", word)
    with pytest.raises(UserError, match=f"on line {row + 2} of table.csv, in column 'income'") as refusal:
        continuous(tmp_path, frame)
    assert repr(word) in refusal.value.cause
    [typed] = shlex.split(refusal.value.remedy.split("missing with ")[1].split(", or leave")[0])
    markers = OverridesParser.create().parse_override(typed).value()
    np.testing.assert_array_equal(continuous(tmp_path, frame, missing=markers).values, clean.drop(index=row))


@pytest.mark.parametrize(("marker", "rows"), [(-200, [1, 5, 9]), (-999, [4]), (99999, [4]), (-9999.9, [2])])
def test_a_sentinel_is_a_gap_unless_it_is_kept(tmp_path, notes, marker, rows):
    frame = with_cell(FRAME, rows, "income", marker).astype(float)
    np.testing.assert_array_equal(continuous(tmp_path, frame).values, FRAME.drop(index=rows))
    assert "dataset.keep_markers=true" in notes.text
    np.testing.assert_array_equal(continuous(tmp_path, frame, keep_markers=True).values, frame)
    european = frame.to_csv(index=False, sep=";", decimal=",")
    table = continuous(tmp_path, european, missing=marker, keep_markers=True)
    np.testing.assert_array_equal(table.values, FRAME.drop(index=rows))


def test_ordinary_extremes_are_not_taken_for_sentinels(tmp_path, notes):
    continuous(tmp_path, FRAME.assign(clipped=FRAME.change[::-1].clip(-1).to_numpy(), **KEPT))
    assert "as missing" not in notes.text


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME[:9], "9 rows of data, and fitting needs 10"),
        (FRAME.assign(height=1, income="a", change=[0, 1] * 30), r"no continuous column.*model=skeleton"),
        (
            with_cell(with_cell(FRAME, slice(0, 28), "income", ""), slice(33, None), "change", ""),
            r"4 complete rows.*dataset\.exclude=income",
        ),
    ],
)
def test_too_little_to_fit_is_refused(tmp_path, frame, message):
    with pytest.raises(UserError, match=message):
        continuous(tmp_path, frame)


@pytest.mark.parametrize("value", [1e6, -1e15])
def test_one_wild_row_does_not_make_the_columns_redundant(tmp_path, value):
    frame = with_cell(FRAME, 7, list(FRAME), value)
    np.testing.assert_array_equal(continuous(tmp_path, frame).values, frame)


@pytest.mark.parametrize(("rows", "values"), [([3, 4, 5], 1e9), (range(5), -1e6), ([1, 2], [[1e7], [3e12]])])
def test_several_wild_rows_cost_no_column(tmp_path, rows, values):
    frame = FRAME.copy()
    frame.loc[rows] = np.broadcast_to(values, (len(rows), 3))
    np.testing.assert_array_equal(continuous(tmp_path, frame).values, frame)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("sales to date", RNG.normal(40_000, 900, ROWS).round()),
        ("days_past_due_date", RNG.integers(90, size=ROWS)),
        ("timestamp", RNG.normal(5, 1, ROWS)),
        ("index", RNG.normal(100, 15, ROWS).round()),
        ("defects #", RNG.poisson(40, ROWS)),
    ],
)
def test_a_name_alone_drops_no_measurement(tmp_path, name, cells):
    assert name in continuous(tmp_path, FRAME.assign(**{name: cells})).schema.names


@pytest.mark.parametrize(
    "cells", [45_000 + RNG.integers(900, size=ROWS), np.arange(ROWS) / 10, DAYS.strftime("%y%m%d")]
)
def test_a_name_and_numbers_that_both_suggest_dates(tmp_path, cells):
    assert continuous(tmp_path, FRAME.assign(date=cells)).origin.left_out_columns == {
        "date": "dates or times"
    }
