"""Whether a table as a whole differs from the training rows, and in which columns."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, kolmogorov, ndtr

from drsl_cli.models.reference import Reference, independent_rows
from drsl_cli.tables.schema import Schema

LEVEL = 0.04
"""Of all the tests together. It is under 5%, because real rows are not quite independent."""
_COLUMNS_SHARE = 0.7
_FEWEST_EXPECTED = 5
_LEAST_EXCESS = 0.05
"""The mean p-value must fall this far below a half, since the p-values of rare gaps are approximate."""


@dataclass(frozen=True)
class Drift:
    """The answer of `drift`. It is true if the table has drifted."""

    columns: tuple[str, ...]
    """Those whose own distribution has changed, the most changed first."""
    more_surprising: bool
    """The rows are more surprising than held-out rows, as when the columns relate in another way."""

    def __bool__(self) -> bool:
        return bool(self.columns) or self.more_surprising


def find_drift(schema: Schema, reference: Reference, rows: np.ndarray, p_values: np.ndarray) -> Drift:
    """Gaps are no drift: each column is judged by the cells that it has."""
    tests, (held_worth, worth) = {}, reference.worth
    repetitions = len(reference.columns) / worth, len(rows) / independent_rows(schema, rows)
    for field, known, cells in zip(schema.fields, reference.columns.T, rows.T, strict=True):
        known, cells = known[~np.isnan(known)], cells[~np.isnan(cells)]
        if len(known) and len(cells):
            inflation = np.average(repetitions, weights=[1 / len(known), 1 / len(cells)])
            compare = _compare_labels if field.has_states else _compare_numbers
            tests[field.name] = compare(known, cells, inflation)
    changed = [name for name, (p, _) in tests.items() if p * len(tests) < LEVEL * _COLUMNS_SHARE]

    # Mann and Whitney's test, for which the mean p-value is the statistic.
    ranks = p_values[~np.isnan(rows).all(axis=1)]
    excess = 0.5 - ranks.mean() if len(ranks) else 0.0
    error = np.sqrt((1 / max(len(ranks) / repetitions[1], 1) + 1 / held_worth) / 12)
    surprising = excess > _LEAST_EXCESS and ndtr(-excess / error) < LEVEL * (1 - _COLUMNS_SHARE)
    return Drift(tuple(sorted(changed, key=lambda name: -tests[name][1])), bool(surprising))


def _compare_numbers(known: np.ndarray, cells: np.ndarray, inflation: float = 1.0) -> tuple[float, float]:
    """Kolmogorov and Smirnov's p-value and distance. `known` is sorted.

    Repeated rows make a difference vary more than independent ones would, by `inflation`.
    """
    cells = np.sort(cells)
    distance = max(
        np.abs(
            np.searchsorted(known, known, side) / len(known)
            - np.searchsorted(cells, known, side) / len(cells)
        ).max()
        for side in ("left", "right")
    )
    return kolmogorov(distance / np.sqrt(inflation * (1 / len(known) + 1 / len(cells)))), distance


def _compare_labels(known: np.ndarray, cells: np.ndarray, inflation: float = 1.0) -> tuple[float, float]:
    """The p-value of Pearson's test, and the total variation distance. Rare states are pooled."""
    states, codes = np.unique(np.concatenate([known, cells]), return_inverse=True)
    counts = np.array([np.bincount(part, minlength=len(states)) for part in np.split(codes, [len(known)])])
    shares = counts.sum(axis=1, keepdims=True) / len(codes)
    counts = counts[:, np.argsort(counts.sum(axis=0), kind="stable")]
    expected = counts.sum(axis=0) * shares.min()
    rare = max(
        np.searchsorted(expected, _FEWEST_EXPECTED), np.searchsorted(expected.cumsum(), _FEWEST_EXPECTED) + 1
    )
    counts = np.column_stack([counts[:, :rare].sum(axis=1), counts[:, rare:]])
    if counts.shape[1] < 2:
        return 1.0, 0.0
    expected = shares * counts.sum(axis=0)
    distance = np.abs(counts[0] / len(known) - counts[1] / len(cells)).sum() / 2
    return chdtrc(counts.shape[1] - 1, (np.square(counts - expected) / expected).sum() / inflation), distance
