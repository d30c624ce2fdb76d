"""A sheet of an xlsx workbook."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

from drsl_cli.errors import UserError
from drsl_cli.tables.files.decimals import find_decimals
from drsl_cli.tables.files.layout.header import describe, find_layout, read_head
from drsl_cli.tables.files.layout.merged import Merge, header_stacks, unmerged
from drsl_cli.tables.files.layout.profile import Record
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.files.source import Source, as_text, reading
from drsl_cli.tables.limits import MIN_ROWS
from drsl_cli.tables.spelling import fold, listing, number_text, quoted

_MERGE = re.compile(rb"mergeCell\s+ref=[\"']([A-Z]+\d+:[A-Z]+\d+)[\"']")


def open_workbook(path: Path, options: ReadOptions, expected: Sequence[str], customary: str | None) -> Source:
    with _book(path) as book:
        titles = [sheet.title for sheet in book.worksheets]
        title = _choose_sheet(book.worksheets, options.sheet, path.name)
        merges = _merges(book[title])
    stacks = header_stacks(_head(_sheet_records(path, title, ()), path.name, None), merges) if merges else []
    for stack in stacks:
        if options.header and stack.top <= options.header <= stack.bottom:
            options = replace(options, header=stack.bottom)

    def records(decimals: Sequence[str]) -> Iterator[Record]:
        return unmerged(_sheet_records(path, title, decimals), merges, stacks)

    head = _head(records(()), path.name, options.header)
    layout = find_layout(head, path.name, options, expected)
    others = f" of {listing(titles)} (dataset.sheet picks another)" if len(titles) > 1 else ""
    describe(path.name, f"sheet {quoted(title)}{others}", layout)
    decimals = find_decimals(head, layout, options.decimal, customary)
    return Source.of_records(path.name, lambda: records(decimals), layout, decimals)


def _head(records: Iterator[Record], file: str, header_line: int | None) -> list[Record]:
    head = read_head(records, file, header_line)
    width = max(len(record.cells) for record in head)
    return [Record(line, cells + [""] * (width - len(cells))) for line, cells in head]


def _merges(sheet: Any) -> list[Merge]:
    """openpyxl gives these only for a sheet that it holds whole in memory, so they are taken from the XML."""
    from openpyxl.utils import range_boundaries

    areas, text = set(), b""
    with sheet._get_source() as stream:
        while chunk := stream.read(1 << 20):
            text = text[-100:] + chunk
            areas.update(_MERGE.findall(text))
    corners = sorted(range_boundaries(area.decode()) for area in areas)
    return [Merge(top, bottom, range(left - 1, right)) for left, top, right, bottom in corners]


@contextmanager
def _book(path: Path) -> Iterator[Any]:
    with reading(path, "xlsx"):
        import openpyxl

        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            yield book


def _choose_sheet(sheets: list[Any], wanted: str | None, file: str) -> str:
    titles = [sheet.title for sheet in sheets]
    if wanted is None:
        # The first sheet may be a cover or a few notes.
        shown = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        return max(shown, key=lambda sheet: len(list(islice(filter(any, sheet.values), MIN_ROWS)))).title
    choices = {str(place): title for place, title in enumerate(titles, start=1)}
    choices |= {fold(title): title for title in titles}
    if fold(wanted) not in choices:
        raise UserError(
            f"{file} has no sheet {quoted(wanted)}", f"Set dataset.sheet to one of {listing(titles)}"
        )
    return choices[fold(wanted)]


def _sheet_records(path: Path, title: str, decimals: Sequence[str]) -> Iterator[Record]:
    """The sheet as text, in which a stored number has the mark of the typed numbers in its column."""
    with _book(path) as book:
        sheet = book[title]
        sheet.reset_dimensions()  # Some programs store a wrong size, which would cut the table short.
        for line, values in enumerate(sheet.values, start=1):
            cells = [
                number_text(value).replace(".", mark) if isinstance(value, float) else as_text(value)
                for value, mark in zip(values, chain(decimals, repeat(".")), strict=False)
            ]
            while cells and not cells[-1]:
                cells.pop()
            yield Record(line, cells + [""] * (len(decimals) - len(cells)) if values else [])
