"""The wrong cells of a table, as its user would look for them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from drsl_cli.network.learned import WrongCells
from drsl_cli.tables.spelling import quoted
from drsl_cli.tables.table import Table


@dataclass(frozen=True, eq=False)
class Suspects:
    rate: float
    """0 if no wrong cells were found."""
    rows: np.ndarray
    """Each suspect cell's row in the table, from 0."""
    details: dict[str, list]
    """Its column, value, likelier value and probability of being wrong."""

    @classmethod
    def of(cls, cells: WrongCells | None, table: Table, used: np.ndarray) -> Self:
        """`cells` counts only the rows in the mask `used`."""
        nothing = np.zeros(0, dtype=np.int64)
        cells = cells or WrongCells(0.0, nothing, nothing, nothing, np.zeros(0))
        rows, fields = np.flatnonzero(used)[cells.rows], [table.schema.fields[j] for j in cells.columns]

        def named(codes: np.ndarray) -> list[str]:
            return [field.states[int(code)] for field, code in zip(fields, codes, strict=True)]

        details: dict[str, list] = {
            "column": [field.name for field in fields],
            "value": named(table.values[rows, cells.columns]),
            "likelier_value": named(cells.likelier),
            "probability": cells.probability.round(4).tolist(),
        }
        return cls(cells.rate, rows, details)

    def note(self, table: Table) -> str:
        note = f"About {self.rate:.1%} of the cells look wrong, so the network is that of the true states."
        if not len(self.rows):
            return note
        column, value, likelier = (
            quoted(self.details[key][0]) for key in ("column", "value", "likelier_value")
        )
        place = table.place(self.rows[0])
        return f"{note} The most suspect is {column} in {place}: {value}, where {likelier} is likelier."
