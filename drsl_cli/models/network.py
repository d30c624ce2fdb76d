"""A fitted discrete network, with what is needed to read further tables for it."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from drsl_cli.monitor import Progress, no_progress
from drsl_cli.network.data import MISSING_STATE
from drsl_cli.network.inference import log_marginal, most_probable
from drsl_cli.network.model import Network


@dataclass(frozen=True, eq=False)
class FittedNetwork:
    """Rows are codes (n, d) that index `network.states`, with -1 in a missing cell.

    Fields and methods mirror `FittedDensity`'s. Inference is exact, so only `sample` uses its seed.
    """

    network: Network
    _: KW_ONLY
    missing: tuple[str, ...] = ()
    file_columns: tuple[str, ...] = ()
    provenance: Mapping[str, Any] = field(default_factory=dict)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.network.names

    def score(self, codes: np.ndarray, seed: int = 0, progress: Progress = no_progress) -> np.ndarray:
        """The log-probability (n,) of each row's observed cells."""
        return log_marginal(self.network, codes, progress)

    def impute(self, codes: np.ndarray, seed: int = 0, progress: Progress = no_progress) -> np.ndarray:
        """The rows with their missing cells set to the jointly most probable states."""
        return most_probable(self.network, codes, progress)

    def sample(self, count: int, seed: int = 0) -> np.ndarray:
        return self.network.sample(count, np.random.default_rng(seed)).codes

    def labels(self, codes: np.ndarray) -> np.ndarray:
        """The states' names (n, d), with None for the state of being blank."""
        labels = np.empty(codes.shape, dtype=object)
        for variable, states in enumerate(self.network.states):
            names = np.array([None if state == MISSING_STATE else state for state in states], dtype=object)
            labels[:, variable] = names[codes[:, variable]]
        return labels
