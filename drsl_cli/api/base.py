"""What the estimators share: scikit-learn's conventions around a `FittedModel`."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from drsl_cli.api.parameters import RandomState, in_parameter_names, seed_from, settings_from
from drsl_cli.api.rows import checked_weights, ranks
from drsl_cli.devices import DeviceName
from drsl_cli.errors import UserError
from drsl_cli.family import Run
from drsl_cli.models.families import FAMILIES
from drsl_cli.models.fitted import FittedModel
from drsl_cli.models.fitting import fit_model
from drsl_cli.models.folder import save_model
from drsl_cli.tables.frames import Unknown, fill, frame_like, to_frame, values_seen, without_markers
from drsl_cli.tables.limits import check_size
from drsl_cli.tables.schema import numbered
from drsl_cli.tables.table import Table

Rows: TypeAlias = np.ndarray | pd.DataFrame


class Estimator(DensityMixin, BaseEstimator, ABC):
    """A subclass names its family and its parameters' settings, and says how a frame becomes a table."""

    _family: ClassVar[str]
    _recipes: ClassVar[str] = ""
    """The model's name in conf/recipe, if it takes a `recipe`."""
    _parameters: ClassVar[Mapping[str, str]]
    """For the dotted key of each of the family's settings, the parameter that gives it."""

    _model: FittedModel
    device: DeviceName
    random_state: RandomState

    @abstractmethod
    def _table(self, frame: pd.DataFrame, weights: np.ndarray) -> Table:
        """The training rows, checked against the family's limits."""

    @abstractmethod
    def _describe(self, records: Any) -> None:
        """Set the attributes that tell of the fit."""

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Every column is modelled. NaN, None and pandas' NA are gaps.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            An integer weight acts as that many copies of its row, and 0 leaves the row out.

        Returns
        -------
        self
        """
        return self._fit(X, sample_weight)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The log-likelihood of each row, in the data's own units.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Missing cells are marginalised, so compare only rows that have the same gaps.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        rows = self._values(self._frame(X))
        return self._model.score(rows, self._fit_seed)

    def score(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean of `score_samples(X)`, weighted by `sample_weight` of shape (n_samples,)."""
        scores = self.score_samples(X)
        weights = checked_weights(sample_weight, len(scores))
        return float(np.average(scores[weights > 0], weights=weights[weights > 0]))

    def impute(self, X: ArrayLike) -> Rows:
        """A copy of the rows, with each gap filled from the rest of its row.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        ndarray or DataFrame of shape (n_samples, n_features)
            A DataFrame, with the same index and names, if `X` is one.
        """
        frame = self._frame(X)
        return self._filled(X, frame, self._model.impute(self._values(frame), self._fit_seed))

    def sample(self, n_samples: int = 1, random_state: RandomState = None) -> Rows:
        """Draw independent rows.

        Parameters
        ----------
        n_samples : int, default=1
        random_state : int or RandomState, optional
            By default, the estimator's.

        Returns
        -------
        ndarray or DataFrame of shape (n_samples, n_features)
            A DataFrame if the columns have names.
        """
        check_is_fitted(self)
        if not isinstance(n_samples, Integral) or n_samples < 1:
            raise UserError(f"n_samples={n_samples} is no number of rows", "Give a whole number from 1")
        seed = seed_from(self.random_state if random_state is None else random_state)
        draws = to_frame(self._model.sample(int(n_samples), seed), self._model.schema, self._seen)
        return draws if hasattr(self, "feature_names_in_") else draws.to_numpy(copy=True)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the model into a folder, in the format that `load` and the `drsl` commands read."""
        check_is_fitted(self)
        save_model(self._model, Path(folder))

    def _fit(
        self,
        X: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
    ) -> Self:
        # scikit-learn notes the new columns before a fit can fail, so the work is done on a copy.
        trial = copy.copy(self)
        with in_parameter_names(
            {**self._parameters, "validation.group": "groups", "validation.time": "times"}
        ):
            settings, run = trial._settings(), Run(seed_from(self.random_state), self.device)
            frame = trial._frame(X, reset=True)
            check_size("X", *frame.shape)
            weights = checked_weights(sample_weight, len(frame))
            table = replace(
                trial._table(frame, weights),
                weights=weights,
                groups=ranks("groups", groups, len(frame)),
                times=ranks("times", times, len(frame)),
            )
            model, records = fit_model(self._family, table, settings, run)
        trial._adopt(model, values_seen(frame, table))
        trial._describe(records)
        self.__dict__ = trial.__dict__
        return self

    def _settings(self) -> Any:
        cls = FAMILIES[self._family].part("settings")
        return settings_from(cls, self._parameters, self.get_params(deep=False), self._recipes)

    def _adopt(self, model: FittedModel, seen: Mapping[str, pd.Series]) -> Self:
        """Become fitted, by `fit` or by `load`. `seen` holds the labels in the user's own types."""
        self._model, self._seen, names = model, seen, model.schema.names
        self.n_features_in_ = len(names)
        if names != numbered(len(names)):
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def _frame(self, X: ArrayLike, *, reset: bool = False) -> pd.DataFrame:
        """The rows under the model's column names, with no index."""
        if not reset:
            check_is_fitted(self)
        frame = pd.DataFrame(self._validated(X, reset))
        names = getattr(self, "feature_names_in_", numbered(frame.shape[1]))
        return frame.set_axis(list(names), axis="columns").reset_index(drop=True)

    def _validated(self, X: ArrayLike, reset: bool) -> Rows:
        """A DataFrame's columns keep their own types."""
        if isinstance(X, list):
            X = np.array(X, dtype=object)  # numpy would turn a NaN among words into the word "nan".
        is_frame = isinstance(X, pd.DataFrame)
        return validate_data(
            self, X, reset=reset, skip_check_array=is_frame, dtype=None, ensure_all_finite="allow-nan"
        )

    def _values(self, frame: pd.DataFrame) -> np.ndarray:
        return frame_like(frame, self._model.schema, self._unknown)

    @property
    def _unknown(self) -> Unknown:
        return "keep" if self._model.family.takes_unseen_labels else "error"

    def _filled(self, X: ArrayLike, frame: pd.DataFrame, values: np.ndarray) -> Rows:
        """`X` with its gaps taken from `values`."""
        schema = self._model.schema
        fills = to_frame(values, schema, self._seen)
        filled = pd.DataFrame(
            {name: fill(without_markers(frame[name], schema.missing), fills[name]) for name in frame}
        )
        if isinstance(X, pd.DataFrame):
            return filled.set_axis(X.index).set_axis(X.columns, axis="columns")
        return filled.to_numpy(copy=True)

    @property
    def _fit_seed(self) -> int:
        return self._model.provenance.get("seed", 0)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class ValidatingEstimator(Estimator):
    """An estimator that holds rows out, and lets its user say which."""

    def fit(
        self,
        X: ArrayLike,
        y: None = None,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
    ) -> Self:
        """Fit the model. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Every column is modelled. NaN, None and pandas' NA are gaps.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            An integer weight acts as that many copies of its row, and 0 leaves the row out.
        groups, times : array-like of shape (n_samples,), optional
            Hold out whole groups, or the latest rows, in place of a random fifth. Give at most one.

        Returns
        -------
        self
        """
        return self._fit(X, sample_weight, groups, times)
