"""Graphs of a user's table. The methods see its columns in a canonical order, and without their copies."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from drsl_cli.monitor import Progress, no_progress
from drsl_cli.network.data import GAP, DiscreteData
from drsl_cli.network.hidden.completion import WrongCells
from drsl_cli.network.hidden.strays import with_room_for_strays
from drsl_cli.network.methods import Learned, Task
from drsl_cli.network.model import parents_of, topological_order
from drsl_cli.network.search.auto import resampled_skeleton
from drsl_cli.network.search.constraints import Constraints
from drsl_cli.network.search.orders import order_search
from drsl_cli.network.search.parents import arrow_scores
from drsl_cli.network.search.scores.available import codes_of, counts_of
from drsl_cli.network.search.scores.counting import Counts, row_weights
from drsl_cli.network.search.scores.measured import Measured
from drsl_cli.network.settings import MethodSettings, family, is_directed, method_name
from drsl_cli.network.structure.canonical import canonical_order
from drsl_cli.network.structure.copies import find_copies
from drsl_cli.network.structure.prior import constraints_from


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
    """Takes a table to a `Task`, and the task's graphs back to the table's own columns.

    `shuffle` draws the order of the columns under `recipe.column_order=shuffled`. `numbers` are those
    behind the bins, shaped as the codes, with NaN in each column of labels.
    """

    def __init__(
        self,
        data: DiscreteData,
        settings: MethodSettings,
        weights: np.ndarray | None = None,
        seed: int = 0,
        device: torch.device | str = "cpu",
        progress: Progress = no_progress,
        shuffle: np.random.Generator | None = None,
        numbers: np.ndarray | None = None,
    ) -> None:
        self.data, self.constraints = data, constraints_from(settings.prior, data.names)
        own, recipe = row_weights(data, weights), settings.recipe
        order = np.arange(len(data.names)) if recipe.column_order == "given" else canonical_order(data, own)
        if shuffle and recipe.column_order == "shuffled":
            order = shuffle.permutation(order)
        copies = (
            find_copies(data.columns(order), own, self.constraints.among(order))
            if recipe.set_copies_aside
            else []
        )
        self.copies = [copy._replace(column=order[copy.column], source=order[copy.source]) for copy in copies]
        self._order, self._searched = order, np.delete(order, [copy.column for copy in copies])
        self._attached = np.zeros_like(self.constraints.required)
        for copy in self.copies:
            self._attached[copy.source, copy.column] = True
        constraints = self.constraints.among(self._searched)
        self.task = Task(
            self._with_sources_filled().columns(self._searched),
            settings,
            weights,
            constraints,
            seed,
            device,
            progress,
            None if numbers is None else ~np.isnan(numbers).all(axis=0)[self._searched],
            lambda skeleton: _among(self._measured(skeleton), self._searched),
        )
        self._learned: dict[str, Learned] = {}
        self._resampled: dict[str, list[np.ndarray]] = {}
        self._numbers, self._measures = numbers, dict[bool, Measured]()

    def learn(self, method: str) -> Learned:
        if method not in self._learned:
            self._learned[method] = self._restored(method, self.task.learn(method))
        return self._learned[method]

    def at_threshold(self, method: str, threshold: float) -> Learned:
        """A regression's graph at another threshold than that of the settings."""
        skeleton = self.task.learn(family(method))
        skeleton = replace(skeleton, graph=skeleton.scores > threshold)
        return self._restored(method, self.task.orient(method, skeleton) if is_directed(method) else skeleton)

    def rows_behind(self, method: str) -> tuple[DiscreteData, np.ndarray | None]:
        """The rows, with their weights, that the method's tables are fitted to."""
        rows, weights = self.task.rows_behind(self.task.skeleton(method))
        return self._with_copies(rows), weights

    def wrong_cells(self, method: str) -> WrongCells | None:
        """Those that the method's skeleton has found, by the table's own columns."""
        completed = self.task.skeleton(method).completed
        cells = completed.wrong_cells if completed else None
        return cells and cells._replace(columns=self._searched[cells.columns])

    def whole_rows(self) -> tuple[DiscreteData, np.ndarray | None]:
        """All the rows and their weights, with guesses in any gaps. They are the same for every method."""
        rows, weights = self.task.whole
        return self._with_copies(rows), weights

    def resampled(self, method: str) -> list[np.ndarray]:
        """A directed method's DAG in each bootstrap resample of the rows that it searched."""
        if method not in self._resampled:
            self._resampled[method] = list(self._bootstrap(method))
        return self._resampled[method]

    def _bootstrap(self, method: str) -> Iterator[np.ndarray]:
        task, total = self.task, self.task.settings.auto.bootstrap
        if not total:
            return
        rows, weights = task.rows_searched(method)
        rng, counts = np.random.default_rng(task.seed), Counts.of(rows, weights)
        is_as_shown = rows is task.data
        # The distinct rows in the counts's order, so that the draws do not depend on the table's.
        rows = rows.take(np.unique(counts.places, return_index=True)[1][-len(counts.weights) :])
        # Auto's tests see a resample of what the table shows, since guesses would vouch for their own DAG.
        shown = counts_of(task.data.codes, row_weights(task.data, task.skeleton(method).weights))
        for done in range(1, total + 1):
            drawn_counts = shown_counts = _resample(counts, rng)
            measured = None
            if method.endswith("Order") and self._measured(task.skeleton(method)):
                drawn = self._resampled_rows(task.skeleton(method), rng)
                measured = self._measure(drawn)
                if is_as_shown:
                    drawn_counts = shown_counts = np.bincount(
                        counts.places[drawn > 0], drawn[drawn > 0], len(drawn_counts)
                    )
            again = replace(task, data=rows, weights=drawn_counts, progress=no_progress)
            if family(method) == "Auto":
                if task.skeleton(method).completed:
                    shown_counts = _resample(shown, rng)
                skeleton = resampled_skeleton(counts_of(codes_of(shown), shown_counts), task.settings.auto)
            else:
                skeleton = again.skeleton(method).graph
            dag = again.arrows(method, rows, drawn_counts, skeleton, _among(measured, self._searched))
            yield self._whole_dag(method, dag, rows, drawn_counts, measured)
            task.progress("Bootstrap of the arrows", done, total)

    def _measured(self, skeleton: Learned) -> Measured | None:
        """None where cells are wrong, since only their true bins are guessed, and not their true numbers."""
        if self._numbers is None or (skeleton.completed and skeleton.completed.wrong_cells):
            return None
        is_screened = skeleton.screened_out is not None and len(skeleton.screened_out) > 0
        if is_screened not in self._measures:
            self._measures[is_screened] = self._measure(row_weights(self.data, skeleton.weights))
        return self._measures[is_screened]

    def _measure(self, weights: np.ndarray) -> Measured:
        assert self._numbers is not None
        measured = Measured.of(self.data.columns(self._order), self._numbers[:, self._order], weights)
        return measured.among(np.argsort(self._order))

    def _resampled_rows(self, skeleton: Learned, rng: np.random.Generator) -> np.ndarray:
        """A count for each of the table's rows, drawn in sorted order so that their own cannot matter."""
        assert self._numbers is not None
        order = np.lexsort((*self._numbers.T[self._order], *self.data.codes.T[self._order]))
        weights = row_weights(self.data, skeleton.weights)[order]
        drawn_counts = rng.multinomial(max(round(weights.sum()), 1), weights / weights.sum())
        return drawn_counts[np.argsort(order)].astype(float)

    def _restored(self, method: str, learned: Learned) -> Learned:
        """In a skeleton, a copy's edge has the highest score of all, and a confidence of 1."""
        joined, measured = self._attached | self._attached.T, self._measured(learned)
        if learned.confidence is not None:
            confidence = self._spread(learned.confidence) + joined
            if measured:  # Tests on the bins are no judge of an edge that the numbers show.
                share = np.mean([dag | dag.T for dag in self.resampled("Auto+Order")], axis=0)
                confidence = np.where(measured.is_number | measured.is_number[:, None], share, confidence)
            learned = replace(learned, confidence=confidence)
        if not learned.directed:
            scores = self._spread(learned.scores) + joined * learned.scores.max(initial=1.0)
            return replace(learned, graph=self._spread(learned.graph) | joined, scores=scores)
        rows, weights = self.task.rows_searched(method)
        scores = self._spread(learned.scores)
        dag = self._whole_dag(method, learned.graph, rows, weights, measured)
        if self.copies:
            counts = Counts.of(self._with_copies(rows), weights)
            scores = arrow_scores(self.task.gains(method, counts, measured), dag)
        if method.endswith("Order"):
            dag = with_room_for_strays(
                dag, scores, self.data.sizes, self.constraints.required | self._attached
            )
        return replace(learned, graph=dag, scores=scores * dag)

    def _whole_dag(
        self,
        method: str,
        dag: np.ndarray,
        rows: DiscreteData,
        weights: np.ndarray | None,
        measured: Measured | None,
    ) -> np.ndarray:
        """A coarser copy makes smaller tables, so Order lets it take over arrows from its source."""
        dag = self._spread(dag) | self._attached
        coarser = [copy for copy in self.copies if not copy.exact]
        if not coarser or method.endswith("HC"):
            return dag
        skeleton, allowed = dag | dag.T, self.constraints.allowed.copy()
        for copy in self.copies:
            allowed[:, copy.column] = self._attached[:, copy.column]
            allowed[copy.column] &= not copy.exact
        for copy in coarser:
            skeleton[copy.column] |= skeleton[copy.source]
        order, pairs = self._order, np.ix_(self._order, self._order)
        dag[pairs] = order_search(
            self._with_copies(rows).columns(order),
            skeleton[pairs],
            weights=weights,
            constraints=Constraints(allowed, self.constraints.required | self._attached).among(order),
            start=topological_order(parents_of(dag[pairs])),
            measured=_among(measured, order),
            **vars(self.task.settings.order),
        ).dag
        return dag

    def _spread(self, matrix: np.ndarray) -> np.ndarray:
        whole = np.zeros(self._attached.shape, dtype=matrix.dtype)
        whole[np.ix_(self._searched, self._searched)] = matrix
        return whole

    def _with_sources_filled(self) -> DiscreteData:
        """An exact copy knows what its source's gaps hold."""
        if not self.data.has_gaps:
            return self.data
        codes = self.data.codes.copy()
        for copy in self.copies:
            source, column = codes[:, copy.source], codes[:, copy.column]
            for state in np.unique(source[source != GAP]) if copy.exact else ():
                source[(source == GAP) & (column == copy.states[state])] = state
        return replace(self.data, codes=codes)

    def _with_copies(self, rows: DiscreteData) -> DiscreteData:
        codes = np.empty((len(rows.codes), len(self.data.names)), dtype=rows.codes.dtype)
        codes[:, self._searched] = rows.codes
        for copy in self.copies:
            codes[:, copy.column] = copy.states[codes[:, copy.source]]
        return replace(self.data, codes=codes)


def _among(measured: Measured | None, variables: np.ndarray) -> Measured | None:
    return measured and measured.among(variables)


def _resample(counts: Counts, rng: np.random.Generator) -> np.ndarray:
    return rng.multinomial(max(round(counts.total), 1), counts.weights / counts.total)
