"""A job: checked settings, the function that runs them, and what identifies its results."""

import hashlib
import importlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from drsl_cli.datasets.loaders import data_digest
from drsl_cli.errors import UserError
from drsl_cli.jobs.context import JobContext
from drsl_cli.jobs.imports import lasting_imports
from drsl_cli.jobs.settings import OPERATIONAL, RunSettings
from drsl_cli.results import Cell
from drsl_cli.settings import parse

RESULTS_VERSION = 1
"""Raise it with any change that alters results or checkpoints, so that a resumed folder is computed again."""


@dataclass(frozen=True)
class Job:
    settings: RunSettings
    run: Callable[[Any, JobContext], list[Cell]]
    values: Mapping[str, Any]
    """The settings as plain values, with defaults filled in and spellings made uniform."""
    data_digest: str

    @property
    def model(self) -> str:
        return self.values["model"]["name"]

    @property
    def dataset(self) -> str:
        return self.settings.dataset.name

    @property
    def defining_values(self) -> dict[str, Any]:
        return {key: value for key, value in self.values.items() if key not in OPERATIONAL}

    @property
    def key(self) -> str:
        """Equal for jobs with the same settings."""
        return digest(self.defining_values)[:12]

    @property
    def fingerprint(self) -> str:
        """Equal for jobs with the same results."""
        return digest([self.defining_values, self.data_digest, RESULTS_VERSION])


def plan_job(values: Mapping[str, Any]) -> Job:
    """Check a composed config against the settings of the model that it names."""
    try:
        with lasting_imports():
            module = importlib.import_module(values["model"]["job"])
        settings_class, run = module.Settings, module.run
    except (KeyError, TypeError, ValueError, ImportError, AttributeError) as error:
        raise UserError(
            f"The model's job cannot be loaded ({type(error).__name__}: {error})",
            "Choose a model=NAME whose model.job names a module with Settings and run",
        ) from error
    settings = parse(settings_class, values)
    plain = TypeAdapter(settings_class).dump_python(settings, mode="json", by_alias=True, warnings=False)
    return Job(settings, run, plain, data_digest(settings.dataset))


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
