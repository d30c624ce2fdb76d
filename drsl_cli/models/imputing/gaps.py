"""What a model remembers of its training table's gaps: how many, and where a column was never recorded."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from drsl_cli.tables.schema import Field, Schema
from drsl_cli.tables.spelling import number, number_text, quoted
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

    def holds(self, rows: np.ndarray) -> np.ndarray:
        compare = {"below": np.less, "above": np.greater, "at": np.equal}[self.side]
        return compare(rows[:, self.other], self.value)

    def gaps_in(self, rows: np.ndarray) -> np.ndarray:
        return np.isnan(rows[:, self.column]) & self.holds(rows)

    def describe(self, schema: Schema) -> str:
        other = schema.fields[self.other]
        if self.side == "at":
            place = quoted(other.states[int(self.value)])
        elif not other.has_states:
            place = f"{self.side} {number_text(self.value)}"
        elif not other.cuts:
            place = f"{self.side} {other.states[int(self.value)]}"
        elif self.side == "below":
            place = f"at most {number_text(other.cuts[int(self.value) - 1])}"
        else:
            place = f"above {number_text(other.cuts[int(self.value)])}"
        return f"{quoted(schema.names[self.column])} where {quoted(other.name)} is {place}"


def regions_of(provenance: Mapping[str, Any]) -> list[Region]:
    return [Region(*parts) for parts in provenance.get("gaps", {}).get("regions", ())]


def recorded_fractions(provenance: Mapping[str, Any], width: int) -> np.ndarray:
    """(d,): the share of each training column that was no gap. A model of format 1 or 2 does not say."""
    return 1 - np.array(provenance.get("gaps", {}).get("shares", [0.0] * width))


def from_nearest_rows(
    complete: Callable[[np.ndarray], np.ndarray], regions: Mapping[Region, np.ndarray], rows: np.ndarray
) -> np.ndarray:
    """`complete(rows)`, for a model that cannot tell which states are near each other.

    A region's gaps are completed anew as if their rows lay on its edge, or as if their label were unknown.
    Each region comes with its `telling_states`, which are then unknown too.
    """
    filled = complete(rows)
    moved, inside = filled.copy(), np.zeros(rows.shape, bool)
    for region, telling in regions.items():
        own = region.gaps_in(rows)
        codes = filled[own].astype(int).clip(-1, telling.shape[1] - 1)
        moved[own] = np.where(telling[np.arange(len(telling)), codes], np.nan, moved[own])
    for region in regions:
        own = region.gaps_in(rows)
        moved[own, region.other] = np.nan if region.side == "at" else region.value
        inside[own, region.column] = True
    if (chosen := inside.any(axis=1)).any():
        filled[inside] = complete(np.where(inside, np.nan, moved)[chosen])[inside[chosen]]
    return filled


def telling_states(region: Region, samples: np.ndarray) -> np.ndarray:
    """(d, states): a mask of those that a network's samples have twice as often in a region as on its edge.

    A baby that is moved to the age of 8 cannot keep its height: the network has seen no such child.
    """
    codes, size = samples.astype(int), int(samples.max()) + 2  # The last stands for any other state.
    if region.side == "at":
        return np.zeros((codes.shape[1], size), bool)
    inside, edge = (
        np.array([np.bincount(cells, minlength=size) for cells in codes[own].T]) / max(own.sum(), 1)
        for own in (region.holds(samples), samples[:, region.other] == region.value)
    )
    return inside > 2 * edge


def record_of_gaps(table: Table, *, binned: bool = False) -> dict[str, Any]:
    """JSON values for a model's provenance: each column's share of gaps, and its regions.

    These are all set by one other column, the one that accounts for the most gaps.
    `binned` says that the table is a network's, although it has numbers in place of its bins.
    """
    only_states = binned or all(field.has_states for field in table.schema.fields)
    rows = table.values[table.row_weights > 0]
    gaps = np.isnan(rows)
    counts, fractions = gaps.sum(axis=0), gaps.mean(axis=0)
    columns = np.flatnonzero((counts >= _LEAST_ROWS) & (fractions < 1))
    least = np.maximum(math.log(_CHANCE) / np.log(fractions[columns]), _LEAST_SHARE * counts[columns])
    recorded, largest = ~gaps[:, columns], np.zeros(len(columns))
    regions: dict[int, list[Region]] = {}
    for other, field in enumerate(table.schema.fields if len(columns) else ()):
        order = np.argsort(rows[:, other])[: len(rows) - counts[other]]
        is_ordered = field.kind != "label" or (only_states and _spells_numbers(field))
        search, sizes, found = _ends if is_ordered else _states, np.zeros(len(columns)), []
        for at, size, side, value in search(rows[order, other], recorded[order]):
            if size >= max(least[at], _LEAST_ROWS):
                sizes[at] += size
                found.append(Region(int(columns[at]), other, side, value))
        for column in columns[sizes > largest].tolist():
            regions[column] = [region for region in found if region.column == column]
        largest = np.maximum(largest, sizes)
    listed = [list(region) for column in sorted(regions) for region in regions[column]]
    return {"shares": fractions.round(4).tolist(), "regions": listed}


def _spells_numbers(field: Field) -> bool:
    """A network has a few different numbers, such as ages in years, as states in their order."""
    return len(field.states) > 2 and bool((np.diff([number(state, ".") for state in field.states]) > 0).all())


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
