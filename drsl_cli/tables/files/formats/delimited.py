"""Splitting a text file into records, and finding the separator that it uses."""

import csv
import gzip
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

from drsl_cli.errors import UserError
from drsl_cli.tables.files.layout.profile import HEAD_ROWS, Record
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.limits import MAX_COLUMNS, MAX_LINE, check_size
from drsl_cli.tables.spelling import ditto_error, is_number, number, quoted

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}

_QUOTED_CELL = re.compile(r'(?<![^\s,;|])"[^"]*(?:""[^"]*)*(?:"|\Z)')
_BADLY_SPLIT = re.compile(r"[\t;|,]|^[-\d.]+ +[-\d.]+$")


@contextmanager
def _open(path: Path, encoding: str | None, newline: str | None = None) -> Iterator[TextIO]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8-sig", newline=newline) as stream:
            yield stream
    except UnicodeError:
        raise _not_text(path, encoding) from None
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"Cannot read {path}: {error}", "Check the file, or copy it again") from None


def _not_text(path: Path, encoding: str | None) -> UserError:
    return UserError(
        f"{path.name} is not {encoding or 'UTF-8'} text",
        "Save it as UTF-8, or name its encoding, such as dataset.encoding=cp1252 or dataset.encoding=utf-16",
    )


def _lines(stream: TextIO, file: str) -> Iterator[str]:
    for place, line in enumerate(iter(partial(stream.readline, MAX_LINE + 1), ""), start=1):
        if len(line) > MAX_LINE:
            raise UserError(
                f"Line {place} of {file} is too long: the limit is {MAX_LINE:,} characters",
                "Save a table with one row on each line, or shorten the text in its cells",
            )
        yield line


def records(path: Path, separator: str, encoding: str | None) -> Iterator[Record]:
    """Each record with its cells as they are written, but for the quotation marks around them."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    with _open(path, encoding, newline="") as stream:
        lines = _lines(stream, path.name)
        if separator == " ":
            lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
        line_number = 1
        for line in lines:
            length = 1
            if '"' in line:
                cells, length = _quoted_record(line, lines, separator, line_number, path.name)
            else:  # Splitting takes less than half the time of the csv module.
                text = line.rstrip("\r\n")
                cells = text.split(None if separator == " " else separator) if text else []
            yield Record(line_number, cells)
            line_number += length


def _quoted_record(
    line: str, following: Iterator[str], separator: str, place: int, file: str
) -> tuple[list[str], int]:
    """The record's cells, and the number of lines that it spans."""
    taken = [line]

    def lines() -> Iterator[str]:
        yield line
        for later in following:
            taken.append(later)
            yield later
        yield "\0"  # Only a quotation that is still open at the end of the file goes on to read this.

    try:
        cells = next(csv.reader(lines(), delimiter=separator, skipinitialspace=True))
    except csv.Error:
        if '"' in taken[-1] or any('"' in later for later in following):
            raise UserError(
                f"A quoted cell on line {place} of {file} is too long: the limit is {MAX_LINE:,} characters",
                "Shorten it, or check that its quotation marks are a pair",
            ) from None
        cells = ["\0"]
    if len(taken) > 1 or cells[-1].endswith("\0"):
        _check_quotation(taken, separator, f"{place} of {file}", closed=not cells[-1].endswith("\0"))
    text, padding = "".join(taken), f"{separator} "
    if separator != " " and (text[0] == " " or text.count(padding) > "\0".join(cells).count(padding)):
        # Again, without only those spaces that stand before a quotation.
        quotation = rf'(^|{re.escape(separator)}) *("[^"]*(?:""[^"]*)*")'
        cells = next(csv.reader([re.sub(quotation, r"\1\2", text)], delimiter=separator))
    return cells, len(taken)


def _check_quotation(lines: list[str], separator: str, place: str, *, closed: bool) -> None:
    """Refuse a quotation that runs over several lines only by mistake, and would swallow their rows."""
    first, last = ([cell.strip() for cell in line.split(separator)] for line in (lines[0], lines[-1]))
    ends_in_row = len(first) == len(last) and ('"' in last or any(map(is_number, last)))
    if '"' in first and (ends_in_row or not closed):
        raise ditto_error(f"on line {place}")
    if not closed:
        raise UserError(f"Line {place} has a quotation mark that is never closed", "Close it, or remove it")
    numbers = [is_number(cell) for cell in first]
    if any(numbers) and numbers == [is_number(cell) for cell in last]:
        raise UserError(
            f"Line {place} has a quotation mark that would take the rows below it into one cell",
            "Close it on its own line, or remove it",
        )


def check_length(path: Path, encoding: str | None, header_line: int, width: int) -> None:
    """Refuse a file that is too long by counting its lines, which is far quicker than parsing them."""
    rows = -header_line
    with _open(path, encoding) as stream:
        while text := stream.read(1 << 20):
            rows += text.count("\n")
            check_size(path.name, rows, width)


def find_separator(path: Path, options: ReadOptions) -> str:
    """The separator that splits the first lines most evenly, and into the cleanest cells."""
    with _open(path, options.encoding) as stream:
        lines, size = [], 0
        for line in islice(_lines(stream, path.name), max((options.header or 0) - 1, 0), None):
            lines.append(line)
            if (size := size + len(line)) > MAX_LINE:
                break
    text = "".join(lines)
    if "\0" in text:
        raise _not_text(path, options.encoding)
    if options.separator:
        return options.separator
    lines = list(islice(filter(str.strip, _QUOTED_CELL.sub("text", text).split("\n")), HEAD_ROWS))
    if not lines:
        return ","
    if options.decimal != "." and _may_be_one_column(lines):
        if options.decimal == ",":
            return ";"
        if "," not in lines[0]:
            example = next(line for line in lines if "," in line)
            raise UserError(
                f"In {path.name}, {quoted(example)} may be one number or two",
                "Set dataset.decimal=comma for one, or dataset.separator=comma for two",
            )
    merits = {separator: _merit(lines, separator) for separator in SEPARATORS}
    return max(merits, key=merits.__getitem__) if any(merits.values()) else ","


def _may_be_one_column(lines: list[str]) -> bool:
    below = lines[1:]
    return any("," in line for line in below) and not any(math.isnan(number(line, ",")) for line in below)


def _merit(lines: list[str], separator: str) -> float:
    rows = [line.split(None if separator == " " else separator) for line in lines]
    width = Counter(map(len, reversed(rows[len(rows) // 2 :]))).most_common(1)[0][0]
    if width == 1:
        return 0.0
    even = [row for row in rows if len(row) == width]
    cells = [cell.strip() for row in even[-10:] for cell in row[:MAX_COLUMNS]]
    clean = sum(not _BADLY_SPLIT.search(cell) or is_number(cell) for cell in cells)
    return len(even) / len(rows) * (1 + clean / len(cells))
