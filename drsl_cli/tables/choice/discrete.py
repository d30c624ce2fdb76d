"""A user's table as the categorical variables that a network is learned from."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.network.data import DiscreteData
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
from drsl_cli.tables.files.columns import Column, read_columns
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.files.sources import open_source
from drsl_cli.tables.limits import MAX_STATES, MAX_VARIABLES, MIN_ROWS
from drsl_cli.tables.schema import MISSING_STATE
from drsl_cli.tables.spelling import USUAL_MARKERS, fold, list_setting, listing, number_text, quoted

logger = logging.getLogger(__name__)

FEW_VALUES = 20
"""So many repeated numbers are states. More are states only if they are whole and the rows are many."""
AT_MOST, ABOVE = "<=", ">"


@dataclass(frozen=True, eq=False)
class DiscreteTable:
    data: DiscreteData
    selection: Selection


class Variable(NamedTuple):
    codes: np.ndarray
    """An index into `states`, or -1 for a missing cell."""
    states: tuple[str, ...]


def read_discrete(path: Path, options: ReadOptions) -> DiscreteTable:
    source = open_source(path, options)
    positions = chosen_positions(source, options)
    if len(positions) > MAX_VARIABLES:
        raise UserError(
            f"{source.file} has {len(positions):,} columns, and the limit is {MAX_VARIABLES:,} variables",
            "Choose some with dataset.columns or dataset.exclude",
        )
    columns, skipped = read_columns(source, positions, options.missing or ())
    filled = filled_rows(columns, source.file)
    outcomes = {column.name: _variable(column, int(filled.sum()), options) for column in columns}
    left_out = {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, str)}
    variables = {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, Variable)}
    if len(variables) < 2:
        reasons = f" ({'; '.join(describe_left_out(left_out)[:4])})" if left_out else ""
        raise UserError(
            f"{source.file} has fewer than the two discrete columns that a network needs{reasons}",
            "Check the file, and dataset.separator and dataset.columns",
        )
    _point_out_markers(variables)
    kept = _complete_rows(variables, filled)
    if kept is None:
        logger.warning("Too few rows are complete, so a missing cell is a state: %s", quoted(MISSING_STATE))
        variables, kept = {name: _with_missing_state(v, filled) for name, v in variables.items()}, filled
    selection = conclude(
        source, options, columns, left_out, {"empty": ~filled, "missing cells": ~kept}, skipped
    )
    codes = np.column_stack([variable.codes[kept] for variable in variables.values()])
    states = tuple(variable.states for variable in variables.values())
    return DiscreteTable(DiscreteData(codes, tuple(variables), states), selection)


def as_written(column: Column) -> Variable:
    """Each distinct number, in order, and then each distinct word is a state."""
    is_number, is_word = ~np.isnan(column.numbers), column.word_codes > 0
    numbers, number_codes = np.unique(column.numbers[is_number], return_inverse=True)
    words, word_codes = np.unique(column.word_codes[is_word], return_inverse=True)
    codes = np.full(len(column.lines), -1, np.int32)
    codes[is_number] = number_codes
    codes[is_word] = len(numbers) + word_codes
    return Variable(codes, (*map(number_text, numbers), *(column.words[word] for word in words)))


def _variable(column: Column, rows: int, options: ReadOptions) -> Variable | str:
    """The column's states, or the reason to leave it out."""
    named, missing = bool(options.columns), column.missing
    if (empty := emptiness_reason(missing, rows)) and (not named or missing.all()):
        return empty
    numbers = column.numbers[np.isfinite(column.numbers)]
    distinct = np.unique(numbers)
    if column.is_numeric() and _is_continuous(distinct, len(numbers)):
        reason = None if named else bookkeeping_reason(column.name, distinct, len(numbers))
        if not (named or reason) and len(distinct) == len(numbers) and is_whole(distinct):
            reason = "a different value in each row"
        return reason or _cut_at_median(column, numbers, distinct)
    variable, count = as_written(column), np.count_nonzero(~missing)
    size = len(variable.states)
    if not named and size > FEW_VALUES and holds_dates(column):
        return "dates or times"
    if not named and (size == count or size > max(FEW_VALUES, count / 2)):
        return f"a different value in {'each row' if size == count else 'most rows'}"
    variable = _merge_spellings(column, variable, bool(options.keep_case))
    if len(variable.states) > MAX_STATES:
        raise UserError(
            f"Column {quoted(column.name)} of {column.file} has {len(variable.states):,} states, "
            f"and the limit is {MAX_STATES}",
            f"Group its states, or leave it out with {list_setting('exclude', column.name)}",
        )
    if column.is_numeric() and len(strays := column.text_rows()):
        word, place = column.word(strays[0]), column.place(strays[0])
        logger.warning(
            "%s %s, is a state among numbers. If it is a mistake, set %s",
            quoted(word),
            place,
            list_setting("missing", word),
        )
    return variable if len(variable.states) > 1 else "constant, with one state"


def _is_continuous(distinct: np.ndarray, count: int) -> bool:
    if len(distinct) <= FEW_VALUES:
        return len(distinct) >= max(MIN_ROWS, 0.8 * count)
    return not is_whole(distinct) or len(distinct) > min(MAX_STATES, np.sqrt(count))


def _cut_at_median(column: Column, numbers: np.ndarray, distinct: np.ndarray) -> Variable:
    column.refuse_text(f", or leave the column out with {list_setting('exclude', column.name)}")
    cut = min(np.quantile(numbers, 0.5, method="lower"), distinct[-2])
    states = (AT_MOST + number_text(cut), ABOVE + number_text(cut))
    logger.warning(
        "Column %s has %d different numbers, too many to be states, so it is cut at its median: %s",
        quoted(column.name),
        len(distinct),
        listing(states),
    )
    return Variable(np.where(np.isnan(column.numbers), -1, column.numbers > cut).astype(np.int32), states)


def _merge_spellings(column: Column, variable: Variable, keep_case: bool) -> Variable:
    """Give the labels that differ only in letter case their commonest spelling, and sort the words."""
    codes, labels = variable
    keys = [fold(label) for label in labels]
    if keep_case or len(set(keys)) == 1:  # Letter case is all that tells AA, Aa and aa apart.
        keys = list(labels)
    counts = np.bincount(codes[codes >= 0])
    spelling = {keys[state]: labels[state] for state in np.lexsort((np.array(labels), counts))}
    if merged := [label for label, key in zip(labels, keys, strict=True) if spelling[key] != label]:
        logger.warning(
            "In column %s, read %s as %s. If they are different states, set dataset.keep_case=true",
            quoted(column.name),
            listing(merged),
            listing(spelling[fold(label)] for label in merged),
        )
    numbers = len(labels) - len(np.unique(column.word_codes[column.word_codes > 0]))
    order = {key: state for state, key in enumerate(dict.fromkeys(keys[:numbers] + sorted(keys[numbers:])))}
    recode = np.array([*(order[key] for key in keys), -1], np.int32)
    return Variable(recode[codes], tuple(spelling[key] for key in order))


def _point_out_markers(variables: dict[str, Variable]) -> None:
    states = {state for variable in variables.values() for state in variable.states}
    for state in sorted(state for state in states if state.casefold() in USUAL_MARKERS):
        logger.info(
            "%s is a state. If it marks a missing cell, set %s", quoted(state), list_setting("missing", state)
        )


def _complete_rows(variables: dict[str, Variable], filled: np.ndarray) -> np.ndarray | None:
    """The rows with no missing cell, unless keeping only those would lose most rows or a whole variable."""
    complete = np.logical_and.reduce([variable.codes >= 0 for variable in variables.values()])
    enough = complete.sum() >= max(MIN_ROWS, filled.sum() / 2)
    return complete if enough and all(np.ptp(v.codes[complete]) for v in variables.values()) else None


def _with_missing_state(variable: Variable, filled: np.ndarray) -> Variable:
    codes, states = variable
    if (codes[filled] >= 0).all():
        return variable
    states = tuple(dict.fromkeys((*states, MISSING_STATE)))
    return Variable(np.where(codes < 0, states.index(MISSING_STATE), codes), states)
