"""A method is a learner, or a learner of DAGs that searches the skeleton of another, as in Auto+Order.

Beside the contract's `gives` and `takes_gaps`, drsl's own learners declare these attributes:

    widens_skeleton      it may draw an arrow outside the skeleton that it is given
    uses_numbers         it scores a measurement by its numbers, and not by its bins
    skips_stray_states   it sees guesses in place of stray states (hidden/strays.py)
    arrow_gains          the score behind its arrows, where that is not BIC
    improve_order        a search from a given order, which lets a coarser copy take over arrows
    resampled_skeleton   its skeleton in a bootstrap resample, where that needs other tests
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from drsl_cli import parts
from drsl_cli.contracts import StructureLearner
from drsl_cli.errors import UserError
from drsl_cli.network.checks import checked_dag, checked_scores, checked_threshold
from drsl_cli.network.learned import Learned
from drsl_cli.network.problem import SearchProblem
from drsl_cli.network.settings import MethodSettings

_ARRAYS = ("codes", "weights", "allowed", "required")
"""A learner gets copies of these, so that what it does to them harms no other."""


@dataclass(frozen=True, eq=False)
class Method:
    name: str
    learner: StructureLearner
    threshold: float | None
    """The fixed threshold on the scores of its first learner, if that gives scores."""
    base: "Method | None" = None
    """The method whose skeleton the learner searches."""

    @property
    def is_directed(self) -> bool:
        return self.learner.gives == "dag"

    @property
    def first(self) -> "Method":
        return self.base or self

    def declared(self, attribute: str) -> Any:
        """One of the learner's optional attributes, which are listed above, or None."""
        return getattr(self.learner, attribute, None)

    def ask(self, problem: SearchProblem) -> Learned:
        """The learner's answer, kept to the problem's constraints. A DAG's arrows have no scores yet."""
        copies: dict[str, Any] = {name: np.copy(getattr(problem, name)) for name in _ARRAYS}
        answer = self.learner.learn(replace(problem, **copies))
        if isinstance(answer, Learned):
            return replace(answer, graph=problem.constraints.imposed_on(answer.graph))
        name = self.name.rpartition("+")[2]
        if self.is_directed:
            dag = checked_dag(name, answer, problem)
            return Learned(dag, np.zeros(dag.shape), problem.weights, directed=True)
        scores = checked_scores(name, answer, problem)
        return Learned(
            problem.constraints.imposed_on(scores > (self.threshold or 0)), scores, problem.weights
        )


class Methods(dict[str, Method]):
    """The methods by their names, as `method_name` spells them. Each is built at its first use."""

    def __init__(self, settings: MethodSettings) -> None:
        self.settings = settings

    def __missing__(self, name: str) -> Method:
        first, _, second = name.partition("+")
        if second:
            if not self[second].is_directed:
                cause = f"In the method {name}, {second} gives no DAG"
                raise UserError(cause, "After the + name a learner that does, such as HC or Order")
            self[name] = Method(name, self[second].learner, self[first].threshold, self[first])
        else:
            learner = parts.build(f"learners.{name}", self.settings.targets()[name], StructureLearner)
            self[name] = Method(name, learner, checked_threshold(name, learner, self.settings.threshold))
        return self[name]

    def build(self, names: Iterable[str]) -> list[Method]:
        return [self[name] for name in names]
