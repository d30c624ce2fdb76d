"""Building the part that a block of settings names with `_target_`, whether it is drsl's or a user's."""

import copy
from collections.abc import Mapping
from functools import partial
from importlib import resources
from importlib.resources.abc import Traversable
from typing import Any, cast

import pydantic

from drsl_cli.errors import UserError
from drsl_cli.settings import refusal

Target = dict[str, Any]
"""A `_target_` and its arguments, as plain values."""

_LABELS = ("name", "job")
"""These keys of a block are the runner's, and are no arguments."""


def build(key: str, values: Mapping[str, Any], contract: Any = None) -> Any:
    """A new object for the block under the setting `key`, checked against a Protocol if one is given."""
    from hydra.utils import instantiate  # Late: applying a saved model needs no Hydra.

    if not values.get("_target_"):
        raise UserError(f"{key} names no class", f"Give one with {key}._target_=MODULE.CLASS")
    arguments = {name: value for name, value in values.items() if name not in _LABELS}
    # Only nested parts need Hydra, which is slow, and would take a `${` in a name for an interpolation.
    others = {name: value for name, value in arguments.items() if name[0] == "_" or "_target_" in repr(value)}
    plain = {name: copy.deepcopy(value) for name, value in arguments.items() if name not in others}
    try:
        part = partial(instantiate(others, _convert_="all", _partial_=True), **plain)
        part = part if arguments.get("_partial_") else part()
    except Exception as error:
        raise _unbuilt(key, arguments, error) from None
    if contract is not None:
        require(key, values, part, contract)
    return part


def require(key: str, values: Mapping[str, Any], part: object, contract: Any) -> None:
    """Refuse a part that does not meet its Protocol."""
    if not isinstance(part, contract):
        methods = [name for name in vars(contract) if name == "__call__" or not name.startswith("_")]
        lacking = " and ".join(name for name in methods if not hasattr(part, name))
        raise UserError(
            f"{key}._target_={values['_target_']} gives an object that lacks {lacking}",
            f"Write it as drsl_cli.contracts.{contract.__name__} describes",
        )


def is_outside(values: Mapping[str, Any]) -> bool:
    return not str(values.get("_target_")).startswith("drsl_cli.")


def truly_named(group: str, values: Target) -> Target:
    """A user's class is called custom, where it has replaced that of one of drsl's own choices."""
    return (
        values | {"name": "custom"}
        if is_outside(values) and _packaged(f"{group}/{values.get('name')}").is_file()
        else values
    )


def over_packaged(name: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """The values, laid over those of a file in conf/, if there is one."""
    from omegaconf import OmegaConf

    if not (file := _packaged(name)).is_file():
        return dict(values)
    merged = OmegaConf.merge(OmegaConf.create(file.read_text(encoding="utf-8")), values)
    return cast(dict[str, Any], OmegaConf.to_container(merged))


def _packaged(name: str) -> Traversable:
    return resources.files("drsl_cli.conf") / f"{name}.yaml"


def target_of(cls: type, **arguments: Any) -> Target:
    return {"_target_": f"{cls.__module__}.{cls.__qualname__}", **arguments}


def _unbuilt(key: str, arguments: Mapping[str, Any], error: BaseException) -> UserError:
    from hydra.errors import InstantiationException

    cause = (error.__cause__ or error) if isinstance(error, InstantiationException) else error
    if isinstance(cause, UserError):
        return cause
    if isinstance(cause, pydantic.ValidationError):
        return refusal(cause, arguments, f"{key}.")
    remedy = f"Check the arguments under {key}; a plain function also needs +{key}._partial_=true"
    if isinstance(cause, ImportError):
        cause, remedy = cause.__cause__ or cause, "Check the name, and put its module's folder on PYTHONPATH"
    reason = f"{type(cause).__name__}: {cause}".strip().partition("\n")[0]
    return UserError(f"{key}._target_={arguments['_target_']} cannot be built ({reason})", remedy)
