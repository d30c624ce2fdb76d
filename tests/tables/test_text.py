"""A text file as people save it gives the clean file's table, or a message that names the cause."""

import csv
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drsl_cli.errors import UserError
from drsl_cli.settings import parse
from drsl_cli.tables.files.formats.delimited import records
from drsl_cli.tables.files.formats.inputs import open_input
from drsl_cli.tables.files.formats.text import Text
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.reading import read_table
from drsl_cli.tables.spelling import number, number_text, plain_numbers
from tests.tables.samples import continuous, measurements, save, with_cell

FRAME = measurements()
CLEAN = FRAME.to_csv(index=False)
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = FRAME.to_csv(index=False, sep=";", decimal=",")
GROUPED = FRAME.assign(income=FRAME.income.map("{:,}".format))

SAME_TABLE = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "aligned with spaces": FRAME.to_string(index=False),
    "decimal commas": EUROPEAN,
    "decimal commas between tabs": EUROPEAN.replace(";", "\t"),
    "decimal commas in quotes": FRAME.to_csv(index=False, decimal=","),
    "one column with decimal commas": re.sub(r"(?m)^(\d+),", r"\1.", EUROPEAN),
    "thousands commas": GROUPED.to_csv(index=False),
    "thousands points": GROUPED.to_csv(index=False, sep=";").translate(str.maketrans(",.", ".,")),
    "thousands spaces": GROUPED.to_csv(index=False, sep=";").translate(str.maketrans(",.", "\xa0,")),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "padded": CLEAN.replace(",", "  ,  "),
    "quoted": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "quoted and padded": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(",", " , "),
    "title": "Survey of 2024\n" + CLEAN,
    "title with separators": "Survey, second wave\n\n" + CLEAN,
    "title as wide as the table": "Survey,,\n,,\n" + CLEAN,
    "export details": "sep=,\nExported,2024-01-02\nRows,40\n\n" + CLEAN,
    "group names": "Person,Person,Other\n" + CLEAN,
    "units": f"{HEADER}\ncm,EUR,%\n{BODY}",
    "commented header": "# " + CLEAN,
    "commented header with spaces": "# " + CLEAN.replace(",", " "),
    "blank lines": "\n" + CLEAN.replace("\n", "\n  \n"),
    "empty rows": CLEAN.replace("\n", "\n,,\n", 3) + ",,\n,,\n",
    "empty columns": "," + CLEAN.replace("\n", ",,\n,"),
    "separator after each data row": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "totals": CLEAN + "Total,120000,3.5\n",
    "pandas index": FRAME.to_csv(),
}


@pytest.mark.parametrize("kind", SAME_TABLE)
def test_another_way_of_saving_gives_the_same_table(tmp_path, kind):
    table = continuous(tmp_path, SAME_TABLE[kind])
    assert table.schema.names == tuple(FRAME)
    np.testing.assert_array_equal(table.values, FRAME)


@pytest.mark.parametrize("name", ["my data (2) [new].csv", "données.CSV", "table", "table.tsv"])
def test_the_name_of_the_file_does_not_matter(tmp_path, name):
    np.testing.assert_array_equal(
        read_table(save(tmp_path, CLEAN, name), ReadOptions(), "numbers").values, FRAME
    )


def test_says_how_it_read_the_file(tmp_path, notes):
    table = continuous(tmp_path, "Survey\n\n" + EUROPEAN + ";;\n;;\n")
    assert "separated by semicolons, decimal comma, header on line 3" in notes.text
    assert "Skipped line 1 as a title: 'Survey'" in notes.text
    assert table.origin.left_out_rows == {"empty": [44, 45]}
    assert (table.origin.rows[0], table.origin.lines[0]) == (1, 4)


@pytest.mark.parametrize(
    "text",
    [BODY, BODY.replace(",", " "), EUROPEAN.split("\n", 1)[1], "A title\n" + BODY],
    ids=["commas", "spaces", "decimal commas", "title"],
)
def test_a_file_with_no_header_keeps_its_first_row(tmp_path, text):
    table = continuous(tmp_path, text)
    assert table.schema.names == ("column_1", "column_2", "column_3")
    np.testing.assert_array_equal(table.values, FRAME)


@pytest.mark.parametrize("first", ["2024-01-01", "north"])
def test_text_in_the_first_row_does_not_make_it_a_header(tmp_path, first):
    frame = FRAME.assign(note=[f"{first}{row}" for row in range(len(FRAME))])
    np.testing.assert_array_equal(continuous(tmp_path, frame.to_csv(index=False, header=False)).values, FRAME)


@pytest.mark.parametrize("header", ["0,1,2", "1,2,3", "2019,2020,2021"])
def test_numbered_columns_are_a_header(tmp_path, header):
    table = continuous(tmp_path, f"{header}\n{BODY}")
    assert table.schema.names == tuple(header.split(","))
    assert len(continuous(tmp_path, f"{header}\n{BODY}", header=0).values) == len(FRAME) + 1


def test_settings_override_what_is_worked_out(tmp_path):
    text = "a:b:c\nmore:of:it\n400:410:425\n" + BODY.replace(",", ":").replace(".", ",")
    table = continuous(tmp_path, text, separator=":", decimal=",", header=3)
    assert table.schema.names == ("400", "410", "425")
    np.testing.assert_array_equal(table.values, FRAME)


THOUSANDS = "a;b\n" + "".join(f"{row},{row**2 * 37 % 900 + 100};{row * row}\n" for row in range(1, 21))

REFUSED = {
    "1,234": (THOUSANDS, r"'1,137' on line 2 .* dataset\.decimal"),
    "1.234 between semicolons": (THOUSANDS.replace(",", "."), r"'1.137' on line 2 .* dataset\.decimal"),
    "thousands beside fractions": ("a;b\n" + "0,5;955\n1,5;1,046\n2,5;987\n" * 5, r"'1,046' on line 3"),
    "one column or two": ("x\n" + "1,5\n2,25\n" * 9, r"'1,5' may be one number or two.*dataset\.decimal"),
    "two marks in a column": (EUROPEAN + "1.5;2;3\n", r"'1.5' on line 42 .* dataset\.decimal"),
    "short row": (CLEAN + "1.5,2.5\n" + BODY, r"Line 42 .* 2 cells, ending in '2.5'.* dataset\.separator"),
    "long row": (CLEAN + "1,5,2,5\n" + BODY, r"Line 42 .* 4 cells"),
    "short header": ("height,income\n" + BODY, r"Line 2 .* 3 cells.* header on line 1 has 2.* as R writes"),
    "open quotation": (CLEAN + '1,2,"3\n' + BODY, r"Line 42 .* never closed"),
    "repeated name": ("a,b,a\n" + BODY, r"column 1 and column 3 'a'.* dataset\.header"),
    "header or data": ("oops,1.5,2.5\n" + BODY, r"Line 1 .* 'oops' .* dataset\.header=1"),
    "empty": ("\n \n", "is empty"),
    "only a header": (HEADER, "no rows of data"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_an_ambiguous_or_broken_file_is_refused_with_the_cause(tmp_path, kind):
    text, message = REFUSED[kind]
    with pytest.raises(UserError, match=message):
        continuous(tmp_path, text)


@pytest.mark.parametrize(("decimal", "first"), [(",", 1.137), (".", 1137)])
def test_the_decimal_setting_settles_thousands(tmp_path, decimal, first):
    assert continuous(tmp_path, THOUSANDS, decimal=decimal).values[0, 0] == first


def test_one_column_of_decimal_commas(tmp_path):
    text = FRAME[["height"]].to_csv(index=False).replace(".", ",")
    np.testing.assert_array_equal(continuous(tmp_path, text, decimal=",").values, FRAME[["height"]])


def test_lines_are_counted_through_blank_lines_and_cells_with_line_breaks(tmp_path):
    frame = with_cell(FRAME.assign(note="one\ntwo"), 3, "income", "oops")
    with pytest.raises(UserError, match="'oops' on line 9"):
        continuous(tmp_path, "\n" + frame.to_csv(index=False))


@given(st.lists(st.lists(st.text('a1,;"\n', max_size=4), min_size=2, max_size=3), min_size=1, max_size=6))
def test_records_are_what_the_csv_module_wrote(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "records.csv"
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows(rows)
    assert [record.cells for record in records(Text(open_input(path), "utf-8"), ",")] == rows


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from([".", ","]))
def test_numbers_are_read_exactly(value, mark):
    for text in (number_text(value), f"{value:.25e}"):
        cell = text.replace(".", mark)
        assert plain_numbers([cell], mark)[0] == number(cell, mark) == value


@pytest.mark.parametrize("cell", ["1_000", "0x10", "1,23", "1 2", "1.2.3", "true", "e5", "-"])
def test_what_only_resembles_a_number_is_none(cell):
    assert np.isnan([plain_numbers([cell], ".")[0], number(cell, ".")]).all()


def test_settings_as_they_are_typed():
    typed = {"separator": "tab", "decimal": "comma", "header": "none", "missing": -200, "sheet": 2}
    assert parse(ReadOptions, typed) == ReadOptions(
        separator="\t", decimal=",", header=0, missing=("-200",), sheet="2"
    )


@pytest.mark.parametrize(
    ("key", "value"), [("separator", ";;"), ("decimal", ";"), ("encoding", "hex"), ("header", True)]
)
def test_bad_settings_are_refused(key, value):
    with pytest.raises(UserError, match=key):
        parse(ReadOptions, {key: value})


def test_air_quality_as_published_equals_a_clean_copy(real_data, tmp_path, notes):
    path = real_data / "airquality" / "AirQualityUCI.csv"
    clean = pd.read_csv(path, sep=";", decimal=",").dropna(how="all").dropna(axis=1, how="all")
    table = read_table(path, ReadOptions(keep_markers=True), "numbers")
    # Only its wild -200s make AH correlated with C6H6(GT), and they hide that PT08.S2(NMHC) is.
    assert list(table.origin.left_out_columns) == ["Date", "Time", "PT08.S2(NMHC)"]
    np.testing.assert_array_equal(table.values, continuous(tmp_path, clean, keep_markers=True).values)
    np.testing.assert_allclose(table.values, clean.iloc[:, 2:].drop(columns="PT08.S2(NMHC)"), rtol=1e-15)

    marked = read_table(path, ReadOptions(), "numbers")
    assert "Read -200 as missing (16,701 cells" in notes.text
    assert marked.origin.left_out_columns["NMHC(GT)"].startswith("mostly empty")
    np.testing.assert_allclose(marked.values, clean[list(marked.schema.names)].replace(-200, np.nan).dropna())
