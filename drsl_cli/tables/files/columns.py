"""A table's columns in memory, with every cell a number, a word or missing."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.tables.files.layout import Skipped
from drsl_cli.tables.files.sources import Cells, Source
from drsl_cli.tables.limits import check_size
from drsl_cli.tables.spelling import (
    OTHER_MARK,
    USUAL_MARKERS,
    fold,
    is_number,
    list_setting,
    listing,
    number,
    plain_numbers,
    quoted,
    tidy,
)

logger = logging.getLogger(__name__)

LARGEST = 1e150
"""Beyond this a square overflows, so a number counts as infinite."""


@dataclass(frozen=True, eq=False)
class Column:
    file: str
    name: str
    lines: np.ndarray
    numbers: np.ndarray
    """NaN where the cell is not a number."""
    word_codes: np.ndarray
    """An index into `words`, whose first is the empty one of numbers and missing cells."""
    words: tuple[str, ...]

    @property
    def missing(self) -> np.ndarray:
        return np.isnan(self.numbers) & (self.word_codes == 0)

    def place(self, row: int) -> str:
        return f"on line {self.lines[row]} of {self.file}, in column {quoted(self.name)}"

    def word(self, row: int) -> str:
        return self.words[self.word_codes[row]]

    def text_rows(self) -> np.ndarray:
        """The rows with a word that is not one of the usual marks of a missing number."""
        is_text = np.array([word.casefold() not in USUAL_MARKERS for word in self.words])
        return np.flatnonzero(is_text[self.word_codes])

    def is_numeric(self) -> bool:
        return bool(np.count_nonzero(~np.isnan(self.numbers)) >= len(self.text_rows()))

    def refuse_text(self, otherwise: str = "") -> None:
        """Stop at a stray word. `otherwise` is one more remedy to offer."""
        rows = self.text_rows()
        if not len(rows):
            return
        word = self.word(rows[0])
        more = f" (the first of {len(rows):,} such cells)" if len(rows) > 1 else ""
        remedy = f"Correct it, or treat it as missing with {list_setting('missing', word)}{otherwise}"
        if is_number(word):
            remedy = "Use one decimal mark in the column, and name it: dataset.decimal=comma or point"
        raise UserError(f"{quoted(word)} {self.place(rows[0])}, is not a number{more}", remedy)


class _Builder:
    """Gathers a column in buffers that grow in place, so that the table is never in memory twice."""

    def __init__(self, decimal: str) -> None:
        self.decimal = decimal
        self.numbers, self.word_codes = bytearray(), bytearray()
        self.words = {"": 0}
        self.grouped: tuple[int, str] | None = None

    def add(self, lines: Sequence[int], cells: Cells) -> None:
        codes = np.zeros(len(cells), np.int32)
        if isinstance(cells, np.ndarray):
            numbers = cells.astype(np.float64)
        else:
            numbers = plain_numbers(cells, self.decimal)
            if rows := np.isnan(numbers).nonzero()[0].tolist():
                rest = [cells[row] for row in rows]
                meanings = {cell: self._meaning(cell) for cell in dict.fromkeys(rest)}
                numbers[rows] = [meanings[cell][0] for cell in rest]
                codes[rows] = [meanings[cell][1] for cell in rest]
                for cell, (value, _) in meanings.items():
                    if not (self.grouped or math.isnan(value)) and OTHER_MARK[self.decimal] in cell:
                        self.grouped = lines[cells.index(cell)], cell.strip()
        self.numbers += numbers.tobytes()
        self.word_codes += codes.tobytes()

    def _meaning(self, cell: str) -> tuple[float, int]:
        value = math.nan if cell in self.words else number(cell, self.decimal)
        return value, self.words.setdefault(tidy(cell), len(self.words)) if math.isnan(value) else 0

    def column(self, file: str, name: str, lines: np.ndarray, markers: Sequence[str]) -> Column:
        numbers, codes = np.frombuffer(self.numbers), np.frombuffer(self.word_codes, np.int32)
        if markers:
            numbers[np.isin(numbers, plain_numbers([m.replace(",", ".") for m in markers], "."))] = np.nan
            folded = set(map(fold, markers))
            codes[np.array([fold(word) in folded for word in self.words])[codes]] = 0
        return Column(file, name, lines, numbers, codes, tuple(self.words))


def read_columns(
    source: Source, positions: Sequence[int], markers: Sequence[str]
) -> tuple[list[Column], Skipped]:
    """Every data row of the columns at `positions`, with the cells that equal a marker made missing."""
    builders = [_Builder(source.decimals[position]) for position in positions]
    skipped: Skipped = {}
    parts, rows = [], 0
    for block_lines, block in source.blocks(skipped):
        rows += len(block_lines)
        check_size(source.file, rows, len(block))
        parts.append(np.array(block_lines))
        for builder, position in zip(builders, positions, strict=True):
            builder.add(block_lines, block[position])
    if not rows:
        raise UserError(
            f"{source.file} has no rows of data", "Add some, or set dataset.header=none if it has no header"
        )
    for reason, skipped_lines in skipped.items():
        logger.info("Skipped %s: %s", describe_lines(skipped_lines), reason)
    if grouped := next((builder.grouped for builder in builders if builder.grouped), None):
        logger.warning(
            "Read %s on line %d, and others like it, as thousands. If it is a fraction, set dataset.decimal",
            quoted(grouped[1]),
            grouped[0],
        )
    lines, names = np.concatenate(parts), source.names
    pairs = zip(builders, positions, strict=True)
    return [builder.column(source.file, names[j], lines, markers) for builder, j in pairs], skipped


def first_cells(source: Source) -> Sequence[Cells]:
    """The first rows of every column, for a decision that should not wait for all of them."""
    return next(source.blocks({}), ((), [()] * len(source.header)))[1]


def describe_lines(lines: Sequence[int]) -> str:
    return f"line {lines[0]}" if len(lines) == 1 else f"{len(lines):,} lines ({listing(lines, 3)})"


def locate(wanted: Sequence[str], names: Sequence[str], file: str) -> list[int | None]:
    """Where each wanted name is among `names`. Letter case and spacing count only to tell two apart."""
    folded = [fold(name) for name in names]
    positions = []
    for name in wanted:
        key = fold(name)
        alike = [j for j, other in enumerate(folded) if other == key]
        found = [j for j in alike if names[j] == name] or [j for j in alike if names[j] not in wanted]
        if len(found) > 1:
            raise UserError(
                f"The header of {file} names both column {found[0] + 1} and column {found[1] + 1} "
                f"{quoted(name)}",
                "Rename one, or set dataset.header to the line that holds the names (or to none)",
            )
        positions.append(found[0] if found else None)
    return positions
