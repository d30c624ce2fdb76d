"""Settings of the game. The defaults are those of `recipe=minimax`."""

from dataclasses import fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, PlainSerializer

from drsl_cli.contracts import AmbiguitySet
from drsl_cli.errors import UserError
from drsl_cli.parts import Target, build, target_of
from drsl_cli.settings import Count, NonNegative, Number, Positive, settings

if TYPE_CHECKING:
    from drsl_cli.dro.adversary import Adversary

Tolerance = Annotated[Number, Field(ge=1e-15, lt=1)]

_OBJECT = "object"


def block_of(ambiguity: AmbiguitySet) -> Target:
    """The settings of a set that is built already. Only its class is recorded."""
    return {"name": "custom", **target_of(type(ambiguity)), _OBJECT: ambiguity}


def _recorded(block: Target) -> Target:
    return {key: value for key, value in block.items() if not isinstance(value, AmbiguitySet)}


@settings
class GameRules:
    """How a recipe plays the game."""

    max_weight: Annotated[Number, Field(gt=1)] | None = None
    """The adversary's temperature also rises until no weight exceeds this."""
    averaging: Annotated[Number, Field(gt=0, le=1)] | None = 0.01
    """Round t's response makes up max(2 / (t + 3), this) of the average. None keeps only the last."""
    selection: Literal["mean", "worst_case"] = "worst_case"
    """The validation log-likelihood that picks a robust model's candidate and round."""
    tolerance: Positive | None = 5e-3
    """A candidate stops once its value has stayed within this many nats for ten rounds. None plays on."""


@settings
class AdversarySettings:
    delta: NonNegative = 0.5
    ambiguity: Annotated[Target, PlainSerializer(_recorded)] = Field(
        default_factory=lambda: {"name": "kl", "_target_": "drsl_cli.dro.ambiguity.kl.KL"}
    )
    trim: Annotated[Number, Field(ge=0, lt=0.5)] = 0.0
    """The fraction of the rows, the worst, that is set aside before the adversary answers."""

    def adversary(self, epsilon: float = 1e-5, max_weight: float | None = None) -> "Adversary":
        """The tolerance and the cap are the paper's settings of a KL ball. Other sets have neither."""
        from drsl_cli.dro.adversary import Adversary  # Late, since they load torch.
        from drsl_cli.dro.ambiguity.kl import KL

        if not isinstance(ambiguity := self.ambiguity.get(_OBJECT), AmbiguitySet):
            ambiguity = build("ambiguity", self.ambiguity, AmbiguitySet)
        if isinstance(ambiguity, KL):
            if overruled := self.ambiguity.keys() & {"epsilon", "max_weight"}:
                raise UserError(
                    f"There is no setting 'ambiguity.{min(overruled)}'",
                    "Use epsilon or recipe.game.max_weight",
                )
            ambiguity = replace(ambiguity, epsilon=epsilon, max_weight=max_weight)
        return Adversary(ambiguity, self.delta, self.trim)


@settings
class GameLength(AdversarySettings):
    rounds: Count = 150
    epsilon: Tolerance = 1e-5

    def game(self, rules: GameRules) -> "GameSettings":
        return GameSettings(
            rules=rules, **{field.name: getattr(self, field.name) for field in fields(GameLength)}
        )


@settings
class GameSettings(GameLength):
    rules: GameRules = Field(default_factory=GameRules)

    @cached_property
    def opponent(self) -> "Adversary":
        """The one that answers the learner."""
        return self.adversary(self.epsilon, self.rules.max_weight)

    @cached_property
    def referee(self) -> "Adversary":
        """The one that values a model. It has no cap on the weights, so that recipes can be compared."""
        return self.adversary(self.epsilon)
