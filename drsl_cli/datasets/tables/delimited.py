"""Splitting a text file into records, and finding the separator that it uses."""

import csv
import gzip
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from drsl_cli.datasets.tables.layout import HEAD_ROWS, Record
from drsl_cli.datasets.tables.limits import MAX_COLUMNS, check_size
from drsl_cli.datasets.tables.options import ReadOptions
from drsl_cli.datasets.tables.spelling import is_number, number, quoted
from drsl_cli.errors import UserError

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}

_QUOTED_CELL = re.compile(r'(?<![^\s,;|])"[^"]*(?:""[^"]*)*"')
_BADLY_SPLIT = re.compile(r"[\t;|,]|^[-\d.]+ +[-\d.]+$")


@contextmanager
def _open(path: Path, encoding: str | None) -> Iterator[TextIO]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8-sig") as stream:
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


def records(path: Path, separator: str, encoding: str | None) -> Iterator[Record]:
    with _open(path, encoding) as stream:
        lines = (line.strip().replace("\t", " ") for line in stream) if separator == " " else stream
        # The added line is an empty record of its own, unless an open quotation mark swallows it.
        reader = csv.reader(chain(lines, ["\n"]), delimiter=separator, skipinitialspace=True)
        start, last = 1, Record(0, [])
        try:
            for cells in reader:
                if last.line:
                    yield last
                start, last = reader.line_num + 1, Record(start, cells)
        except csv.Error:
            raise _open_quote(path, start) from None
        if last.cells:
            raise _open_quote(path, last.line)


def _open_quote(path: Path, line: int) -> UserError:
    return UserError(
        f"Line {line} of {path.name} has a cell that does not end", "Close or remove its quotation mark"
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
        text = "".join(islice(stream.readlines(1 << 20), max((options.header or 0) - 1, 0), None))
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
