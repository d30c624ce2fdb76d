"""Writing values in each column's own notation: new rows, or a file's cells with its gaps filled."""

import csv
from collections.abc import Iterable, Mapping, Sequence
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

    notation: Notation
    states: Sequence[str] = ()

    def text(self, value: float) -> str:
        return (
            self.states[int(value)] if self.states and not np.isnan(value) else written(value, self.notation)
        )


def write_values(stream: TextIO, fields: Sequence[Field], values: np.ndarray) -> None:
    """New rows as CSV, with the units of the file that was fitted."""
    writer = _writer(stream)
    writer.writerow(_inert([field.name for field in fields]))
    for start in range(0, len(values), _BLOCK_ROWS):
        columns = map(cell_texts, fields, values[start : start + _BLOCK_ROWS].T)
        writer.writerows(zip(*map(_inert, columns), strict=True))


def _writer(stream: TextIO) -> Any:
    # The csv module quotes a cell with a carriage return only if its own lines end in one.
    return csv.writer(
        SimpleNamespace(write=lambda line: stream.write(line[:-2] + "\n")), lineterminator="\r\n"
    )


def as_written(cells: Cells) -> list[str]:
    if isinstance(cells, np.ndarray):
        return [number_text(value) if isinstance(value, float) else str(value) for value in cells.tolist()]
    return list(cells)


def write_filled(
    stream: TextIO,
    source: Source,
    styles: Mapping[int, Style],
    gaps: np.ndarray,
    draws: Iterable[np.ndarray],
    *,
    stacked: bool,
) -> None:
    """`gaps` and each of the `draws` have a column for each of the file's positions in `styles`."""
    writer = _writer(stream)
    writer.writerow([_unused("draw", source.names)] * stacked + _inert(_header(source)))
    for draw, filled in enumerate(draws, start=1):
        start = 0
        for lines, block in source.blocks({}):
            texts, stop = list(map(as_written, block)), start + len(lines)
            for j, (position, style) in enumerate(styles.items()):
                for row in np.flatnonzero(gaps[start:stop, j]).tolist():
                    texts[position][row] = style.text(filled[start + row, j])
            writer.writerows(zip(*[[draw] * len(lines)] * stacked, *map(_inert, texts), strict=True))
            start = stop


def _header(source: Source) -> list[str]:
    if not any(source.header):
        return list(source.names)
    cells = dict(enumerate(source.layout.written if source.layout else ()))
    return [cells[j] if tidy(cells.get(j, "\0")) == name else name for j, name in enumerate(source.header)]


def _unused(name: str, names: Sequence[str]) -> str:
    return _unused(f"_{name}", names) if name in names else name


def _inert(texts: list[str]) -> list[object]:
    return list(map(inert, texts))


def inert(cell: object) -> object:
    """As `spreadsheet_text`. But -1,5 and -$5 are numbers to some spreadsheets, and harmless in any other."""
    safe = spreadsheet_text(cell)
    return cell if safe is cell or is_number(str(cell)) or is_amount(str(cell)) else safe
