"""Why a column, judged on its own, is no variable of a model."""

import re
from typing import Literal

import numpy as np

from drsl_cli.tables.bins import FEW_VALUES
from drsl_cli.tables.limits import LARGEST, MAX_LABELS, MIN_ROWS
from drsl_cli.tables.schema import Field
from drsl_cli.tables.spelling import USUAL_MARKERS, is_number, is_whole, number_text, quoted
from drsl_cli.tables.table import Table

Wants = Literal["numbers", "labels", "mixed"]
"""What a model takes: complete rows of measurements, states alone, or any columns with any gaps."""

DISCRETE_VALUES = 10
DISCRETE_REPEATS = 5
"""A discrete column has few values, and this many rows for each on average: small tables prove nothing."""

_SERIAL_DIGITS, _LONG_DIGITS = 5, 8

_TICKS = frozenset({"x", "1", "y", "yes", "true", "checked", "✓", "✔"})

DATES, IDENTIFIER = "dates or times", "an identifier"

_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])id|^unnamed: 0|^__index_level_\d+__)$|[a-z]I[dD]$")
_SERIAL_NAME = re.compile(
    r"(?i)(^|[\W_])(no|nr|key|code|serial|ref|phone|ssn|isbn)\.?$|#$"
    r"|(account|case|customer|employee|invoice|order|patient|phone|record|serial|ticket)[\W_]?num(ber)?$"
)
_INDEX_NAME = re.compile(r"(?i)^index$|#$")
_DATE_NAME = re.compile(r"(?i)(^|[\W_])(?<![\W_]to[\W_])(date|datetime|timestamp)$")
_CODE_NAME = re.compile(r"(?i)(^|[\W_])(zip|zipcode|postcode|plz|fips|code)$")
_DAY, _MONTH_NUMBER = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])"
_YEAR = r"(1[6-9]|2\d)\d\d"
_MONTH_NAME = r"(?i:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DATE = re.compile(
    rf"([^\W\d]+,? )?({_YEAR}[-/.]{_MONTH_NUMBER}[-/.]{_DAY}|{_DAY}[-/.] ?{_DAY}[-/.] ?{_YEAR}"
    rf"|\d+[-/. ]+{_MONTH_NAME}[-/. ]\d\d(\d\d)?|\d+\.? [A-Z]\w+ \d{{4}}|\w+ \d+, \d{{4}})(?!\d)"
)
_SHORT_DATE_OR_TIME = re.compile(
    rf"({_DAY}[-/.]{_MONTH_NUMBER}[-/.]\d\d|{_MONTH_NUMBER}[-/.]{_DAY}[-/.]\d\d"
    rf"|\d\d[-/.]{_MONTH_NUMBER}[-/.]{_DAY}|\d\d\.[0-5]\d\.[0-5]\d)($|[ T,])"
    r"|\d\d?:[0-5]\d(?![^:]*(-|\u2013|to) ?\d\d?:\d\d)"
)
"""These may be labels as well: 20-10-10 is a fertiliser, and 08:00 a shift. A span of hours always is."""
_MONTH = re.compile(r"(19|20)\d\d[-/](0[1-9]|1[0-2])|(0[1-9]|1[0-2])[-/](19|20)\d\d")
_PACKED_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_SHORT_OR_LONG_DATE = re.compile(
    r"(19|20)\d\d(\.\d+|(0[1-9]|1[0-2])([0-3]\d(\d\d){1,3})?)?|\d\d?(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
)
_CLOCKS = [(25_000, 55_000), (2.41e6, 2.49e6), *((1e8 * 1000**k, 4.2e9 * 1000**k) for k in range(4))]
"""The days of a spreadsheet, Julian days, and Unix times from seconds to nanoseconds."""


def reason_to_leave_out(
    table: Table, position: int, wants: Wants, rows: int, *, named: bool, sparse: bool, ticks: bool = False
) -> str | None:
    """`rows` hold anything at all. A `named` column is spared the rules of thumb, and a `sparse` one may be
    mostly empty or constant. With `ticks` a blank is an answer, so one value among blanks is a variable."""
    field, values = table.schema.fields[position], table.values[:, position]
    given = values[np.abs(values) <= LARGEST]
    if not len(given):
        return "empty"
    if field.has_states and wants == "numbers":
        return DATES if _holds_dates(field, given) else f"text, such as {_first_word(table, position)}"
    if 2 * len(given) < rows and not (named or sparse):
        return f"mostly empty ({len(given):,} of {rows:,} cells are filled)"
    spread = np.ptp(given)
    is_kept_constant = sparse and not spread
    if is_kept_constant and not (named or ticks) and _is_tick(field, given, rows):
        return f"one value in {len(given):,} of {rows:,} rows, and blank in the rest"
    if field.has_states:
        return None if named else _of_labels(field, given, wants)
    if spread < 1 / LARGEST and not is_kept_constant:  # The square of a smaller spread underflows.
        return "constant"
    return None if named else _of_numbers(field.name, given, wants)


def _is_tick(field: Field, given: np.ndarray, rows: int) -> bool:
    """Whether the blanks beside a column's one value may mean "no", so that filling them would be wrong."""
    value = field.states[int(given[0])] if field.has_states else number_text(given[0])
    return len(given) < rows * (0.9 if value.casefold() in _TICKS else 0.5)


def _first_word(table: Table, position: int) -> str:
    """A column's first label that is no number or marker, and where it is."""
    states, values = table.schema.fields[position].states, table.values[:, position]
    rows = np.flatnonzero(~np.isnan(values)).tolist()
    cells = ((row, states[int(values[row])]) for row in rows)
    row = next(
        (row for row, cell in cells if not (is_number(cell) or cell.casefold() in USUAL_MARKERS)), rows[0]
    )
    return f"{quoted(states[int(values[row])])} on {table.place(row)}"


def _of_numbers(name: str, numbers: np.ndarray, wants: Wants) -> str | None:
    distinct = np.unique(numbers)
    few = len(distinct) == 2 or (1 < len(distinct) <= DISCRETE_VALUES and is_whole(distinct))
    if few and len(numbers) >= DISCRETE_REPEATS * len(distinct):
        return "discrete" if wants == "numbers" else None
    return bookkeeping_reason(name, numbers, distinct)


def _of_labels(field: Field, codes: np.ndarray, wants: Wants) -> str | None:
    size, count = len(set(field.states)), len(codes)
    if (size > FEW_VALUES or wants == "mixed") and _holds_dates(field, codes):
        return DATES
    if wants == "mixed" and all(map(_MONTH.fullmatch, field.states)):
        return DATES
    if size == count > 1 or size > max(FEW_VALUES, count / 2):
        return f"a different value in {'each row' if size == count else 'most rows'}"
    if wants == "mixed" and size > FEW_VALUES:
        lone = [field.states[code] for code in np.flatnonzero(np.bincount(codes.astype(np.intp)) == 1)]
        # A few lone texts beside names or addresses that repeat are their misspellings.
        if len(lone) > max(0.8 * size, count / 4) and np.mean([len(text.split()) for text in lone]) > 3:
            return "free text"
        if size > MAX_LABELS:
            return f"{size:,} different labels, and the limit is {MAX_LABELS:,}"
    return None


def bookkeeping_reason(name: str, numbers: np.ndarray, distinct: np.ndarray) -> str | None:
    """Why a column of finite numbers, with these sorted distinct values, is no measurement."""
    if _all_match(_PACKED_DATE, distinct) or (_DATE_NAME.search(name) and _may_be_times(numbers, distinct)):
        return DATES
    if not is_whole(distinct):
        return None
    if len(distinct) < 2:
        return IDENTIFIER if _IDENTIFIER_NAME.search(name) else None
    counts_rows = len(distinct) == len(numbers) >= MIN_ROWS and _is_even(distinct)
    in_order = _INDEX_NAME.search(name) and (np.diff(numbers) >= 0).all()
    is_serial = _SERIAL_NAME.search(name) and _are_serials(numbers, distinct, _SERIAL_DIGITS)
    # PID is an identifier, and "paid" an amount.
    is_serial = is_serial or (name.lower().endswith("id") and _are_serials(numbers, distinct, _LONG_DIGITS))
    return IDENTIFIER if counts_rows or in_order or is_serial or _IDENTIFIER_NAME.search(name) else None


def holds_codes(name: str, numbers: np.ndarray, distinct: np.ndarray, *, misspelt: bool) -> bool:
    """Whether numbers that repeat, such as postcodes, name things and so have no values between them."""
    if not (2 < len(distinct) <= min(len(numbers) / 2, MAX_LABELS) and is_whole(distinct)):
        return False
    is_named = _SERIAL_NAME.search(name) or re.search(r"(?i:[\W_]number)$|[a-z]Number$", name)
    is_suspect = is_named or (misspelt and np.mean(distinct % 10 == 0) < 0.5)
    return bool(_CODE_NAME.search(name) or (is_suspect and _are_long(distinct, _SERIAL_DIGITS)))


def _are_serials(numbers: np.ndarray, distinct: np.ndarray, digits: int) -> bool:
    """Long numbers with equally many digits, which hardly repeat. A count is seldom all three."""
    return len(distinct) > 0.9 * len(numbers) and _are_long(distinct, digits)


def _are_long(distinct: np.ndarray, digits: int) -> bool:
    """Whether nearly all have the same number of digits, and at least so many."""
    low, high = (len(number_text(value)) for value in np.quantile(distinct, [0.01, 0.99], method="nearest"))
    return bool(distinct[0] > 0 and low == high >= digits)


def _may_be_times(numbers: np.ndarray, distinct: np.ndarray) -> bool:
    on_a_clock = any(low < distinct[0] and distinct[-1] < high for low, high in _CLOCKS)
    ticks = len(distinct) > 1 and (np.diff(numbers) >= 0).all() and _is_even(distinct)
    return bool(on_a_clock or ticks or _all_match(_SHORT_OR_LONG_DATE, distinct))


def _is_even(distinct: np.ndarray) -> bool:
    steps = np.diff(distinct)
    return bool(np.mean(steps <= steps.min() * (1 + 1e-6)) >= 0.8)


def _all_match(pattern: re.Pattern[str], values: np.ndarray) -> bool:
    return all(pattern.fullmatch(number_text(value)) for value in values)


def _holds_dates(field: Field, codes: np.ndarray) -> bool:
    words = {state for state in field.states if state.casefold() not in USUAL_MARKERS}
    if 2 * sum(bool(_DATE.match(word)) for word in words) > len(words):
        return True
    is_varied = len(words) > min(FEW_VALUES, len(codes) / 2)
    return is_varied and sum(bool(_SHORT_DATE_OR_TIME.match(word)) for word in words) > 0.8 * len(words)
