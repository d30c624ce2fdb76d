"""Which of a table's columns and rows are modelled, and why the others are not."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.tables.files.columns import Column, describe_lines, locate
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.files.sources import Source
from drsl_cli.tables.limits import MIN_ROWS
from drsl_cli.tables.spelling import counted, listing, number_text, quoted

logger = logging.getLogger(__name__)

_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])id|^index|^unnamed: 0|^__index_level_\d+__)$|[a-z]I[dD]$|#$")
_DATE_NAME = re.compile(r"(?i)(^|[\W_])(date|datetime|timestamp)$")
_DATE_OR_TIME = re.compile(r"\d{1,4}([-/.])\w{1,3}\1\d{2,4}|\d\d?:\d\d|\d+ [A-Z][a-z]+ \d{4}|\w+ \d+, \d{4}")
_PACKED_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")


@dataclass(frozen=True, eq=False)
class Selection:
    rows: np.ndarray
    """Each kept row's number among the data rows, from 1."""
    lines: np.ndarray
    """Each kept row's line in the file, from 1."""
    file_columns: tuple[str, ...]
    missing: tuple[str, ...]
    """The missing-value markers that the user set."""
    left_out_columns: dict[str, str]
    """The reason for each name."""
    left_out_rows: dict[str, list[int]]
    """The lines for each reason."""

    def as_json(self) -> dict[str, Any]:
        return {
            "file_columns": list(self.file_columns),
            "missing": list(self.missing),
            "left_out_columns": self.left_out_columns,
            "left_out_rows": self.left_out_rows,
        }


def chosen_positions(source: Source, options: ReadOptions) -> list[int]:
    """The columns that the `columns` and `exclude` settings leave, in the file's order."""
    names = source.names
    chosen = _positions(options.columns, source) if options.columns else set(range(len(names)))
    chosen -= _positions(options.exclude or (), source)
    if not chosen:
        raise UserError(f"No column of {source.file} is left to model", "Check the file and dataset.exclude")
    locate([names[position] for position in sorted(chosen)], names, source.file)  # Refuses a repeated name.
    return sorted(chosen)


def _positions(wanted: Sequence[str], source: Source) -> set[int]:
    """A number that is no column's name is a column's place, from 1."""
    places = {str(position + 1): position for position in range(len(source.header))}
    positions = set()
    for name, position in zip(wanted, locate(wanted, source.names, source.file), strict=True):
        if position is None and name not in places:
            raise UserError(
                f"{source.file} has no column {quoted(name)}", f"Choose from {listing(source.names, 30)}"
            )
        positions.add(places[name] if position is None else position)
    return positions


def is_whole(values: np.ndarray) -> bool:
    return bool((values == np.round(values)).all())


def bookkeeping_reason(name: str, distinct: np.ndarray, count: int) -> str | None:
    """Why a column of `count` numbers, with these sorted distinct values, is no measurement."""
    if _DATE_NAME.search(name) or all(_PACKED_DATE.fullmatch(number_text(value)) for value in distinct):
        return "dates or times"
    if not is_whole(distinct):
        return None
    steps = np.diff(distinct)
    counts_rows = len(distinct) == count >= MIN_ROWS and np.mean(steps == steps.min()) >= 0.8
    return "an identifier" if counts_rows or _IDENTIFIER_NAME.search(name) else None


def holds_dates(column: Column) -> bool:
    words = [column.word(row) for row in column.text_rows()[:20]]
    return 2 * sum(bool(_DATE_OR_TIME.match(word)) for word in words) > len(words)


def emptiness_reason(missing: np.ndarray, rows: int) -> str | None:
    """`rows` is the number of rows that hold anything at all."""
    present = np.count_nonzero(~missing)
    if not present:
        return "empty"
    return f"mostly empty ({present:,} of {rows:,} cells are filled)" if 2 * present < rows else None


def filled_rows(columns: Sequence[Column], file: str) -> np.ndarray:
    """The rows that hold anything, of which there must be enough to fit."""
    filled = ~np.logical_and.reduce([column.missing for column in columns])
    if filled.sum() < MIN_ROWS:
        raise UserError(
            f"{file} has {counted(int(filled.sum()), 'row')} of data, and fitting needs {MIN_ROWS}",
            "Give it more rows",
        )
    return filled


def describe_left_out(left_out: dict[str, str]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in left_out.items():
        by_reason.setdefault(reason, []).append(name)
    return [f"{listing(names, 20)}: {reason}" for reason, names in by_reason.items()]


def conclude(
    source: Source,
    options: ReadOptions,
    columns: Sequence[Column],
    left_out: dict[str, str],
    dropped: dict[str, np.ndarray],
    skipped: dict[str, list[int]],
) -> Selection:
    """Record what was left out, and tell the user. A row goes under the first reason that marks it."""
    lines, read = columns[0].lines, {column.name for column in columns}
    unread = {name: "by your settings" for name in source.names if name not in read}
    left_out = {name: reason for name in source.names if (reason := unread.get(name) or left_out.get(name))}
    for description in describe_left_out(left_out):
        logger.info("Left out %s", description)
    kept = np.ones(len(lines), bool)
    left_out_rows = dict(skipped)
    for reason, rows in dropped.items():
        if lost := lines[rows & kept].tolist():
            logger.warning("Left out %s: %s", describe_lines(lost), reason)
            left_out_rows[reason] = sorted(left_out_rows.get(reason, []) + lost)
        kept &= ~rows
    width = len(read - left_out.keys())
    logger.info("Using %s and %s", counted(int(kept.sum()), "row"), counted(width, "column"))
    markers = options.missing or ()
    return Selection(np.flatnonzero(kept) + 1, lines[kept], source.names, markers, left_out, left_out_rows)
