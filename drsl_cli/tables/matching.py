"""A user's table matched to a fitted model, for scoring its rows and filling its gaps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.tables.bins import is_far, with_numbers
from drsl_cli.tables.files.amounts import amounts_like
from drsl_cli.tables.files.columns import Column, Labels
from drsl_cli.tables.files.formats import open_source
from drsl_cli.tables.files.gathering import read_columns
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.files.source import Request, Source
from drsl_cli.tables.files.writing import Style, as_written, csv_writer, header_of, inert
from drsl_cli.tables.limits import LARGEST
from drsl_cli.tables.markers import blank_markers, point_out_markers
from drsl_cli.tables.notes import Notes
from drsl_cli.tables.schema import MISSING_STATE, Field, Notation, Schema
from drsl_cli.tables.spelling import (
    DITTO_MARKS,
    USUAL_MARKERS,
    cell_texts,
    counted,
    ditto_error,
    is_number,
    list_setting,
    listing,
    number_text,
    quoted,
    written,
    written_numeral,
)
from drsl_cli.tables.states import cuts_of, is_respelled, state_finder
from drsl_cli.tables.table import UNSEEN, Origin, Table


@dataclass(frozen=True, eq=False)
class Matched:
    table: Table
    """Every data row, in the schema's columns."""
    source: Source
    styles: dict[int, Style]
    """For each of the schema's columns that the file has."""

    def texts(self, name: str) -> list[str]:
        """Any column's cells, as written."""
        [position] = self.source.positions([name])
        return [text for _, block in self.source.blocks({}) for text in as_written(block[position])]

    def with_numbers(self) -> "Matched":
        """With the file's numbers in place of their bins, so that any number can be written there."""
        table, styles = with_numbers(self.table), dict(self.styles)
        for j, style in self.styles.items():
            if not table.schema.fields[j].has_states:
                styles[j] = replace(style, states=())
        return replace(self, table=table, styles=styles)

    def write_filled(self, stream: TextIO, filled: np.ndarray) -> None:
        """Write the whole file as CSV, taking only its gaps from `filled`, which is shaped as the values.

        Several completions, of shape (draws, rows, columns), are stacked, with a first column `draw`.
        """
        stacked, gaps = filled.ndim == 3, np.isnan(self.table.values) & ~self.table.misspelt
        writer = csv_writer(stream)
        writer.writerow(["draw"] * stacked + list(map(inert, header_of(self.source))))
        for draw, values in enumerate(filled if stacked else [filled], start=1):
            start = 0
            for lines, block in self.source.blocks({}):
                texts, stop = list(map(as_written, block)), start + len(lines)
                for j, style in self.styles.items():
                    for row in np.flatnonzero(gaps[start:stop, j]).tolist():
                        texts[style.position][row] = style.text(values[start + row, j])
                columns = [map(inert, cells) for cells in texts]
                writer.writerows(zip(*[[draw] * len(lines)] * stacked, *columns, strict=True))
                start = stop


def read_like(
    path: Path,
    options: ReadOptions,
    schema: Schema,
    *,
    unseen_labels: bool = False,
    optional: Sequence[str] = (),
) -> Matched:
    """Every data row of the file, in the schema's columns, with NaN for a gap.

    A label that is no state is UNSEEN if `unseen_labels`, and is otherwise refused. So is a number far
    beyond its column's bins, which otherwise goes into the nearest.
    A column in `optional` may be absent, and is then all gaps. It may always hold such labels.
    The schema's markers of a missing cell hold, unless the options give others. A number such as -999 that
    the fit did not take for one stays a number, so that it can be found as an outlier.
    """
    if options.missing is None:
        options = replace(options, missing=schema.missing)
    required = [name for name in schema.names if name not in optional]
    notes = Notes()
    request = Request(options, notes, schema, required)
    source = open_source(path, request)
    if not any(source.header):
        source = _named_by_position(source, schema, optional, notes)
    found = source.locate(schema.names)
    present = {j: position for j, position in enumerate(found) if position is not None}
    absent = [name for j, name in enumerate(schema.names) if j not in present and name in required]
    if absent or not present:
        raise UserError(
            f"{source.file} lacks the model's column {listing(absent or optional)}; "
            f"it has {listing(source.names)}",
            "Add the column (its cells may be empty), or check dataset.header and dataset.separator",
        )
    if extra := [name for position, name in enumerate(source.names) if position not in found]:
        notes.info(f"The model does not use {listing(extra)}")
    columns, skipped = read_columns(source, list(present.values()), request)
    fields = [schema.fields[j] for j in present]
    columns = [amounts_like(column, field, notes) for column, field in zip(columns, fields, strict=True)]
    if not options.keep_markers:
        _apply_markers(columns, fields, notes)
    lines, usual = columns[0].lines, options.decimal or _usual_mark(source, columns)
    values, styles = np.full((len(lines), len(found)), np.nan), {}
    unbinned = values.copy() if any(field.cuts for field in fields) else None
    for (j, position), column, field in zip(present.items(), columns, fields, strict=True):
        notation = _notation(column, field, usual)
        if field.has_states:
            values[:, j], texts = _codes(
                column, field, notation, unseen_labels or field.name in optional, notes
            )
        else:
            values[:, j], texts = _numbers(column), []
        if unbinned is not None and field.cuts:
            unbinned[:, j] = column.numbers
        styles[j] = Style(position, notation, texts)
    misspelt = {field.name: own.misspelt for own, field in zip(columns, fields, strict=True) if own.misspelt}
    origin = Origin(source.file, np.arange(1, len(lines) + 1), lines, {}, skipped, misspelt)
    source = source.without(skipped.get("totals", ()))
    return Matched(
        Table(schema, values, origin=origin, unbinned=unbinned, notes=tuple(notes)), source, styles
    )


def _apply_markers(columns: Sequence[Column], fields: Sequence[Field], notes: Notes) -> None:
    numbers = {field.name: column.numbers for column, field in zip(columns, fields, strict=True)}
    blank_markers(numbers, {field.name: field.markers for field in fields}, notes)
    spans = {field.name: span for field in fields if (span := field.seen or field.limits)}
    beyond = {
        name: numbers[name]
        for name, (low, high) in spans.items()
        if ((numbers[name] < low) | (numbers[name] > high)).any()
    }
    point_out_markers(beyond, "set dataset.missing={}", notes)


def _notation(column: Column, field: Field, usual_mark: str) -> Notation:
    """The file's own, or the model's where the file has no number to show one."""
    if column.notation:
        return column.notation._replace(places=field.notation.places if field.notation else 0)
    if field.notation and np.isnan(column.numbers).all():
        return field.notation
    return Notation(column.decimal if column.shows_mark else usual_mark, column.grouping)


def _named_by_position(source: Source, schema: Schema, optional: Sequence[str], notes: Notes) -> Source:
    """A file with no header has either all the columns of the file that was fitted, or just the model's."""
    names, file_columns, width = schema.names, schema.file_columns, len(source.header)
    last = source.first_cells()[-1]
    headers = [file_columns, names]
    if not isinstance(last, np.ndarray) and not any(map(str.strip, last)):  # A separator ends each line.
        headers += [(*header, "") for header in headers]
    for whole in (file_columns, names):
        headers.append(tuple(name for name in whole if name not in optional))
    for header in headers:
        if len(header) == width:
            notes.info(f"Taking the columns by position, as {listing(header)}")
            return replace(source, header=header)
    widths = f"{len(names)}" + (f" of {len(file_columns)}" if len(file_columns) > len(names) else "")
    raise UserError(
        f"{source.file} has {counted(width, 'column')} and no header, but the model was fitted to {widths}",
        f"Add a header that names {listing(names)}",
    )


def _usual_mark(source: Source, columns: list[Column]) -> str:
    """The mark for a column of whole numbers. In a comma-separated file, only shown marks count."""
    marks = [column.decimal for column in columns if source.separator != "," or column.shows_mark]
    return max(".,", key=marks.count)


def _numbers(column: Column) -> np.ndarray:
    column.refuse_text()
    for row in np.flatnonzero(np.abs(column.numbers) > LARGEST)[:1]:
        value = number_text(column.numbers[row])
        raise UserError(
            f"{value} {column.place(row)}, is too large to have a density",
            f"Correct it, or treat it as missing with {list_setting('missing', value)}",
        )
    return column.numbers


def _codes(
    column: Column, field: Field, notation: Notation, unseen_labels: bool, notes: Notes
) -> tuple[np.ndarray, list[str]]:
    """The code of each cell, and how a fill writes each state."""
    cuts = field.cuts or cuts_of(field.states)
    numeric = ~np.isnan(column.numbers) & bool(cuts)
    labels = (column.take(~numeric) if cuts else column).labels()
    codes = _find_states(column, field, labels, np.flatnonzero(~numeric), unseen_labels, notes)
    values = np.searchsorted(cuts, column.numbers).astype(float)
    values[~numeric] = np.array([*codes, math.nan])[labels.codes]

    # A fill is spelled as the file spells that state most often, and a bin as a number unless none is.
    every = np.arange(len(field.states))
    texts = [written_numeral(text, notation) for text in cell_texts(replace(field, notation=None), every)]
    if field.notation and (numeric.any() or not cuts):
        texts = cell_texts(replace(field, notation=notation), every)
    elif numeric.any() and not field.typical:
        for code in np.unique(values[numeric]).astype(int):
            inside = np.quantile(column.numbers[numeric & (values == code)], 0.5, method="lower")
            texts[code] = written(inside, notation)
    elif not numeric.any():
        if cuts and any(code >= 0 for code in codes):
            texts = ["" if state == MISSING_STATE else state for state in field.states]
        for label in np.argsort(np.bincount(labels.codes[labels.codes >= 0]), kind="stable"):
            if codes[label] >= 0:
                texts[int(codes[label])] = labels.written[label]
    if unseen_labels:
        values[is_far(field, column.numbers)] = UNSEEN
    return values, texts


def _find_states(
    column: Column, field: Field, labels: Labels, rows: np.ndarray, unseen_labels: bool, notes: Notes
) -> list[float]:
    """The code of each of the labels, which are those of these rows."""
    find = state_finder(field.states, field.cuts)
    codes: list[float] = []
    respelled, unseen = {}, []
    for position, (text, cell) in enumerate(zip(labels.texts, labels.written, strict=True)):
        # 1,3 may be a list of answers that this file alone would take for a number.
        code = find(cell if "," in cell and cell in field.states else text)
        if code is not None:
            codes.append(code)
            if is_number(text) and is_respelled(text, field.states[code]) and cell not in field.states:
                respelled[cell] = field.states[code]
        elif text.casefold() in USUAL_MARKERS:
            codes.append(math.nan)
        elif unseen_labels and text not in DITTO_MARKS:
            codes.append(UNSEEN)
            unseen.append(cell)
        else:
            place = column.place(rows[np.argmax(labels.codes == position)])
            if text in DITTO_MARKS:
                raise ditto_error(f"{place},", text)
            raise UserError(
                f"{quoted(cell)} {place}, is none of the model's states ({listing(field.states)})",
                f"Correct it, or treat it as missing with {list_setting('missing', cell)}",
            )
    if respelled:
        notes.warning(
            f"In column {quoted(column.name)}, read {listing(respelled, 3)} as "
            f"{listing(respelled.values(), 3)}"
        )
    if unseen:
        notes.info(f"The model has not seen {listing(unseen, 3)} in column {quoted(column.name)}")
    return codes
