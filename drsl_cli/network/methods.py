"""The table of methods. Nothing here sees a true graph."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch

from drsl_cli.monitor import Progress
from drsl_cli.network.data import DiscreteData
from drsl_cli.network.hidden.completion import Completed
from drsl_cli.network.hidden.strays import without_stray_states
from drsl_cli.network.regression.encoding import Encoding
from drsl_cli.network.regression.kl import fit_kl
from drsl_cli.network.regression.reg import fit_reg
from drsl_cli.network.regression.wass.fit import fit_wass
from drsl_cli.network.search.auto import auto, with_numbers
from drsl_cli.network.search.constraints import Constraints
from drsl_cli.network.search.grasp import grasp
from drsl_cli.network.search.hill_climbing import hill_climb
from drsl_cli.network.search.mmpc import mmpc
from drsl_cli.network.search.orders import gains_of, order_search
from drsl_cli.network.search.parents import Gains, arrow_scores
from drsl_cli.network.search.scores.counting import Counts
from drsl_cli.network.search.scores.measured import Measured
from drsl_cli.network.settings import MethodSettings, family, is_directed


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
    completed: Completed | None = None
    """Auto's guesses at the true rows, if the table has gaps or wrong cells."""
    order: list[int] | None = None
    """The best order of the variables, if the skeleton came from a search for it."""


@dataclass(eq=False)
class Task:
    """Learns graphs from a table as it stands, each at most once: `X+HC` starts from `X`'s skeleton.

    Each method draws from a generator of its own, so its graph does not depend on which others run.
    """

    data: DiscreteData
    settings: MethodSettings
    weights: np.ndarray | None
    constraints: Constraints
    seed: int
    device: torch.device | str
    progress: Progress
    binned: np.ndarray | None = None
    """Which variables stand for numbers."""
    measure: Callable[[Learned], Measured | None] = lambda skeleton: None
    """The numbers behind the bins, in the rows that a skeleton was learned from."""
    _learned: dict[str, Learned] = field(default_factory=dict, init=False)
    _searched: dict[str, tuple[DiscreteData, np.ndarray | None]] = field(default_factory=dict, init=False)

    def learn(self, method: str) -> Learned:
        if method not in self._learned:
            if is_directed(method):
                learned = self.orient(method, self.skeleton(method))
            else:
                learned = _SKELETONS[method](self)
                allowed, required = self.constraints.allowed, self.constraints.required
                learned = replace(
                    learned, graph=learned.graph & (allowed | allowed.T) | required | required.T
                )
            self._learned[method] = learned
        return self._learned[method]

    def skeleton(self, method: str) -> Learned:
        """What a directed method starts from, which for `HC` and `Order` alone is every pair."""
        if family(method) in _SKELETONS:
            return self.learn(family(method))
        every_pair = ~np.eye(len(self.data.names), dtype=bool)
        return Learned(every_pair, np.zeros(every_pair.shape), weights=self.weights)

    def orient(self, method: str, skeleton: Learned) -> Learned:
        """An arrow's score is what the search's own score would lose without it."""
        data, weights = self.rows_searched(method)
        measured = self.measure(skeleton)
        dag = self.arrows(method, data, weights, skeleton.graph, measured, skeleton.order)
        scores = arrow_scores(self.gains(method, Counts.of(data, weights), measured), dag)
        return replace(skeleton, graph=dag, scores=scores, directed=True)

    def rows_behind(self, learned: Learned) -> tuple[DiscreteData, np.ndarray | None]:
        """The rows, with their weights, that a graph's tables are fitted to."""
        if learned.completed:
            return learned.completed.data, learned.completed.weights
        return self.whole if learned.screened_out is None else (self.data, learned.weights)

    def rows_searched(self, method: str) -> tuple[DiscreteData, np.ndarray | None]:
        """Those in which a directed method looks for its arrows."""
        if method not in self._searched:
            skeleton = self.skeleton(method)
            rows = self.rows_behind(skeleton)
            if method.endswith("Order"):
                pairs = None if method == "Order" else skeleton.graph
                rows = without_stray_states(*rows, pairs, self.constraints)
            self._searched[method] = rows
        return self._searched[method]

    @cached_property
    def whole(self) -> tuple[DiscreteData, np.ndarray | None]:
        """All the rows and their weights, with guesses in any gaps, for the methods that need whole rows."""
        if not self.data.has_gaps:
            return self.data, self.weights
        known = self._learned.get("Auto")
        completed = (
            known.completed if known and (known.screened_out is None or not known.screened_out.size) else None
        )
        if not completed or completed.wrong_cells:
            settings = replace(self.settings.auto, screen=False, cell_noise=False, bootstrap=0)
            completed = auto(
                self.data,
                settings,
                weights=self.weights,
                constraints=self.constraints,
                progress=self.progress,
            ).completed
        return (completed.data, completed.weights) if completed else (self.data, self.weights)

    def arrows(
        self,
        method: str,
        data: DiscreteData,
        weights: np.ndarray | None,
        skeleton: np.ndarray,
        measured: Measured | None,
        start: list[int] | None = None,
    ) -> np.ndarray:
        """The search has a fixed seed, so that one table gives one network. A `start` is shaken already."""
        if method.endswith("HC"):
            return hill_climb(data, skeleton, weights=weights, constraints=self.constraints)
        return order_search(
            data,
            None if method == "Order" else skeleton,
            weights=weights,
            constraints=self.constraints,
            measured=measured,
            start=start,
            progress=self.progress,
            **vars(replace(self.settings.order, shakes=0) if start else self.settings.order),
        ).dag

    def gains(self, method: str, counts: Counts, measured: Measured | None) -> Gains:
        if method.endswith("HC"):
            return gains_of("bic", counts, None)
        return gains_of(self.settings.order.score, counts, measured)

    @cached_property
    def encoding(self) -> Encoding:
        return Encoding(*self.whole, self.device)


def _regression(task: Task, fit: Callable[[Encoding], torch.Tensor]) -> Learned:
    scores = np.zeros((len(task.data.names),) * 2)
    if len(task.encoding.sizes) > 1:
        scores = task.encoding.edge_scores(fit(task.encoding))
    if not np.isfinite(scores).all():
        raise FloatingPointError("the coefficients are not finite")
    return Learned(scores > task.settings.threshold, scores, weights=task.weights)


def _wass(task: Task) -> Learned:
    epsilon, recipe, rng = task.settings.epsilon, task.settings.recipe, np.random.default_rng(task.seed)
    return _regression(task, lambda encoding: fit_wass(encoding, epsilon, recipe, rng, task.progress))


def _kl(task: Task) -> Learned:
    return _regression(task, lambda encoding: fit_kl(encoding, task.settings.epsilon, task.progress))


def _reg(task: Task) -> Learned:
    return _regression(task, lambda encoding: fit_reg(encoding, task.settings.lambda_, task.progress))


def _mmpc(task: Task) -> Learned:
    dof = task.settings.recipe.mmpc_freedom
    found = mmpc(task.data, task.settings.mmpc, weights=task.weights, dof=dof, progress=task.progress)
    return Learned(found.edges, found.scores, weights=task.weights)


def _grasp(task: Task) -> Learned:
    scores = grasp(*task.whole, task.seed)
    return Learned(scores > 0, scores, weights=task.weights)


def _auto(task: Task) -> Learned:
    found = auto(
        task.data,
        task.settings.auto,
        weights=task.weights,
        constraints=task.constraints,
        binned=task.binned,
        seed=task.seed,
        progress=task.progress,
    )
    learned = Learned(
        found.edges,
        found.scores,
        weights=found.weights,
        confidence=found.confidence,
        screened_out=found.screened_out,
        outlier_probability=found.outlier_probability,
        completed=found.completed,
    )
    if not (measured := task.measure(learned)):
        return learned
    rows, weights = task.rows_behind(learned)
    ordered = order_search(
        rows,
        learned.graph,
        weights=weights,
        constraints=task.constraints,
        measured=measured,
        progress=task.progress,
        **vars(replace(task.settings.order, widen=True, reinstate=False)),
    )
    scores = with_numbers(learned.scores, ordered, measured, task.settings.auto.alpha)
    return replace(learned, graph=scores > 0, scores=scores, order=ordered.order)


_SKELETONS: dict[str, Callable[[Task], Learned]] = {
    "Wass": _wass,
    "KL": _kl,
    "Reg": _reg,
    "MMPC": _mmpc,
    "GRaSP": _grasp,
    "Auto": _auto,
}
