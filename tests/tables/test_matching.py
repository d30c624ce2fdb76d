"""A table matched to a model's columns, and written back with its gaps filled."""

import io

import numpy as np
import pandas as pd
import pytest

from drsl_cli.errors import UserError
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.matching import read_like
from drsl_cli.tables.schema import Field, Schema
from tests.tables.samples import answers, discrete, measurements, save, with_cell

NAN = np.nan


def schema_of(*names):
    return Schema(tuple(map(Field, names)))


def numbers(folder, text, file_columns=(), **options):
    schema = Schema((Field("a"), Field("b")), file_columns=file_columns)
    return read_like(save(folder, text), ReadOptions(**options), schema)


def states(folder, text, **choices):
    known = {"word": ("-", "None", "yes"), "code": ("1.0", "2.0"), "size": ("<=2.5", ">2.5")}
    schema = Schema(tuple(Field(name, "label", own) for name, own in known.items()))
    return read_like(save(folder, text), ReadOptions(), schema, **choices)


def written(matched, filled):
    stream = io.StringIO()
    matched.write_filled(stream, np.array(filled))
    return stream.getvalue()


@pytest.mark.parametrize(
    "text", ["a,b\n1,2\n", " B ;A\n2;1\n", "Title\nx,b,x,a\nno,2,no,1\n", "A,a,b\n7,1,2\n", "1,2\n", "1,2,\n"]
)
def test_columns_are_matched_by_name_or_else_by_position(tmp_path, text):
    np.testing.assert_array_equal(numbers(tmp_path, text).table.values, [[1, 2]])


def test_a_file_with_no_header_may_have_all_the_fitted_columns(tmp_path):
    np.testing.assert_array_equal(numbers(tmp_path, "7,1.5,2\n", ("id", "a", "b")).table.values, [[1.5, 2]])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\n,\n1,2\n,\nNA,?\n\n3,\n", [[NAN, NAN], [1, 2], [NAN, NAN], [NAN, NAN], [3, NAN]]),
        ("a,b\n1,2\n,\n", [[1, 2], [NAN, NAN]]),
        ("a,b\n1,2\n,\n,\n,\n", [[1, 2]]),
        ("a,b\n,\n,\n", [[NAN, NAN], [NAN, NAN]]),
        ("a,b\n1,\n2,\n", [[1, NAN], [2, NAN]]),
        (",\n1.5,\n2.5,\n", [[NAN, NAN], [1.5, NAN], [2.5, NAN]]),
        ("nan,nan\n1.5,2\n", [[NAN, NAN], [1.5, 2]]),
    ],
)
def test_every_row_stays_in_order(tmp_path, text, expected):
    np.testing.assert_array_equal(numbers(tmp_path, text).table.values, expected)


def test_a_blank_line_in_a_single_column_is_a_missing_cell(tmp_path):
    matched = read_like(save(tmp_path, "a\n1\n\n2\n\n"), ReadOptions(), schema_of("a"))
    np.testing.assert_array_equal(matched.table.values, [[1], [NAN], [2]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,c\n1,2\n", "lacks the model's column 'b'"),
        ("a,b,a\n1,2,3\n", "both column 1 and column 3 'a'"),
        ("5,1.5,2.5\n", "3 columns and no header"),
        ("a,b\n1,2\n1,oops\n", "'oops' on line 3"),
        ("a,b\n1,2\n-inf,2\n", r"-inf on line 3.*dataset\.missing=-inf"),
    ],
)
def test_a_table_that_does_not_fit_the_model_is_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        numbers(tmp_path, text)


def test_only_the_gaps_are_filled(tmp_path):
    text = 'id;B;note;a\n007;1,50;"x, y";-200\n008;;NA;2e3\n009;3;=1+1;4\n'
    matched = numbers(tmp_path, text, missing="-200")
    assert written(matched, [[0.25, 9], [9, -0.5], [9, 9]]) == (
        'id,B,note,a\n007,"1,50","x, y","0,25"\n008,"-0,5",NA,2e3\n009,3,\'=1+1,4\n'
    )


@pytest.mark.parametrize(
    ("name", "write"), [("t.csv", "to_csv"), ("t.xlsx", "to_excel"), ("t.pq", "to_parquet")]
)
def test_a_long_table_is_written_back_row_for_row(tmp_path, name, write):
    whole = measurements(300)
    gappy = whole.mask(np.random.default_rng(0).random(whole.shape) < 0.3)
    gappy.loc[200] = NAN
    getattr(gappy, write)(tmp_path / name, index=False)
    matched = read_like(tmp_path / name, ReadOptions(), schema_of("change", "height", "income"))
    text = written(matched, whole[["change", "height", "income"]])
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(text)), whole)


def test_labels_are_matched_to_states(tmp_path):
    matched = states(tmp_path, "size,code,word\n2.5,1,None\n2.6,2.0, YES\n>2.5,NA,'-\n,,\n")
    np.testing.assert_array_equal(matched.table.values, [[1, 0, 0], [2, 1, 1], [0, NAN, 1], [NAN, NAN, NAN]])
    assert written(matched, np.zeros((4, 3), int)).splitlines()[3:] == [">2.5,1,'-", "2.5,1,'-"]


def test_an_unknown_label_is_named(tmp_path):
    with pytest.raises(UserError, match=r"'maybe' on line 3 .* none of the model's states .*'yes'"):
        states(tmp_path, "word,code,size\nyes,1,0\nmaybe,1,0\n")


def test_the_fitted_file_matches_its_own_variables(tmp_path):
    frame = answers().assign(size=measurements(60).height, gene=["AA", "Aa", "aa"] * 20)
    frame = with_cell(with_cell(frame, 5, "smoker", ""), 5, "pain", "only in an incomplete row")
    table = discrete(tmp_path, frame)
    matched = read_like(tmp_path / "table.csv", ReadOptions(), table.schema)
    np.testing.assert_array_equal(matched.table.values[table.origin.rows - 1], table.values)
