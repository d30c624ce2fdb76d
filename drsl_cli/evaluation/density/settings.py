"""Settings of the tests that a density takes."""

from collections.abc import Mapping

from pydantic import Field

from drsl_cli.contracts import Corruption
from drsl_cli.density.settings import Share
from drsl_cli.errors import UserError
from drsl_cli.parts import Target, build
from drsl_cli.settings import Fraction, Natural, NonNegative, Positive, settings

NEIGHBOUR_METRICS = ("worst_nb", "average_nb")
_OTHER_METRICS = (
    "original",
    "worst_case",
    "validation",
    "validation_worst_case",
    "moved",
    "moved_bound",
    "unshifted",
    *NEIGHBOUR_METRICS,
)


@settings
class DensityTests:
    name: str = "paper"
    delta: NonNegative = 0.5
    """The radius of the worst cases. It is apart from the game's, so that all models meet one adversary."""
    noise: NonNegative = 0.2
    jitter_fraction: Fraction = 0.25
    neighbour_width: Positive = 0.2
    """Half the side of the cube around each test row."""
    neighbours: Natural = 500
    moved: NonNegative | None = None
    """The radius of the attack on the test rows, in standard deviations. None leaves it out."""
    unshifted: Share = 0.0
    """The fraction of the training rows that is kept back, to show a method's cost where nothing shifts."""
    shifted: bool = False
    """Whether the `shifts` are taken without a guard too."""
    corruptions: dict[str, Target] = Field(default_factory=dict)
    shifts: dict[str, Target] = Field(default_factory=dict)
    extra: dict[str, Target] = Field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in self.extra:
            if not name.isidentifier() or name in (*_OTHER_METRICS, *self.corruptions, *self.shifts):
                raise UserError(
                    f"tests.extra.{name} cannot be the name of a metric",
                    "Choose one that no other test has, of letters, digits and underscores",
                )
        self.all_built()

    def all_built(self) -> Mapping[str, Corruption]:
        return {**self.built("corruptions"), **self.built("shifts"), **self.built("extra")}

    def built(self, block: str) -> Mapping[str, Corruption]:
        parts = getattr(self, block)
        return {name: build(f"tests.{block}.{name}", values, Corruption) for name, values in parts.items()}
