"""Several methods on the same rows. One that fails has no figures and no graph, and the others go on."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.evaluation.skeleton.metrics import Figures, metric_names, summarise, training_figures
from drsl_cli.evaluation.skeleton.settings import ExperimentSettings
from drsl_cli.network.learned import Learned
from drsl_cli.network.learner import TableLearner
from drsl_cli.network.search.grasp import NotInstalled
from drsl_cli.results import FAILED, NOT_INSTALLED, Cell

log = logging.getLogger(__name__)


class Comparison:
    """Call `graphs` before `cells`. `truth` is the DAG that the rows were sampled from, if it is known."""

    def __init__(
        self, learner: TableLearner, settings: ExperimentSettings, truth: np.ndarray | None = None
    ) -> None:
        self.learner, self.settings, self.truth = learner, settings, truth
        self.repeats: list[Figures] = []
        self._failures: dict[str, tuple[str, str]] = {}
        self._lock = threading.Lock()

    def graphs(self) -> dict[str, Learned]:
        """Each method's graph, with no oracle."""
        graphs = {}
        for method in self._working():
            with self._failure_noted(method):
                graphs[method] = self.learner.learn(method)
        return graphs

    def cells(self) -> list[Cell]:
        """The summary of the repeats or, if there are none, of the graphs."""
        repeats = self.repeats or [
            {name: training_figures(self.learner, graph) for name, graph in self.graphs().items()}
        ]
        cells = summarise(repeats, self.learner.methods.build(self._working())) + [
            Cell(method, metric, status=status, note=reason)
            for method, (status, reason) in self._failures.items()
            for metric in self._metrics(method)
        ]
        return sorted(cells, key=lambda cell: self.settings.methods.index(cell.method))

    def _working(self) -> list[str]:
        return [method for method in self.settings.methods if method not in self._failures]

    def _metrics(self, method: str) -> list[str]:
        return metric_names(self.learner.methods[method], self.settings, has_truth=self.truth is not None)

    @contextmanager
    def _failure_noted(self, method: str) -> Iterator[None]:
        """A UserError is about the input and not the method, so it ends the run."""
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
                self.learner.notes.append(note := f"{method}: {status}. {reason}")
                log.warning("%s", note, exc_info=status == FAILED)
