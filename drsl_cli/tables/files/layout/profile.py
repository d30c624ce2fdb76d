"""What the first rows of a file usually hold, so that a row of names or units stands out from the data."""

import math
import re
import string
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from drsl_cli.tables.limits import MIN_ROWS
from drsl_cli.tables.notation import is_amount
from drsl_cli.tables.spelling import USUAL_MARKERS, fold, is_number, number, tidy

HEAD_ROWS = 200
"""How many rows are examined to work out a file's layout."""

_ALPHABETS = (string.ascii_lowercase, string.ascii_uppercase)
_READING = re.compile(
    r"(?i)([<>≤≥~≈]=?|ca\.|approx\.?) ?([-+]?[.,]?\d.*|lo[dq]|dl)|[-+]?\d[\d.,]* ?[*?+]"
    r"|n[./]?d\.?|b\.?d\.?l\.?|blq|lo[dq]|trace|#[a-z/0]+[!?]|\(\d[\d.,]{2,}\)"
)
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%‰°º^²³µμΩ$€£¥·].*|[^\W\d][\w. ]*/[\w./ ]+|1/\w+|.* per .*|(in|deg(rees?)?) .*"
    r"|[pnumcdhkMG]?(m|g|s|l|L|V|A|W|Wh|J|Pa|Hz|N|bar|mol|cal|B|S|Ohm|ohm)[23]?|[CFKhdt]|[A-Z]{3}"
    r"|(?i:(milli|centi|kilo)?(met(er|re)|gram|lit(er|re)|sec(ond)?|min(ute)?|h(ou)?r|day|week|month|y(ea)?r"
    r"|deg(ree)?|rad|count|unit|point|pc|piece|percent|pct|dollar|euro|pound|lb|mile|ton(ne)?|volt|watt)s?"
    r"|deg_?[cf]|celsius|fahrenheit|kelvin|pp[mbt]|[br]pm|mmhg|psi|atm|dba?|ft|feet|in(ch(es)?)?|oz|gal|mph"
    r"|kph|mpg|hp|cc|ha|lux|ph|ratio|score|index|number|float(32|64)?|int(32|64)?|double|numeric)"
)


class Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in map(tidy, self.cells) if cell]


def is_reading(cell: str) -> bool:
    """Whether the text stands where a measurement failed or was out of range, as <0.5 and n.d. do."""
    return bool(_READING.fullmatch(tidy(cell)))


def is_below_limit(cell: str) -> bool:
    """Whether the text stands for a value that was too small to measure, but gives no limit."""
    return bool(re.fullmatch(r"(?i)(< ?)?(l?lo[dq]|m?dl)|b\.?d\.?l\.?|blq|trace", cell))


def share_of_units(cells: Sequence[str]) -> float:
    """Three capitals may be a currency, but not in each column, where they are a status such as OFF."""
    if len(set(cells)) == 1 and re.fullmatch(r"(?!EUR|USD|GBP|CHF|JPY)[A-Z]{3}", cells[0]):
        return 0.0
    return sum(bool(_UNIT.fullmatch(cell)) for cell in cells) / max(len(cells), 1)


class Profile:
    def __init__(self, head: list[Record], markers: Sequence[str] = ()) -> None:
        self.head = head
        self.markers = USUAL_MARKERS | {fold(marker) for marker in markers if not is_number(marker)}
        body = head[len(head) // 2 :]
        self.width = Counter(len(record.cells) for record in reversed(body)).most_common(1)[0][0]
        self.counts = [Counter(map(tidy, column)) for column in _columns(head)]
        self.kinds = ["missing"] * len(self.counts)
        self.used = 0
        for position, column in enumerate(_columns(body)):
            kinds = Counter(kind for cell in column[-25:] if (kind := self.kind(cell.strip())) != "missing")
            self.kinds[position] = max(kinds, key=kinds.__getitem__, default="missing")
            self.used += any(map(str.strip, column))
        self.repetitive = [len(counts) <= 1 + len(head) / 2 for counts in self.counts]

    def kind(self, cell: str) -> str:
        if cell.casefold() in self.markers or cell.casefold().lstrip("+-") in ("inf", "infinity"):
            return "missing"
        if not re.search(r"\d", cell):
            return "word"
        return "number" if is_number(cell) else "amount" if is_amount(cell) else "code"

    def given(self, record: Record) -> dict[int, str]:
        """The cells that are not missing, by position."""
        return {j: cell for j, cell in enumerate(map(tidy, record.cells)) if self.kind(cell) != "missing"}

    def compare(self, record: Record) -> tuple[int, list[int]]:
        """How many cells are like their column's, and the positions of those that are not."""
        like, unlike = 0, []
        for position, cell in self.given(record).items():
            kind, usual = self.kind(cell), self.kinds[position]
            recurs = usual != "number" and self.counts[position][cell] > 1
            if kind == "number" or kind == usual == "amount" or recurs:
                like += 1
            elif kind != usual or self.repetitive[position]:
                unlike.append(position)
        return like, unlike

    def strays(self, record: Record) -> list[str]:
        """The words that stand in columns of numbers."""
        return [tidy(record.cells[j]) for j in self.compare(record)[1] if self.kinds[j] == "number"]

    def is_sparse(self, record: Record) -> bool:
        unnamed_index = not record.cells[0].strip() and len(record.filled) == self.used - 1
        return 2 * len(record.filled) <= self.used and not unnamed_index

    def is_title(self, record: Record) -> bool:
        like, unlike = self.compare(record)
        wordy = bool(unlike) or (not like and bool(self.given(record)))
        return wordy and (self.is_sparse(record) or len(record.cells) != self.width)

    def may_be_units(self, record: Record) -> bool:
        return not self.compare(record)[0] and bool(self.strays(record)) and self.kinds.count("number") > 1

    def is_numbered(self, record: Record) -> bool:
        """Whether the row counts its columns: as a, b, c, as 0, 1, 2 or as 2019, 2020, 2021."""
        cells = [tidy(cell) for cell in record.cells]
        if len(cells) > 2 and cells in (list(letters[: len(cells)]) for letters in _ALPHABETS):
            return True
        run = self.run(record)
        new = sum(self.counts[j][cell] == 1 for j, cell in run.items())
        return bool(run) and (2 * new >= len(run) or (new > 0 and len(run) > 4))

    def run(self, record: Record) -> dict[int, str]:
        """The row's numbers by position, if they count up."""
        numbers = {j: cell for j, cell in self.given(record).items() if is_number(cell)}
        if not numbers or not all(cell.isdecimal() and len(cell) < 5 for cell in numbers.values()):
            return {}
        values = [int(cell) for cell in numbers.values()]
        counts_up = values == list(range(values[0], values[0] + len(values)))
        return numbers if counts_up and (len(values) > 2 or values == [0, 1]) else {}

    def chance(self, cells: dict[int, str]) -> float:
        """How often a row of data would have these cells, if its columns were independent."""
        return math.prod(self.counts[j][cell] / len(self.head) for j, cell in cells.items())

    def foreign_numbers(self, record: Record) -> list[str]:
        """The numbers outside their column's range, in a row whose numbers could all be names."""
        values = {j: _value(cell) for j, cell in self.given(record).items() if is_number(cell)}
        if len(self.head) <= MIN_ROWS or not 1 < len(set(values.values())) == len(values):
            return []
        foreign = []
        for j, value in values.items():
            cell, counts = tidy(record.cells[j]), self.counts[j]
            others = [_value(other) for other in counts if other != cell and is_number(other)]
            if counts[cell] == 1 and others:
                low, high = min(others), max(others)
                is_scale = 4 * len(others) <= len(self.head)
                reach = 0 if is_scale else high - low
                foreign += [cell] * (not low - reach <= value <= high + reach)
        rising = len(values) > 2 and all(a < b for a, b in pairwise(values.values()))
        whole = all(value.is_integer() for value in values.values())
        enough = len(foreign) == len(values) or (whole and 2 * len(foreign) > len(values))
        return foreign if enough or (rising and (whole or len(foreign) > 1)) else []


def _value(cell: str) -> float:
    value = number(cell, ".")
    return number(cell, ",") if math.isnan(value) else value


def _columns(records: list[Record]) -> Iterator[tuple[str, ...]]:
    return zip_longest(*(record.cells for record in records), fillvalue="")
