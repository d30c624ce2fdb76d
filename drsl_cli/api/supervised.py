"""`fit(X, y)` and then `predict(X)`, as scikit-learn means them.

An estimator describes X alone, so that its scores, fills and samples do not depend on whether a pipeline
passes y. It therefore predicts y with a second model, of X and y together.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from drsl_cli.api.arrays import unmasked
from drsl_cli.errors import UserError

Y_FOLDER = "y"
"""Where the second model lies within a saved model's folder."""


def with_y(frame: pd.DataFrame, y: Any) -> pd.DataFrame:
    """The rows with y as their last column, under its own name if it has one that is free."""
    y = unmasked(y)
    if np.ndim(y if isinstance(y, pd.Series | pd.DataFrame) else np.asarray(y, object)) not in (1, 2):
        raise UserError("y is no column", "Give one value for each row")
    columns = pd.DataFrame(y if isinstance(y, pd.Series | pd.DataFrame | list) else np.asarray(y))
    if columns.shape != (len(frame), 1):
        raise UserError(
            f"y has the shape {columns.shape}, for {len(frame)} rows", "Give one value for each row"
        )
    name = columns.columns[0] if isinstance(columns.columns[0], str) else "y"
    while name in frame:
        name += "_"
    return frame.assign(**{name: columns.iloc[:, 0].infer_objects().reset_index(drop=True)})


def with_blank_y(X: ArrayLike, frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """`frame` is `X` under the model's column names."""
    rows = frame.assign(**{name: np.nan})
    return rows.set_axis(X.index) if isinstance(X, pd.DataFrame) else rows


def refusal(cause: str) -> UserError:
    return UserError(
        f"This model cannot predict the y that it was fitted with. {cause}",
        "Name a column of X with target=, or fit Blend to one column y of numbers or labels",
    )
