"""Finding each column's decimal mark from the first rows of a table."""

import logging
import math
import re
from collections import Counter
from collections.abc import Sequence

from drsl_cli.errors import UserError
from drsl_cli.tables.files.layout import Record
from drsl_cli.tables.spelling import OTHER_MARK, number, quoted

logger = logging.getLogger(__name__)

REMEDY = "Name the decimal mark: dataset.decimal=comma or dataset.decimal=point"


def find_decimals(rows: Sequence[Record], width: int, file: str, semicolons: bool) -> tuple[str, ...]:
    """The mark that makes numbers of most of a column's cells, or else of most of the table's.

    1,234 is a number under both marks, so it has no vote. Nor has 1.234, but a point is only in doubt
    between `semicolons`, which is how the countries that group thousands with points save a table.
    """
    columns = [[(line, cells[j].strip()) for line, cells in rows if j < len(cells)] for j in range(width)]
    marks = [{cell: _possible_marks(cell) for _, cell in column} for column in columns]
    votes = [Counter(mark for mark in possible.values() if len(mark) == 1) for possible in marks]
    overall = sum(votes, Counter[str]())
    usual = _winner(overall)
    doubts = []
    for column, possible, own in zip(columns, marks, votes, strict=True):
        unclear = [(line, c) for line, c in column if len(possible[c]) == 2 and ("," in c or semicolons)]
        if own or not unclear:
            continue
        line, cell = unclear[0]
        doubts.append(f"{quoted(cell)} on line {line} of {file} may be a fraction or a number of thousands")
        # Among 955 and 987, 1,046 is hardly a fraction, whatever the other columns use.
        among_hundreds = sum(bool(re.fullmatch(r"[1-9]\d\d", other)) for other in possible) > 1
        if (usual in cell and among_hundreds) or ("," in cell and not overall):
            raise UserError(doubts[-1], REMEDY)
    if doubts and not overall:
        logger.warning("%s. It is read as a fraction; for thousands, set dataset.decimal=comma", doubts[0])
    return tuple(_winner(own) if own else usual for own in votes)


def _possible_marks(cell: str) -> str:
    if "," not in cell and "." not in cell:
        return ""
    return "".join(mark for mark in OTHER_MARK if not math.isnan(number(cell, mark)))


def _winner(votes: Counter[str]) -> str:
    return "," if votes[","] > votes["."] else "."
