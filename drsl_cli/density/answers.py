"""What a Gaussian family answers about a block of standardised rows, and the guard's part in that."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit, ndtr

from drsl_cli.density.sampling import starts_a_run

_HALVINGS = 40


class Slice(NamedTuple):
    """One gap in each row, as a mixture of normal distributions. Each array is (n, components)."""

    weights: np.ndarray
    means: np.ndarray
    deviations: np.ndarray

    def mean(self) -> np.ndarray:
        return (self.weights * self.means).sum(axis=1)

    def below(self, points: np.ndarray) -> np.ndarray:
        return (self.weights * ndtr((points[:, None] - self.means) / self.deviations)).sum(axis=1)

    def quantile(self, level: float) -> np.ndarray:
        rows, kept = np.nonzero(self.weights > 1e-12)
        weights, means, deviations = (part[rows, kept] for part in self)
        reach = 9 * self.deviations
        low, high = (self.means - reach).min(axis=1), (self.means + reach).max(axis=1)
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            is_below = (
                np.bincount(rows, weights * ndtr((middle[rows] - means) / deviations), len(low)) < level
            )
            low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
        return (low + high) / 2


class Answers(Protocol):
    """Rows are (n, d), with NaN in their gaps. A seed matters only where the answer is an estimate."""

    def score(self, rows: np.ndarray, seed: int) -> np.ndarray:
        """The log-density (n,) of the observed cells."""

    def condition(self, rows: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """That, and the rows with each gap set to its conditional mean."""

    def slice(self, rows: np.ndarray, column: int, seed: int) -> Slice:
        """The distribution of a column that is a gap in every row."""

    def without_each(self, rows: np.ndarray, seed: int) -> np.ndarray:
        """(n, d): the score with one more cell left out. A gap's entry means nothing."""

    def draw(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The rows with their gaps drawn jointly."""

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class GuardedAnswers:
    """Those of (1 - share) * base + share * fallback."""

    base: Answers
    fallback: Answers
    share: float

    def score(self, rows: np.ndarray, seed: int) -> np.ndarray:
        return self._mixed(self.base.score(rows, seed), self.fallback.score(rows, seed))[0]

    def condition(self, rows: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        (first, own), (second, other) = self.base.condition(rows, seed), self.fallback.condition(rows, seed)
        scores, posterior = self._mixed(first, second)
        return scores, np.where(posterior[:, None] == 1, other, own + posterior[:, None] * (other - own))

    def slice(self, rows: np.ndarray, column: int, seed: int) -> Slice:
        posterior = self._posterior(rows, seed)[:, None]
        own, other = self.base.slice(rows, column, seed), self.fallback.slice(rows, column, seed)
        weights = np.hstack([own.weights * (1 - posterior), other.weights * posterior])
        return Slice(*map(np.hstack, zip(own, other, strict=True)))._replace(weights=weights)

    def without_each(self, rows: np.ndarray, seed: int) -> np.ndarray:
        return self._mixed(self.base.without_each(rows, seed), self.fallback.without_each(rows, seed))[0]

    def draw(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        uniforms, is_new = rng.random(len(rows)), starts_a_run(rows)
        falls_back = uniforms < self._posterior(rows[is_new], int(rng.integers(2**31)))[is_new.cumsum() - 1]
        drawn = np.empty_like(rows)
        for part, chosen in ((self.base, ~falls_back), (self.fallback, falls_back)):
            drawn[chosen] = part.draw(rows[chosen], rng)
        return drawn

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        draws, replaced = self.base.sample(count, rng), rng.random(count) < self.share
        draws[replaced] = self.fallback.sample(int(replaced.sum()), rng)
        return draws

    def _posterior(self, rows: np.ndarray, seed: int) -> np.ndarray:
        return self._mixed(self.base.score(rows, seed), self.fallback.score(rows, seed))[1]

    def _mixed(self, base: np.ndarray, fallback: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log-density of the whole, and the fallback's posterior probability."""
        base, fallback = base + math.log1p(-self.share), fallback + math.log(self.share)
        return np.logaddexp(base, fallback), np.nan_to_num(expit(fallback - base), nan=1.0)
