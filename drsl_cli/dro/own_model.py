"""The game for any model that meets the `Density` contract."""

import copy
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from drsl_cli.contracts import Density
from drsl_cli.dro.game import Outcome, play
from drsl_cli.dro.moving import LogProb
from drsl_cli.dro.protocols import Member, Sample
from drsl_cli.dro.settings import GameSettings
from drsl_cli.dro.trimming import central_weights, weighted_counts
from drsl_cli.errors import UserError
from drsl_cli.monitor import UNMONITORED, Monitor, NoCheckpoints

ModelT = TypeVar("ModelT", bound=Density)

_ARRAY = "array:"


@dataclass(frozen=True, eq=False)
class OwnModel(Generic[ModelT]):
    """A user's model, as the game, the guard and the tests call one."""

    model: ModelT

    def log_prob(self, rows: Tensor) -> Tensor:
        scores = torch.as_tensor(self.model.score_samples(_array(rows))).detach().to(rows, copy=True)
        if scores.shape != (len(rows),):
            raise UserError(
                f"score_samples gave the shape {tuple(scores.shape)} for {len(rows)} rows",
                "Make it return one log-likelihood for each row",
            )
        return scores

    @property
    def differentiable_log_prob(self) -> LogProb | None:
        return self._own_log_prob if callable(getattr(self.model, "log_prob", None)) else None

    def _own_log_prob(self, rows: Tensor) -> Tensor:
        model: Any = self.model
        # A torch module needs the rows in its own precision, and on its own device.
        like = next(model.parameters(), rows) if isinstance(model, torch.nn.Module) else rows
        scores = model.log_prob(rows.to(like))
        is_valid = isinstance(scores, Tensor) and scores.shape == (len(rows),)
        if not is_valid or (rows.requires_grad and not scores.requires_grad):
            raise UserError(
                f"{type(model).__name__}.log_prob gave no differentiable tensor of the shape ({len(rows)},)",
                "Make it return one log-likelihood for each row, computed with torch and not detached",
            )
        return scores.to(rows)

    def tensors(self) -> dict[str, Tensor]:
        """Its `state_dict`, with a mark on the name of each entry that is no tensor."""
        model: Any = self.model
        return {
            name if isinstance(value, Tensor) else _ARRAY + name: torch.as_tensor(value).detach()
            for name, value in model.state_dict().items()
        }

    def load(self, tensors: Mapping[str, Tensor]) -> None:
        model: Any = self.model
        model.load_state_dict(
            {
                name.removeprefix(_ARRAY): _array(value) if name.startswith(_ARRAY) else value
                for name, value in tensors.items()
            }
        )

    def clone(self) -> Self:
        return copy.deepcopy(self)


def play_own(
    model: ModelT,
    train: Sample,
    validation: Sample,
    game: GameSettings,
    monitor: Monitor = UNMONITORED,
    robust: Sequence[bool] = (True, False),
    *,
    fit_first: bool = False,
) -> Outcome[OwnModel[ModelT]]:
    """Copies of the model play side by side, as DRSL and as MLE. They cannot be checkpointed.

    With `fit_first` they start from a plain fit, so that every round of DRSL has met the adversary.
    """
    start = OwnModel(model)
    if start.differentiable_log_prob is None:
        game.referee.require_fixed_rows(type(model).__name__)
    game.referee.require_groups(train.groups)
    first = central_weights(train, game.trim) if game.trim else None
    monitor = replace(monitor, checkpoints=NoCheckpoints())
    fit_first &= (
        first is None
    )  # Under trim the first round is on the central rows, and no fit may precede it.
    if fit_first:
        start, plain = start.clone(), train.rows.new_ones(len(train.rows))
        start.model.fit(_array(train.rows), sample_weight=_array(weighted_counts(train, plain)))
    return play(
        _Learner(start, train, robust),
        train,
        validation,
        game,
        monitor,
        stage="DRSL and MLE",
        adversary_first=fit_first,
        first_weights=first,
    )


class _Learner(Generic[ModelT]):
    """A `Learner` whose state is the models themselves."""

    def __init__(self, start: OwnModel[ModelT], train: Sample, robust: Sequence[bool]) -> None:
        self.members = [Member(type(start.model).__name__, own) for own in robust]
        self._models, self._train = [start.clone() for _ in robust], train

    def train_log_likelihood(self) -> Tensor:
        return self.log_likelihood(self._train.rows)

    def log_likelihood(self, rows: Tensor) -> Tensor:
        return torch.stack([model.log_prob(rows) for model in self._models])

    @property
    def differentiable_log_prob(self) -> LogProb | None:
        log_probs = [own for model in self._models if (own := model.differentiable_log_prob)]
        if not log_probs:
            return None
        return lambda rows: torch.stack([own(part) for own, part in zip(log_probs, rows, strict=True)])

    def learn(self, weights: Tensor, round_number: int, rounds: int, rows: Tensor | None = None) -> None:
        rows = self._train.rows.expand(len(weights), -1, -1) if rows is None else rows
        counts = 1 if self._train.counts is None else self._train.counts
        # Each copy gets the same random numbers. MLE comes last, so that its stream owes nothing to DRSL.
        states = random.getstate(), np.random.get_state(), torch.get_rng_state()
        for own, own_rows, row_weights in zip(self._models, rows, weights * counts, strict=True):
            random.setstate(states[0])
            np.random.set_state(states[1])
            torch.set_rng_state(states[2])
            own.model.fit(_array(own_rows), sample_weight=_array(row_weights))

    def state(self) -> dict[str, Any]:
        return {str(member): model for member, model in enumerate(self._models)}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._models = [model.clone() for model in state.values()]

    def export(self, member: int) -> OwnModel[ModelT]:
        return self._models[member].clone()


def _array(values: Tensor) -> np.ndarray:
    """A copy, which the model may change."""
    return values.cpu().numpy().copy()
