"""What a user should know about the cells of a table, though nothing is done about it."""

import logging
import re

import numpy as np

from drsl_cli.tables.limits import LARGEST
from drsl_cli.tables.spelling import (
    USUAL_MARKERS,
    counted,
    is_number,
    list_setting,
    listing,
    number_text,
    quoted,
)
from drsl_cli.tables.table import Table

logger = logging.getLogger(__name__)


def point_out_markers(columns: dict[str, np.ndarray]) -> None:
    """Numbers such as -200 and 9999, in the columns of numbers with these names."""
    for value in sorted({value for numbers in columns.values() for value in _suspected_markers(numbers)}):
        counts = {name: int((numbers == value).sum()) for name, numbers in columns.items()}
        logger.warning(
            "%s looks like a mark for a missing value (%s in %s), but is read as a number. "
            "To treat it as missing, set %s",
            number_text(value),
            counted(sum(counts.values()), "cell"),
            listing((name for name, count in counts.items() if count), 3),
            list_setting("missing", number_text(value)),
        )


def _suspected_markers(numbers: np.ndarray) -> list[float]:
    """An extreme that stands apart, and is all nines or else a negative integer, round or repeated."""
    finite = numbers[np.abs(numbers) <= LARGEST]
    suspects = []
    for value in (finite.min(), finite.max()) if len(finite) else ():
        is_nines = re.fullmatch(r"-?99+(\.9+)?", number_text(value))
        if not (is_nines or (value < 0 and value.is_integer())):
            continue
        rest = finite[finite != value]
        if len(rest) and (is_nines or len(finite) - len(rest) >= 3 or value % 100 == 0):
            gap = np.abs(rest - value).min()
            if gap > (0.5 if value < 0 <= rest.min() else 3) * rest.std() > 0:
                suspects.append(float(value))
    return suspects


def point_out_ties(table: Table) -> None:
    commonest = [np.unique(values, return_counts=True)[1].max() for values in table.values.T]
    if tied := [
        name for name, most in zip(table.schema.names, commonest, strict=True) if most > len(table) / 3
    ]:
        logger.warning(
            "Heavy ties in %s: over a third of the rows share one value, where the density will have a spike",
            listing(tied),
        )


def point_out_odd_states(table: Table) -> None:
    """A lone kind of word among numbers, and a state that often marks a missing cell."""
    markers = set()
    for field, values in zip(table.schema.fields, table.values.T, strict=True):
        own = {state for state in field.states if state.casefold() in USUAL_MARKERS}
        markers |= own
        numerals = [code for code, state in enumerate(field.states) if is_number(state)]
        words = [code for code, state in enumerate(field.states) if not (is_number(state) or state in own)]
        if (
            numerals
            and words
            and 0 < (strays := np.isin(values, words)).sum() <= np.isin(values, numerals).sum()
        ):
            row = int(np.argmax(strays))
            word = field.states[int(values[row])]
            logger.warning(
                "%s on %s, in column %s, is a state among numbers. If it is a mistake, set %s",
                quoted(word),
                table.place(row),
                quoted(field.name),
                list_setting("missing", word),
            )
    for state in sorted(markers):
        logger.info(
            "%s is a state. If it marks a missing cell, set %s", quoted(state), list_setting("missing", state)
        )
