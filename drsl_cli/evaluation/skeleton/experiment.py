"""The protocol: in each repeat, draw and contaminate data, learn every method's graph, and score it."""

import json
import logging
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch

from drsl_cli.errors import UserError
from drsl_cli.evaluation.skeleton.metrics import (
    Figures,
    Trial,
    measure,
    metric_names,
    summarise,
    training_figures,
)
from drsl_cli.evaluation.skeleton.noise import contaminate, shuffle_columns
from drsl_cli.evaluation.skeleton.settings import ExperimentSettings
from drsl_cli.monitor import UNMONITORED, Monitor
from drsl_cli.network.data import DiscreteData
from drsl_cli.network.learner import Learner
from drsl_cli.network.methods import Learned
from drsl_cli.network.model import Network
from drsl_cli.network.search.grasp import NotInstalled
from drsl_cli.results import FAILED, NOT_INSTALLED, Cell

log = logging.getLogger(__name__)

MAX_SAMPLED_CELLS = 25_000_000

_ROWS, _NOISE, _SHUFFLE, _METHODS, _COLUMNS = range(5)
"""Each purpose has its own random stream in each repeat."""


class _Cancelled(BaseException):
    """Ends a repeat whose figures nobody waits for any more."""


class Experiment:
    """Call `run_repeats`, `graphs` and `cells`, in that order.

    `source` is a network to sample, which is then the truth, or a table to halve, which has none.
    The `numbers` behind a table's bins serve its graphs. The repeats add noise to states, and see only those.
    A method that fails anywhere has no figures and no graph, and the others go on.
    """

    def __init__(
        self,
        source: Network | DiscreteData,
        settings: ExperimentSettings,
        seed: int,
        device: torch.device | str = "cpu",
        monitor: Monitor = UNMONITORED,
        numbers: np.ndarray | None = None,
    ) -> None:
        self.source, self.settings, self.seed = source, settings, seed
        self.truth = source.dag if isinstance(source, Network) else None
        self._device, self._monitor = device, monitor
        self._failures: dict[str, tuple[str, str]] = {}
        self._lock, self._cancelled, self._fits_done = threading.Lock(), threading.Event(), 0
        if isinstance(source, Network):
            _check_size(source, settings.samples)
            self.learner = self.trial(0, bootstrap=settings.auto.bootstrap).learner
        else:
            self.learner = Learner(source, settings, seed=seed, device=device, numbers=numbers)

    @property
    def data(self) -> DiscreteData:
        """What `graphs` learns from: all of a table as it is, or the first repeat's sample of a network."""
        return self.learner.data

    def run_repeats(self, threads: int = 1) -> list[Figures]:
        # torch loads CUDA's linear algebra at its first use, which fails if two threads get there together.
        torch.linalg.cholesky(torch.ones(1, 1, device=self._device))
        with ThreadPoolExecutor(threads) as pool:
            try:
                futures = [pool.submit(self._repeat, index) for index in range(self.settings.repeats)]
                for future in as_completed(futures):
                    future.result()
            except BaseException:
                self._cancelled.set()
                pool.shutdown(cancel_futures=True)
                raise
        return [future.result() for future in futures]

    def graphs(self) -> dict[str, Learned]:
        """Each method's graph, with no oracle. Those that the first repeat has learned are reused."""
        self.learner.task.progress = self._monitor.progress
        graphs = {}
        for method in self._working():
            with self._failure_noted(method):
                graphs[method] = self.learner.learn(method)
        return graphs

    def cells(self, repeats: list[Figures]) -> list[Cell]:
        """The summary of the repeats or, if there are none, of the graphs."""
        if not repeats:
            repeats = [{name: training_figures(self.learner, graph) for name, graph in self.graphs().items()}]
        cells = summarise(repeats, self._working()) + [
            Cell(method, metric, status=status, note=reason)
            for method, (status, reason) in self._failures.items()
            for metric in self._metrics(method)
        ]
        return sorted(cells, key=lambda cell: self.settings.methods.index(cell.method))

    def trial(self, index: int, bootstrap: int = 0) -> Trial:
        """The data of one repeat, counted from 0. Only a delivered graph pays for a `bootstrap`."""

        def stream(purpose: int) -> np.random.Generator:
            return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(index, purpose)))

        settings = replace(self.settings, auto=replace(self.settings.auto, bootstrap=bootstrap))
        if isinstance(self.source, Network):
            clean = self.source.sample(2 * settings.samples, stream(_ROWS))
        else:
            clean = self.source.take(stream(_ROWS).permutation(len(self.source.codes)))
        states = settings.noise_states or "new"
        noisy = contaminate(clean, settings.noise, settings.noise_level, states, stream(_NOISE))
        half = len(clean.codes) // 2
        train, test = noisy.take(slice(half)), slice(half, None)
        seed = int(stream(_METHODS).integers(2**32))
        learner, shuffled = (
            Learner(data, settings, None, seed, self._device, self._stop_if_cancelled, stream(_COLUMNS))
            for data in (train, shuffle_columns(train, stream(_SHUFFLE)))
        )
        return Trial(learner, shuffled, clean.take(test), noisy.take(test))

    def _repeat(self, index: int) -> Figures:
        name, checkpoints = f"repeat-{index + 1}", self._monitor.checkpoints
        saved = checkpoints.load(name)
        figures: Figures = json.loads(saved["figures"].tobytes()) if saved else {}
        trial = self.trial(index)
        if index == 0 and self.truth is not None:
            trial = replace(trial, learner=self.learner)
        for method in self.settings.methods:
            self._stop_if_cancelled()
            if method not in figures and method not in self._failures:
                with self._failure_noted(method):
                    figures[method] = measure(method, trial, self.truth, self._metrics(method))
            self._count_fit()
        encoded = np.frombuffer(json.dumps(figures).encode(), dtype=np.uint8)
        checkpoints.save(name, lambda: {"figures": encoded}, force=True)
        return figures

    def _working(self) -> list[str]:
        return [method for method in self.settings.methods if method not in self._failures]

    def _metrics(self, method: str) -> list[str]:
        return metric_names(method, self.settings, has_truth=self.truth is not None)

    @contextmanager
    def _failure_noted(self, method: str) -> Iterator[None]:
        """A refusal, which is a UserError, is no failure of the method: it ends the experiment."""
        try:
            yield
        except NotInstalled as error:
            self._note_failure(method, NOT_INSTALLED, str(error))
        except UserError:
            raise
        except Exception as error:
            self._note_failure(method, FAILED, f"{type(error).__name__}: {error}".partition("\n")[0])

    def _note_failure(self, method: str, status: str, reason: str) -> None:
        with self._lock:
            if method not in self._failures:
                self._failures[method] = status, reason
                log.warning("%s: %s. %s", method, status, reason, exc_info=status == FAILED)

    def _count_fit(self) -> None:
        with self._lock:
            self._fits_done += 1
            total = self.settings.repeats * len(self.settings.methods)
            self._monitor.progress("methods x repeats", self._fits_done, total)

    def _stop_if_cancelled(self, stage: str = "", done: int = 0, total: int = 0) -> None:
        if self._cancelled.is_set():
            raise _Cancelled


def _check_size(network: Network, samples: int) -> None:
    most = MAX_SAMPLED_CELLS // len(network.names)
    if samples > most:
        raise UserError(f"samples={samples} is too many for this network", f"Use at most samples={most}")
