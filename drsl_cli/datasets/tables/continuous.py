"""A user's table as the rows of numbers that a density is fitted to."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drsl_cli.datasets.tables.columns import LARGEST, Column, first_cells, read_columns
from drsl_cli.datasets.tables.limits import MAX_CONTINUOUS
from drsl_cli.datasets.tables.options import ReadOptions
from drsl_cli.datasets.tables.selection import (
    Selection,
    bookkeeping_reason,
    chosen_positions,
    conclude,
    describe_left_out,
    emptiness_reason,
    filled_rows,
    holds_dates,
    is_whole,
    require_rows,
)
from drsl_cli.datasets.tables.sources import Cells, open_source
from drsl_cli.datasets.tables.spelling import (
    counted,
    list_setting,
    listing,
    number_text,
    plain_numbers,
    quoted,
)
from drsl_cli.errors import UserError

logger = logging.getLogger(__name__)

MAX_CORRELATION = 0.98
DISCRETE_VALUES = 10
DISCRETE_REPEATS = 5
"""A discrete column has few values, and this many rows for each on average: small tables prove nothing."""
COLLINEAR_RESIDUAL = 1e-8
"""The share of a column's variance left by the columns before it, below which they determine it."""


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
    left_out |= _redundant(usable, named)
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
    if len(distinct) == 1:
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


def _scatter(columns: list[Column], rows: np.ndarray) -> np.ndarray:
    centred = np.empty((len(columns), rows.sum()))
    for values, column in zip(centred, columns, strict=True):
        values[:] = column.numbers[rows]
        values -= values[0]  # Exact for a constant column, and takes a large offset out of the sums.
        values -= values.mean()
    return centred @ centred.T


def _redundant(columns: list[Column], named: bool) -> dict[str, str]:
    """The columns that add nothing, over the complete rows, to the ones kept before them."""
    gaps = {column.name: ~(np.abs(column.numbers) <= LARGEST) for column in columns}
    complete = ~np.logical_or.reduce(list(gaps.values()))
    require_rows(complete, gaps, columns[0].file)
    scatter = _scatter(columns, complete)
    spread = np.sqrt(np.diag(scatter))
    scale = np.where(spread > 0, spread, 1)
    correlation = scatter / np.outer(scale, scale)
    residual = correlation.copy()
    kept: list[int] = []
    reasons = {}
    for j, column in enumerate(columns):
        twin = max(kept, key=np.abs(correlation[j]).__getitem__, default=None)
        if not spread[j]:
            reasons[column.name] = "constant in the complete rows"
        elif named:
            continue
        elif twin is not None and abs(correlation[j, twin]) > MAX_CORRELATION:
            same = np.array_equal(column.numbers[complete], columns[twin].numbers[complete])
            relation = "a duplicate of" if same else f"correlated {correlation[j, twin]:.3f} with"
            reasons[column.name] = f"{relation} {quoted(columns[twin].name)}"
        elif residual[j, j] > COLLINEAR_RESIDUAL:
            kept.append(j)
            residual -= np.outer(residual[j], residual[j] / residual[j, j])
        elif complete.sum() > 2 * len(kept):  # With fewer rows, any column is such a combination.
            reasons[column.name] = "collinear: a linear combination of the columns before it"
    return reasons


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
