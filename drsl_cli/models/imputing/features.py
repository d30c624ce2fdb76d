"""The features of a row on which one column's tilt may depend."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from drsl_cli.tables.schema import Schema

FARTHEST = 4.0
"""In standard deviations. Features and statistics stop here, so that no wild cell decides a tilt."""
_MOST_STATES = 32
_LEADING = 4
"""The columns of so many of the best features also get a bend."""
_MOST_DRIVEN, _CLEAR = 8, 3.0
"""A clear dependence has such a z-score."""
_LEAST_NEW = 0.3
"""A feature is dropped if it is a sum of earlier ones to within so many standard deviations."""


class Feature(NamedTuple):
    """A function of one column: linear between `points`, and level beyond them."""

    column: int
    points: np.ndarray
    heights: np.ndarray

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        return np.interp(cells, self.points, self.heights)


class Design(NamedTuple):
    """A constant and some features, which `rotation` makes orthonormal in that order."""

    features: Sequence[Feature]
    rotation: np.ndarray
    closeness: np.ndarray
    """(d,): each other column's squared correlation with this one."""

    def __call__(self, rows: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """(n, 2 + features), for rows whose `hidden` cells hold best guesses.

        The last says whether a close predictor is hidden too, since the model then errs in another way.
        """
        features = (_matrix(self.features, rows) @ self.rotation).clip(-FARTHEST, FARTHEST)
        return np.column_stack([features, 2 * (hidden * self.closeness).max(axis=1)]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Candidates:
    """Every feature that a tilt might use, with its `values` in some rows and their `gaps`, standardised."""

    features: list[Feature]
    bends: dict[int, Feature]
    """For each numeric column."""
    values: np.ndarray
    gaps: np.ndarray

    @classmethod
    def of(cls, schema: Schema, typical: np.ndarray, completed: np.ndarray, gaps: np.ndarray) -> Self:
        """The `typical` rows set the scales. The `completed` rows had these `gaps`."""
        features, bends = [], {}
        for column, (field, cells) in enumerate(zip(schema.fields, typical.T, strict=True)):
            own = _indicators(column, cells) if field.has_states else _curves(column, cells)
            features += (own := [_scaled(feature, cells) for feature in own])
            if not field.has_states:
                bends[column] = own[-1]
        return cls(
            features, bends, _standardised(_matrix(features, completed)[:, 1:]), _standardised(gaps * 1.0)
        )

    def design(self, column: int, count: int, rows: np.ndarray) -> Design:
        """Of up to `count` features, which Gram and Schmidt's process makes orthonormal on these `rows`."""
        strengths = [
            _strengths(self.values, target) for target in (self._own(column), self.gaps[:, [column]])
        ]
        closeness = np.zeros(rows.shape[1])
        np.maximum.at(closeness, [feature.column for feature in self.features], strengths[0] ** 2)
        closeness[column] = 0
        chosen: list[Feature] = []
        basis = np.ones((len(rows), count + 1))
        for feature in self._ranked(column, strengths)[: 8 * count]:
            values, earlier = feature(rows[:, feature.column]), basis[:, : len(chosen) + 1]
            values -= earlier @ (values @ earlier) / len(rows)
            if len(chosen) < count and values.std() > _LEAST_NEW:
                chosen.append(feature)
                basis[:, len(chosen)] = values / values.std()
        triangle = basis[:, : len(chosen) + 1].T @ _matrix(chosen, rows) / len(rows)
        return Design(chosen, np.linalg.inv(triangle), closeness)

    def gaps_driven_by(self, column: int) -> np.ndarray:
        """The other columns whose gaps clearly depend on this one's value."""
        scores = _strengths(self.gaps, self._own(column)) * np.sqrt(len(self.gaps))
        scores[column] = 0
        order = np.argsort(-scores, kind="stable")[:_MOST_DRIVEN]
        return order[scores[order] > _CLEAR]

    def _own(self, column: int) -> np.ndarray:
        return self.values[:, [feature.column == column for feature in self.features]]

    def _ranked(self, column: int, strengths: list[np.ndarray]) -> list[Feature]:
        """By turns, the feature that says most about the column's value, and about its being missing."""
        order = np.argsort(np.negative(strengths), kind="stable").T.ravel()
        ranked = [self.features[index] for index in dict.fromkeys(order.tolist())]
        if column not in self.bends:  # A label's best guess says little that the other columns do not.
            ranked = [feature for feature in ranked if feature.column != column]
        bends = [self.bends[feature.column] for feature in ranked[:_LEADING] if feature.column in self.bends]
        return [*ranked[:_LEADING], *bends, *ranked[_LEADING:]]


def normal_scores(column: int, cells: np.ndarray) -> Feature:
    """Equal values share the score of their middle rank."""
    points, counts = np.unique(cells, return_counts=True)
    return Feature(column, points, ndtri((counts.cumsum() - counts / 2) / len(cells)))


def commonest(cells: np.ndarray, least_share: float = 0.0) -> np.ndarray:
    values, counts = np.unique(cells, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:_MOST_STATES]
    return values[order[counts[order] >= least_share * len(cells)]]


def _curves(column: int, cells: np.ndarray) -> list[Feature]:
    """The normal score; the number itself, on which an analysis is likeliest to regress; and a bend."""
    scores = normal_scores(column, cells)
    tame = scores.points.clip(*np.quantile(cells, [0.005, 0.995]))
    curves = (scores.heights, tame / (np.abs(tame).max() or 1.0), scores.heights**2)
    return [scores._replace(heights=heights) for heights in curves]


def _indicators(column: int, cells: np.ndarray) -> list[Feature]:
    steps, peak = np.array([-1.0, 0.0, 1.0]), np.array([0.0, 1.0, 0.0])
    return [Feature(column, state + steps, peak) for state in commonest(cells)]


def _scaled(feature: Feature, cells: np.ndarray) -> Feature:
    values = feature(cells)
    heights = (feature.heights - values.mean()) / (values.std() or 1.0)
    return feature._replace(heights=heights.clip(-FARTHEST, FARTHEST))


def _matrix(features: Sequence[Feature], rows: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(rows)), *(feature(rows[:, feature.column]) for feature in features)])


def _strengths(values: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each standardised column of `values`, its strongest correlation with any of the `targets`."""
    return np.abs(values.T @ targets).max(axis=1, initial=0) / len(values)


def _standardised(values: np.ndarray) -> np.ndarray:
    """A constant column becomes zeros."""
    varies = np.ptp(values, axis=0) > 0
    return (values - values.mean(axis=0)) * varies / np.where(varies, values.std(axis=0), 1.0)
