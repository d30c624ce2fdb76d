"""A job: checked settings, the function that runs them, and what identifies its results."""

import hashlib
import importlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from pydantic import TypeAdapter

from drsl_cli.datasets.loaders import data_digest
from drsl_cli.errors import UserError
from drsl_cli.jobs.context import JobContext
from drsl_cli.jobs.folders.corrections import corrections_since, results_version
from drsl_cli.jobs.folders.record import Record
from drsl_cli.jobs.identity import FIRST_SETTINGS, defining, differences, identifying
from drsl_cli.jobs.imports import lasting_imports
from drsl_cli.jobs.settings import RunSettings
from drsl_cli.results import NULL, Cell, flatten, setting_columns
from drsl_cli.settings import parse


@dataclass(frozen=True)
class Job:
    settings: RunSettings
    run: Callable[[Any, JobContext], list[Cell]]
    values: Mapping[str, Any]
    """The settings as plain values, with defaults filled in and spellings made uniform."""
    identifying_values: Mapping[str, Any]
    """Those that say what is computed, without later releases' settings that are at their defaults."""
    data_digest: str

    @property
    def model(self) -> str:
        return self.values["model"]["name"]

    @property
    def dataset(self) -> str:
        return self.settings.dataset.name

    @property
    def defining_values(self) -> dict[str, Any]:
        return defining(self.values)

    @cached_property
    def implied(self) -> set[str]:
        """The settings that an earlier release's run of this job may lack."""
        return flatten(self.defining_values).keys() - flatten(self.identifying_values).keys()

    @property
    def columns(self) -> dict[str, str]:
        """For results.csv. A later setting that was made null says so, as a blank stands for its default."""
        later = flatten(self.identifying_values).keys() - FIRST_SETTINGS
        columns = setting_columns(self.defining_values)
        return {key: NULL if key in later and not text else text for key, text in columns.items()}

    @cached_property
    def key(self) -> str:
        """Equal for jobs with the same settings."""
        return digest(self.identifying_values)[:12]

    @property
    def results_version(self) -> int:
        return results_version(self.values)

    @property
    def fingerprint(self) -> str:
        """Equal for jobs with the same results."""
        return digest([self.identifying_values, self.data_digest, self.results_version])

    def differences(self, stored: Mapping[str, Any]) -> set[str]:
        """The settings in which a stored config is not this job's. A default that has changed is one."""
        return differences(stored, self.values, self.implied)

    def accepts(self, record: Record) -> bool:
        """Whether a run with this job's settings had its data, and was not corrected since."""
        return record.data_digest == self.data_digest and record.results_version == self.results_version

    def corrects(self, record: Record, stored: Mapping[str, Any]) -> bool:
        """Whether a stored run is this job as it was before a correction added or changed settings."""
        corrections = corrections_since(record.results_version, self.values)
        changed = tuple(prefix for entry in corrections for prefix in entry.new_defaults)
        known = flatten(stored)
        return bool(corrections) and all(
            key not in known or key.startswith(changed) for key in self.differences(stored)
        )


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
    dump = partial(TypeAdapter(settings_class).dump_python, mode="json", by_alias=True, warnings=False)
    plain, chosen = dump(settings), dump(settings, exclude_defaults=True)
    return Job(settings, run, plain, identifying(defining(plain), chosen), data_digest(settings.dataset))


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
