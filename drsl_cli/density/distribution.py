"""A Gaussian family's density over standardised rows, as a `Distribution` in the data's own units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drsl_cli.density.answers import Answers
from drsl_cli.errors import UserError
from drsl_cli.family import Prediction, Stored
from drsl_cli.monitor import Progress, no_progress
from drsl_cli.tables.scaling import Scaling

_BLOCK_CELLS = 2**17


def guard_share(stored: Stored) -> float:
    """0 for a model with no guard."""
    if not stored.kind.endswith("+guard"):
        return 0.0
    if not 0 < (share := float(stored.arrays["density.share"])) < 1:
        raise ValueError("the guard's share is not between 0 and 1")
    return share


@dataclass(frozen=True, eq=False)
class ScaledDensity:
    source: Stored
    answers: Answers

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling(self.source.arrays["scaling.mean"], self.source.arrays["scaling.scale"])

    def stored(self) -> Stored:
        arrays = self.source.arrays
        own = {name: arrays[name] for name in arrays if name.startswith(("density.", "scaling."))}
        return Stored(self.source.kind, {}, own)

    def score(self, rows: np.ndarray, seed: int = 0, progress: Progress = no_progress) -> np.ndarray:
        return -self.surprise(rows, seed, progress) - ~np.isnan(rows) @ np.log(self.scaling.scale)

    def surprise(self, rows: np.ndarray, seed: int = 0, progress: Progress = no_progress) -> np.ndarray:
        """Minus the log-density in standardised units."""
        scores = self._ask(lambda block: self.answers.score(block, seed), rows, progress)
        # A row so far out that its squared distance overflows has no density left.
        return np.where(np.isfinite(scores), -scores, np.inf)

    def impute(self, rows: np.ndarray, seed: int = 0, progress: Progress = no_progress) -> np.ndarray:
        """Each gap gets its conditional mean."""
        return self._completed(lambda block: self.answers.condition(block, seed)[1], rows, progress)

    def draw(self, rows: np.ndarray, seed: int = 0, progress: Progress = no_progress) -> np.ndarray:
        rng = np.random.default_rng(seed)
        return self._completed(lambda block: self.answers.draw(block, rng), rows, progress)

    def sample(self, count: int, seed: int = 0) -> np.ndarray:
        return self.scaling.invert(self.answers.sample(count, np.random.default_rng(seed)))

    def predict(
        self,
        rows: np.ndarray,
        column: int,
        levels: Sequence[float] = (),
        seed: int = 0,
        progress: Progress = no_progress,
    ) -> Prediction:
        def summary(block: np.ndarray) -> np.ndarray:
            block[:, column] = np.nan
            found = self.answers.slice(block, column, seed)
            return np.column_stack([found.mean(), *map(found.quantile, levels)])

        values = self._ask(summary, rows, progress) * self.scaling.scale[column] + self.scaling.mean[column]
        _refuse_overflow(values)
        return Prediction(values[:, 0], values[:, 1:])

    def blame(
        self, rows: np.ndarray, seed: int = 0, progress: Progress = no_progress
    ) -> tuple[np.ndarray, np.ndarray]:
        """The cell whose removal leaves the likeliest row is the least likely given the rest."""

        def culprits(block: np.ndarray) -> np.ndarray:
            gaps, each = np.isnan(block), np.arange(len(block))
            scores = np.nan_to_num(self.answers.without_each(block, seed), nan=-np.finfo(float).max)
            columns = np.where(gaps, -np.inf, scores).argmax(axis=1)
            block[each, columns] = np.nan
            expected = self.scaling.invert(self.answers.condition(block, seed)[1])[each, columns]
            return np.where(gaps.all(axis=1)[:, None], [-1, np.nan], np.column_stack([columns, expected]))

        columns, expected = self._ask(culprits, rows, progress).T
        return columns.astype(int), expected

    def _completed(
        self, complete: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, progress: Progress
    ) -> np.ndarray:
        filled, incomplete = rows.copy(), np.isnan(rows).any(axis=1)
        if len(given := rows[incomplete]):
            found = self._ask(lambda block: self.scaling.invert(complete(block)), given, progress)
            filled[incomplete] = np.where(np.isnan(given), found, given)
        _refuse_overflow(filled)
        return filled

    def _ask(
        self, question: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, progress: Progress
    ) -> np.ndarray:
        """A block of standardised rows at a time. The question may change its block."""
        step, parts = max(_BLOCK_CELLS // rows.shape[1], 1), []
        for start in range(0, max(len(rows), 1), step):
            with np.errstate(all="ignore"):
                parts.append(question(self.scaling.apply(rows[start : start + step])))
            if len(rows) > step:
                progress("Rows", min(start + step, len(rows)), len(rows))
        return np.concatenate(parts)


def _refuse_overflow(values: np.ndarray) -> None:
    for row in np.flatnonzero(~np.isfinite(values).all(axis=1))[:1]:
        raise UserError(
            f"Row {row + 1} lies too far from the training rows to be filled",
            "Check it for a huge value, or leave it out",
        )
