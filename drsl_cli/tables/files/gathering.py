"""Gathering a source's blocks of rows into whole columns."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.tables.files.amounts import Amounts
from drsl_cli.tables.files.columns import Column
from drsl_cli.tables.files.decimals import Watch, settle_decimals
from drsl_cli.tables.files.layout.rows import Skipped
from drsl_cli.tables.files.layout.summaries import SUMMARY_LABEL, Summaries
from drsl_cli.tables.files.source import Cells, Request, Source
from drsl_cli.tables.limits import MAX_LABELS, check_size
from drsl_cli.tables.spelling import (
    OTHER_MARK,
    USUAL_MARKERS,
    describe_lines,
    fold,
    is_number,
    listing,
    number,
    plain_numbers,
    quoted,
    tidy,
)

_MOST_LISTED_AT_ONCE = 60_000
"""The codes of listed cells have 16 bits."""


class _Builder:
    """Gathers a column in buffers that grow in place, so that the table is never in memory twice.

    While the different cells are few, it only lists them, and each is parsed once at the end.
    """

    def __init__(self, decimal: str) -> None:
        self.decimal, self.watch = decimal, Watch(decimal)
        self.numbers, self.word_codes = bytearray(), bytearray()
        self.words = {"": 0}
        self.cells: dict[str, int] | None = defaultdict(count().__next__)
        self.cell_codes = array("H")
        self.grouping = ""
        self.grouped: tuple[int, str] | None = None
        """The row and the text of the first number whose thousands could be taken for a fraction."""

    def add(self, cells: Cells) -> None:
        self.watch.add(cells)
        if isinstance(cells, np.ndarray):
            self._stop_listing()
            self._append(cells.astype(np.float64), np.zeros(len(cells), np.int32))
        elif self.cells is None or len(cells) > _MOST_LISTED_AT_ONCE:
            self._stop_listing()
            self._append(*self._parse(cells))
        else:
            self.cell_codes.extend(map(self.cells.__getitem__, cells))
            if len(self.cells) > MAX_LABELS + len(USUAL_MARKERS):
                self._stop_listing()

    def _stop_listing(self) -> None:
        self._parse_listed()
        self.cells, self.cell_codes = None, array("H")

    def _append(self, numbers: np.ndarray, codes: np.ndarray) -> None:
        self.numbers += numbers.tobytes()
        self.word_codes += codes.tobytes()

    def _parse_listed(self) -> None:
        if self.cells is None:
            return
        numbers, codes = self._parse(list(self.cells))
        if self.grouped:
            self.grouped = self.cell_codes.index(self.grouped[0]), self.grouped[1]
        listed = np.array(self.cell_codes, np.intp)
        self._append(numbers[listed], codes[listed])

    def _parse(self, cells: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        numbers, codes = plain_numbers(cells, self.decimal), np.zeros(len(cells), np.int32)
        if rows := np.isnan(numbers).nonzero()[0].tolist():
            rest = [cells[row] for row in rows]
            meanings = {cell: self._meaning(cell) for cell in dict.fromkeys(rest)}
            numbers[rows] = [meanings[cell][0] for cell in rest]
            codes[rows] = [meanings[cell][1] for cell in rest]
            for cell, (value, _) in meanings.items():
                if not (self.grouped or math.isnan(value)):
                    if mark := re.search(rf"\d([^\deE{self.decimal}])\d{{3}}", cell):
                        self.grouping = mark[1]
                    if OTHER_MARK[self.decimal] in cell:
                        self.grouped = len(self.word_codes) // 4 + cells.index(cell), cell.strip()
        return numbers, codes

    def _meaning(self, cell: str) -> tuple[float, int]:
        value = math.nan if cell in self.words else number(cell, self.decimal)
        return value, self.words.setdefault(tidy(cell), len(self.words)) if math.isnan(value) else 0

    def column(self, file: str, name: str, lines: np.ndarray, markers: Sequence[str]) -> Column:
        self._parse_listed()
        cell_codes = None if self.cells is None else np.frombuffer(self.cell_codes, np.uint16)
        numbers, codes = np.frombuffer(self.numbers), np.frombuffer(self.word_codes, np.int32)
        if markers:
            numbers[np.isin(numbers, plain_numbers([m.replace(",", ".") for m in markers], "."))] = np.nan
            folded = set(map(fold, markers))
            codes[np.array([fold(word) in folded for word in self.words])[codes]] = 0
        words, cells = tuple(self.words), tuple(self.cells or ())
        return Column(
            file, name, lines, numbers, codes, words, self.decimal, self.grouping, cell_codes, cells
        )


def _gather(
    source: Source, decimals: Mapping[int, str]
) -> tuple[dict[int, _Builder], list[np.ndarray], Skipped]:
    """The columns at the positions in `decimals`, the lines of each block, and the lines that hold no row."""
    builders = {position: _Builder(decimal) for position, decimal in decimals.items()}
    skipped: Skipped = {}
    parts, rows = [], 0
    for block_lines, block in source.blocks(skipped):
        rows += len(block_lines)
        check_size(source.file, rows, len(block))
        parts.append(np.array(block_lines))
        for position, builder in builders.items():
            builder.add(block[position])
    return builders, parts, skipped


def read_columns(source: Source, positions: Sequence[int], request: Request) -> tuple[list[Column], Skipped]:
    """Every data row of the columns at `positions`, with the cells that equal a marker made missing.

    A row that sums up others is skipped, unless its label is among the fitted model's states.
    That model's decimal mark settles a doubt.
    """
    options, notes, customary = request.options, request.notes, request.fitted.decimal
    labelling = [] if options.keep_summaries else _labelling(source)
    builders, parts, skipped = _gather(source, {j: source.decimals[j] for j in (*positions, *labelling)})
    rows = sum(map(len, parts))
    if not (options.decimal or all(builders[j].watch.is_sure for j in positions)):
        marks = settle_decimals(source, positions, customary)
        if changed := {j: marks[j] for j in positions if marks[j] != source.decimals[j]}:
            builders |= _gather(source, changed)[0]
            for mark in sorted(set(changed.values())):
                own = [source.names[j] for j in changed if changed[j] == mark]
                word = "point" if mark == "." else "comma"
                notes.info(f"The rows as a whole show a decimal {word}, which holds for {listing(own, 3)}")
    if not rows:
        raise UserError(
            f"{source.file} has no rows of data", "Add some, or set dataset.header=none if it has no header"
        )
    for reason, skipped_lines in skipped.items():
        notes.info(f"Skipped {describe_lines(skipped_lines)}: {reason}")
    lines, names = np.concatenate(parts), source.names
    columns = {
        j: own.column(source.file, names[j], lines, options.missing or ()) for j, own in builders.items()
    }
    unexpected = (builders[j] for j in positions if builders[j].decimal != customary)
    grouped = next((own.grouped for own in unexpected if own.grouped), None)
    if grouped and not options.decimal:
        notes.info(
            f"Read {quoted(grouped[1])} on line {lines[grouped[0]]}, and others like it, as thousands. "
            "If it is a fraction, set dataset.decimal"
        )
    builders.clear()
    if labelling and (
        summaries := _summaries(list(columns.values()), [columns[j] for j in labelling], request)
    ):
        skipped["totals"] = lines[summaries].tolist()
        kept = np.delete(np.arange(rows), summaries)
        for position in columns:
            columns[position] = columns[position].take(kept)
    return [columns[position] for position in positions], skipped


def _labelling(source: Source) -> list[int]:
    """Where a summary's label may stand: in the first column that is used, or in the first two of text."""
    used, texts = [], []
    for position, cells in enumerate(source.first_cells()):
        if not isinstance(cells, np.ndarray) and (given := [cell for cell in cells if cell.strip()]):
            used.append(position)
            texts += [position] * (not is_number(given[0]))
    return [0, *used[:1], *texts[:2]]


def _summaries(columns: list[Column], labelling: list[Column], request: Request) -> list[int]:
    lines, labelled, shown = columns[0].lines, {}, {}
    known = {state.casefold() for field in request.fitted.fields for state in field.states}
    for column in dict.fromkeys(labelling):
        for code, word in enumerate(column.words):
            if (
                SUMMARY_LABEL.fullmatch(label := word.casefold())
                and label not in known
                and len(rows := np.flatnonzero(column.word_codes == code))
            ):
                labelled[label], shown[word] = rows, rows[0]
    filled, words = np.zeros(len(lines), bool), np.zeros(len(lines), np.int16)
    columns = [Amounts(column).loosely() for column in columns]
    for column in columns:
        filled |= ~column.missing
        words[column.text_rows] += 1
    numbers = [column.numbers for column in columns if column.is_numeric()]
    summaries = Summaries(numbers, filled, words).find(labelled)
    if summaries:
        labels = [word for word, row in shown.items() if row in summaries]
        skipped = describe_lines([int(lines[row]) for row in summaries if filled[row]])
        named = f": {listing(labels, 4)}" if labels else ""
        request.notes.warning(
            f"Skipped {skipped} as a summary of other rows{named}. "
            "If that is data, set dataset.keep_summaries=true"
        )
    return summaries
