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
_FEW_ROWS = 300
_STANDS_OUT = 6.0
"""Minus a cell's log-density given the rest, in standardised units. It is 3 to 4 deviations."""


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
    rough: Answers | None = None
    """Quicker answers, if the true ones are slow, to blame a long table's rows where no cell stands out."""

    @property
    def kind(self) -> str:
        return self.source.kind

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

    def draw(
        self, rows: np.ndarray, seed: int = 0, progress: Progress = no_progress, *, blanks: bool = False
    ) -> np.ndarray:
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
        rough = self.rough if len(rows) > _FEW_ROWS else None

        def culprits(block: np.ndarray) -> np.ndarray:
            found, rest_scores = self._culprits(rough or self.answers, block, seed)
            if rough:
                ordinary = rest_scores - rough.score(block, seed) < _STANDS_OUT
                if not ordinary.all():
                    found[~ordinary] = self._culprits(self.answers, block[~ordinary], seed)[0]
            return found

        columns, expected = self._ask(culprits, rows, progress).T
        return columns.astype(int), expected

    def _culprits(self, answers: Answers, block: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's column and expected value (n, 2), and the score (n,) of its other cells."""
        gaps, rest = np.isnan(block), block.copy()
        scores = np.nan_to_num(answers.without_each(block, seed), nan=-np.finfo(float).max)
        cells = np.arange(len(block)), np.where(gaps, -np.inf, scores).argmax(axis=1)
        rest[cells] = np.nan
        found = np.column_stack([cells[1], self.scaling.invert(answers.condition(rest, seed)[1])[cells]])
        return np.where(gaps.all(axis=1)[:, None], [-1, np.nan], found), scores[cells]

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
