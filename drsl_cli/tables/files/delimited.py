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

from drsl_cli.errors import UserError
from drsl_cli.tables.files.layout import HEAD_ROWS, Record
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.limits import MAX_COLUMNS, check_size
from drsl_cli.tables.spelling import is_number, number, quoted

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
        lines = (line.strip().replace("\t", " ") + "\n" for line in stream) if separator == " " else stream
        line_number = 1
        for line in lines:
            cells: list[str] = []
            length = 1
            if '"' in line:
                cells, length = _quoted_record(line, lines, separator)
                if not cells:
                    raise UserError(
                        f"Line {line_number} of {path.name} has a quotation mark that is never closed",
                        "Close it, or remove it",
                    )
            elif line != "\n":  # Splitting takes less than half the time of the csv module.
                cells = line.rstrip("\n").split(None if separator == " " else separator)
            yield Record(line_number, cells)
            line_number += length


def _quoted_record(line: str, following: Iterator[str], separator: str) -> tuple[list[str], int]:
    """The record's cells, or none if it does not end, and the number of lines that it spans."""
    # Only a quotation that is still open at the end of the file goes on to read the added line.
    reader = csv.reader(chain([line], following, ["\0"]), delimiter=separator, skipinitialspace=True)
    try:
        cells = next(reader)
    except csv.Error:
        return [], 0
    return [] if cells[-1].endswith("\0") else cells, reader.line_num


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
