"""A structure learner of your own: here, mutual information with the data processing inequality (ARACNE).

    PYTHONPATH=examples drsl run model=skeleton +learners.Mine._target_=own_learner.MutualInformation \\
        +learners.Mine.tolerance=0.1 'methods=[Mine,Mine+HC,MMPC]'
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.stats import entropy

from drsl_cli.contracts import StructureProblem


@dataclass
class MutualInformation:
    threshold: float = 0.01
    """In nats. drsl uses it where there is no true graph to choose one by."""
    tolerance: float = 0.0
    """The weakest edge of a triangle goes if it is weaker than the other two by more than this fraction."""

    gives = "scores"

    def learn(self, problem: StructureProblem) -> np.ndarray:
        scores = np.zeros(problem.allowed.shape)
        for i, j in combinations(range(len(problem.names)), 2):
            joint = np.zeros((len(problem.states[i]), len(problem.states[j])))
            np.add.at(joint, (problem.codes[:, i], problem.codes[:, j]), problem.weights)
            information = entropy(joint.sum(axis=0)) + entropy(joint.sum(axis=1)) - entropy(joint.ravel())
            scores[i, j] = scores[j, i] = max(information, 0)
        # For each pair, the strongest path through one other variable.
        detours = np.array([np.minimum(row, scores).max(axis=1) for row in scores])
        return np.where(scores < (1 - self.tolerance) * detours, 0, scores)
