"""A fitted mixture's exact answers, in numpy alone so that a command starts quickly.

With precision P, a component's gaps m have the covariance inv(P_mm), and p(observed) is the joint density at
their conditional mean over the conditional density there. Shapes: K components, r rows, g gaps in each.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from drsl_cli.density.answers import Slice
from drsl_cli.monitor import Arrays

_BATCH_CELLS = 2**17
_HALF_LOG_2PI = math.log(2 * math.pi) / 2
_FAR = 1e5
"""Taking a cell that is further out than this off a distance would leave only rounding errors."""


class _Batch(NamedTuple):
    rows: np.ndarray
    """(r,): positions among the given rows."""
    columns: np.ndarray
    """(r, g): each row's gaps."""
    terms: np.ndarray
    """(K, r): the log of proportion times the density of the observed cells."""
    whitened: np.ndarray
    """(K, r, d): the whitened residuals, with the gaps at their conditional means."""
    means: np.ndarray
    """(K, r, g)."""
    covariances: np.ndarray
    """(K, r, g, g)."""

    def shares(self) -> np.ndarray:
        masses = np.exp(self.terms - self.terms.max(axis=0))
        return masses / masses.sum(axis=0)


@dataclass(frozen=True, eq=False)
class MixtureAnswers:
    proportions: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    @classmethod
    def of(cls, arrays: Arrays, *parts: tuple[str, float]) -> Self:
        """One mixture from the stored ones whose prefixes and shares are `parts`."""
        proportions = np.concatenate([arrays[f"{prefix}proportions"] * share for prefix, share in parts])
        means, covariances = (
            np.concatenate([arrays[prefix + name] for prefix, _ in parts])
            for name in ("means", "covariances")
        )
        size, width = means.shape
        if proportions.shape != (size,) or covariances.shape != (size, width, width):
            raise ValueError("the mixture's shapes do not agree")
        if proportions.min() < 0 or not math.isclose(proportions.sum(), 1, rel_tol=1e-6):
            raise ValueError("the mixture's proportions are no distribution")
        mixture = cls(proportions, means, covariances)
        if not np.isfinite(mixture._whiteners).all():
            raise ValueError("a covariance is not positive definite")
        return mixture

    def score(self, rows: np.ndarray, seed: int) -> np.ndarray:
        scores = np.empty(len(rows))
        for batch in self._batches(rows):
            scores[batch.rows] = _log_sum(batch.terms)
        return scores

    def condition(self, rows: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        scores, filled = np.empty(len(rows)), rows.copy()
        for batch in self._batches(rows):
            scores[batch.rows] = _log_sum(batch.terms)
            filled[batch.rows[:, None], batch.columns] = np.einsum("kr,krg->rg", batch.shares(), batch.means)
        return scores, filled

    def slice(self, rows: np.ndarray, column: int, seed: int) -> Slice:
        shares, means, variances = np.empty((3, len(rows), len(self.means)))
        for batch in self._batches(rows):
            each, gap = np.nonzero(batch.columns == column)
            shares[batch.rows], means[batch.rows] = batch.shares().T, batch.means[:, each, gap].T
            variances[batch.rows] = batch.covariances[:, each, gap, gap].T
        return Slice(shares, means, np.sqrt(variances))

    def without_each(self, rows: np.ndarray, seed: int) -> np.ndarray:
        scores = np.empty(rows.shape)
        diagonals = np.diagonal(self._precisions, axis1=1, axis2=2)[:, None]
        for batch in self._batches(rows.clip(-_FAR, _FAR)):
            # The precision of each observed cell given the others, once the gaps are integrated out.
            precisions = diagonals
            if batch.columns.size:
                lines = self._precisions[:, batch.columns]
                precisions = diagonals - np.einsum("krgd,krgd->krd", batch.covariances @ lines, lines)
                precisions[:, np.isnan(rows[batch.rows])] = 1.0
            terms = np.square(batch.whitened @ self._whiteners)
            terms /= 2 * precisions
            terms += _HALF_LOG_2PI - np.log(precisions) / 2
            terms += batch.terms[:, :, None]
            scores[batch.rows] = _log_sum(terms)
        return scores

    def draw(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        drawn = rows.copy()
        for batch in self._batches(rows):
            each = np.arange(len(batch.rows))
            chosen = (batch.shares().cumsum(axis=0)[:-1] < rng.random(len(each))).sum(axis=0)
            noise = np.linalg.cholesky(batch.covariances[chosen, each]) @ rng.standard_normal(
                (*batch.columns.shape, 1)
            )
            drawn[batch.rows[:, None], batch.columns] = batch.means[chosen, each] + noise[..., 0]
        return drawn

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        components = np.searchsorted(self.proportions.cumsum()[:-1], rng.random(count), side="right")
        draws = rng.standard_normal((count, self.means.shape[1]))
        for component, factor in enumerate(np.linalg.cholesky(self.covariances)):
            chosen = components == component
            draws[chosen] = self.means[component] + draws[chosen] @ factor.T
        return draws

    @cached_property
    def _whiteners(self) -> np.ndarray:
        return np.linalg.inv(np.linalg.cholesky(self.covariances))

    @cached_property
    def _precisions(self) -> np.ndarray:
        return self._whiteners.swapaxes(1, 2) @ self._whiteners

    def _batches(self, rows: np.ndarray) -> Iterator[_Batch]:
        (size, width), missing = self.means.shape, np.isnan(rows)
        log_scales = (
            np.log(np.diagonal(self._whiteners, axis1=1, axis2=2)).sum(axis=1) - width * _HALF_LOG_2PI
        )
        heights = (np.log(self.proportions) + log_scales)[:, None]
        # Sorted, so that rows with the same gaps share a factorisation.
        order = np.lexsort(np.packbits(missing, axis=1).T)
        counts = missing.sum(axis=1)[order]
        for gaps in np.unique(counts).tolist():
            alike, step = order[counts == gaps], max(_BATCH_CELLS // (size * max(width, gaps**2)), 1)
            for start in range(0, len(alike), step):
                chosen = alike[start : start + step]
                columns = np.nonzero(missing[chosen])[1].reshape(len(chosen), gaps)
                residuals = rows[chosen] - self.means[:, None]
                shifts, covariances, log_peaks = self._fill(residuals, columns)
                whitened = residuals @ self._whiteners.swapaxes(1, 2)
                terms = heights - log_peaks - np.einsum("krd,krd->kr", whitened, whitened) / 2
                yield _Batch(chosen, columns, terms, whitened, self.means[:, columns] + shifts, covariances)

    def _fill(self, residuals: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Set the gaps to their conditional means, in place. Return those, their covariances and log-peak."""
        shape, gaps = residuals.shape[:2], columns.shape[1]
        if not gaps:
            return np.empty((*shape, 0)), np.empty((*shape, 0, 0)), np.zeros(())
        is_new = np.r_[True, (columns[1:] != columns[:-1]).any(axis=1)]
        patterns, pattern_of_row, each = (
            columns[is_new],
            is_new.cumsum() - 1,
            np.arange(len(columns))[:, None],
        )
        blocks = self._precisions[:, patterns[:, :, None], patterns[:, None]]
        covariances = np.linalg.inv(blocks)[:, pattern_of_row]
        log_peaks = np.linalg.slogdet(blocks)[1][:, pattern_of_row] / 2 - gaps * _HALF_LOG_2PI
        residuals[:, each, columns] = 0.0
        shifts = -np.einsum("krgh,krh->krg", covariances, (residuals @ self._precisions)[:, each, columns])
        residuals[:, each, columns] = shifts
        return shifts, covariances, log_peaks


def _log_sum(terms: np.ndarray) -> np.ndarray:
    """Over the first axis. It takes a third of the time of scipy's, and exp is slow where it underflows."""
    peaks = terms.max(axis=0)
    return peaks + np.log(np.exp(np.maximum(terms - peaks, -60.0)).sum(axis=0))
