"""A table of categorical variables, as every skeleton method takes it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from drsl_cli.errors import UserError

MISSING_STATE = "(missing)"


@dataclass(frozen=True, eq=False)
class DiscreteData:
    """In row i, the variable `names[j]` is in the state `states[j][codes[i, j]]`. A state may have no row."""

    codes: np.ndarray
    names: tuple[str, ...]
    states: tuple[tuple[str, ...], ...]

    def __post_init__(self) -> None:
        # The compiled kernels index by these codes without checking bounds.
        if self.codes.ndim != 2 or not self.codes.shape[1] == len(self.names) == len(self.states):
            raise ValueError("codes, names and states must describe the same variables")
        if self.codes.dtype.kind not in "iu" or (self.codes < 0).any() or (self.codes >= self.sizes).any():
            raise ValueError("each code must be the index of one of its variable's states")

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        """Each distinct label is a state, in sorted order. Missing cells make one more state, the last."""
        names = tuple(str(name) for name in frame.columns)
        if frame.empty:
            raise UserError("The table has no rows or no columns", "Give a table with data in it")
        if len(set(names)) < len(names):
            repeated = next(name for name in names if names.count(name) > 1)
            raise UserError(f"Two columns are named '{repeated}'", "Rename one of them")
        columns, states = zip(*(_factorise(column) for _, column in frame.items()), strict=True)
        return cls(np.column_stack(columns), names, states)

    @property
    def sizes(self) -> np.ndarray:
        """The number of states of each variable."""
        return np.array([len(states) for states in self.states], dtype=np.int64)

    def take(self, rows: np.ndarray | slice) -> Self:
        """The rows chosen by indices, a mask or a slice, with the same states."""
        return replace(self, codes=self.codes[rows])

    def compact(self) -> Self:
        """The same table without the states that no row has."""
        codes = np.empty_like(self.codes)
        states = []
        for variable, labels in enumerate(self.states):
            observed = np.bincount(self.codes[:, variable], minlength=len(labels)) > 0
            codes[:, variable] = (np.cumsum(observed) - 1)[self.codes[:, variable]]
            states.append(tuple(labels[state] for state in np.flatnonzero(observed)))
        return replace(self, codes=codes, states=tuple(states))


def _factorise(column: pd.Series) -> tuple[np.ndarray, tuple[str, ...]]:
    codes, values = pd.factorize(column, sort=True)
    labels = np.array([*map(_label, values), MISSING_STATE], dtype=object)
    if (codes >= 0).all():
        labels = labels[:-1]
    # Values that print alike, such as 1 and "1", are one state. The code -1 of a missing cell picks the last.
    merged, states = pd.factorize(labels)
    return merged[codes], tuple(states)


def _label(value: object) -> str:
    """pandas turns a column of integers into floats when it has a blank; the states stay "1" and "2"."""
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)
