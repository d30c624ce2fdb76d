"""A column as the circuit sees it: a few codes, which are a label's states or a number's bins.

A number's density is its bin's probability times a fixed density within the bin. That is even in the inner
bins, and falls as the cube of the distance in the two outer ones, so it covers the whole line.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drsl_cli.density.blend.answers.values import PossibleValues
from drsl_cli.density.circuit.settings import CircuitSettings
from drsl_cli.density.marginal import BLURRED, Marginal, possible_values
from drsl_cli.errors import UserError
from drsl_cli.tables.ranges import outer_range
from drsl_cli.tables.schema import Field
from drsl_cli.tables.spelling import quoted

GAP = 0
"""The code of a gap in any column. The columns' own codes follow it, one column after another."""

_EVEN_CUTS = 0.25
"""This share of a column's cuts is spread evenly over its range, and the rest by its quantiles."""
_FEW_VALUES = 12
_ATOM_WIDTH = 1e-3
"""As a share of the column's range, the most that the bin of one common value reaches either way."""
_WIDE_JUNK = 0.5
"""The share of a measurement's junk that is not like its column, but anywhere around it."""


@dataclass(frozen=True, eq=False)
class Labels:
    junk: np.ndarray
    """The distribution of a wrong cell: over the states, and last over a label that is none of them."""

    is_discrete = True

    def codes(self, cells: np.ndarray) -> np.ndarray:
        """The kernels check no bounds, so any number that is no state's code is the unknown label."""
        unknown = len(self.junk) - 1
        return np.where((cells >= 0) & (cells < unknown), cells, unknown).astype(np.int32)

    def log_within(self, cells: np.ndarray, codes: np.ndarray) -> np.ndarray:
        return np.zeros(len(cells))


@dataclass(frozen=True, eq=False)
class Bins:
    junk: np.ndarray
    """(k + 1,)."""
    cuts: np.ndarray
    """(k,), ascending. Bin i lies between cuts i - 1 and i."""
    atoms: np.ndarray
    """(k + 1,): the value that a bin stands for, if it is there for one value alone, and else NaN."""
    reach: float
    """The mean distance of an outer bin's numbers from its cut."""
    possible: PossibleValues

    @cached_property
    def widths(self) -> np.ndarray:
        """An outer bin's is the one that gives its density at its cut."""
        return np.pad(np.diff(self.cuts), 1, constant_values=self.reach / 2)

    @cached_property
    def means(self) -> np.ndarray:
        cuts = self.cuts
        return np.concatenate([cuts[:1] - self.reach, cuts[:-1] / 2 + cuts[1:] / 2, cuts[-1:] + self.reach])

    @property
    def is_discrete(self) -> bool:
        """Whether it has only a few values, as a flag or a rating has."""
        return len(self.cuts) <= _FEW_VALUES + 1 and not np.isnan(self.atoms[1:-1]).any()

    def codes(self, cells: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.cuts, cells, side="right").astype(np.int32)

    def log_within(self, cells: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """The log-density of each number within its bin."""
        logs, beyond = -np.log(self.widths)[codes], self._beyond(cells)
        far = np.flatnonzero(beyond > 0)
        logs[far] -= 3 * (np.log(beyond[far] + self.reach) - np.log(self.reach))
        return logs

    def quantile(self, chances: np.ndarray, level: float) -> np.ndarray:
        """For each line of the bins' probabilities (n, k + 1)."""
        sums = chances.cumsum(axis=1)
        own = np.arange(len(sums)), (sums[:, :-1] < level).sum(axis=1)
        return self.numbers(own[1], (1 - (sums[own] - level) / chances[own]).clip(0, 1))

    def ranks(self, chances: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """(n, 2): the levels at which each line's quantile reaches its cell, and passes it."""
        codes = self.codes(cells)
        outer = (self.reach / (self._beyond(cells) + self.reach)) ** 2
        inner = (cells.clip(*self.cuts[[0, -1]]) - self.cuts[codes - 1]) / self.widths[codes]
        within = np.select([codes == 0, codes == len(self.cuts)], [outer, 1 - outer], inner)
        atoms, own = self.atoms[codes], (np.arange(len(cells)), codes)
        within = np.where(np.isnan(atoms), within, [cells > atoms, cells >= atoms])
        first, last = chances.cumsum(axis=1)[own] - (1 - within) * chances[own]
        floor, ceiling = self.possible.floor, self.possible.ceiling
        return np.column_stack([np.where(cells <= floor, 0, first), np.where(cells >= ceiling, 1, last)])

    def numbers(self, codes: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Those with these shares of their bins' probability below them. An atom's bin gives the atom."""
        beyond = self.reach * (np.where(codes == 0, levels, 1 - levels).clip(1e-12, 1) ** -0.5 - 1)
        inner = self.cuts[codes - 1] + levels * self.widths[codes]
        ends = [self.cuts[0] - beyond, self.cuts[-1] + beyond]
        found = np.select([codes == 0, codes == len(self.cuts)], ends, inner)
        return np.where(np.isnan(self.atoms[codes]), found, self.atoms[codes])

    def _beyond(self, cells: np.ndarray) -> np.ndarray:
        return np.abs(cells - cells.clip(self.cuts[0], self.cuts[-1]))


Column = Labels | Bins


@dataclass(frozen=True, eq=False)
class Columns:
    each: tuple[Column, ...]
    channels: np.ndarray
    """(d,): the probability that a cell is junk, whatever the rest of its row."""

    @cached_property
    def starts(self) -> np.ndarray:
        """(d + 1,): each column's first code, and then the number of codes."""
        return np.cumsum([GAP + 1, *(len(column.junk) for column in self.each)])

    @cached_property
    def junk(self) -> np.ndarray:
        """For every code. A gap is certain to be some value."""
        return np.concatenate([[1.0], *(column.junk for column in self.each)])

    @cached_property
    def owners(self) -> np.ndarray:
        """Each code's column, counted from 1, with 0 for the gap."""
        return np.repeat(np.arange(len(self.starts)), np.diff(self.starts, prepend=0))

    @cached_property
    def right(self) -> np.ndarray:
        """For every code: a leaf is its clean probability times this, plus `wrong`."""
        return 1 - np.append(1, self.channels)[self.owners]

    @cached_property
    def wrong(self) -> np.ndarray:
        return np.append(1, self.channels)[self.owners] * self.junk

    @cached_property
    def log_units(self) -> np.ndarray:
        """(d,): added for each observed cell, these make a log-density the same in any units."""
        return np.log([column.reach if isinstance(column, Bins) else 1.0 for column in self.each])

    def span(self, position: int) -> slice:
        return slice(self.starts[position], self.starts[position + 1])

    def encode(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The codes (n, d), and the part (n,) of each row's log-density that lies within its bins."""
        codes, within = np.empty(rows.shape[::-1], np.int32), np.zeros(len(rows))
        for position, column in enumerate(self.each):
            cells = np.ascontiguousarray(rows[:, position])
            own, gaps = column.codes(cells), np.isnan(cells)
            within += np.where(gaps, 0.0, column.log_within(cells, own))
            codes[position] = np.where(gaps, GAP, own + self.starts[position])
        return np.ascontiguousarray(codes.T), within


def columns_of(
    fields: Sequence[Field], rows: np.ndarray, counts: np.ndarray, model: CircuitSettings
) -> Columns:
    columns: list[Column] = []
    for field, cells in zip(fields, rows.T, strict=True):
        marginal = Marginal.of(cells, counts)
        if not len(marginal.values):
            raise UserError(
                f"Column {quoted(field.name)} is empty in every row that has a weight", "Leave it out"
            )
        if field.has_states:
            masses = np.full(len(field.states) + 1, 0.5)
            masses[marginal.values.astype(int)] += marginal.masses
            columns.append(Labels(masses / masses.sum()))
        else:
            wanted = model.bins or int(np.clip(4 * marginal.rows.sum() ** (1 / 3), 4, 96))
            columns.append(_bins(marginal, possible_values(marginal, field.name), wanted))
    is_discrete = [column.is_discrete for column in columns]
    return Columns(tuple(columns), np.where(is_discrete, model.label_channel, model.channel).astype(float))


def _bins(marginal: Marginal, possible: PossibleValues, wanted: int) -> Bins:
    cuts, atoms = _cuts(marginal.tame, possible, wanted)
    masses = np.bincount(np.searchsorted(cuts, marginal.values, "right"), marginal.masses, len(cuts) + 1)
    # The spread is taken from the bins, since that of a few cells would give them away.
    span, shares = cuts[-1] - cuts[0], masses[1:-1] / masses[1:-1].sum()
    unit = (cuts - cuts[0]) / span
    middles = (unit[:-1] + unit[1:]) / 2
    centre = shares @ middles
    spread = np.sqrt(shares @ ((middles - centre) ** 2 + np.diff(unit) ** 2 / 12))
    distances = (unit - centre) / spread
    wide = np.diff(distances / np.hypot(np.sqrt(2), distances), prepend=-1, append=1) / 2  # Student's t(2).
    wide = wide.clip(min=1e-12)
    places = np.full(len(cuts) + 1, np.nan)
    places[np.searchsorted(cuts, atoms, "right")] = atoms
    bins = Bins(wide, cuts, places, float(spread * span), possible)
    junk = masses + wide * (1 if bins.is_discrete else masses.sum() * _WIDE_JUNK / (1 - _WIDE_JUNK))
    return Bins(junk / junk.sum(), cuts, places, bins.reach, possible)


def _cuts(marginal: Marginal, possible: PossibleValues, wanted: int) -> tuple[np.ndarray, np.ndarray]:
    """The cuts, none of which is a row's own number, and the values that have a bin to themselves."""
    values = marginal.values
    low, high = outer_range(values, marginal.rows)
    size = max(abs(low), abs(high))
    finest = 8 * np.spacing(size)
    scale = 10.0 ** (possible.decimals or 0)
    step = possible.step if possible.step / scale > finest else 0.0

    def places(numbers: np.ndarray) -> np.ndarray:
        """On the grid of a column that has one, such as the whole numbers."""
        return (numbers * scale - possible.offset) / step

    def at(places: np.ndarray) -> np.ndarray:
        return (possible.offset + step * places) / scale

    if step and marginal.shared[[0, -1]].all():
        first, last = np.rint(places(values[[0, -1]]))
        if last - first < max(wanted, _FEW_VALUES):
            return at(np.arange(first, last + 2) - 0.5), at(np.arange(first, last + 1))

    is_atom = marginal.shared & (marginal.masses >= 2 * marginal.masses.sum() / wanted)
    atoms, apart = values[is_atom], np.pad(np.diff(values), 1, constant_values=np.inf)
    room = np.minimum(np.minimum(apart[:-1], apart[1:])[is_atom] / 3, _ATOM_WIDTH * (high - low or size or 1))
    halves = 10 ** np.floor(np.log10(np.maximum(room, 80 * np.spacing(np.abs(atoms)))))
    cuts = _by_quantile(marginal, low, high, wanted)
    cuts = cuts[(np.abs(cuts[:, None] - atoms) > halves).all(axis=1)]
    if not step:
        ends = low - 8 * np.spacing(abs(low)), high + 8 * np.spacing(abs(high))
        outer = [end for end in ends if (np.abs(end - atoms) > halves).all()]
        cuts = np.concatenate([cuts, outer, atoms - halves, atoms + halves])
        # One or two rows of zero leave no range.
        return (np.unique(cuts) if high > low or len(atoms) else np.array([low - 0.5, high + 0.5])), atoms
    below = np.ceil(places(np.append(atoms - halves, low)) - 1e-6) - 1
    above = np.floor(places(np.concatenate([cuts, atoms + halves, [high]])) + 1e-6)
    return np.unique(at(np.append(below, above) + 0.5)), atoms


def _by_quantile(marginal: Marginal, low: float, high: float, bins: int) -> np.ndarray:
    """The inner cuts. They are further apart than the quantiles where rows crowd, and closer elsewhere."""
    if low == high:
        return np.empty(0)
    knots, levels = np.array([low, high]), np.array([0.0, 1.0])
    if len(marginal.values) >= BLURRED:
        levels = np.linspace(0, 1, 2 * bins + 1)
        knots = np.sort([low, *map(marginal.blurred_quantile, levels[1:-1]), high])
    levels = (1 - _EVEN_CUTS) * levels + _EVEN_CUTS * (knots - low) / (high - low)
    return np.interp(np.arange(1, bins) / bins, levels, knots)
