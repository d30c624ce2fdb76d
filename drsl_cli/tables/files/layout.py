"""Where the table lies in a text file or a sheet: its title, its header and its data rows."""

import re
import string
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import NamedTuple

from drsl_cli.errors import UserError
from drsl_cli.tables.limits import check_size
from drsl_cli.tables.spelling import USUAL_MARKERS, counted, fold, is_number, quoted, tidy

HEAD_ROWS = 200
"""How many rows are examined to work out a file's layout."""

_ALPHABETS = (string.ascii_lowercase, string.ascii_uppercase)
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?")

Skipped = dict[str, list[int]]
"""The lines that were passed over, by reason."""


class Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in map(tidy, self.cells) if cell]


@dataclass(frozen=True)
class Layout:
    header: tuple[str, ...]
    """A name for each column, empty where it has none."""
    header_line: int
    """0 if there is no header."""
    first_line: int
    skipped: tuple[Record, ...]
    """Titles above the header, and units below it."""


def read_head(records: Iterable[Record], file: str, header_line: int | None) -> list[Record]:
    """The first rows that hold anything, from the header on if its line is known."""
    head = []
    for record in islice((r for r in records if r.line >= (header_line or 0) and r.filled), HEAD_ROWS):
        check_size(file, 0, len(record.cells))
        head.append(record)
    if header_line and (not head or head[0].line != header_line):
        raise UserError(f"{file} has no names on line {header_line}", "Give dataset.header the header's line")
    if not head:
        raise UserError(f"{file} is empty", "Give a file with a table in it")
    return head


def find_layout(head: list[Record], file: str, header_line: int | None, expected: Sequence[str]) -> Layout:
    """`expected` are names that the header is likely to hold, if there is one."""
    profile = _Profile(head)
    header = head[0] if header_line else None
    if header_line is None:
        names = set(map(fold, expected))
        naming = (record for record in head if names and names <= set(map(fold, record.cells)))
        header = next(naming, None) or _find_header(head, profile, file)
    if header is None:
        first = next((record for record in head if not profile.is_title(record)), head[0])
        titles = tuple(record for record in head if record.line < first.line)
        return Layout(("",) * profile.width, 0, first.line if titles else 1, titles)
    position = head.index(header)
    units = [record for record in head[position + 1 : position + 2] if profile.is_units(record)]
    first_line = (units[0] if units else header).line + 1
    return Layout(_names(header, head[position + 1 :]), header.line, first_line, (*head[:position], *units))


def _names(header: Record, below: list[Record]) -> tuple[str, ...]:
    names = [tidy(cell) for cell in header.cells]
    if names[0] == "#" and below and len(below[-1].cells) < len(names):  # As numpy.savetxt writes it.
        del names[0]
    names[0] = re.sub(r"^# (?!of )", "", names[0])
    while not names[-1] and not any("".join(record.cells[len(names) - 1 :]).strip() for record in below):
        names.pop()
    return tuple(names)


def _kind(cell: str) -> str:
    if cell.casefold() in USUAL_MARKERS or cell.casefold().lstrip("+-") in ("inf", "infinity"):
        return "missing"
    return "number" if is_number(cell) else "code" if re.search(r"\d", cell) else "word"


class _Profile:
    """What each column usually holds, so that a row of names stands out from the rows of data."""

    def __init__(self, head: list[Record]) -> None:
        body = head[len(head) // 2 :]
        self.width = Counter(len(record.cells) for record in reversed(body)).most_common(1)[0][0]
        self.counts = [Counter(map(tidy, column)) for column in _columns(head)]
        self.kinds = ["missing"] * len(self.counts)
        self.used = 0
        for position, column in enumerate(_columns(body)):
            kinds = Counter(kind for cell in column[-25:] if (kind := _kind(cell.strip())) != "missing")
            self.kinds[position] = max(kinds, key=kinds.__getitem__, default="missing")
            self.used += any(map(str.strip, column))
        self.repetitive = [len(counts) <= 1 + len(head) / 2 for counts in self.counts]

    def judge(self, record: Record) -> tuple[int, list[int]]:
        """How many cells are like their column's, and the positions of those that are not."""
        like, unlike = 0, []
        for position, cell in enumerate(map(tidy, record.cells)):
            kind, usual = _kind(cell), self.kinds[position]
            if kind == "missing":
                continue
            if kind == "number" or (usual != "number" and self.counts[position][cell] > 1):
                like += 1
            elif kind != usual or self.repetitive[position]:
                unlike.append(position)
        return like, unlike

    def is_sparse(self, record: Record) -> bool:
        unnamed_index = not record.cells[0].strip() and len(record.filled) == self.used - 1
        return 2 * len(record.filled) <= self.used and not unnamed_index

    def is_title(self, record: Record) -> bool:
        like, unlike = self.judge(record)
        wordy = bool(unlike) or (not like and any(_kind(cell) != "missing" for cell in record.filled))
        return wordy and (self.is_sparse(record) or len(record.cells) != self.width)

    def is_units(self, record: Record) -> bool:
        like, unlike = self.judge(record)
        among_numbers = any(self.kinds[position] == "number" for position in unlike)
        return not like and among_numbers and self.kinds.count("number") > 1

    def is_numbered(self, record: Record) -> bool:
        """Whether the row counts its columns: as a, b, c, as 0, 1, 2 or as 2019, 2020, 2021."""
        cells = [tidy(cell) for cell in record.cells]
        if len(cells) > 2 and cells in (list(letters[: len(cells)]) for letters in _ALPHABETS):
            return True
        numbers = {j: cell for j, cell in enumerate(cells) if is_number(cell)}
        if not numbers or not all(cell.isdecimal() and len(cell) < 5 for cell in numbers.values()):
            return False
        values = [int(cell) for cell in numbers.values()]
        counts_up = values == list(range(values[0], values[0] + len(values)))
        is_new = 2 * sum(self.counts[j][cell] == 1 for j, cell in numbers.items()) >= len(numbers)
        return counts_up and is_new and (len(values) > 2 or values == [0, 1])

    def doubt(self, record: Record) -> str | None:
        """A cell that could make a header of a row which is mostly like the data."""
        cells = record.filled
        could_be_names = len(set(cells)) == len(cells) and not any(map(is_number, cells))
        odd = (j for j in self.judge(record)[1] if could_be_names or self.kinds[j] == "number")
        return next((record.cells[j].strip() for j in odd), None)


def _columns(records: list[Record]) -> Iterator[tuple[str, ...]]:
    return zip_longest(*(record.cells for record in records), fillvalue="")


def _find_header(head: list[Record], profile: _Profile, file: str) -> Record | None:
    """Of the full rows above the first row of data, the one with the most names."""
    candidates: list[Record] = []
    for record in head:
        if profile.is_sparse(record) or all(_kind(cell) == "missing" for cell in record.filled):
            continue
        like, unlike = profile.judge(record)
        if like and like >= len(unlike) and (candidates or not profile.is_numbered(record)):
            if profile.is_title(record):
                continue
            if not candidates and (odd := profile.doubt(record)):
                raise UserError(
                    f"Line {record.line} of {file} may be the header or data: "
                    f"{quoted(odd)} is unlike the rest of its column",
                    f"Set dataset.header={record.line} or dataset.header=none",
                )
            break
        if candidates and not unlike:
            break
        if candidates and record.line > candidates[-1].line + 1 and not profile.is_units(candidates[-1]):
            candidates.clear()
        candidates.append(record)
    return max(
        candidates, key=lambda record: len(set(record.filled)) - profile.judge(record)[0], default=None
    )


def data_rows(records: Iterable[Record], layout: Layout, file: str, skipped: Skipped) -> Iterator[Record]:
    """Each data row, as wide as the header. A row of bare separators is a row of missing cells."""
    width = len(layout.header)
    last: Record | None = None
    empty: list[Record] = []
    for record in records:
        if record.line < layout.first_line:
            continue
        if not any(map(str.strip, record.cells)):
            empty.append(record)
            continue
        if last:
            yield _fitted(last, layout, file)
        if empty:
            yield from _gaps(empty, [r for r in empty if len(r.cells) > 1 or width == 1], width, skipped)
        last = record
    if last and _is_total(last):
        skipped["totals"] = [last.line]
    elif last:
        yield _fitted(last, layout, file)
    # Spreadsheets leave runs of empty rows below a table; a single one is more likely meant.
    rows = [record for record in empty if len(record.cells) >= width]
    yield from _gaps(empty, rows if len(rows) == 1 or not last else [], width, skipped)


def _gaps(empty: list[Record], rows: list[Record], width: int, skipped: Skipped) -> Iterator[Record]:
    lines = {record.line for record in rows}
    for record in empty:
        if record.line in lines:
            yield Record(record.line, [""] * width)
        else:
            skipped.setdefault("empty", []).append(record.line)
    empty.clear()


def _is_total(record: Record) -> bool:
    label, *rest = record.filled or [""]
    return bool(_TOTAL.fullmatch(fold(label))) and all(map(is_number, rest))


def _fitted(record: Record, layout: Layout, file: str) -> Record:
    width, (line, cells) = len(layout.header), record
    if len(cells) == width:
        return record
    if len(cells) > width and not "".join(cells[width:]).strip():
        return Record(line, cells[:width])
    model = f"the header on line {layout.header_line} has" if layout.header_line else "the other lines have"
    remedy = "Correct or remove the line, or set dataset.separator or dataset.header"
    if layout.header_line and line == layout.first_line and len(cells) == width + 1:
        remedy += "; if the rows start with their names, as R writes them, give that column a name"
    raise UserError(
        f"Line {line} of {file} has {counted(len(cells), 'cell')}, ending in {quoted(cells[-1].strip())}, "
        f"but {model} {width}",
        remedy,
    )
