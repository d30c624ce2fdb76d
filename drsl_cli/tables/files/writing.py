"""Writing values in each column's own notation: new rows, or a file's cells with its gaps filled."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, TextIO

import numpy as np

from drsl_cli.files import spreadsheet_text
from drsl_cli.tables.files.source import Cells, Source
from drsl_cli.tables.notation import is_amount
from drsl_cli.tables.schema import Field, Notation
from drsl_cli.tables.spelling import cell_texts, is_number, number_text, tidy, written

_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Style:
    """How one column of a file writes its values."""

    position: int
    """Among the file's columns."""
    notation: Notation
    states: Sequence[str] = ()

    def text(self, value: float) -> str:
        is_state = self.states and not np.isnan(value)
        return self.states[int(value)] if is_state else written(value, self.notation)


def write_values(stream: TextIO, fields: Sequence[Field], values: np.ndarray) -> None:
    """New rows as CSV, with the units of the file that was fitted."""
    writer = csv_writer(stream)
    writer.writerow(inert(field.name) for field in fields)
    for start in range(0, len(values), _BLOCK_ROWS):
        columns = map(cell_texts, fields, values[start : start + _BLOCK_ROWS].T)
        writer.writerows(map(inert, row) for row in zip(*columns, strict=True))


def csv_writer(stream: TextIO) -> Any:
    # The csv module quotes a cell with a carriage return only if its own lines end in one.
    return csv.writer(
        SimpleNamespace(write=lambda line: stream.write(line[:-2] + "\n")), lineterminator="\r\n"
    )


def as_written(cells: Cells) -> list[str]:
    if isinstance(cells, np.ndarray):
        return [number_text(value) if isinstance(value, float) else str(value) for value in cells.tolist()]
    return list(cells)


def header_of(source: Source) -> list[str]:
    """The file's header as it was written."""
    if not any(source.header):
        return list(source.names)
    cells = dict(enumerate(source.layout.written if source.layout else ()))
    return [cells[j] if tidy(cells.get(j, "\0")) == own else own for j, own in enumerate(source.header)]


def inert(cell: object) -> object:
    """As `spreadsheet_text`. But -1,5 and -$5 are numbers to some spreadsheets, and harmless in any other."""
    safe = spreadsheet_text(cell)
    return cell if safe is cell or is_number(str(cell)) or is_amount(str(cell)) else safe
