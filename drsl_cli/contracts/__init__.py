"""What an extension must offer. Hydra builds each kind from a `_target_`, and docs/extending.md has examples.

Shapes: n rows, d columns. A leading `...` stands for the models that play side by side.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

import numpy as np

from drsl_cli.contracts.structure import StructureLearner as StructureLearner
from drsl_cli.contracts.structure import StructureProblem as StructureProblem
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
    """A shift of the test rows."""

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
