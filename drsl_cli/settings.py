"""Settings are frozen dataclasses that check their values when they are built."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, dataclass_transform

import pydantic
from pydantic import BeforeValidator, Field

from drsl_cli.errors import UserError

T = TypeVar("T")


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Integer = Annotated[int, BeforeValidator(_not_boolean)]
Number = Annotated[float, BeforeValidator(_not_boolean)]
Count = Annotated[Integer, Field(ge=1)]
Natural = Annotated[Integer, Field(ge=0)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Fraction = Annotated[Number, Field(ge=0, le=1)]


def _listed(value: object) -> object:
    return (value,) if isinstance(value, str | int | float) else value


OneOrMore = Annotated[tuple[T, ...], BeforeValidator(_listed), Field(min_length=1)]


@dataclass_transform(frozen_default=True, kw_only_default=True)
def settings(cls: type[T]) -> type[T]:
    """Make `cls` a frozen, keyword-only dataclass that refuses unknown keys, NaN and infinities."""
    config = pydantic.ConfigDict(
        extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )
    return pydantic.dataclasses.dataclass(cls, frozen=True, kw_only=True, config=config)  # type: ignore[return-value]


def parse(cls: type[T], values: Mapping[str, Any]) -> T:
    """Build settings from nested plain values. The first bad one raises a UserError that names its key."""
    try:
        return cls(**values)
    except pydantic.ValidationError as error:
        raise refusal(error, values) from None


def refusal(error: pydantic.ValidationError, values: Mapping[str, Any], prefix: str = "") -> UserError:
    problem = error.errors()[0]
    if isinstance(own := problem.get("ctx", {}).get("error"), UserError):
        return own
    key = (prefix + _key_of(problem["loc"], values)).rstrip(".")
    if problem["type"] == "unexpected_keyword_argument":
        return UserError(f"There is no setting '{key}'", "Remove it, or check its spelling")
    reason = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    reason = reason.replace("a valid tuple", "a list, written as [a,b]")
    if isinstance(problem["input"], Mapping) or not key:
        return UserError(f"Bad settings: {key} {reason}".replace(":  ", ": "), "Change them")
    return UserError(f"Bad setting {key}={problem['input']}: {reason}", "Give another value")


def plain_values(cls: type[T], chosen: T) -> dict[str, Any]:
    """The inverse of `parse`, in JSON's types. A subclass's further settings are left out."""
    return pydantic.TypeAdapter(cls).dump_python(chosen, mode="json", by_alias=True, warnings=False)


def _key_of(location: tuple[int | str, ...], values: Any) -> str:
    """The dotted key as a user types it, without the names that pydantic adds for a union's branches."""
    parts = []
    for position, part in enumerate(location, start=1):
        if isinstance(values, Mapping) and (part in values or position == len(location)):
            parts.append(str(part))
            values = values.get(part)
    return ".".join(parts)
