"""How unusual a row is: the excess over a typical row, in the eyes of whichever of four judges sees most.

The sharp members notice a row that breaks the local pattern, but they learn a clump of outliers as one more
cluster. The middling ones have no component to spare for it, and still see a row that lies between clusters.
The bluntest learns no clump, though it forgives a row that is far out along the main correlations. The
columns taken singly do not forgive that. The blend's own density would let any one member acquit a row.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from drsl_cli.density.blend.ensemble import Ensemble, Reading
from drsl_cli.density.blend.labels import NO_CODE

_SHARP_SIZE = 8
_FREEDOM = 4.0
"""Of the Student t for a column on its own."""
_HIDDEN_SHARE = 0.6
_MASKED_ROWS = 40


@dataclass(frozen=True, eq=False)
class Typical:
    """What the judges make of a typical training row, whatever its gaps."""

    cells: np.ndarray
    """(columns,): the mean of minus the log-density of each column on its own."""
    rates: np.ndarray
    """(5, k): ascending counts of observed cells, then what each judge adds to `cells` for each such cell."""


@dataclass(frozen=True, eq=False)
class Judges:
    blend: Ensemble

    @cached_property
    def ensemble(self) -> Ensemble:
        """The bluntest member, then the unwarped mixtures. A warp would draw far values in."""
        sizes = self.blend.sizes
        return self.blend.evenly((~self.blend.warped & (sizes > 1)) | (np.arange(len(sizes)) == 0))

    @cached_property
    def _panels(self) -> np.ndarray:
        """(3, M): the members' weights in the sharp, the middling and the bluntest judge."""
        sizes, largest = self.ensemble.sizes, self.ensemble.sizes.max()
        middling = (sizes >= min(2, largest)) & (sizes <= _SHARP_SIZE)
        seats = np.array([sizes >= min(_SHARP_SIZE, largest), middling, sizes == 1])
        return seats / seats.sum(axis=1, keepdims=True)

    def surprise(self, typical: Typical, reading: Reading) -> np.ndarray:
        """(n,), in nats. It is near 0 for a typical row, and 0 for an empty one."""
        observed = np.count_nonzero(~np.isnan(reading.rows), axis=1)
        expected = [observed * np.interp(observed, typical.rates[0], rates) for rates in typical.rates[1:]]
        excess = self.verdicts(typical.cells, reading) - expected
        return np.where(observed > 0, np.logaddexp.reduce(excess) - np.log(len(excess)), 0.0)

    def verdicts(self, cells: np.ndarray, reading: Reading) -> np.ndarray:
        """(4, n): minus the log-density by each judge, less the observed columns' typical `cells`."""
        scores = self.ensemble.within_members(reading.terms)[0]
        singly = self.singly(reading.rows).sum(axis=1)
        return np.vstack([-self._panels @ scores.T, singly]) - ~np.isnan(reading.rows) @ cells

    def singly(self, rows: np.ndarray) -> np.ndarray:
        """(n, columns): minus each cell's log-density on its own, up to a constant; 0 in a gap."""
        layout, blunt, cells = self.ensemble.layout, self.ensemble.sets[0], np.empty(rows.shape)
        numbers = rows[:, layout.numeric]
        heights = (_FREEDOM + 1) / 2 * np.log1p(blunt.view.forward(numbers) ** 2 / _FREEDOM)
        cells[:, layout.numeric] = np.nan_to_num(heights) - blunt.view.log_slopes(numbers)
        for position, (number, index, column) in layout.labels.items():
            group = layout.groups[number]
            codes = np.full((len(rows), len(group.columns)), NO_CODE)
            codes[:, index] = column.codes(rows[:, position])
            chances = group.likelihood(codes, blunt.tables[number][:, :1])[:, 0]
            cells[:, position] = -np.log(chances) - column.log_factors(rows[:, position])
        return cells


def typical_of(folds: Sequence[tuple[Judges, np.ndarray]], rng: np.random.Generator) -> Typical:
    """From some rows that each fold's judges never saw, as they are and with more cells hidden."""
    seen = ~np.isnan(np.vstack([rows for _, rows in folds]))
    cells = sum(judges.singly(rows).sum(axis=0) for judges, rows in folds) / np.maximum(seen.sum(axis=0), 1)
    knots = {}
    for share in (_HIDDEN_SHARE, 0):
        counts: list[np.ndarray] = []
        verdicts: list[np.ndarray] = []
        for judges, rows in folds:
            part = rows[: _MASKED_ROWS if share else None]
            part = np.where(rng.random(part.shape) < share, np.nan, part)
            part = part[~np.isnan(part).all(axis=1)]
            counts.append(np.count_nonzero(~np.isnan(part), axis=1))
            verdicts += judges.ensemble.ask(partial(judges.verdicts, cells), part)
        if len(observed := np.concatenate(counts)):
            knots[observed.mean()] = np.median(np.hstack(verdicts) / observed, axis=1)
    return Typical(cells, np.array([[count, *knots[count]] for count in sorted(knots)]).T.copy())
