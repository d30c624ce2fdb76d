"""The columns that are not modelled, but say which rows belong together and which are the latest."""

import re

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.tables.files.columns import Column
from drsl_cli.tables.files.source import Request
from drsl_cli.tables.notes import Notes
from drsl_cli.tables.schema import Field
from drsl_cli.tables.spelling import DITTO_MARKS, describe_lines, ditto_error, quoted
from drsl_cli.tables.states import settle_states

_DAY_AND_MONTH = re.compile(r"(?:[^\W\d]+,? )?(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d),?(.*)")


def groups_of(column: Column, file_columns: tuple[str, ...], request: Request) -> np.ndarray:
    """A code for each row. The rows with a blank are one group."""
    codes, texts, _ = column.labels()
    for code in [code for code, text in enumerate(texts) if text in DITTO_MARKS][:1]:
        raise ditto_error(f"{column.place(int(np.argmax(codes == code)))},", texts[code])
    field, values = Field(column.name, "label", tuple(texts)), np.where(codes < 0, np.nan, codes)
    values = settle_states(
        field, values, file_columns, request.notes, keep_case=bool(request.options.keep_case)
    )[1]
    if blank := column.lines[codes < 0].tolist():
        request.notes.warning(
            f"No {quoted(column.name)} is given on {describe_lines(blank)}, so those rows are one group"
        )
    return np.nan_to_num(values, nan=len(texts)).astype(np.int64)


def times_of(column: Column, day_first: bool | None, notes: Notes) -> np.ndarray:
    """Numbers as they are, and dates as seconds. A row with no time counts as the earliest."""
    if column.is_numeric():
        column.refuse_text()
    elif len(rows := np.flatnonzero(~np.isnan(column.numbers))):
        raise UserError(
            f"A plain number {column.place(rows[0])}, stands among dates", "Write it as 2024-01-31"
        )
    times = column.numbers if column.is_numeric() else _seconds(column, day_first)[column.word_codes]
    known = np.isfinite(times)
    if not known.any():
        raise UserError(
            f"Column {quoted(column.name)} of {column.file} is empty", "Name another for validation.time"
        )
    if blank := column.lines[~known].tolist():
        notes.warning(
            f"No {quoted(column.name)} is given on {describe_lines(blank)}, so those rows count as the "
            "earliest"
        )
    return np.where(known, times, times[known].min())


def _seconds(column: Column, day_first: bool | None) -> np.ndarray:
    """For each of the column's words."""
    import pandas as pd  # Late, because it is slow to import and few tables need it.

    used = np.unique(column.word_codes[column.text_rows]).tolist()
    parts = {code: match for code in used if (match := _DAY_AND_MONTH.fullmatch(column.words[code]))}
    if parts and day_first is None:
        day_first = _is_day_first(column, parts)
    texts = pd.Series(
        {code: _year_first(parts[code], day_first) if code in parts else column.words[code] for code in used}
    )
    moments = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    rest = texts[moments.isna() & ~texts.str.match(r"\d{4}-\d+-\d+$")]
    moments[rest.index] = pd.to_datetime(rest, format="mixed", errors="coerce", utc=True).dt.as_unit("us")
    for code in moments.index[moments.isna()][:1]:
        raise UserError(
            f"{_cell(column, code)}, is neither a number nor a date",
            "Write it as 2024-01-31 or 2024-01-31 18:30, or name another column for validation.time",
        )
    seconds = np.full(len(column.words), np.nan)
    seconds[used] = moments.astype("int64") / 1e6
    return seconds


def _cell(column: Column, code: int) -> str:
    return f"{quoted(column.words[code])} {column.place(int(np.argmax(column.word_codes == code)))}"


def _is_day_first(column: Column, parts: dict[int, re.Match[str]]) -> bool:
    days_first, days_second = ([code for code, match in parts.items() if int(match[n]) > 12] for n in (1, 3))
    if days_first and days_second:
        raise UserError(
            f"{_cell(column, days_first[0])}, has its day first, "
            f"and {quoted(column.words[days_second[0]])} its month",
            "Write all the dates in one way, such as 2024-01-31",
        )
    unclear = [code for code, match in parts.items() if int(match[1]) != int(match[3])]
    if unclear and not (days_first or days_second):
        raise UserError(
            f"{_cell(column, unclear[0])}, may have its day or its month first",
            "Set dataset.day_first=true or dataset.day_first=false",
        )
    return bool(days_first)


def _year_first(match: re.Match[str], day_first: bool | None) -> str:
    first, _, second, year, clock = match.groups()
    day, month = (first, second) if day_first else (second, first)
    century = "" if len(year) == 4 else "19" if year > "68" else "20"  # As strptime has it.
    clock = re.sub(
        r"^ (\d\d?)\.(\d\d)(\.(?=\d\d$))?", lambda time: f" {time[1]}:{time[2]}{':' * bool(time[3])}", clock
    )
    return f"{century}{year}-{month:0>2}-{day:0>2}{clock}"
