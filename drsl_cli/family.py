"""The contract of a family of models, such as the mixtures or the networks.

A family has two functions, which `models/families.py` registers:

    fit(table: Table, settings, run: Run) -> Fit
    load(stored: Stored, schema: Schema, device: DeviceName) -> Distribution

Its outliers are found by small blends, unless it names a third function that fits a `Scorer` to each fold:

    fit_scorers(rows, counts, schema: Schema, fitted: Distribution, settings, run: Run) -> tuple[Scorer, ...]

Rows are as in `Table.values`: float64 (n, d) in the data's own units, with codes for labels and NaN for gaps.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np

from drsl_cli.compute.devices import DeviceName
from drsl_cli.monitor import UNMONITORED, Arrays, Monitor, Progress, no_progress

RecordsT = TypeVar("RecordsT")

AS_EXPECTED = -1e3
ARBITRARY_WIDTH = 6.0
"""An arbitrary number lies anywhere within so many standard deviations."""


class FamilyModel:
    """The base of the class that a family's `model._target_` names. It holds the settings under `model`."""

    family: ClassVar[str]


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

    def ranks(self, rows: np.ndarray, column: int, seed: int = 0) -> np.ndarray:
        """(n, 2): the levels at which `predict`'s quantile reaches each row's own number, and passes it."""

    def stored(self) -> Stored: ...


@runtime_checkable
class RanksAtOnce(Protocol):
    """A distribution for which the ranks of all columns cost no more than those of one."""

    def ranks_at_once(self, rows: np.ndarray, columns: Sequence[int], seed: int = 0) -> np.ndarray:
        """(n, columns, 2), as `ranks` gives them. A gap's entries mean nothing."""


class Scorer(Protocol):
    """What `outliers` asks of a model of the usual rows. The answers are calibrated elsewhere."""

    def surprise(self, rows: np.ndarray, seed: int = 0, progress: Progress = no_progress) -> np.ndarray:
        """(n,), in nats, larger for a row whose observed cells are more unusual."""

    def cell_odds(self, rows: np.ndarray, seed: int = 0, progress: Progress = no_progress) -> np.ndarray:
        """(n, d): the log of the odds that each cell is arbitrary, against its fitting the rest of its row.

        A gap has NaN. A label that is just as expected has `AS_EXPECTED` added, so that it is blamed last.
        """

    def predict(
        self, rows: np.ndarray, column: int, levels: Sequence[float] = (), seed: int = 0
    ) -> Prediction:
        """As a distribution's, though no quantiles are asked for."""

    def stored(self) -> Stored: ...


class HeldOut(NamedTuple):
    """Rows like the training rows, on which prediction intervals are tried."""

    rows: np.ndarray
    weights: np.ndarray
    distribution: Distribution | None = None
    """One that was fitted without them. None if that is the fitted distribution itself."""


@dataclass(frozen=True, eq=False)
class Fit(Generic[RecordsT]):
    distribution: Distribution
    records: RecordsT
    """The family's own account of the fit, from which a job writes files and an estimator sets attributes."""
    provenance: Mapping[str, Any] = field(default_factory=dict)
    """JSON values that say what the fit chose."""
    held_out: HeldOut | None = None
    notes: Sequence[str] = ()
    """What the user should know about the fit, for its report. The fit has logged them too."""
