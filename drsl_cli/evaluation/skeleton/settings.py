"""Settings of the skeleton experiments."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, ValidationInfo

from drsl_cli.network.settings import METHODS, PUBLISHED_METHODS, MethodSettings, method_name
from drsl_cli.settings import Count, Fraction, Natural, settings

Noise = Literal["none", "huber", "independent"]
NoiseStates = Literal["own", "new"]


def _method_names(value: object, others: ValidationInfo) -> tuple[str, ...]:
    """One name or several, each kept once. `all` stands for every method."""
    names, own = list[str](), others.data.get("learners", ())
    for text in map(str, value if isinstance(value, list | tuple) else [value]):
        names += [*METHODS, *own] if text.lower() == "all" else [method_name(text, own)]
    if not names:
        raise ValueError("should name at least one method")
    return tuple(dict.fromkeys(names))


@settings
class ExperimentSettings(MethodSettings):
    methods: Annotated[tuple[str, ...], BeforeValidator(_method_names)] = PUBLISHED_METHODS
    noise: Noise = "none"
    noise_level: Fraction = 0.2
    noise_states: NoiseStates | None = None
    """None leaves the choice to the dataset."""
    samples: Count = 1000
    repeats: Annotated[Natural, Field(le=100_000)] = 10
    control: bool = True
    """Whether each method also runs on shuffled columns."""
