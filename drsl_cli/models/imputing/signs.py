"""Keeping fills and draws to the sign that their column had in training."""

import numpy as np

from drsl_cli.tables.schema import Schema


def with_seen_signs(schema: Schema, rows: np.ndarray, filled: np.ndarray) -> np.ndarray:
    """`filled`, changed in place: a gap of `rows` that has the wrong sign gets the nearer end of its range.

    Others are not clipped, since for a row beyond the training rows a value beyond them can be right.
    """
    for field, given, values in zip(schema.fields, rows.T, filled.T, strict=True):
        if field.seen is not None:
            low, high = field.seen
            impossible = np.isnan(given) & (((values < 0) & (low >= 0)) | ((values > 0) & (high <= 0)))
            values[impossible] = values[impossible].clip(low, high)
    return filled
