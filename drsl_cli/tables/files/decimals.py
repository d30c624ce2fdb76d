"""Finding each column's decimal mark from the first rows of a table."""

import logging
import math
import re
from collections import Counter
from collections.abc import Sequence

from drsl_cli.errors import UserError
from drsl_cli.tables.files.layout.header import Layout
from drsl_cli.tables.files.layout.profile import Record
from drsl_cli.tables.spelling import OTHER_MARK, number, quoted

logger = logging.getLogger(__name__)

REMEDY = "Name the decimal mark: dataset.decimal=comma or dataset.decimal=point"


def find_decimals(
    head: Sequence[Record],
    layout: Layout,
    file: str,
    declared: str | None,
    customary: str | None,
    *,
    semicolons: bool = False,
) -> tuple[str, ...]:
    """The mark that makes numbers of most of a column's cells, or else of most of the table's.

    1,234 is a number under both marks, so it has no vote. Nor has 1.234, but a point is only in doubt
    between `semicolons`, which is how the countries that group thousands with points save a table.
    A `customary` mark settles a doubt, unless some cell shows the other one.
    """
    width = len(layout.header)
    if declared:
        return (declared,) * width
    rows = [record for record in head if record.line >= layout.first_line]
    columns = [[(line, cells[j].strip()) for line, cells in rows if j < len(cells)] for j in range(width)]
    lists = [_holds_lists(column) for column in columns]
    columns = [[] if listed else column for listed, column in zip(lists, columns, strict=True)]
    marks = [{cell: _possible_marks(cell) for _, cell in column} for column in columns]
    votes = [Counter(mark for mark in possible.values() if len(mark) == 1) for possible in marks]
    overall = sum(votes, Counter[str]())
    usual = _winner(overall)
    doubts = []
    for column, possible, own in zip(columns, marks, votes, strict=True):
        unclear = [(line, c) for line, c in column if len(possible[c]) == 2 and ("," in c or semicolons)]
        if own or not unclear:
            continue
        if customary and not overall[OTHER_MARK[customary]]:
            return (customary,) * width
        line, cell = unclear[0]
        doubts.append(f"{quoted(cell)} on line {line} of {file} may be a fraction or a number of thousands")
        # Among 955 and 987, 1,046 is hardly a fraction, whatever the other columns use.
        among_hundreds = sum(bool(re.fullmatch(r"[1-9]\d\d", other)) for other in possible) > 1
        if (usual in cell and among_hundreds) or ("," in cell and not overall):
            raise UserError(doubts[-1], REMEDY)
    if doubts and not overall:
        logger.warning("%s. It is read as a fraction; for thousands, set dataset.decimal=comma", doubts[0])
    pairs = zip(lists, votes, strict=True)
    return tuple("." if listed else _winner(own) if own else usual for listed, own in pairs)


def _holds_lists(column: list[tuple[int, str]]) -> bool:
    """Beside several such as 1,2,3 the cell 1,3 is a list of answers, and no number."""
    return (
        sum(bool(re.fullmatch(r"\d+(,\d+){2,}", cell)) and not _possible_marks(cell) for _, cell in column)
        > 1
    )


def _possible_marks(cell: str) -> str:
    if "," not in cell and "." not in cell:
        return ""
    return "".join(mark for mark in OTHER_MARK if not math.isnan(number(cell, mark)))


def _winner(votes: Counter[str]) -> str:
    return "," if votes[","] > votes["."] else "."
