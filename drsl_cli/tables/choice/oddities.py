"""What a user should know about the cells of a table, though nothing is done about it."""

import numpy as np

from drsl_cli.tables.bins import FEW_VALUES
from drsl_cli.tables.notes import Notes
from drsl_cli.tables.spelling import USUAL_MARKERS, is_number, list_setting, listing, quoted
from drsl_cli.tables.table import Table


def point_out_ties(table: Table, notes: Notes) -> None:
    commonest = [np.unique(values, return_counts=True)[1].max() for values in table.values.T]
    if tied := [
        name for name, most in zip(table.schema.names, commonest, strict=True) if most > len(table) / 3
    ]:
        notes.warning(
            f"Heavy ties in {listing(tied)}: over a third of the rows share one value, where the density "
            "will have a spike"
        )


def point_out_odd_states(table: Table, notes: Notes) -> None:
    """A lone kind of word among numbers, and a state that often marks a missing cell."""
    markers = set()
    for field, values in zip(table.schema.fields, table.values.T, strict=True):
        own = {state for state in field.states if state.casefold() in USUAL_MARKERS}
        markers |= own
        numerals = [code for code, state in enumerate(field.states) if is_number(state)]
        words = [code for code, state in enumerate(field.states) if not (is_number(state) or state in own)]
        if len(numerals) > FEW_VALUES and len(words) > 3:  # So many are misspelt codes.
            continue
        if numerals and 0 < (strays := np.isin(values, words)).sum() <= np.isin(values, numerals).sum():
            row = int(np.argmax(strays))
            word = field.states[int(values[row])]
            notes.warning(
                f"{quoted(word)} on {table.place(row)}, in column {quoted(field.name)}, is a state among "
                f"numbers. If it is a mistake, set {list_setting('missing', word)}"
            )
    for state in sorted(markers):
        notes.info(
            f"{quoted(state)} is a state. If it marks a missing cell, set {list_setting('missing', state)}"
        )
