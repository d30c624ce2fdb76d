"""The terms of one column's tilt: statistics of its value, times features of the rest of the row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from drsl_cli.tables.schema import Schema

_FARTHEST = 4.0
"""In standard deviations. Statistics and features stop here, so that no wild cell decides a tilt."""
_MOST_STATES = 32
_MOST_FEATURES = 24
_ROWS_PER_FEATURE = 15
_SCREENED_ROWS = 5000
_ALIKE = 0.995
"""Two features that correlate so closely are one."""


class Feature(NamedTuple):
    """A standardised function of one column: linear between `points`, and level beyond them."""

    column: int
    points: np.ndarray
    heights: np.ndarray

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        return np.interp(cells, self.points, self.heights)


@dataclass(frozen=True, eq=False)
class Terms:
    column: int
    features: Sequence[Feature]
    states: np.ndarray | None = None
    """For a label: those that have a statistic."""
    scores: Feature | None = None
    """For a number: its normal scores."""
    spread: float = 1.0
    """For a number: the root mean square of the scores of draws about those of the best guesses."""

    def design(self, guesses: np.ndarray) -> np.ndarray:
        """(n, 1 + features), for rows whose gaps hold best guesses."""
        return np.column_stack([np.ones(len(guesses)), *(f(guesses[:, f.column]) for f in self.features)])

    def statistics(self, values: np.ndarray, guesses: np.ndarray) -> np.ndarray:
        """(n, k, statistics) of k values (n, k) for each row's cell. Their variances are about 1 or less."""
        if self.scores is None:
            return (values[..., None] == self.states) * np.float32(2)
        errors = (self.scores(values) - self.scores(guesses[:, [self.column]])) / self.spread
        errors = errors.clip(-_FARTHEST, _FARTHEST).astype(np.float32)
        return np.stack([errors, errors**2 / 2], axis=2)

    @property
    def free(self) -> np.ndarray:
        """(1 + features, statistics): the coefficients that are fitted. A number's spread has only one."""
        free = np.ones((1 + len(self.features), 2 if self.states is None else len(self.states)), bool)
        if self.states is None:
            free[1:, 1] = False
        return free


@dataclass(frozen=True, eq=False)
class Candidates:
    """Every feature that a tilt might use, and its values in some completed rows."""

    schema: Schema
    typical: np.ndarray
    features: list[Feature]
    rows: np.ndarray
    gaps: np.ndarray
    values: np.ndarray
    """(rows, features), standardised over these rows."""

    @classmethod
    def of(
        cls,
        schema: Schema,
        completed: np.ndarray,
        gaps: np.ndarray,
        samples: np.ndarray,
        rng: np.random.Generator,
    ) -> Self:
        """The model's `samples` help to set the scales, which a few rows could not."""
        screened = rng.permutation(len(completed))[:_SCREENED_ROWS]
        rows = completed[screened]
        typical = np.vstack([rows, samples])
        features = [
            feature
            for column, field in enumerate(schema.fields)
            for feature in (_indicators if field.has_states else _curves)(column, typical[:, column])
        ]
        values = np.array([f(rows[:, f.column]) for f in features]).reshape(len(features), len(rows)).T
        return cls(schema, typical, features, rows, gaps[screened], _standardised(values))

    def terms(self, column: int, known: int, draws: np.ndarray, guesses: np.ndarray) -> Terms:
        """For a column with so many `known` cells, from some `draws` and the `guesses` in their rows."""
        features = self._chosen(column, min(known // _ROWS_PER_FEATURE, _MOST_FEATURES))
        if self.schema.fields[column].has_states:
            return Terms(column, features, states=_commonest(self.typical[:, column]))
        scores = _normal_scores(column, self.typical[:, column])
        spread = np.sqrt(np.mean((scores(draws) - scores(guesses)) ** 2))
        return Terms(column, features, scores=scores, spread=float(spread) or 1.0)

    def _chosen(self, column: int, count: int) -> list[Feature]:
        """By turns, the feature that says most about the column's value, and about its being missing."""
        own = self.values[:, [feature.column == column for feature in self.features]]
        targets = (own, _standardised(self.gaps[:, [column]].astype(float)))
        strengths = [np.abs(self.values.T @ target).max(axis=1, initial=0) for target in targets]
        chosen: list[int] = []
        for index in np.argsort(np.negative(strengths), kind="stable").T.ravel():
            if len(chosen) == count:
                break
            likeness = np.abs(self.values[:, index] @ self.values[:, chosen]) / len(self.values)
            if self.values[:, index].any() and likeness.max(initial=0) < _ALIKE:
                chosen.append(index)
        return [self.features[index] for index in chosen]


def _normal_scores(column: int, cells: np.ndarray) -> Feature:
    """Equal values share the score of their middle rank."""
    points, counts = np.unique(cells, return_counts=True)
    return Feature(column, points, ndtri((counts.cumsum() - counts / 2) / len(cells)))


def _curves(column: int, cells: np.ndarray) -> list[Feature]:
    """The normal score, and the number itself, on which an analysis is likeliest to regress."""
    scores = _normal_scores(column, cells)
    tame = scores.points.clip(*np.quantile(cells, [0.005, 0.995]))
    curves = [scores, scores._replace(heights=tame / (np.abs(tame).max() or 1.0))]
    return [_scaled(curve, cells) for curve in curves]


def _indicators(column: int, cells: np.ndarray) -> list[Feature]:
    steps, peak = np.array([-1.0, 0.0, 1.0]), np.array([0.0, 1.0, 0.0])
    return [_scaled(Feature(column, state + steps, peak), cells) for state in _commonest(cells)]


def _commonest(cells: np.ndarray) -> np.ndarray:
    states, counts = np.unique(cells, return_counts=True)
    return states[np.argsort(-counts, kind="stable")[:_MOST_STATES]]


def _scaled(feature: Feature, cells: np.ndarray) -> Feature:
    values = feature(cells)
    heights = (feature.heights - values.mean()) / (values.std() or 1.0)
    return feature._replace(heights=heights.clip(-_FARTHEST, _FARTHEST))


def _standardised(values: np.ndarray) -> np.ndarray:
    """A constant column becomes zeros."""
    varies = np.ptp(values, axis=0) > 0
    return (values - values.mean(axis=0)) * varies / np.where(varies, values.std(axis=0), 1.0)
