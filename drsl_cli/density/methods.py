"""What the fit of any density has to show a job: the methods that it compares, and tables of its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from drsl_cli.dro.protocols import LogDensity, Sample
from drsl_cli.family import Distribution, Stored
from drsl_cli.tables.scaling import Scaling
from drsl_cli.tables.table import Table

STANDARDISED = "standardised units"
"""Said of scores that `drsl score` would give in the data's own."""

Columns = Mapping[str, Sequence[Any]]


class Method(NamedTuple):
    """One way of fitting the model, such as DRSL. Its densities are over standardised rows."""

    density: LogDensity
    validated: LogDensity
    """As it was before it learnt from the validation rows, if it ever did."""
    stored: Callable[[], Stored] | None = None
    """None if there is nothing to save beside the delivered model."""
    provenance: Mapping[str, Any] = {}


class Records(Protocol):
    """The `records` of a density's `Fit`."""

    @property
    def table(self) -> Table:
        """With no weight on the rows that the fit left out, and with the fit's notes."""

    @property
    def units(self) -> str:
        """`STANDARDISED`, or nothing if the standardised rows are the table's own."""

    @property
    def validation(self) -> Sample:
        """Standardised."""

    def methods(self) -> Mapping[str, Method]: ...

    def tables(self) -> Mapping[str, Columns]:
        """By name. A job writes each as a CSV file, and draws a `history` or a `tree`."""


@dataclass(frozen=True, eq=False)
class Standardised:
    """A distribution over a table's own units, as a density over standardised rows."""

    distribution: Distribution
    scaling: Scaling

    def log_prob(self, rows: Tensor) -> Tensor:
        values = self.scaling.invert(rows.cpu().numpy())
        scores = self.distribution.score(values) + ~np.isnan(values) @ np.log(self.scaling.scale)
        return torch.from_numpy(scores).to(rows.device)
