"""The contract of a structure learner. Shapes: n rows, d variables. A matrix is indexed `[parent, child]`."""

from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

import numpy as np


@dataclass(frozen=True, eq=False)
class StructureProblem:
    """What a learner sees. The arrays are its own to change, and the variables may come in any order."""

    codes: np.ndarray
    """Integers (n, d): in row i, the variable `names[j]` is in the state `states[j][codes[i, j]]`."""
    weights: np.ndarray
    """(n,): how many rows each stands for. They may be fractions, or 0."""
    names: tuple[str, ...]
    states: tuple[tuple[str, ...], ...]
    allowed: np.ndarray
    """Boolean (d, d): the arrows that may be drawn."""
    required: np.ndarray
    """Boolean (d, d): the arrows that must be. They are allowed, and make no cycle."""
    seed: int
    """For a generator of the learner's own, so that its answer does not depend on the threads."""


@runtime_checkable
class StructureLearner(Protocol):
    """Finds which variables depend directly on which.

    Each repeat of an experiment builds its own, so threads share none. `learn` may be called several times.
    Gaps are filled with guesses before it sees the rows. With an attribute `takes_gaps = True` they are not,
    and have the code -1.
    """

    @property
    def gives(self) -> Literal["scores", "skeleton", "dag"]:
        """What the matrix from `learn` means. A class attribute will do.

        "scores": a pair is an edge if either of its two entries exceeds a threshold. That is the oracle's,
            or else the learner's attribute `threshold`, or else the setting of that name.
        "skeleton": a pair is an edge if either entry is above 0.
        "dag": each entry above 0 is an arrow, and they make no cycle.
        """

    def learn(self, problem: StructureProblem, /) -> np.ndarray:
        """A matrix (d, d) of booleans or finite numbers, none negative, larger for a stronger edge.

        drsl then removes the edges that are not allowed, and adds those that are required.
        """
