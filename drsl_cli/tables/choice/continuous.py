"""A user's table as the rows of numbers that a density is fitted to."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.tables.choice.redundancy import redundant_columns
from drsl_cli.tables.choice.selection import (
    Selection,
    bookkeeping_reason,
    chosen_positions,
    conclude,
    describe_left_out,
    emptiness_reason,
    filled_rows,
    holds_dates,
    is_whole,
)
from drsl_cli.tables.files.columns import LARGEST, Column, first_cells, read_columns
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.files.sources import Cells, open_source
from drsl_cli.tables.limits import MAX_CONTINUOUS, MIN_ROWS
from drsl_cli.tables.spelling import counted, list_setting, listing, number_text, plain_numbers, quoted

logger = logging.getLogger(__name__)

DISCRETE_VALUES = 10
DISCRETE_REPEATS = 5
"""A discrete column has few values, and this many rows for each on average: small tables prove nothing."""


@dataclass(frozen=True, eq=False)
class ContinuousTable:
    values: np.ndarray
    """Finite float64 numbers, rows by columns. No column is constant."""
    names: tuple[str, ...]
    selection: Selection


def read_continuous(path: Path, options: ReadOptions) -> ContinuousTable:
    source = open_source(path, options)
    positions = chosen_positions(source, options)
    if len(positions) > MAX_CONTINUOUS:
        firsts, decimals = first_cells(source), source.decimals
        _check_width(sum(_has_many_numbers(firsts[j], decimals[j]) for j in positions), source.file)
    columns, skipped = read_columns(source, positions, options.missing or ())
    filled = filled_rows(columns, source.file)
    named, rows = bool(options.columns), int(filled.sum())
    left_out = {column.name: reason for column in columns if (reason := _unfit(column, rows, named))}
    usable = _remaining(columns, left_out)
    _check_width(len(usable), source.file)
    _point_out_markers(usable)
    left_out |= redundant_columns(usable, _complete_rows(usable), keep_correlated=named)
    usable = _remaining(columns, left_out)

    missing = np.logical_or.reduce([np.isnan(column.numbers) for column in usable])
    infinite = np.logical_or.reduce([np.abs(column.numbers) > LARGEST for column in usable])
    dropped = {"empty": ~filled, "missing cells": missing, "infinite values": infinite}
    selection = conclude(source, options, columns, left_out, dropped, skipped)
    kept = {column.name: column.numbers[selection.rows - 1] for column in usable}
    _point_out_ties(kept)
    return ContinuousTable(np.column_stack(list(kept.values())), tuple(kept), selection)


def _has_many_numbers(cells: Cells, decimal: str) -> bool:
    numbers = cells if isinstance(cells, np.ndarray) else plain_numbers(cells, decimal)
    return len(np.unique(numbers[~np.isnan(numbers)])) > DISCRETE_VALUES


def _check_width(width: int, file: str) -> None:
    if width > MAX_CONTINUOUS:
        raise UserError(
            f"{file} has {width:,} continuous columns, and the limit is {MAX_CONTINUOUS}",
            "Choose some with dataset.columns or dataset.exclude",
        )


def _unfit(column: Column, rows: int, named: bool) -> str | None:
    """Why the column is no continuous variable, judged on its own."""
    if not named and not column.is_numeric():
        row = column.text_rows()[0]
        example = f"text, such as {quoted(column.word(row))} on line {column.lines[row]}"
        return "dates or times" if holds_dates(column) else example
    column.refuse_text(f", or leave the column out with {list_setting('exclude', column.name)}")
    finite = np.abs(column.numbers) <= LARGEST
    if (empty := emptiness_reason(~finite, rows)) and (not named or not finite.any()):
        return empty
    distinct, count = np.unique(column.numbers[finite]), int(finite.sum())
    if distinct[-1] - distinct[0] < 1 / LARGEST:  # The square of a smaller spread underflows.
        return "constant"
    if named:
        return None
    few = len(distinct) == 2 or (len(distinct) <= DISCRETE_VALUES and is_whole(distinct))
    if few and count >= DISCRETE_REPEATS * len(distinct):
        return "discrete"
    return bookkeeping_reason(column.name, distinct, count)


def _remaining(columns: list[Column], left_out: dict[str, str]) -> list[Column]:
    if usable := [column for column in columns if column.name not in left_out]:
        return usable
    raise UserError(
        f"{columns[0].file} has no continuous column ({'; '.join(describe_left_out(left_out)[:4])})",
        "Name the columns to model with dataset.columns, or use model=skeleton for discrete data",
    )


def _complete_rows(columns: list[Column]) -> np.ndarray:
    gaps = {column.name: ~(np.abs(column.numbers) <= LARGEST) for column in columns}
    complete = ~np.logical_or.reduce(list(gaps.values()))
    if (count := int(complete.sum())) < MIN_ROWS:
        worst = max(gaps, key=lambda name: gaps[name].sum())
        raise UserError(
            f"{columns[0].file} has {counted(count, 'complete row')}, and fitting needs {MIN_ROWS}",
            f"Fill the gaps, or leave out the column with the most: {list_setting('exclude', worst)}",
        )
    return complete


def _suspected_markers(numbers: np.ndarray) -> list[float]:
    """An extreme value that stands apart, and is all nines or else a negative integer that repeats."""
    finite = numbers[np.abs(numbers) <= LARGEST]
    suspects = []
    for value in (finite.min(), finite.max()):
        rest = finite[finite != value]
        repeats = len(finite) - len(rest) >= 3 and value.is_integer() and value < 0
        if repeats or re.fullmatch(r"-?99+(\.9+)?", number_text(value)):
            gap = np.abs(rest - value).min()
            if gap > (0.5 if value < 0 <= rest.min() else 3) * rest.std() > 0:
                suspects.append(float(value))
    return suspects


def _point_out_markers(columns: list[Column]) -> None:
    for value in sorted({value for column in columns for value in _suspected_markers(column.numbers)}):
        counts = {column.name: int((column.numbers == value).sum()) for column in columns}
        logger.warning(
            "%s looks like a mark for a missing value (%s in %s), but is read as a number. "
            "To treat it as missing, set %s",
            number_text(value),
            counted(sum(counts.values()), "cell"),
            listing((name for name, count in counts.items() if count), 3),
            list_setting("missing", number_text(value)),
        )


def _point_out_ties(columns: dict[str, np.ndarray]) -> None:
    commonest = {name: np.unique(v, return_counts=True)[1].max() / len(v) for name, v in columns.items()}
    if tied := [name for name, share in commonest.items() if share > 1 / 3]:
        logger.warning(
            "Heavy ties in %s: over a third of the rows share one value, where the density will have a spike",
            listing(tied),
        )
