"""Between what a caller passes or gets, and the values of a fitted model's table."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from drsl_cli.models.fitted import FittedModel
from drsl_cli.tables.frames import MatchedFrame, Unknown, to_frame
from drsl_cli.tables.precision import are_exact
from drsl_cli.tables.schema import Schema, numbered

Rows: TypeAlias = np.ndarray | pd.DataFrame


def unmasked(values: Any) -> Any:
    """With a gap for each masked cell. numpy and scikit-learn would use the value under the mask."""
    if isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values)):
        values = np.ma.stack(values)
    if not np.ma.isMaskedArray(values):
        return values
    if not np.ma.is_masked(values):
        return values.data
    kind = values.dtype.kind
    is_exact = kind in "iu" and are_exact(values.data.min(), values.data.max())
    dtype = values.dtype if kind == "f" else np.float64 if is_exact else object
    return np.ma.filled(values.astype(dtype), np.nan)


def as_pandas(X: Any) -> Any:
    """A polars or Arrow frame as a pandas one, so that its columns keep their types. Any other X stays."""
    if isinstance(X, pd.DataFrame) or not nw.dependencies.is_into_dataframe(X):
        return X
    # polars' own conversion needs pyarrow, and Arrow's to_numpy fills the gaps of a column of categories.
    columns = nw.from_native(X).iter_columns()
    return pd.DataFrame({c.name: c.to_numpy() if c.dtype.is_numeric() else c.to_list() for c in columns})


def like(X: Any, table: pd.DataFrame) -> Any:
    """The table as a frame of the same library as the polars or Arrow frame `X`."""
    return nw.from_dict(table.to_dict("list"), backend=nw.get_native_namespace(X)).to_native()


class Arrays:
    _model: FittedModel
    _seen: Mapping[str, pd.Series]

    def _frame(self, X: ArrayLike, *, reset: bool = False) -> pd.DataFrame:
        """The rows under the model's column names, with no index."""
        if not reset:
            check_is_fitted(self)
        frame = pd.DataFrame(self._validated(as_pandas(unmasked(X)), reset))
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

    def _matched(self, X: ArrayLike) -> MatchedFrame:
        return MatchedFrame(self._frame(X), self._model.schema)

    @property
    def _unknown(self) -> Unknown:
        return "keep" if self._model.family.takes_unseen_labels else "error"

    def _filled(self, X: ArrayLike, matched: MatchedFrame, values: np.ndarray, schema: Schema) -> Rows:
        """`X` with its gaps taken from `values`, which are in this schema."""
        filled = matched.filled(to_frame(values, schema, self._seen))
        if isinstance(X, pd.DataFrame):
            return filled.set_axis(X.index).set_axis(X.columns, axis="columns")
        return filled.to_numpy(copy=True)
