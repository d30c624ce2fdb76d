"""What a model remembers of its training table's gaps: how many, and where a column was never recorded."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from drsl_cli.tables.schema import Schema
from drsl_cli.tables.spelling import number_text, quoted
from drsl_cli.tables.table import Table

_CHANCE = 1e-6
"""A run of gaps that is less likely than this, were they scattered at random, is a region."""
_LEAST_ROWS, _LEAST_SHARE = 10, 0.1
"""A region holds at least so many of its column's gaps, and such a share of them."""


class Region(NamedTuple):
    """Rows in which `column` was never recorded: those whose `other` column is below, above or at `value`."""

    column: int
    other: int
    side: str
    value: float

    def gaps_in(self, rows: np.ndarray) -> np.ndarray:
        compare = {"below": np.less, "above": np.greater, "at": np.equal}[self.side]
        return np.isnan(rows[:, self.column]) & compare(rows[:, self.other], self.value)

    def describe(self, schema: Schema) -> str:
        other = schema.fields[self.other]
        place = f"{self.side} {number_text(self.value)}"
        if other.has_states:
            place = quoted(other.states[int(self.value)])
        return f"{quoted(schema.names[self.column])} where {quoted(other.name)} is {place}"


def record_of_gaps(table: Table) -> dict[str, Any]:
    """JSON values for a model's provenance: each column's share of gaps, and its largest region, if any."""
    rows = table.values[table.row_weights > 0]
    gaps = np.isnan(rows)
    counts, shares = gaps.sum(axis=0), gaps.mean(axis=0)
    columns = np.flatnonzero((counts >= _LEAST_ROWS) & (shares < 1))
    least = np.maximum(math.log(_CHANCE) / np.log(shares[columns]), _LEAST_SHARE * counts[columns])
    largest: dict[int, Region] = {}
    sizes = dict(zip(columns.tolist(), least.clip(min=_LEAST_ROWS), strict=True))
    for other, field in enumerate(table.schema.fields if len(columns) else ()):
        order = np.argsort(rows[:, other])[: len(rows) - counts[other]]
        search = _states if field.has_states else _ends
        for at, size, side, value in search(rows[order, other], ~gaps[:, columns][order]):
            if size > sizes[column := int(columns[at])]:
                sizes[column], largest[column] = size, Region(column, other, side, value)
    return {"shares": shares.round(4).tolist(), "regions": [list(largest[at]) for at in sorted(largest)]}


def _ends(cells: np.ndarray, recorded: np.ndarray) -> Iterator[tuple[int, int, str, float]]:
    """For each column of `recorded` (n, c), the runs of gaps at both ends of the ascending `cells` (n,)."""
    if not len(cells) or not (width := np.ptp(np.quantile(cells, [0.01, 0.99]))):
        return
    # The bounds are rounded outward, since a column's first recorded row is one person's.
    decimals = 1 - math.floor(math.log10(width))
    for sign, side in ((1, "below"), (-1, "above")):
        ascending = sign * cells[::sign]
        for at, first in enumerate(recorded[::sign].argmax(axis=0).tolist()):
            if first:
                bound = round(float(ascending[first]), decimals)
                bound = bound if bound <= ascending[first] else round(bound - 10.0**-decimals, decimals)
                yield at, int(np.searchsorted(ascending, bound)), side, sign * bound + 0.0


def _states(cells: np.ndarray, recorded: np.ndarray) -> Iterator[tuple[int, int, str, float]]:
    """For each column of `recorded` (n, c), the states among the ascending `cells` (n,) with only gaps."""
    states, starts, counts = np.unique(cells, return_index=True, return_counts=True)
    if len(states):
        for state, at in np.argwhere(~np.logical_or.reduceat(recorded, starts)).tolist():
            yield at, int(counts[state]), "at", float(states[state])
