"""A discrete network as a `Distribution`. It works on the CPU, and only its draws use their seed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from drsl_cli.devices import DeviceName
from drsl_cli.family import Prediction, Stored
from drsl_cli.monitor import Progress, no_progress
from drsl_cli.network.inference import MISSING, draw, log_marginal, most_probable, posteriors
from drsl_cli.network.model import Network
from drsl_cli.tables.schema import Schema


@dataclass(frozen=True, eq=False)
class NetworkDistribution:
    network: Network

    def score(self, rows: np.ndarray, seed: int = 0, progress: Progress = no_progress) -> np.ndarray:
        return log_marginal(self.network, _codes(rows), progress)

    def impute(self, rows: np.ndarray, seed: int = 0, progress: Progress = no_progress) -> np.ndarray:
        """The rows with their missing cells set to the jointly most probable states."""
        return most_probable(self.network, _codes(rows), progress).astype(np.float64)

    def sample(self, count: int, seed: int = 0) -> np.ndarray:
        return self.network.sample(count, np.random.default_rng(seed)).codes.astype(np.float64)

    def draw(self, rows: np.ndarray, seed: int = 0, progress: Progress = no_progress) -> np.ndarray:
        return draw(self.network, _codes(rows), np.random.default_rng(seed), progress).astype(np.float64)

    def predict(
        self,
        rows: np.ndarray,
        column: int,
        levels: Sequence[float] = (),
        seed: int = 0,
        progress: Progress = no_progress,
    ) -> Prediction:
        probabilities = np.exp(next(posteriors(self.network, _codes(rows), [column])))
        return Prediction(probabilities.argmax(axis=1).astype(np.float64), probabilities=probabilities)

    def surprise(self, rows: np.ndarray, seed: int = 0, progress: Progress = no_progress) -> np.ndarray:
        return -self.score(rows, seed, progress)

    def blame(
        self, rows: np.ndarray, seed: int = 0, progress: Progress = no_progress
    ) -> tuple[np.ndarray, np.ndarray]:
        codes, each = _codes(rows), np.arange(len(rows))
        columns, expected, lowest = (
            np.full(len(rows), -1),
            np.full(len(rows), np.nan),
            np.full(len(rows), np.inf),
        )
        observed = np.flatnonzero((codes != MISSING).any(axis=0)).tolist()
        for column, logs in zip(observed, posteriors(self.network, codes, observed), strict=True):
            own = np.where(codes[:, column] == MISSING, np.inf, logs[each, codes[:, column]])
            worse = own < lowest
            columns[worse], expected[worse], lowest[worse] = column, logs[worse].argmax(axis=1), own[worse]
            progress("Columns", column + 1, observed[-1] + 1)
        return columns, expected

    def stored(self) -> Stored:
        network = self.network
        tables = {f"table.{node}": table for node, table in enumerate(network.tables)}
        return Stored("network", {"states": network.states, "parents": network.parents}, tables)


def load(stored: Stored, schema: Schema, device: DeviceName) -> NetworkDistribution:
    states, parents = (tuple(map(tuple, stored.description[key])) for key in ("states", "parents"))
    tables = tuple(stored.arrays[f"table.{node}"] for node in range(len(states)))
    return NetworkDistribution(Network(schema.names, states, parents, tables))


def _codes(rows: np.ndarray) -> np.ndarray:
    return np.nan_to_num(rows, nan=MISSING).astype(np.int64)
