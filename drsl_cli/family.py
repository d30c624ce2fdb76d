"""The contract of a family of models, such as the mixtures or the networks.

A family has two functions, which `models/families.py` registers:

    fit(table: Table, settings, run: Run) -> Fit
    load(stored: Stored, schema: Schema, device: DeviceName) -> Distribution

Rows are as in `Table.values`: float64 (n, d) in the data's own units, with codes for labels and NaN for gaps.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from drsl_cli.devices import DeviceName
from drsl_cli.monitor import UNMONITORED, Arrays, Monitor, Progress, no_progress

RecordsT = TypeVar("RecordsT")


@dataclass(frozen=True)
class Run:
    """What a fit needs beside its table and its settings."""

    seed: int
    device: DeviceName = "auto"
    monitor: Monitor = UNMONITORED


class Stored(NamedTuple):
    """A distribution as it is saved."""

    kind: str
    """The family's name, perhaps with a variant after a plus sign, as in `mixmg+guard`."""
    description: Mapping[str, Any]
    """JSON values. Those that were read from a file also hold its format's `version`."""
    arrays: Arrays


class Prediction(NamedTuple):
    """One column's distribution in each row, given the row's other observed cells."""

    values: np.ndarray
    """(n,): the best guess, which is a number or the code of the likeliest state."""
    quantiles: np.ndarray | None = None
    """For a number: (n, levels)."""
    probabilities: np.ndarray | None = None
    """For a label: (n, states)."""
    cell_quantiles: np.ndarray | None = None
    """For a number that takes only some values, such as a rating: the quantiles of its draws."""


class Distribution(Protocol):
    """A fitted, normalised distribution over whole rows. It works in blocks, so that memory stays bounded."""

    @property
    def kind(self) -> str:
        """That of `stored()`."""

    def score(self, rows: np.ndarray, seed: int = 0, progress: Progress = no_progress) -> np.ndarray:
        """The log-density (n,) of each row's observed cells. The seed serves where a model must sample."""

    def impute(self, rows: np.ndarray, seed: int = 0, progress: Progress = no_progress) -> np.ndarray:
        """The rows with their gaps filled. The other cells keep every bit."""

    def sample(self, count: int, seed: int = 0) -> np.ndarray:
        """Independent rows (count, d)."""

    def draw(
        self, rows: np.ndarray, seed: int = 0, progress: Progress = no_progress, *, blanks: bool = False
    ) -> np.ndarray:
        """The rows with their gaps drawn jointly, given their observed cells.

        Only with `blanks` may a gap get the state of being blank, as it may in a sample.
        """

    def predict(
        self,
        rows: np.ndarray,
        column: int,
        levels: Sequence[float] = (),
        seed: int = 0,
        progress: Progress = no_progress,
    ) -> Prediction:
        """The rows' own cells in `column` are not used. `levels` are those of the quantiles."""

    def surprise(self, rows: np.ndarray, seed: int = 0, progress: Progress = no_progress) -> np.ndarray:
        """(n,), larger for a row whose observed cells are more unusual."""

    def blame(
        self, rows: np.ndarray, seed: int = 0, progress: Progress = no_progress
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each row: the column (n,) whose cell is least likely given the rest, or -1 if the row is
        empty; and what the rest would lead one to expect there (n,)."""

    def stored(self) -> Stored: ...


class HeldOut(NamedTuple):
    """Rows like the training rows, and a distribution that was fitted without them."""

    rows: np.ndarray
    weights: np.ndarray
    distribution: Distribution | None = None
    """None if that is the fitted distribution itself."""
    repetition: float = 1.0
    """For a table of labels: how many of its rows count as one, because they repeat beyond chance."""


@dataclass(frozen=True, eq=False)
class Fit(Generic[RecordsT]):
    distribution: Distribution
    records: RecordsT
    """The family's own account of the fit, from which a job writes files and an estimator sets attributes."""
    provenance: Mapping[str, Any] = field(default_factory=dict)
    """JSON values that say what the fit chose."""
    held_out: HeldOut | None = None
