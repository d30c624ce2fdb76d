"""A table as distinct rows with counts, which add up to its effective sample size."""

from typing import NamedTuple, Self

import numpy as np

from drsl_cli.density.sampling import systematic
from drsl_cli.family import Distribution
from drsl_cli.tables.schema import Schema
from drsl_cli.tables.split import distinct_rows

_FEW_VALUES, _TRIED_ROWS = 20, 2000
_IMPROBABLE, _FEWEST_IMPROBABLE = 0.1, 20
"""A row that the model expects fewer times than this does not repeat by chance."""


class Sample(NamedTuple):
    rows: np.ndarray
    counts: np.ndarray
    """They sum to Kish's effective sample size."""
    units: np.ndarray
    """The part of each count that is one observation, and is held out together."""

    @classmethod
    def of(cls, rows: np.ndarray, weights: np.ndarray, schema: Schema, model: Distribution) -> Self:
        """Copies of a row usually count as one observation. They count singly if they can arise by chance,
        as among labels, or if the row is far commoner than the rest, such as one of zeros."""
        used = (weights > 0) & ~np.isnan(rows).all(axis=1)
        rows, weights = rows[used], weights[used]
        if not np.allclose(weights, weights.round().clip(1, 1e12), rtol=0, atol=1e-6):  # They are no counts.
            weights = weights / weights.max()
            weights *= weights.sum() / (weights @ weights)
        firsts, ranks = distinct_rows(rows)
        rows, counts = rows[firsts], np.bincount(ranks, weights).astype(float)
        step = len(rows) // _TRIED_ROWS + 1
        tried, copies = rows[::step], counts[::step]
        sizes = [len(np.unique(tried[:, at])) for at, own in enumerate(schema.fields) if not own.has_states]
        if max(sizes, default=0) <= _FEW_VALUES and (copies > 1).any():
            whole = ~np.isnan(tried).any(axis=1)
            copies = copies[whole][model.score(tried[whole]) < np.log(_IMPROBABLE / counts.sum())]
            copies = copies if len(copies) >= _FEWEST_IMPROBABLE else np.ones(1)
        units = counts.clip(max=np.quantile(copies, 0.99, method="lower") if len(copies) else 1)
        scale = counts.sum() / (counts @ units) if len(counts) else 1
        return cls(rows, counts * scale, units * scale)

    def evenly(self, most: int, rng: np.random.Generator) -> np.ndarray:
        """Rows of equal weight in a random order: all of them, if they are few."""
        order = rng.permutation(len(self.rows))
        size = round(min(self.counts.sum() / self.units.min(), most))
        return rng.permutation(self.rows[order[systematic(self.counts[order], size)]])
