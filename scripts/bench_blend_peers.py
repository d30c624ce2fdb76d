"""What people would use in Blend's place."""

import warnings

import numpy as np
import pandas as pd
from bench_blend_tables import coded
from scipy.stats import norm
from sklearn.base import BaseEstimator
from sklearn.ensemble import IsolationForest, RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import NearestNeighbors

LABEL_OFFSET = 2**23
"""IterativeImputer has one estimator for all columns, which knows a label by its codes from here up."""


class ForestByKind(BaseEstimator):
    """A classifier for a label and a regressor for a number, as in missForest."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def fit(self, X: np.ndarray, y: np.ndarray) -> "ForestByKind":
        kind = RandomForestClassifier if y.min() >= LABEL_OFFSET else RandomForestRegressor
        self.forest_ = kind(n_estimators=30, max_features=0.5, random_state=self.seed).fit(X, y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.forest_.predict(X)


def forest_fills(frame: pd.DataFrame, seed: int) -> pd.DataFrame:
    numbers, states = coded(frame)
    numbers[list(states)] += LABEL_OFFSET
    filled = _imputed(
        IterativeImputer(ForestByKind(seed), max_iter=4, tol=0, initial_strategy="median"), numbers
    )
    return filled.assign(
        **{name: own[filled[name].astype(int) - LABEL_OFFSET] for name, own in states.items()}
    )


def linear_fills(frame: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Of the numeric columns alone."""
    return _imputed(IterativeImputer(random_state=seed), frame.select_dtypes("number"))


def _imputed(imputer: IterativeImputer, numbers: pd.DataFrame) -> pd.DataFrame:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return imputer.set_output(transform="pandas").fit_transform(numbers)


def isolation(train: np.ndarray, test: np.ndarray, seed: int) -> np.ndarray:
    return -IsolationForest(random_state=seed).fit(train).score_samples(test)


def fifth_neighbour(train: np.ndarray, test: np.ndarray, seed: int) -> np.ndarray:
    """A row is not its own neighbour."""
    return NearestNeighbors(n_neighbors=5).fit(train).kneighbors(None if test is train else test)[0][:, -1]


def mixture_by_bic(train: np.ndarray, seed: int) -> GaussianMixture:
    mixtures = (GaussianMixture(size, random_state=seed).fit(train) for size in range(1, 10))
    return min(mixtures, key=lambda mixture: mixture.bic(train))


def copula_samples(frame: pd.DataFrame, count: int, seed: int) -> pd.DataFrame:
    """A Gaussian copula with each column's own values as its marginal, and labels as codes."""
    numbers, states = coded(frame)
    correlations = pd.DataFrame(norm.ppf(numbers.rank() / (numbers.count() + 1))).corr().fillna(0)
    draws = np.random.default_rng(seed).multivariate_normal(
        np.zeros(frame.shape[1]), correlations, count, check_valid="ignore"
    )
    samples = pd.DataFrame(
        {
            name: np.quantile(numbers[name].dropna(), levels, method="inverted_cdf")
            for name, levels in zip(numbers, norm.cdf(draws).T, strict=True)
        }
    )
    return samples.assign(**{name: own[samples[name].astype(int)] for name, own in states.items()})
