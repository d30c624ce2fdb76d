"""The table of methods. Nothing here sees a true graph."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from drsl_cli.monitor import Progress, no_progress
from drsl_cli.network.data import DiscreteData
from drsl_cli.network.regression.encoding import Encoding
from drsl_cli.network.regression.kl import fit_kl
from drsl_cli.network.regression.reg import fit_reg
from drsl_cli.network.regression.wass.fit import fit_wass
from drsl_cli.network.search.auto import auto
from drsl_cli.network.search.bic import parent_gains
from drsl_cli.network.search.counting import Tally
from drsl_cli.network.search.grasp import grasp
from drsl_cli.network.search.hill_climbing import hill_climb
from drsl_cli.network.search.mmpc import mmpc
from drsl_cli.network.settings import MethodSettings, family, method_name


@dataclass(frozen=True, eq=False)
class Learned:
    graph: np.ndarray
    """Boolean (n, n): `graph[parent, child]` if directed, else symmetric."""
    scores: np.ndarray
    """(n, n), larger for a stronger edge. docs/skeleton.md says what each method's score is."""
    directed: bool = False
    weights: np.ndarray | None = None
    """The weights of the rows that the graph was learned from; 0 for one that was screened out."""
    confidence: np.ndarray | None = None
    screened_out: np.ndarray | None = None
    outlier_probability: np.ndarray | None = None


def learn(
    method: str,
    data: DiscreteData,
    settings: MethodSettings | None = None,
    *,
    weights: np.ndarray | None = None,
    seed: int = 0,
    device: torch.device | str = "cpu",
    progress: Progress = no_progress,
) -> Learned:
    """One method's graph. Integer `weights` act as repeated rows."""
    learner = Learner(data, settings or MethodSettings(), weights, seed, device, progress)
    return learner.learn(method_name(method))


class Learner:
    """Learns graphs from one table, each at most once: `X+HC` starts from the skeleton that `X` found.

    Each method draws from a generator of its own, so its graph does not depend on which others run.
    """

    def __init__(
        self,
        data: DiscreteData,
        settings: MethodSettings,
        weights: np.ndarray | None = None,
        seed: int = 0,
        device: torch.device | str = "cpu",
        progress: Progress = no_progress,
    ) -> None:
        self.data, self.settings, self.weights, self.seed = data, settings, weights, seed
        self.device, self.progress = device, progress
        self._learned: dict[str, Learned] = {}

    def learn(self, method: str) -> Learned:
        if method not in self._learned:
            within = method.endswith("+HC")
            self._learned[method] = (
                orient(self.data, self.learn(family(method))) if within else _METHODS[method](self)
            )
        return self._learned[method]

    @cached_property
    def encoding(self) -> Encoding:
        return Encoding(self.data, self.weights, self.device)


def orient(data: DiscreteData, skeleton: Learned) -> Learned:
    """BIC hill climbing within a skeleton. An arrow's score is what BIC would lose without it."""
    dag = hill_climb(data, skeleton.graph, weights=skeleton.weights)
    tally, scores = Tally.of(data, skeleton.weights), np.zeros(dag.shape)
    for parent, child in np.argwhere(dag):
        others = [other for other in np.flatnonzero(dag[:, child]).tolist() if other != parent]
        scores[parent, child] = parent_gains(tally, child, others, np.array([parent]))[0]
    return replace(skeleton, graph=dag, scores=scores, directed=True)


def _regression(task: Learner, fit: Callable[[Encoding], torch.Tensor]) -> Learned:
    scores = np.zeros((len(task.data.names),) * 2)
    if len(task.encoding.sizes) > 1:
        scores = task.encoding.edge_scores(fit(task.encoding))
    if not np.isfinite(scores).all():
        raise FloatingPointError("the coefficients are not finite")
    return Learned(scores > task.settings.threshold, scores, weights=task.weights)


def _wass(task: Learner) -> Learned:
    epsilon, recipe, rng = task.settings.epsilon, task.settings.recipe, np.random.default_rng(task.seed)
    return _regression(task, lambda encoding: fit_wass(encoding, epsilon, recipe, rng, task.progress))


def _kl(task: Learner) -> Learned:
    return _regression(task, lambda encoding: fit_kl(encoding, task.settings.epsilon, task.progress))


def _reg(task: Learner) -> Learned:
    return _regression(task, lambda encoding: fit_reg(encoding, task.settings.lambda_, task.progress))


def _mmpc(task: Learner) -> Learned:
    found = mmpc(task.data, task.settings.mmpc, weights=task.weights, progress=task.progress)
    return Learned(found.edges, found.scores, weights=task.weights)


def _grasp(task: Learner) -> Learned:
    scores = grasp(task.data, task.weights, task.seed)
    return Learned(scores > 0, scores, weights=task.weights)


def _auto(task: Learner) -> Learned:
    found = auto(task.data, task.settings.auto, weights=task.weights, seed=task.seed, progress=task.progress)
    return Learned(
        found.edges,
        found.scores,
        weights=found.weights,
        confidence=found.confidence,
        screened_out=found.screened_out,
        outlier_probability=found.outlier_probability,
    )


def _hc(task: Learner) -> Learned:
    every_pair = ~np.eye(len(task.data.names), dtype=bool)
    return orient(task.data, Learned(every_pair, np.zeros(every_pair.shape), weights=task.weights))


_METHODS: dict[str, Callable[[Learner], Learned]] = {
    "Wass": _wass,
    "KL": _kl,
    "Reg": _reg,
    "MMPC": _mmpc,
    "GRaSP": _grasp,
    "Auto": _auto,
    "HC": _hc,
}
