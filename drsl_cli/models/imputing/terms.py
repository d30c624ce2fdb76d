"""The terms of one column's tilt: statistics of its value, times features of the rest of the row."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from drsl_cli.models.imputing.features import FARTHEST, Design, Feature, commonest, normal_scores

_COMMON_SHARE = 0.1
"""A number that so many rows have, such as 0 or a rating's 3, gets an indicator as a label's states do."""
_FREE_FEATURES = 2
"""A number's mean depends on every feature, and the rest of its distribution on only so many."""
_RIDGE = 4.0
"""Before any row is seen, a tilt may move a mean by half a standard deviation, and log-odds by 1."""


@dataclass(frozen=True, eq=False)
class Terms:
    column: int
    design: Design
    values: np.ndarray
    """Those that have an indicator."""
    scores: Feature | None = None
    """For a number: its normal scores."""
    spread: float = 1.0
    """For a number: the root mean square of the scores of draws about those of the best guesses."""

    @classmethod
    def of_label(cls, column: int, design: Design, typical: np.ndarray) -> Self:
        return cls(column, design, commonest(typical))

    @classmethod
    def of_number(
        cls, column: int, design: Design, typical: np.ndarray, draws: np.ndarray, guesses: np.ndarray
    ) -> Self:
        """`draws` (n, k) are those of some cells, for which the model has these `guesses` (n,)."""
        scores = normal_scores(column, typical)
        spread = np.sqrt(np.mean((scores(draws) - scores(guesses)[:, None]) ** 2))
        return cls(column, design, commonest(typical, _COMMON_SHARE), scores, float(spread) or 1.0)

    def statistics(self, values: np.ndarray, guesses: np.ndarray) -> np.ndarray:
        """(n, k, statistics) of k values (n, k) for each cell. Each has a variance of about 1 or less.

        A number has its error and the error's square, and a label has whether it is the guess. The
        indicators of `self.values` follow.
        """
        indicators = (values[..., None] == self.values) * np.float32(2)
        if self.scores is None:
            return np.dstack([(values == guesses[:, None]) * np.float32(2), indicators])
        errors = (self.scores(values) - self.scores(guesses)[:, None]) / self.spread
        errors = errors.clip(-FARTHEST, FARTHEST).astype(np.float32)
        return np.dstack([errors, errors**2 / 2, indicators])

    def ridge(self, controls: int) -> np.ndarray:
        """(2 + features + controls, statistics): each coefficient's prior precision, or infinity if it is 0.

        The later slopes of an indicator are held closer to 0. Left as free as the first, their sum would
        often turn a state that the model all but rules out into a likely one.
        """
        features, leading = len(self.design.features), 1 if self.scores is None else 2
        ridge = np.full((1 + features, leading + len(self.values)), _RIDGE)
        ridge[1 + _FREE_FEATURES :, leading:] *= features
        if self.scores is None:
            ridge[1:, 0] = np.inf
        else:
            ridge[1 + _FREE_FEATURES :, 1:] = np.inf
        return np.vstack([ridge, np.full((1 + controls, ridge.shape[1]), _RIDGE)])
