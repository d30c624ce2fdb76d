"""What a method has learned. Matrices are (d, d) for d variables, and indexed `[parent, child]`."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drsl_cli.network.data import DiscreteData, Rows


class WrongCells(NamedTuple):
    """The arrays list the cells that are more likely wrong than right, the most suspect first."""

    rate: float
    rows: np.ndarray
    columns: np.ndarray
    likelier: np.ndarray
    """The code of the likeliest other state."""
    probability: np.ndarray
    """That the cell is wrong."""


@dataclass(frozen=True, eq=False)
class Completed:
    data: DiscreteData
    """Guesses at the true rows, with no gaps. A row of the table may have several."""
    weights: np.ndarray
    scores: np.ndarray
    """Symmetric (n, n): -log10 p of each edge, and 0 where there is none."""
    wrong_cells: WrongCells | None = None


@dataclass(frozen=True, eq=False)
class Learned:
    graph: np.ndarray
    """Boolean, and symmetric unless it is `directed`."""
    scores: np.ndarray
    """Larger for a stronger edge. docs/skeleton.md says what each method's score is."""
    weights: np.ndarray
    """Those of the table's rows, with 0 for a row that was screened out."""
    directed: bool = False
    rows: Rows | None = None
    """The complete rows to fit the arrows and the tables to, if the learner has chosen them."""
    completed: Completed | None = None
    """Auto's guesses at the true rows, if the table has gaps or wrong cells."""
    confidence: np.ndarray | None = None
    """The proportion of bootstrap resamples that have each edge."""
    outlier_probability: np.ndarray | None = None
    """For each row, if the learner screens them. All are 0 when the table shows no outliers."""
    order: list[int] | None = None
    """The best order of the variables, if the skeleton came from a search for it."""

    @property
    def screened_out(self) -> np.ndarray:
        """The indices of the rows that were left out."""
        return np.flatnonzero(self.outlier_probability is not None and self.outlier_probability > 0.5)
