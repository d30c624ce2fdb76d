"""What the three estimators share."""

from abc import ABC, abstractmethod
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Generic, Self, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from drsl_cli.api.parameters import RandomState, plain, seed_from
from drsl_cli.api.rows import checked_weights
from drsl_cli.errors import UserError
from drsl_cli.models.density import FittedDensity
from drsl_cli.models.folder import save_model
from drsl_cli.models.network import FittedNetwork

ModelT = TypeVar("ModelT", FittedDensity, FittedNetwork)

Table: TypeAlias = np.ndarray | pd.DataFrame


class Estimator(DensityMixin, BaseEstimator, ABC, Generic[ModelT]):
    _model: ModelT
    random_state: RandomState

    @abstractmethod
    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self: ...

    @abstractmethod
    def impute(self, X: ArrayLike) -> Table: ...

    @abstractmethod
    def _encode(self, X: ArrayLike) -> np.ndarray:
        """The rows as the fitted model takes them."""

    @abstractmethod
    def _decode(self, rows: np.ndarray) -> pd.DataFrame: ...

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The log-likelihood of each row, in the data's own units. Missing cells are marginalised."""
        check_is_fitted(self)
        return self._model.score(self._encode(X), self._fit_seed)

    def score(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean of `score_samples`."""
        scores = self.score_samples(X)
        weights = checked_weights(sample_weight, len(scores))
        return float(np.average(scores[weights > 0], weights=weights[weights > 0]))

    def sample(self, n_samples: int = 1, random_state: RandomState = None) -> Table:
        """Independent rows: a DataFrame if the columns have names. The default state is the estimator's."""
        check_is_fitted(self)
        if not isinstance(n_samples, Integral) or n_samples < 1:
            raise UserError(f"n_samples={n_samples} is no number of rows", "Give a whole number from 1")
        seed = seed_from(self.random_state if random_state is None else random_state)
        draws = self._decode(self._model.sample(int(n_samples), seed))
        return draws if hasattr(self, "feature_names_in_") else draws.to_numpy(copy=True)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the model in the format that `load` and the `drsl` commands read."""
        check_is_fitted(self)
        save_model(self._model, Path(folder))

    def _adopt(self, model: ModelT) -> Self:
        """Become fitted, by `fit` or by `load`."""
        self._model = model
        self.n_features_in_ = len(model.columns)
        if model.columns != _numbered(len(model.columns)):
            self.feature_names_in_ = np.array(model.columns, dtype=object)
        return self

    def _columns(self) -> tuple[str, ...]:
        return tuple(getattr(self, "feature_names_in_", _numbered(self.n_features_in_)))

    def _named(self, *parameters: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in parameters}

    def _provenance(self, seed: int) -> dict[str, Any]:
        parameters = self.get_params(deep=False)
        del parameters["random_state"], parameters["device"]
        return plain({**parameters, "seed": seed})

    @property
    def _fit_seed(self) -> int:
        return self._model.provenance.get("seed", 0)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _numbered(columns: int) -> tuple[str, ...]:
    """The names that the commands give to the columns of a file with no header."""
    return tuple(f"column_{number}" for number in range(1, columns + 1))
