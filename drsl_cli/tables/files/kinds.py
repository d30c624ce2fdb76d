"""What kind of column a file's cells make: numbers, counts or labels."""

import logging
import re
from collections.abc import Sequence

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.tables.bins import FEW_VALUES, is_continuous
from drsl_cli.tables.choice.rules import Wants, bookkeeping_reason
from drsl_cli.tables.files.columns import Column, Labels
from drsl_cli.tables.limits import LARGEST, MAX_LABELS, MAX_STATES
from drsl_cli.tables.schema import Field, Kind
from drsl_cli.tables.spelling import (
    USUAL_MARKERS,
    column_setting,
    is_padded_code,
    is_whole,
    list_setting,
    listing,
    number_text,
    quoted,
)

logger = logging.getLogger(__name__)

SURE_MARKERS = USUAL_MARKERS - {"none", "missing", "-", "--", "."}
"""Those that are seldom an answer, and so mark a gap even among labels."""
_MOST_MARKERS = 3
_CODE_NAME = re.compile(r"(?i)(^|[\W_])(zip|zipcode|postcode|plz|fips|code)$")


class Typing:
    def __init__(self, columns: Sequence[Column], wants: Wants, file_columns: Sequence[str]) -> None:
        self.wants, self.file_columns = wants, file_columns
        numeric = [c for c in columns if wants == "mixed" and _has_numbers(c)]
        used = {word.casefold() for column in numeric for word in column.words}
        self.markers = SURE_MARKERS | (used & USUAL_MARKERS - {"none"})
        """The gaps among labels. A mark that the file has among its numbers means the same there."""
        self.marked: dict[str, str] = {}
        """For each column of words that had such a gap, its first."""

    def field(self, column: Column, kind: Kind | None, *, named: bool) -> tuple[Field, np.ndarray]:
        """`kind` is the user's choice. A label's states are still as the cells give them, in no order."""
        if kind == "label" or (kind is None and self._holds_labels(column, named)):
            if kind is None and self.wants == "mixed":
                self._point_out_measurements(column)
            return self._labels(column, declared=kind is not None)
        column.refuse_text(f", or leave the column out with {list_setting('exclude', column.name)}")
        fractions = np.flatnonzero(np.isfinite(column.numbers) & (column.numbers != np.round(column.numbers)))
        if kind == "count" and len(fractions):
            raise UserError(
                f"{number_text(column.numbers[fractions[0]])} {column.place(fractions[0])}, is no count",
                f"Correct it, or set {self._setting(column, 'number')}",
            )
        if kind is None and self.wants == "mixed":
            self._point_out_twins(column)
        is_count = self.wants == "mixed" and not len(fractions)
        if kind is None and is_count:
            self._point_out_codes(column)
        return Field(column.name, kind or ("count" if is_count else "number")), column.numbers

    def point_out_gaps(self) -> None:
        if self.marked:
            logger.info(
                "Read %s as missing in %s. Where that is a state, say so as in %s",
                listing(dict.fromkeys(self.marked.values())),
                listing(self.marked, 3),
                column_setting("kinds", next(iter(self.marked)), self.file_columns, "label"),
            )

    def _setting(self, column: Column, kind: Kind) -> str:
        return column_setting("kinds", column.name, self.file_columns, kind)

    def _holds_labels(self, column: Column, named: bool) -> bool:
        if self.wants == "numbers":
            return not named and not column.is_numeric()
        numbers = column.numbers[np.abs(column.numbers) <= LARGEST]
        if not column.is_numeric() or not len(numbers):
            return True
        distinct, strays = np.unique(numbers), column.text_rows
        is_padded = is_whole(distinct) and any(is_padded_code(cell.strip()) for cell in column.cells)
        if is_padded and (self.wants == "mixed" or len(distinct) <= MAX_STATES):
            return True
        if not is_continuous(distinct, len(numbers)):
            return self.wants == "labels" or bool(len(strays))
        if named or not len(strays):
            return False
        # No one should have to correct a column of serial numbers and codes, which is then left out.
        many_codes = is_whole(distinct) and len(np.unique(column.word_codes[strays])) > FEW_VALUES
        return many_codes or bool(bookkeeping_reason(column.name, numbers, distinct))

    def _labels(self, column: Column, *, declared: bool) -> tuple[Field, np.ndarray]:
        labels = column.labels()
        among_numbers = _has_numbers(column)
        markers = USUAL_MARKERS if among_numbers else () if declared else self.markers
        if self.wants != "mixed":
            markers = ()
        is_state = np.array([text.casefold() not in markers for text in labels.texts], bool)
        codes = np.append(np.where(is_state, np.cumsum(is_state) - 1, np.nan), np.nan)
        if not (among_numbers or is_state.all()):
            self.marked[column.name] = labels.texts[np.argmin(is_state)]
        states = tuple(text for text, kept in zip(labels.texts, is_state, strict=True) if kept)
        return Field(column.name, "label", states), codes[labels.codes]

    def _point_out_measurements(self, column: Column) -> None:
        """Where most cells hold one word, such as <LOD, and the rest hold numbers."""
        numbers = column.numbers[np.abs(column.numbers) <= LARGEST]
        words = np.unique(column.word_codes[column.text_rows])
        if 0 < len(words) <= _MOST_MARKERS and len(np.unique(numbers)) > FEW_VALUES:
            word = column.word(column.text_rows[0])
            logger.warning(
                "The numbers in column %s are read as text, because of %s. To treat that as missing, set %s",
                quoted(column.name),
                quoted(word),
                list_setting("missing", word),
            )

    def _point_out_codes(self, column: Column) -> None:
        numbers = column.numbers[np.abs(column.numbers) <= LARGEST]
        if _CODE_NAME.search(column.name) and 2 < len(np.unique(numbers)) <= min(
            len(numbers) / 2, MAX_LABELS
        ):
            logger.warning(
                "Column %s is read as amounts, so a fill can lie between two. If they are codes, set %s",
                quoted(column.name),
                self._setting(column, "label"),
            )

    def _point_out_twins(self, column: Column) -> None:
        """1.1 and 1.10 are one number, but two sections."""
        if 0 < len(column.cells) <= FEW_VALUES and (twins := _twins(column.labels())):
            logger.warning(
                "In column %s, %s are read as one number. If they are different codes, set %s",
                quoted(column.name),
                listing(twins),
                self._setting(column, "label"),
            )


def _has_numbers(column: Column) -> bool:
    return column.is_numeric() and not np.isnan(column.numbers).all()


def _twins(labels: Labels) -> list[str]:
    fractions = sorted({text for text in labels.texts if text.partition(".")[2].strip("0").isdecimal()})
    digits = [text.rstrip("0") for text in fractions]
    return next(
        ([t for t in fractions if t.rstrip("0") == own] for own in digits if digits.count(own) > 1), []
    )
