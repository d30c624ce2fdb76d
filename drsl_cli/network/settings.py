"""The names and settings of the skeleton methods. Importing this loads neither torch nor numba."""

from dataclasses import field
from typing import Annotated, Literal

from pydantic import AfterValidator, AliasChoices, Field

from drsl_cli.errors import UserError
from drsl_cli.network.search.settings import AutoSettings, MMPCSettings
from drsl_cli.settings import Count, NonNegative, Positive, settings

_PUBLISHED_SKELETONS = ("Wass", "KL", "Reg", "MMPC", "GRaSP")
PUBLISHED_METHODS = (*_PUBLISHED_SKELETONS, *(f"{name}+HC" for name in _PUBLISHED_SKELETONS), "HC")
METHODS = (*PUBLISHED_METHODS, "Auto", "Auto+HC")

_Strength = Annotated[NonNegative, Field(le=1e9)]


def method_name(text: str) -> str:
    """A method's name as the tables spell it, from that name in any letter case."""
    for name in METHODS:
        if name.lower() == text.replace(" ", "").lower():
            return name
    raise UserError(f"There is no skeleton method '{text}'", f"Choose from {', '.join(METHODS)}")


def family(method: str) -> str:
    """`X` for both `X` and `X+HC`."""
    return method.removesuffix("+HC")


def is_directed(method: str) -> bool:
    return method.endswith("HC")


def is_thresholded(method: str) -> bool:
    """Whether the method's skeleton is the pairs whose score exceeds a threshold."""
    return family(method) in ("Wass", "KL", "Reg")


@settings
class WassRecipe:
    """How Adam and the inner search solve the Wasserstein problem. docs/skeleton.md describes each key."""

    name: str = "minimax"
    start: Literal["zero", "uniform"] = "zero"
    steps: Count = 500
    batch: Count | None = None
    rate: Annotated[Positive, Field(le=1000)] = 0.1
    decay: bool = True
    search: Literal["ascent", "greedy", "exact"] = "ascent"
    starts: Count | Literal["all"] = 10


@settings
class MethodSettings:
    epsilon: _Strength = 1.0
    lambda_: Annotated[
        _Strength, Field(validation_alias=AliasChoices("lambda", "lambda_"), serialization_alias="lambda")
    ] = 0.01
    threshold: NonNegative = 0.1
    recipe: WassRecipe = field(default_factory=WassRecipe)
    mmpc: MMPCSettings = field(default_factory=MMPCSettings)
    auto: AutoSettings = field(default_factory=AutoSettings)


@settings
class NetworkFit(MethodSettings):
    method: Annotated[str, AfterValidator(method_name)] = "Auto+HC"
    smoothing: Positive = 1.0
    """Imaginary rows spread over each row of each table."""
