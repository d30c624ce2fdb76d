"""A user's table matched to a fitted model, for scoring its rows and filling its gaps."""

import csv
import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.files import spreadsheet_text
from drsl_cli.tables.choice.discrete import ABOVE, AT_MOST, as_written
from drsl_cli.tables.files.columns import LARGEST, Column, first_cells, locate, read_columns
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.files.sources import Cells, Source, open_source
from drsl_cli.tables.spelling import (
    USUAL_MARKERS,
    counted,
    fold,
    list_setting,
    listing,
    number,
    number_text,
    quoted,
    tidy,
)

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Matched:
    values: np.ndarray
    """Every data row, in the model's columns: numbers with NaN for a gap, or codes of states with -1."""
    lines: np.ndarray
    source: Source
    positions: list[int]
    states: Sequence[Sequence[str]] | None = None

    def write_filled(self, stream: TextIO, filled: np.ndarray) -> None:
        """Write the whole table as CSV with decimal points, taking only its gaps from `filled`."""
        gaps = self.values < 0 if self.states else np.isnan(self.values)
        writer = csv.writer(stream, lineterminator="\n")
        header = self.source.header if any(self.source.header) else self.source.names
        writer.writerow(map(spreadsheet_text, header))
        start = 0
        for lines, block in self.source.blocks({}):
            texts = list(map(_texts, block, self.source.decimals))
            for row, variable in zip(*np.nonzero(gaps[start : start + len(lines)]), strict=True):
                value = filled[start + row, variable]
                text = self.states[variable][value] if self.states else number_text(value)
                texts[self.positions[variable]][row] = spreadsheet_text(text)
            writer.writerows(zip(*texts, strict=True))
            start += len(lines)


def _texts(cells: Cells, decimal: str) -> list[object]:
    if isinstance(cells, np.ndarray):
        return [number_text(value) if isinstance(value, float) else value for value in cells.tolist()]
    return [spreadsheet_text(_with_point(cell, decimal) if "," in cell else cell.strip()) for cell in cells]


def _with_point(cell: str, decimal: str) -> str:
    value = number(cell, decimal)
    return cell.strip() if math.isnan(value) else number_text(value)


def match_numbers(
    path: Path, names: Sequence[str], options: ReadOptions, file_columns: Sequence[str] = ()
) -> Matched:
    """`file_columns` are all the columns of the file that the model was fitted to."""
    source, positions, columns = _read(path, names, options, file_columns)
    for column in columns:
        column.refuse_text()
        for row in np.flatnonzero(np.abs(column.numbers) > LARGEST)[:1]:
            value = number_text(column.numbers[row])
            raise UserError(
                f"{value} {column.place(row)}, is too large to have a density",
                f"Correct it, or treat it as missing with {list_setting('missing', value)}",
            )
    return Matched(
        np.column_stack([column.numbers for column in columns]), columns[0].lines, source, positions
    )


def match_states(
    path: Path,
    names: Sequence[str],
    states: Sequence[Sequence[str]],
    options: ReadOptions,
    file_columns: Sequence[str] = (),
) -> Matched:
    source, positions, columns = _read(path, names, options, file_columns)
    codes = np.column_stack([_codes(column, own) for column, own in zip(columns, states, strict=True)])
    return Matched(codes, columns[0].lines, source, positions, states)


def _read(
    path: Path, names: Sequence[str], options: ReadOptions, file_columns: Sequence[str]
) -> tuple[Source, list[int], list[Column]]:
    source = open_source(path, options, names)
    if not any(source.header):
        source = _named_by_position(source, names, file_columns)
    found = locate(names, source.names, source.file)
    if absent := [name for name, position in zip(names, found, strict=True) if position is None]:
        raise UserError(
            f"{source.file} lacks the model's column {listing(absent)}; it has {listing(source.names)}",
            "Add the column (its cells may be empty), or check dataset.header and dataset.separator",
        )
    positions = [position for position in found if position is not None]
    if extra := [name for position, name in enumerate(source.names) if position not in positions]:
        logger.info("The model does not use %s", listing(extra))
    return source, positions, read_columns(source, positions, options.missing or ())[0]


def _named_by_position(source: Source, names: Sequence[str], file_columns: Sequence[str]) -> Source:
    """A file with no header has either all the columns of the file that was fitted, or just the model's."""
    width = len(source.header)
    last = first_cells(source)[-1]
    trailing_separator = not isinstance(last, np.ndarray) and not any(map(str.strip, last))
    headers = [file_columns, names] + ([[*file_columns, ""], [*names, ""]] if trailing_separator else [])
    for header in headers:
        if len(header) == width:
            logger.info("Taking the columns by position, as %s", listing(header))
            return replace(source, header=tuple(header))
    widths = f"{len(names)}" + (f" of {len(file_columns)}" if len(file_columns) > len(names) else "")
    raise UserError(
        f"{source.file} has {counted(width, 'column')} and no header, but the model was fitted to {widths}",
        f"Add a header that names {listing(names)}",
    )


def state_finder(states: Sequence[str]) -> Callable[[str], int | None]:
    """From a label to its state's code: as spelled, else in another spelling, else as a number to cut."""
    known = {_key(state): code for code, state in enumerate(states)}
    known |= {tidy(state): code for code, state in enumerate(states)}
    cut = _cut_of(states)

    def find(label: str) -> int | None:
        if cut is not None and not math.isnan(value := number(label, ".")):
            return int(value > cut)
        return known.get(tidy(label), known.get(_key(label)))

    return find


def _codes(column: Column, states: Sequence[str]) -> np.ndarray:
    codes, labels = as_written(column)
    recode, find = [], state_finder(states)
    for position, label in enumerate(labels):
        code = find(label)
        if code is None and label.casefold() not in USUAL_MARKERS:
            raise UserError(
                f"{quoted(label)} {column.place(int(np.argmax(codes == position)))}, "
                f"is none of the model's states ({listing(states)})",
                f"Correct it, or treat it as missing with {list_setting('missing', label)}",
            )
        recode.append(-1 if code is None else code)
    return np.array([*recode, -1])[codes]


def _key(label: str) -> str:
    """The same for Yes and yes, and for 1.0 and 1."""
    return number_text(number(label, ".")) or fold(label)


def _cut_of(states: Sequence[str]) -> float | None:
    """Where the variable was cut, if it was a continuous column."""
    cut = states[0].removeprefix(AT_MOST)
    is_cut = list(states[:2]) == [AT_MOST + cut, ABOVE + cut] and not math.isnan(number(cut, "."))
    return number(cut, ".") if is_cut else None
