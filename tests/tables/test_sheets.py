"""What a workbook stores beside its values: formulas, styles and its own size."""

import re
import zipfile

import numpy as np
import openpyxl
import pytest
from openpyxl.styles import Font

from drsl_cli.errors import UserError
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.reading import read_table
from tests.datasets.server import zipped
from tests.tables.samples import measurements

FRAME = measurements()


@pytest.fixture
def book():
    """A cover, and then the table."""
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Data")
    for row in (list(FRAME), *FRAME.to_numpy().tolist()):
        sheet.append(row)
    return book


def values(tmp_path, book, pattern=rb"^$", replacement=b""):
    """Of the workbook, after an edit of its XML that stands for another program's way of saving."""
    book.save(path := tmp_path / "book.xlsx")
    with zipfile.ZipFile(path) as archive:
        members = {name: re.sub(pattern, replacement, archive.read(name)) for name in archive.namelist()}
    path.write_bytes(zipped(members))
    return read_table(path, ReadOptions(), "mixed").values


@pytest.mark.parametrize("saved", [b"<v></v>", b"", b"<v>0</v>"], ids=["openpyxl", "none", "XlsxWriter"])
def test_formulas_with_no_saved_value_are_named(tmp_path, book, saved):
    book["Data"]["B3"], book["Data"]["C30"] = "=A3*2", "=B30+1"
    with pytest.raises(
        UserError, match=r"'Data' of book\.xlsx has formulas with no saved value, in B3, C30\."
    ):
        values(tmp_path, book, rb"<v ?/>|<v></v>", saved)


@pytest.mark.parametrize(
    ("saved", "value"), [(b"><f>1</f><v>2.5</v>", 2.5), (b' t="str"><f>1</f><v/>', np.nan)]
)
def test_a_formula_gives_its_saved_value_even_if_that_is_empty(tmp_path, book, saved, value):
    book["Data"]["C2"], book.active["B1"] = "=1", "=TODAY()"
    table = values(tmp_path, book, rb"><f>1</f>(<v ?/>|<v></v>)", saved)
    np.testing.assert_array_equal(table[:, 2], [value, *FRAME.change[1:]])


@pytest.mark.parametrize("sheet", ["Sheet", "Data"])
def test_a_far_cell_with_only_a_style_changes_nothing(tmp_path, book, sheet):
    for cell in ("XFD1048576", "XFD2", "B60"):
        book[sheet][cell].font = Font(bold=True)
    np.testing.assert_array_equal(values(tmp_path, book), FRAME)


@pytest.mark.parametrize("size", [b"A1", b"A1:B2", b"A1:XFD1048576"])
def test_a_wrong_stored_size_changes_nothing(tmp_path, book, size):
    table = values(tmp_path, book, rb'dimension ref="[^"]*', b'dimension ref="' + size)
    np.testing.assert_array_equal(table, FRAME)
