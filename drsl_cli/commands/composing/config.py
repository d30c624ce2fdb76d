"""Composing the YAML files of conf/ with Hydra, whose errors become one-line messages."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast

import hydra
from hydra.core.config_loader import ConfigLoader
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from drsl_cli.commands.composing.names import restore_names
from drsl_cli.commands.composing.overrides import holds_names, key_of, protect
from drsl_cli.errors import UserError
from drsl_cli.results import flatten

_PLUGIN_EXTRAS = {
    "launcher/joblib": "joblib",
    "launcher/submitit_local": "slurm",
    "launcher/submitit_slurm": "slurm",
    "sweeper/optuna": "optuna",
}
_NOT_SETTINGS = ("hydra", "experiment")
"""Blocks that steer the command, and that no job sees."""
_STEERING = ("hydra.searchpath", "hydra/launcher", "hydra/sweeper")
"""Like the choice from a group, these decide which settings exist."""
_NETWORK_READING = ("dataset.bins", "dataset.blanks")
"""Settings of dataset=file that only model=skeleton uses."""


@contextmanager
def hydra_session() -> Iterator[ConfigLoader]:
    """The block within which `compose` and the launchers work."""
    with hydra.initialize_config_module("drsl_cli.conf", job_name="drsl", version_base="1.3"):
        yield GlobalHydra.instance().config_loader()


def compose(overrides: Sequence[str]) -> DictConfig:
    """The config, with its `hydra` block, for overrides that are already in Hydra's grammar."""
    try:
        return hydra.compose("config", list(overrides), return_hydra_config=True)
    except MissingConfigException as error:
        raise _unknown_option(error) from None
    except (HydraException, OmegaConfBaseException, YAMLError, ValueError) as error:
        unknown = re.match(r"Could not override '(.+?)'", str(error))
        raise (_unknown_key(unknown[1], overrides) if unknown else _unreadable(error)) from None


def select(config: DictConfig, key: str) -> Any:
    """What stands under a dotted key, as plain values with every interpolation filled in."""
    try:
        value = OmegaConf.select(config, key, throw_on_missing=True)
        if OmegaConf.is_config(value):
            return OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise UserError(f"Bad setting {key}: {_first_line(error)}", "Give it a value") from None
    return value


def uses_plugin(config: DictConfig, kind: str) -> bool:
    """Whether the "launcher" or the "sweeper" is another than Hydra's basic one."""
    return str(select(config, f"hydra.{kind}._target_")).startswith("hydra_plugins.")


def job_values(config: DictConfig) -> dict[str, Any]:
    keys = [key for key in map(str, config) if key not in _NOT_SETTINGS]
    return {key: _with_names(key, select(config, key)) for key in keys}


def _with_names(key: str, value: Any) -> Any:
    if holds_names(key):
        return restore_names(value)
    if isinstance(value, dict):
        return {name: _with_names(f"{key}.{name}", inner) for name, inner in value.items()}
    return value


def compose_values(overrides: Sequence[str]) -> dict[str, Any]:
    """The settings of one job, for overrides as a user types them."""
    with hydra_session():
        return job_values(compose([protect(override) for override in overrides]))


def options(group: str) -> list[str]:
    """The names that a config group, such as `dataset`, offers."""
    with hydra_session() as loader:
        return loader.get_group_options(group)


def _unknown_option(error: MissingConfigException) -> UserError:
    group, _, name = (error.missing_cfg_file or "").partition("/")
    if group == "hydra" and (extra := _PLUGIN_EXTRAS.get(name)):
        kind, _, plugin = name.partition("/")
        return UserError(
            f"The {kind} '{plugin}' is not installed",
            f"Run pip install '.[{extra}]' in drsl's source folder, or use hydra/{kind}=basic",
        )
    if group == "dataset" and re.search(r"[./]", name):
        return UserError(f"There is no dataset '{name}'", "For a file, use dataset=file dataset.path=FILE")
    if not error.options:
        return _unreadable(error)
    group, _, name = (error.missing_cfg_file or "").rpartition("/")
    return UserError(f"There is no {group} '{name}'", f"Choose one of {', '.join(error.options)}")


def _unknown_key(key: str, overrides: Sequence[str]) -> UserError:
    if key == "dataset.path":
        return UserError("Only dataset=file takes a dataset.path", "Add dataset=file, or use 'drsl fit FILE'")
    groups = GlobalHydra.instance().config_loader().list_groups("")
    config = compose([line for line in overrides if key_of(line) in (*groups, *_STEERING)])
    values = flatten(cast(dict[str, Any], OmegaConf.to_container(config)))
    typed = {key_of(line): line.partition("=")[2] for line in overrides}
    target = _target_over(key, values | typed)
    if target is not None and not target.startswith(("drsl_cli.", "hydra.", "hydra_plugins.")):
        return UserError(f"There is no setting '{key}' yet", f"Add it with a plus sign, as in +{key}=VALUE")
    known = [*values, *groups, "hydra/launcher", "hydra/sweeper"]
    similar = [name for name in known if name.endswith(f".{key}") and not name.startswith("hydra.")]
    similar += difflib.get_close_matches(key, known, n=1, cutoff=0.75)
    choices = config.hydra.runtime.choices
    if foreign := _of_other_models(key, choices.model, overrides):
        return foreign
    return UserError(
        f"There is no setting '{key}' for model={choices.model} dataset={choices.dataset}",
        f"The nearest is '{similar[0]}'" if similar else "Remove it; '--cfg job' lists the settings",
    )


def refuse_foreign_settings(config: DictConfig, overrides: Sequence[str]) -> None:
    """Hydra gives any model a recipe, or a key with a plus sign. A user's own model may take either."""
    if not str(OmegaConf.select(config, "model.job")).startswith("drsl_cli."):
        return
    values = flatten(cast(dict[str, Any], OmegaConf.to_container(config)))
    added = [key_of(line) for line in overrides if line.startswith("+") and "hydra" not in key_of(line)]
    # A part checks its own arguments, so the model need only have the block that holds it.
    keys = [key if _target_over(key, values) is None else key.partition(".")[0] for key in added]
    if "recipe" in map(key_of, overrides) and list(config.get("recipe") or ()) == ["name"]:
        keys.append("recipe")  # The model has no file in that recipe's folder.
    for key in keys:
        if foreign := _of_other_models(key, config.hydra.runtime.choices.model, overrides):
            raise foreign


def _target_over(key: str, values: Mapping[str, Any]) -> str | None:
    """The `_target_` of the innermost part that holds a key, among flattened values."""
    while key := key.rpartition(".")[0]:
        if f"{key}._target_" in values:
            return str(values[f"{key}._target_"])
    return None


def _of_other_models(key: str, chosen: str, overrides: Sequence[str]) -> UserError | None:
    """The refusal of a setting that the chosen model lacks, if other models have it."""
    search = [line for line in overrides if key_of(line) == "hydra.searchpath"]

    def has_it(model: str) -> bool:
        if key in _NETWORK_READING:
            return model == "skeleton"
        values: Any = OmegaConf.to_container(hydra.compose("config", [*search, f"model={model}"]))
        for name in key.split("."):
            if not isinstance(values, dict) or name not in values:
                return False
            values = values[name]
        return not key.startswith("dataset.")

    models = GlobalHydra.instance().config_loader().get_group_options("model")
    if has_it(chosen) or not (owners := [f"model={model}" for model in models if has_it(model)]):
        return None
    return UserError(
        f"model={chosen} has no setting '{key}', which belongs to {' and '.join(owners)}",
        f"Set {' or '.join(owners)}, or remove it",
    )


def _unreadable(error: BaseException) -> UserError:
    causes = ": ".join(_first_line(part) for part in (error, error.__cause__) if part and str(part))
    return UserError(f"Bad configuration: {causes}", "Correct it; '--cfg job' lists the settings")


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]
