"""The cells of an xlsx sheet, from openpyxl's parser.

openpyxl's own rows are padded to a stored size, which may be wrong or vast, and do not tell a formula
with no saved value from an empty cell.
"""

import re
from collections.abc import Iterator
from itertools import islice
from types import SimpleNamespace
from typing import Any, NamedTuple

from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from drsl_cli.errors import UserError
from drsl_cli.tables.files.formats.inputs import CHUNK_BYTES
from drsl_cli.tables.files.layout.merged import Merge

_MERGE = re.compile(rb"mergeCell\s+ref=[\"']([A-Z]+\d+:[A-Z]+\d+)[\"']")
_FORMULA = re.compile(rb"[<:]f[\s>/]")
_STYLE_ONLY = re.compile(rb'<c r="\w+" s="\d+"(?: t="n")? ?(?:/>|></c>)')
_BARE_ROW = re.compile(rb'<row r="[^>]*?(?:/>|></row>)')
_RECALCULATES = re.compile(rb"fullCalcOnLoad=[\"'](1|true)")
_NAMED_CELLS = 5


class Outline(NamedTuple):
    merges: list[Merge]
    has_formulas: bool


class _Parser(WorkSheetParser):
    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell = super().parse_cell(element)
        cell["is_formula"] = element.find(FORMULA_TAG) is not None
        return cell


def rows(sheet: Any) -> Iterator[tuple[int, list[dict[str, Any]]]]:
    """Each row that has cells, with its line. A cell that has nothing but a style does not count."""
    book = sheet.parent
    with sheet._get_source() as stream:

        def read(size: int) -> bytes:
            """Only for speed: a range that was formatted whole has millions of such cells."""
            while chunk := stream.read(size):
                if kept := _BARE_ROW.sub(b"", _STYLE_ONLY.sub(b"", chunk)):
                    return kept
            return b""

        formats = {"date_formats": book._date_formats, "timedelta_formats": book._timedelta_formats}
        parser = _Parser(SimpleNamespace(read=read), sheet._shared_strings, True, book.epoch, **formats)
        for line, cells in parser.parse():
            if kept := [cell for cell in cells if not _is_style_only(cell)]:
                yield line, kept


def _is_style_only(cell: dict[str, Any]) -> bool:
    return cell["style_id"] and cell["data_type"] == "n" and not has_content(cell)


def has_content(cell: dict[str, Any]) -> bool:
    return cell["value"] not in (None, "") or cell["is_formula"]


def outline(sheet: Any) -> Outline:
    """openpyxl gives merges only for a sheet that it holds whole in memory, so they come from the XML."""
    areas, has_formulas, text = set(), False, b""
    with sheet._get_source() as stream:
        while chunk := stream.read(CHUNK_BYTES):
            text = text[-100:] + chunk
            areas.update(_MERGE.findall(text))
            has_formulas = has_formulas or bool(_FORMULA.search(text))
    corners = sorted(range_boundaries(area.decode()) for area in areas)
    merges = [Merge(top, bottom, range(left - 1, right)) for left, top, right, bottom in corners]
    return Outline(merges, has_formulas)


def refuse_unsaved_formulas(sheet: Any, file: str) -> None:
    """Programs that cannot calculate save a formula with no value, or with 0 and a request to calculate."""
    archive = sheet.parent._archive
    book = b"".join(archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml"))
    unsaved, zeros, are_placeholders = [], [], bool(_RECALCULATES.search(book))
    for cell in (cell for _, cells in rows(sheet) for cell in cells if cell["is_formula"]):
        place = f"{get_column_letter(cell['column'])}{cell['row']}"
        if cell["value"] is None and cell["data_type"] != "str":  # The type marks a saved empty text.
            unsaved.append(place)
        elif are_placeholders and cell["value"] == 0 and cell["data_type"] == "n":
            zeros.append(place)
        else:
            are_placeholders = False
    if places := unsaved or (zeros if are_placeholders else []):
        more = f" and {len(places) - _NAMED_CELLS:,} more" if len(places) > _NAMED_CELLS else ""
        raise UserError(
            f"{file} has formulas with no saved value, in {', '.join(islice(places, _NAMED_CELLS))}{more}",
            "Open it in a spreadsheet program, let that calculate them, and save it",
        )
