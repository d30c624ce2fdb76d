"""What may come with each row: its weight, its group and its time."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from drsl_cli.api.arrays import unmasked
from drsl_cli.errors import UserError


def checked_weights(sample_weight: ArrayLike | None, rows: int) -> np.ndarray:
    """A new float64 array (rows,)."""
    if sample_weight is None:
        return np.ones(rows)
    weights = np.asarray(unmasked(sample_weight)).astype(np.float64)
    if weights.shape != (rows,):
        raise UserError(
            f"sample_weight has the shape {weights.shape}, for {rows} rows", "Give one weight for each row"
        )
    for row in np.flatnonzero(~np.isfinite(weights) | (weights < 0))[:1]:
        raise UserError(
            f"sample_weight[{row}] is {weights[row]}", "Give finite weights, none of them negative"
        )
    if not weights.any():
        raise UserError("Every sample_weight is zero", "Give a positive weight to the rows that should count")
    if weights.max() > np.finfo(np.float64).max / rows:
        raise UserError("sample_weight is too large to add up", "Divide the weights by the largest")
    return weights


def ranks(name: str, values: ArrayLike | None, rows: int) -> np.ndarray | None:
    """Groups or times as integers (rows,), in the order of their values."""
    if values is None:
        return None
    if np.shape(values) != (rows,):
        raise UserError(f"{name} has the shape {np.shape(values)}, for {rows} rows", "Give one for each row")
    column = pd.Series(values)
    if name == "times" and pd.api.types.infer_dtype(column) == "string":
        raise UserError("times holds text", "Give numbers, or dates as from pandas.to_datetime")
    codes = pd.factorize(column, sort=True)[0]
    for row in np.flatnonzero(codes < 0)[:1]:
        raise UserError(f"{name}[{row}] is missing", "Fill it in, or leave the row out")
    return codes
