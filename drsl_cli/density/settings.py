"""Settings of the mixtures and the tests. The defaults are those of `recipe=minimax`."""

from typing import Annotated, Literal

from pydantic import Field

from drsl_cli.dro.settings import GameLength, GameRules
from drsl_cli.family import FamilyModel
from drsl_cli.settings import Count, Fraction, Number, OneOrMore, Positive, settings

Share = Annotated[Number, Field(ge=0, lt=1)]


@settings
class EMSettings:
    update: Literal["published", "exact"] = "exact"
    """`exact` is EM for the weighted likelihood; `published` is the update behind the paper's tables."""
    covariance_floor: Annotated[Number, Field(ge=1e-12)] = 1e-4


@settings
class MixMGSettings(FamilyModel):
    family = "mixmg"
    components: OneOrMore[Annotated[Count, Field(le=256)]] = (*range(1, 10),)
    mle_iterations: Count = 100
    baseline_floor: OneOrMore[Positive] = (0.01,)
    """The covariance floors that MLE+floor chooses from. An experiment tests that rival beside a guard."""


@settings
class MixMGRecipe:
    name: str = "minimax"
    game: GameRules = Field(default_factory=GameRules)
    em: EMSettings = Field(default_factory=EMSettings)
    iterations: Count = 10
    last_iterations: Count = 10
    annealing: Fraction = 0.5
    """The share of the rounds, at the end, over which the learning step shrinks to nothing."""


@settings
class GuardedGame(GameLength):
    """What the fits of all densities that play the game share."""

    guard: Share | None = None


@settings
class MixMGFit(GuardedGame):
    model: MixMGSettings
    recipe: MixMGRecipe
