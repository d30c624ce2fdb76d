"""Running methods on one problem. Nothing here sees a true graph."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from drsl_cli.network.data import Rows
from drsl_cli.network.hidden.strays import without_stray_states
from drsl_cli.network.learned import Learned
from drsl_cli.network.methods import Method, Methods
from drsl_cli.network.problem import SearchProblem
from drsl_cli.network.search.auto import Auto
from drsl_cli.network.search.orders import gains_of
from drsl_cli.network.search.parents import arrow_scores
from drsl_cli.network.search.scores.counting import Counts
from drsl_cli.network.search.scores.measured import Measured


class MethodRunner:
    """Learns each graph at most once, so that `X+HC` starts from the skeleton that `X` has found.

    Each learner draws from a generator of its own, so its graph does not depend on which others run.
    """

    def __init__(self, problem: SearchProblem, methods: Methods) -> None:
        self.problem, self._methods = problem, methods
        self._learned: dict[str, Learned] = {}
        self._searched: dict[str, Rows] = {}

    def learn(self, method: Method) -> Learned:
        if method.name not in self._learned:
            if method.is_directed:
                learned = self.orient(method, self.skeleton(method))
            else:
                problem = self.problem if method.declared("takes_gaps") else self.on(self.whole)
                learned = method.ask(problem)
                if not learned.rows:  # The weights of the guesses are not those of the table's rows.
                    learned = replace(learned, weights=self.problem.weights)
            self._learned[method.name] = learned
        return self._learned[method.name]

    def skeleton(self, method: Method) -> Learned:
        """What a directed method starts from. For a learner of DAGs on its own, that is every pair."""
        if method.is_directed and not method.base:
            every_pair = ~np.eye(len(self.problem.names), dtype=bool)
            return Learned(every_pair, np.zeros(every_pair.shape), self.problem.weights)
        learned = self.learn(method.first)
        return replace(learned, graph=learned.graph | learned.graph.T)

    def orient(self, method: Method, skeleton: Learned) -> Learned:
        rows, measured = self.rows_searched(method), self.problem.measure(skeleton)
        seen = (self.problem.data, skeleton.weights) if method.declared("takes_gaps") else rows
        dag = self.arrows(method, seen, skeleton.graph, measured, skeleton.order)
        return replace(skeleton, graph=dag, scores=scores_of(method, dag, rows, measured), directed=True)

    def arrows(
        self,
        method: Method,
        rows: Rows,
        skeleton: np.ndarray,
        measured: Measured | None,
        start: list[int] | None = None,
    ) -> np.ndarray:
        problem = replace(self.on(rows), skeleton=skeleton if method.base else None)
        if not method.declared("widens_skeleton"):
            problem = replace(problem, allowed=problem.constraints.within(skeleton).allowed)
        return method.ask(replace(problem, measured=measured, start=start)).graph

    def on(self, rows: Rows) -> SearchProblem:
        """The same problem with other rows."""
        return replace(self.problem, codes=rows[0].codes, weights=rows[1])

    def rows_behind(self, method: Method) -> Rows:
        """Those that the method's tables are fitted to."""
        return self.skeleton(method).rows or self.whole

    def rows_searched(self, method: Method) -> Rows:
        """Those in which a directed method looks for its arrows."""
        if method.name not in self._searched:
            rows = self.rows_behind(method)
            if method.declared("skips_stray_states"):
                pairs = self.skeleton(method).graph if method.base else None
                rows = without_stray_states(*rows, pairs, self.problem.constraints)
            self._searched[method.name] = rows
        return self._searched[method.name]

    @cached_property
    def whole(self) -> Rows:
        """All the rows, with Auto's guesses in any gaps, for the learners that need complete rows."""
        problem = self.problem
        if not problem.data.has_gaps:
            return problem.data, problem.weights
        # If Auto has run, and has neither left out a row nor corrected a cell, its guesses are the same.
        known = self._learned.get("Auto")
        if not known or known.screened_out.size or (known.completed and known.completed.wrong_cells):
            settings = replace(self._methods.settings.auto, screen=False, cell_noise=False, bootstrap=0)
            known = Auto(**vars(settings)).learn_from_states(problem)
        return known.rows or (problem.data, problem.weights)


def scores_of(method: Method, dag: np.ndarray, rows: Rows, measured: Measured | None) -> np.ndarray:
    """What the learner's own score, or else BIC, would lose without each arrow."""
    counts, own = Counts.of(*rows), method.declared("arrow_gains")
    return arrow_scores(own(counts, measured) if own else gains_of("bic", counts, None), dag)
