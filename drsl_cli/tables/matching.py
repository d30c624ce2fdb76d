"""A user's table matched to a fitted model, for scoring its rows and filling its gaps."""

import csv
import logging
import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.files import spreadsheet_text
from drsl_cli.tables.choice.discrete import ABOVE, AT_MOST, as_written
from drsl_cli.tables.choice.selection import _positions
from drsl_cli.tables.files.columns import LARGEST, Column, first_cells, locate, read_columns
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.files.sources import Cells, Source, open_source
from drsl_cli.tables.schema import Field, Schema
from drsl_cli.tables.spelling import (
    USUAL_MARKERS,
    cell_texts,
    counted,
    fold,
    list_setting,
    listing,
    number,
    number_text,
    quoted,
    tidy,
)
from drsl_cli.tables.table import UNSEEN, Origin, Table

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Matched:
    table: Table
    """Every data row, in the schema's columns."""
    source: Source
    positions: list[int | None]
    """Where each of the schema's columns is in the file."""

    @property
    def values(self) -> np.ndarray:
        if self.table.schema.fields[0].has_states:
            return np.nan_to_num(self.table.values, nan=-1).astype(int)
        return self.table.values

    @property
    def lines(self) -> np.ndarray:
        assert self.table.origin
        return self.table.origin.lines

    def texts(self, name: str) -> list[str]:
        """Any column's cells, as written."""
        [position] = _positions([name], self.source)
        return [str(cell) for _, block in self.source.blocks({}) for cell in block[position]]

    def write_filled(self, stream: TextIO, filled: np.ndarray) -> None:
        """Write the whole table as CSV, taking only its gaps from `filled`, which is shaped as the values.

        Several completions, of shape (draws, rows, columns), are stacked, with a first column `draw`.
        """
        gaps = np.isnan(self.table.values)
        writer = csv.writer(stream, lineterminator="\n")
        header = self.source.header if any(self.source.header) else self.source.names
        stacked = filled.ndim == 3
        writer.writerow(["draw"] * stacked + list(map(spreadsheet_text, header)))
        for draw, values in enumerate(filled if stacked else [filled], start=1):
            start = 0
            for lines, block in self.source.blocks({}):
                texts = list(map(_texts, block, self.source.decimals))
                for row, j in zip(*np.nonzero(gaps[start : start + len(lines)]), strict=True):
                    if (position := self.positions[j]) is not None:
                        [text] = cell_texts(self.table.schema.fields[j], values[start + row, j : j + 1])
                        texts[position][row] = spreadsheet_text(text)
                writer.writerows(zip(*[[draw] * len(lines)] * stacked, *texts, strict=True))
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
    return read_like(path, options, Schema(tuple(map(Field, names)), (), tuple(file_columns)))


def match_states(
    path: Path,
    names: Sequence[str],
    states: Sequence[Sequence[str]],
    options: ReadOptions,
    file_columns: Sequence[str] = (),
) -> Matched:
    fields = tuple(Field(name, "label", tuple(own)) for name, own in zip(names, states, strict=True))
    return read_like(path, options, Schema(fields, (), tuple(file_columns)))


def read_like(
    path: Path,
    options: ReadOptions,
    schema: Schema,
    *,
    unseen_labels: bool = False,
    optional: Sequence[str] = (),
) -> Matched:
    """Every data row of the file, in the schema's columns, with NaN for a gap.

    A label that is no state is UNSEEN if `unseen_labels`, and is otherwise refused.
    A column in `optional` may be absent, and is then all gaps.
    """
    required = [name for name in schema.names if name not in optional]
    source = open_source(path, options, required)
    if not any(source.header):
        source = _named_by_position(source, schema.names, schema.file_columns)
    found = locate(schema.names, source.names, source.file)
    if absent := [
        name for name, j in zip(schema.names, found, strict=True) if j is None and name in required
    ]:
        raise UserError(
            f"{source.file} lacks the model's column {listing(absent)}; it has {listing(source.names)}",
            "Add the column (its cells may be empty), or check dataset.header and dataset.separator",
        )
    present = {j: position for j, position in enumerate(found) if position is not None}
    if extra := [name for position, name in enumerate(source.names) if position not in found]:
        logger.info("The model does not use %s", listing(extra))
    markers = schema.missing if options.missing is None else options.missing
    columns = read_columns(source, list(present.values()), markers)[0]
    lines = columns[0].lines
    values = np.full((len(lines), len(found)), np.nan)
    for j, column in zip(present, columns, strict=True):
        field = schema.fields[j]
        values[:, j] = _codes(column, field, unseen_labels) if field.has_states else _numbers(column)
    origin = Origin(source.file, np.arange(1, len(lines) + 1), lines)
    return Matched(Table(schema, values, origin=origin), source, found)


def _numbers(column: Column) -> np.ndarray:
    column.refuse_text()
    for row in np.flatnonzero(np.abs(column.numbers) > LARGEST)[:1]:
        value = number_text(column.numbers[row])
        raise UserError(
            f"{value} {column.place(row)}, is too large to have a density",
            f"Correct it, or treat it as missing with {list_setting('missing', value)}",
        )
    return column.numbers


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


def state_finder(states: Sequence[str], cuts: Sequence[float] = ()) -> Callable[[str], int | None]:
    """From a label to its state's code: as spelled, else in another spelling, else as a number to cut."""
    known = {_key(state): code for code, state in enumerate(states)}
    known |= {tidy(state): code for code, state in enumerate(states)}
    cuts = cuts or _cuts_of(states)

    def find(label: str) -> int | None:
        if cuts and not math.isnan(value := number(label, ".")):
            return bisect_left(cuts, value)
        return known.get(tidy(label), known.get(_key(label)))

    return find


def _codes(column: Column, field: Field, unseen_labels: bool) -> np.ndarray:
    codes, labels = as_written(column)
    states = field.states
    recode: list[float] = []
    find = state_finder(states, field.cuts)
    for position, label in enumerate(labels):
        code = find(label)
        if code is None and label.casefold() not in USUAL_MARKERS:
            if unseen_labels:
                recode.append(UNSEEN)
                continue
            raise UserError(
                f"{quoted(label)} {column.place(int(np.argmax(codes == position)))}, "
                f"is none of the model's states ({listing(states)})",
                f"Correct it, or treat it as missing with {list_setting('missing', label)}",
            )
        recode.append(math.nan if code is None else code)
    return np.array([*recode, math.nan])[codes]


def _key(label: str) -> str:
    """The same for Yes and yes, and for 1.0 and 1."""
    return number_text(number(label, ".")) or fold(label)


def _cuts_of(states: Sequence[str]) -> tuple[float, ...]:
    """Where the variable was cut, if it was a continuous column."""
    cut = states[0].removeprefix(AT_MOST)
    is_cut = list(states[:2]) == [AT_MOST + cut, ABOVE + cut] and not math.isnan(number(cut, "."))
    return (number(cut, "."),) if is_cut else ()
