"""Giving a file's cells back as they came, with its gaps filled in each column's own notation."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import TextIO

import numpy as np

from drsl_cli.files import spreadsheet_text
from drsl_cli.tables.files.source import Cells, Source
from drsl_cli.tables.spelling import is_number, number_text, tidy


@dataclass(frozen=True)
class Notation:
    """How one column of a file writes its values."""

    decimal: str = "."
    grouping: str = ""
    states: Sequence[str] = ()

    def text(self, value: float) -> str:
        if np.isnan(value):
            return ""
        return self.states[int(value)] if self.states else self.numeral(number_text(value))

    def numeral(self, text: str) -> str:
        """A number that is written with a point, in this notation. Other text is unchanged."""
        if not (match := re.fullmatch(r"(-?\d+)(\.\d+)?(e[-+]\d+)?", text)):
            return text
        whole, fraction, exponent = match.groups("")
        whole = re.sub(r"(?<=\d)(?=(\d{3})+$)", self.grouping, whole)
        return whole + fraction.replace(".", self.decimal) + exponent


def as_written(cells: Cells) -> list[str]:
    if isinstance(cells, np.ndarray):
        return [number_text(value) if isinstance(value, float) else str(value) for value in cells.tolist()]
    return list(cells)


def write_filled(
    stream: TextIO,
    source: Source,
    notations: Mapping[int, Notation],
    gaps: np.ndarray,
    draws: Iterable[np.ndarray],
    *,
    stacked: bool,
) -> None:
    """`gaps` and each of the `draws` have a column for each of the file's positions in `notations`."""
    # The csv module quotes a cell with a carriage return only if its own lines end in one.
    writer = csv.writer(
        SimpleNamespace(write=lambda line: stream.write(line[:-2] + "\n")), lineterminator="\r\n"
    )
    writer.writerow([_unused("draw", source.names)] * stacked + _inert(_header(source)))
    for draw, filled in enumerate(draws, start=1):
        start = 0
        for lines, block in source.blocks({}):
            texts, stop = list(map(as_written, block)), start + len(lines)
            for j, (position, notation) in enumerate(notations.items()):
                for row in np.flatnonzero(gaps[start:stop, j]).tolist():
                    texts[position][row] = notation.text(filled[start + row, j])
            writer.writerows(zip(*[[draw] * len(lines)] * stacked, *map(_inert, texts), strict=True))
            start = stop


def _header(source: Source) -> list[str]:
    if not any(source.header):
        return list(source.names)
    written = dict(enumerate(source.written))
    return [
        written[j] if tidy(written.get(j, "\0")) == name else name for j, name in enumerate(source.header)
    ]


def _unused(name: str, names: Sequence[str]) -> str:
    return _unused(f"_{name}", names) if name in names else name


def _inert(texts: list[str]) -> list[object]:
    """-1,5 is a number to a spreadsheet that has decimal commas, and no formula to any other."""
    return [text if (safe := spreadsheet_text(text)) is text or is_number(text) else safe for text in texts]
