"""What a user should know about the cells of a table, though nothing is done about it."""

import logging

import numpy as np

from drsl_cli.tables.bins import FEW_VALUES
from drsl_cli.tables.spelling import USUAL_MARKERS, is_number, list_setting, listing, quoted
from drsl_cli.tables.table import Table

logger = logging.getLogger(__name__)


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
            and (len(numerals) <= FEW_VALUES or len(words) <= 3)  # Many are misspelt codes.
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
