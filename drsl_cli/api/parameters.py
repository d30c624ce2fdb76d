"""Between an estimator's parameters and the settings of its family."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, reduce
from importlib import resources
from importlib.resources.abc import Traversable
from numbers import Integral
from operator import getitem
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import yaml
from sklearn.utils import check_random_state

from drsl_cli.contracts import AmbiguitySet
from drsl_cli.dro.settings import block_of
from drsl_cli.errors import UserError
from drsl_cli.parts import Target, over_packaged
from drsl_cli.results import flatten
from drsl_cli.settings import parse

T = TypeVar("T")

Recipe = str | Mapping[str, Any]
"""A recipe's name, or changes to one, such as `{"name": "paper", "iterations": 5}`."""
Ambiguity = str | Mapping[str, Any] | AmbiguitySet
"""A set's name, or that with its settings, such as `{"name": "both", "kl": 0.2}`, or a set of one's own."""
RandomState = int | np.random.RandomState | None

DEFAULT_RECIPE = "minimax"
DEFAULT_AMBIGUITY = "kl"
ADVERSARY = {name: name for name in ("delta", "ambiguity", "trim")}
"""The parameters of every estimator that has an adversary, by their settings' keys."""


def settings_from(cls: type[T], keys: Mapping[str, str], parameters: Mapping[str, Any], recipes: str) -> T:
    """`keys` names the parameter for each dotted key. `recipes` is the model's name in conf/recipe."""
    values: dict[str, Any] = {"recipe": recipe_values(recipes, parameters["recipe"])} if recipes else {}
    for key, name in keys.items():
        *parents, last = key.split(".")
        reduce(lambda level, part: level.setdefault(part, {}), parents, values)[last] = plain(
            parameters[name]
        )
    if "ambiguity" in keys:
        values["ambiguity"] = ambiguity_values(parameters["ambiguity"])
    return parse(cls, values)


def parameters_from(values: Mapping[str, Any], keys: Mapping[str, str], recipes: str) -> dict[str, Any]:
    """The inverse of `settings_from`, for the settings that `values` holds."""
    parameters: dict[str, Any] = {}
    for key, name in keys.items():
        with suppress(KeyError, TypeError):
            parameters[name] = reduce(getitem, key.split("."), values)
    if recipes and (recipe := values.get("recipe")):
        name = recipe["name"]
        is_named = (
            name in _recipe_folders()
            and flatten(recipe_values(recipes, name)).items() <= flatten(recipe).items()
        )
        parameters["recipe"] = name if is_named else recipe
    for name, block in _built_in_sets().items():
        if parameters.get("ambiguity") == block:
            parameters["ambiguity"] = name
    return parameters


def ambiguity_values(ambiguity: Ambiguity) -> Target:
    """The set's block of settings.

    A loaded estimator's parameters come from a file. So no `_target_` in them is ever built, but drsl's own.
    """
    if isinstance(ambiguity, AmbiguitySet) and not isinstance(ambiguity, type):
        return block_of(ambiguity)
    changes = plain(ambiguity) if isinstance(ambiguity, Mapping) else {"name": ambiguity}
    known, name = _built_in_sets(), changes.get("name")
    block = known.get(name, {}) if isinstance(name, str) else {}
    if changes.get("_target_") not in (None, block.get("_target_")):
        raise UserError(
            f"ambiguity names the class {changes['_target_']}, and the API imports no class by its name",
            "Build the set yourself, and pass the object as ambiguity",
        )
    if not block:
        raise UserError(
            f"Bad setting ambiguity={ambiguity}",
            f"Give one of {', '.join(known)}, a dict with such a name, or an object with a worst_case method",
        )
    for key, value in changes.items():
        if key not in block:
            raise UserError(f"The ambiguity set {name} has no setting '{key}'", "Check its spelling")
        if isinstance(value, dict | list):
            raise UserError(f"Bad setting ambiguity.{key}={value}", "Give a single value")
    return block | changes


@cache
def _built_in_sets() -> dict[str, Target]:
    """From the files that the command line reads."""
    files = sorted((resources.files("drsl_cli.conf") / "ambiguity").iterdir(), key=lambda file: file.name)
    blocks = (yaml.safe_load(file.read_bytes()) for file in files if file.name.endswith(".yaml"))
    return {block["name"]: block for block in blocks if block["_target_"]}


def recipe_values(model: str, recipe: Recipe) -> dict[str, Any]:
    """The recipe from the file that the command line reads."""
    changes = plain(recipe) if isinstance(recipe, Mapping) else {"name": recipe}
    name, folders = changes.get("name", DEFAULT_RECIPE), _recipe_folders()
    if name not in list(folders):
        raise UserError(f"There is no recipe '{name}'", f"Choose one of {', '.join(sorted(folders))}")
    return over_packaged(f"recipe/{name}/{model}", changes)


def _recipe_folders() -> dict[str, Traversable]:
    return {
        entry.name: entry
        for entry in (resources.files("drsl_cli.conf") / "recipe").iterdir()
        if entry.is_dir()
    }


@contextmanager
def in_parameter_names(keys: Mapping[str, str]) -> Iterator[None]:
    """Word a refusal with the parameters that the caller typed, in place of the settings' keys."""
    # A key with no dot may be an ordinary word, so it counts only where it is given a value.
    key = "|".join(re.escape(key) + (r"\b" if "." in key else "(?==)") for key in keys)

    def reworded(text: str) -> str:
        return re.sub(rf"(?<![\w.'])(?:{key})", lambda match: keys[match[0]], text)

    try:
        yield
    except UserError as error:
        raise UserError(reworded(error.cause), reworded(error.remedy)).with_traceback(
            error.__traceback__
        ) from None


def seed_from(random_state: RandomState) -> int:
    """An integer is the seed itself, as `seed=` is on the command line."""
    generator = check_random_state(random_state)
    return int(random_state if isinstance(random_state, Integral) else generator.randint(2**31 - 1))


def plain(value: Any) -> Any:
    """The value in Python's own types, as YAML and JSON hold them. A parameter grid may give numpy's."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range | np.ndarray | pd.Series | pd.Index):
        return [plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value
