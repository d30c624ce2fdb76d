"""A method is a learner, or a learner of DAGs that searches the skeleton of another, as in Auto+Order."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from drsl_cli import parts
from drsl_cli.contracts.structure import StructureLearner
from drsl_cli.errors import UserError
from drsl_cli.network.learned import Learned
from drsl_cli.network.problem import SearchProblem
from drsl_cli.network.settings import MethodSettings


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
        """One of the learner's optional attributes, which learners.py lists, or None."""
        return getattr(self.learner, attribute, None)

    def ask(self, problem: SearchProblem) -> Learned:
        """The learner's answer, kept to the problem's constraints. A DAG's arrows have no scores yet."""
        answer = self.learner.learn(problem)
        if self.is_directed:
            return Learned(answer, np.zeros(answer.shape), problem.weights, directed=True)
        if isinstance(answer, Learned):
            return replace(answer, graph=problem.constraints.imposed_on(answer.graph))
        graph = problem.constraints.imposed_on(answer > (self.threshold or 0))
        return Learned(graph, answer, problem.weights)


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
            self[name] = Method(name, learner, self.settings.threshold if learner.gives == "scores" else None)
        return self[name]
