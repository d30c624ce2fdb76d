"""What an extension must offer. Hydra builds each kind from a `_target_`, and docs/extending.md has examples.

Shapes: n rows, d columns. A leading `...` stands for the models that play side by side.
A matrix of edges is indexed `[parent, child]`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np

from drsl_cli.tables.table import Table

if TYPE_CHECKING:  # Applying a saved model needs no torch.
    from torch import Tensor


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """What an adversary sees."""

    log_likelihood: "Tensor"
    """float64 (..., n), finite, on the run's device."""
    probabilities: "Tensor"
    """Each row's probability under the empirical distribution. Equal rows may have been merged.

    The shape is (n,), or (..., n) under `trim`, which gives each model's worst rows a probability of 0.
    So take a mean as `(values * probabilities).sum(-1)`.
    """
    groups: "Tensor | None" = None
    """Integers (n,), if the rows' groups are known."""
    rows: "Tensor | None" = None
    """(n, d), standardised. None where there are only scores, as for Blend and in `worst_case`."""
    log_prob: "Callable[[Tensor], Tensor] | None" = None
    """The log-likelihoods (..., m) of other rows (..., m, d), if the model has gradients for its inputs."""


class Response(NamedTuple):
    """The worst distribution that an adversary has found."""

    weights: "Tensor"
    """(..., n). None is negative, and their mean under the rows' probabilities is 1."""
    rows: "Tensor | None" = None
    """(..., n, d), if it moves the rows."""


@runtime_checkable
class AmbiguitySet(Protocol):
    """The distributions near the rows' own that a model has to be ready for.

    One that needs the rows' groups says so in an attribute, `uses = "groups"`. An attribute `column` then
    names their column, in place of the dataset's own.

    One that moves the rows has the attribute `moves_rows = True`, and always gets `rows` and `log_prob`.
    Where there are only scores it is taken to give weights of 1, unless it has a method `without_moving`,
    which is called as `worst_case` is.
    """

    def worst_case(self, scored: ScoredRows, delta: float, /) -> Response:
        """The one, within the radius `delta` > 0, under which the mean log-likelihood is lowest."""


@runtime_checkable
class Density(Protocol):
    """A model of rows of numbers. `copy.deepcopy` must work on it.

    If it also has `state_dict` and `load_state_dict`, as a torch module does, a run saves it for `drsl test`.
    If it has `log_prob(rows)`, from a tensor (n, d) to a differentiable tensor (n,), its rows can be moved.
    """

    def fit(self, X: np.ndarray, /, *, sample_weight: np.ndarray) -> object:
        """Raise the weighted log-likelihood of the rows (n, d), from where the last call left off."""

    def score_samples(self, X: np.ndarray, /) -> np.ndarray:
        """The log-likelihood (n,) of each row."""


@runtime_checkable
class Corruption(Protocol):
    """A shift of the test rows' numbers. One with the attribute `changes = "labels"` gets labels' codes."""

    def __call__(
        self, rows: np.ndarray, rng: np.random.RandomState, /
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """Rows (m, d), from a copy of the standardised test rows (n, d); or those, and a count for each."""


class Partition(NamedTuple):
    """Positions in a table. No row may be in two parts."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    """Or else rows (n, d) from elsewhere, in the table's own columns and units."""
    order: np.ndarray | None = None
    """The training and validation rows together, if their order matters, as it does to a published run."""


@runtime_checkable
class Splitter(Protocol):
    """Which rows train, validate and test.

    One that needs the table's `groups` or `times` says so in an attribute: `uses = "groups"`, or `"times"`.
    An attribute `column` then names their column, in place of the dataset's own.
    """

    def __call__(self, table: Table, test_fraction: float, rng: np.random.RandomState, /) -> Partition: ...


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
