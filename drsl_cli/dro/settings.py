"""Settings of the game. The defaults are those of `recipe=minimax`."""

from typing import Annotated, Literal

from pydantic import Field

from drsl_cli.settings import Count, NonNegative, Number, Positive, settings

Tolerance = Annotated[Number, Field(ge=1e-15, lt=1)]


@settings
class GameRules:
    """How a recipe plays the game."""

    max_weight: Annotated[Number, Field(gt=1)] | None = None
    """The adversary's temperature also rises until no weight exceeds this."""
    averaging: Annotated[Number, Field(gt=0, le=1)] | None = 0.01
    """Round t's response has a share of max(2 / (t + 3), this) in the weights. None gives it all."""
    selection: Literal["mean", "worst_case"] = "worst_case"
    """The validation log-likelihood that picks a robust model's candidate and round."""
    tolerance: Positive | None = 5e-3
    """A candidate stops once its value has stayed within this many nats for ten rounds. None plays on."""


@settings
class GameSettings:
    delta: NonNegative = 0.5
    rounds: Count = 150
    epsilon: Tolerance = 1e-5
    rules: GameRules = Field(default_factory=GameRules)
