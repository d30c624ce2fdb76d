"""Make a model of your own robust: here a linear regression, on data with a small group that differs.

Run it with `python examples/robust_regression.py`.
"""

from typing import Self

import numpy as np
from scipy.stats import norm

from drsl_cli.api import make_robust, worst_case


class Regression:
    """p(y | x), normal around a straight line. A row is its features and then y."""

    def fit(self, rows: np.ndarray, sample_weight: np.ndarray) -> Self:
        features, y = with_intercept(rows), rows[:, -1]
        roots = np.sqrt(sample_weight)
        self.coefficients = np.linalg.lstsq(features * roots[:, None], y * roots, rcond=None)[0]
        self.noise = np.sqrt(np.average((y - features @ self.coefficients) ** 2, weights=sample_weight))
        return self

    def score_samples(self, rows: np.ndarray) -> np.ndarray:
        return norm.logpdf(rows[:, -1], with_intercept(rows) @ self.coefficients, self.noise)


def with_intercept(rows: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(rows)), rows[:, :-1]])


def draw(count: int, minority: float, rng: np.random.Generator) -> np.ndarray:
    """y rises with x, except in the minority, where it falls."""
    x = rng.uniform(-2, 2, count)
    slope = np.where(rng.random(count) < minority, -1.0, 1.0)
    return np.column_stack([x, slope * x + rng.normal(0, 0.5, count)])


def compare(seed: int = 0) -> dict[str, dict[str, float]]:
    """The mean log-likelihood of new rows under the plain and the robust fit."""
    rng = np.random.default_rng(seed)
    train, same, shifted = draw(2000, 0.1, rng), draw(5000, 0.1, rng), draw(5000, 0.5, rng)
    models = {
        "plain": Regression().fit(train, np.ones(len(train))),
        "robust": make_robust(Regression(), train, delta=0.5, random_state=seed).model,
    }
    return {
        name: {
            "as in training": model.score_samples(same).mean(),
            "worst case": worst_case(model.score_samples(same), delta=0.5).value,
            "minority at 50%": model.score_samples(shifted).mean(),
        }
        for name, model in models.items()
    }


if __name__ == "__main__":
    for name, scores in compare().items():
        print(f"{name:7}", *(f"{test}: {score:.2f}" for test, score in scores.items()), sep="  ")
