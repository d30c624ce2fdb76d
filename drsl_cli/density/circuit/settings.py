"""The circuit's settings."""

from typing import Annotated

from pydantic import Field

from drsl_cli.dro.settings import GameLength, GameRules
from drsl_cli.family import FamilyModel
from drsl_cli.settings import Count, Natural, NonNegative, Number, OneOrMore, settings

Chance = Annotated[Number, Field(ge=0, lt=1)]


@settings
class CircuitSettings(FamilyModel):
    family = "circuit"
    states: OneOrMore[Annotated[Count, Field(le=256)]] = (1, 2, 4, 8, 16, 32, 64)
    """The sizes of a hidden variable that the validation rows choose from."""
    trees: Annotated[Count, Field(le=64)] | None = None
    """So many hidden trees are averaged. None takes the more, the cheaper each one is."""
    channel: Chance = 0.01
    """The probability that a measurement is junk."""
    label_channel: Chance = 0.001
    """That of a label, or of a number with few values."""
    bins: Annotated[Count, Field(ge=2, le=1024)] | None = None
    """For each number. None chooses it from the number of rows."""
    smoothing: Annotated[Natural, Field(le=100)] = 4
    """How often neighbouring bins trade counts."""
    prior: Annotated[NonNegative, Field(le=1e6)] = 1.0
    """The imaginary rows that each hidden state has seen."""


@settings
class CircuitRecipe:
    name: str = "minimax"
    game: GameRules = Field(default_factory=GameRules)
    new_trees: Natural = 2
    """How often the robust circuit learns its trees again, from the adversary's weights."""


@settings
class CircuitFit(GameLength):
    rounds: Count = 12
    model: CircuitSettings = Field(default_factory=CircuitSettings)
    recipe: CircuitRecipe = Field(default_factory=CircuitRecipe)
