"""From an estimator's parameters to the settings that the jobs use."""

from collections.abc import Mapping
from importlib import resources
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from omegaconf import OmegaConf
from sklearn.utils import check_random_state

from drsl_cli.errors import UserError
from drsl_cli.settings import parse

T = TypeVar("T")

Recipe = str | Mapping[str, Any]
"""A recipe's name, or changes to one, such as `{"name": "paper", "iterations": 5}`."""
RandomState = int | np.random.RandomState | None

DEFAULT_RECIPE = "minimax"


def read_recipe(cls: type[T], model: str, recipe: Recipe) -> T:
    """The recipe from the file that the command line reads."""
    changes = plain(recipe) if isinstance(recipe, Mapping) else {"name": recipe}
    name = changes.get("name", DEFAULT_RECIPE)
    folders = {
        entry.name: entry
        for entry in (resources.files("drsl_cli.conf") / "recipe").iterdir()
        if entry.is_dir()
    }
    if name not in list(folders):
        raise UserError(f"There is no recipe '{name}'", f"Choose one of {', '.join(sorted(folders))}")
    stored = OmegaConf.create((folders[name] / f"{model}.yaml").read_text(encoding="utf-8"))
    return parse(cls, plain(OmegaConf.merge(stored, changes)))


def seed_from(random_state: RandomState) -> int:
    """An integer is the seed itself, as `seed=` is on the command line."""
    generator = check_random_state(random_state)
    return int(random_state if isinstance(random_state, Integral) else generator.randint(2**31 - 1))


def plain(value: Any) -> Any:
    """The value in Python's own types, as YAML and JSON hold them. A parameter grid may give numpy's."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return np.asarray(value).tolist()


def one_or_more(value: Any) -> list[Any]:
    return np.atleast_1d(value).tolist()
