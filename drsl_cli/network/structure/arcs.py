"""A network's arrows, with their scores and how sure they are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from drsl_cli.network.learned import Learned
from drsl_cli.network.search.constraints import Constraints
from drsl_cli.network.structure.equivalence import reversible_arrows


@dataclass(frozen=True, eq=False)
class Arcs:
    """Matrices (n, n), indexed by parent and then child."""

    dag: np.ndarray
    scores: np.ndarray
    reversible: np.ndarray
    confidence: np.ndarray | None = None
    """The proportion of the resamples whose network joins the pair."""
    direction_confidence: np.ndarray | None = None
    """The proportion of those in which it points this way. One that is reversible there counts a half."""

    def columns(self, names: Sequence[str]) -> dict[str, list]:
        """The table of arcs.csv."""
        parents, children = np.argwhere(self.dag).T.tolist()
        numbers = {"score": self.scores}
        if self.confidence is not None and self.direction_confidence is not None:
            numbers |= {"confidence": self.confidence, "direction_confidence": self.direction_confidence}
        return {
            "source": [names[parent] for parent in parents],
            "target": [names[child] for child in children],
            "direction": np.where(self.reversible[self.dag], "reversible", "compelled").tolist(),
            **{name: values[self.dag].round(6).tolist() for name, values in numbers.items()},
        }


def arcs_of(learned: Learned, constraints: Constraints, resampled: Sequence[np.ndarray]) -> Arcs:
    """`resampled` has the DAG of each bootstrap resample."""
    dag, reversible = learned.graph, reversible_arrows(learned.graph, constraints)
    if not resampled:
        return Arcs(dag, learned.scores, reversible)
    votes = np.zeros(dag.shape)
    for other in resampled:
        either_way = reversible_arrows(other, constraints) / 2
        votes += other - either_way + either_way.T
    joined = votes + votes.T
    direction = np.divide(votes, joined, out=np.full(dag.shape, 0.5), where=joined > 0)
    return Arcs(dag, learned.scores, reversible, joined / len(resampled), direction)
