"""A table of categorical variables, as every skeleton method takes it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from drsl_cli.tables.schema import Field, Schema
from drsl_cli.tables.table import Table

GAP = -1
"""The code of a blank cell."""


@dataclass(frozen=True, eq=False)
class DiscreteData:
    """In row i, the variable `names[j]` is in the state `states[j][codes[i, j]]`. A state may have no row.

    A code may be `GAP`. Most methods cannot take that; `hidden.completion` makes such a table whole.
    """

    codes: np.ndarray
    names: tuple[str, ...]
    states: tuple[tuple[str, ...], ...]

    def __post_init__(self) -> None:
        # The compiled kernels index by these codes without checking bounds.
        if self.codes.ndim != 2 or not self.codes.shape[1] == len(self.names) == len(self.states):
            raise ValueError("codes, names and states must describe the same variables")
        if self.codes.dtype.kind not in "iu" or (self.codes < GAP).any() or (self.codes >= self.sizes).any():
            raise ValueError("each code must be the index of one of its variable's states, or GAP")

    @classmethod
    def from_table(cls, table: Table) -> Self:
        """Of a table of labels."""
        states = tuple(field.states for field in table.schema.fields)
        return cls(as_codes(table.values), table.schema.names, states)

    def as_table(self) -> Table:
        fields = (Field(name, "label", states) for name, states in zip(self.names, self.states, strict=True))
        return Table(Schema(tuple(fields)), np.where(self.codes == GAP, np.nan, self.codes))

    @property
    def sizes(self) -> np.ndarray:
        """The number of states of each variable."""
        return np.array([len(states) for states in self.states], dtype=np.int64)

    @property
    def has_gaps(self) -> bool:
        return bool((self.codes == GAP).any())

    def take(self, rows: np.ndarray | slice) -> Self:
        """The rows chosen by indices, a mask or a slice, with the same states."""
        return replace(self, codes=self.codes[rows])

    def columns(self, variables: np.ndarray) -> Self:
        """The variables with these indices, in this order."""
        names = tuple(self.names[index] for index in variables)
        states = tuple(self.states[index] for index in variables)
        return type(self)(self.codes[:, variables], names, states)


Rows = tuple[DiscreteData, np.ndarray]
"""With their weights."""


def as_codes(values: np.ndarray) -> np.ndarray:
    """The values of a table of labels as integers. A gap and an unseen label both become `GAP`."""
    return np.nan_to_num(values, nan=GAP).astype(np.int64)
