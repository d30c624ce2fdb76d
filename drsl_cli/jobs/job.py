"""A job: checked settings, the function that runs them, and the hash that identifies its results."""

import hashlib
import importlib
import json
import os.path
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drsl_cli.datasets.loaders import data_digest
from drsl_cli.datasets.settings import FileDataset
from drsl_cli.errors import UserError
from drsl_cli.jobs.context import JobContext
from drsl_cli.jobs.imports import lasting_imports
from drsl_cli.jobs.outside_code import outside_code
from drsl_cli.jobs.settings import OPERATIONAL, RunSettings
from drsl_cli.results import RESULTS_VERSION, Cell, setting_columns
from drsl_cli.settings import parse, plain_values
from drsl_cli.tables.files.formats.inputs import is_pipe


@dataclass(frozen=True)
class Job:
    settings: RunSettings
    run: Callable[[Any, JobContext], list[Cell]]
    values: Mapping[str, Any]
    """The settings as plain values, with defaults filled in and spellings made uniform."""
    inputs: tuple[Path, ...]
    """The user's files that the job reads."""
    data_digest: str
    fingerprint: str
    """A hash of the settings, the data, the results version and the code from outside drsl."""

    @property
    def model(self) -> str:
        return self.values["model"]["name"]

    @property
    def dataset(self) -> str:
        return self.settings.dataset.name

    @property
    def columns(self) -> dict[str, str]:
        """What follows each cell in results.csv."""
        return {"results_version": str(RESULTS_VERSION), **setting_columns(_defining(self.values))}

    @property
    def key(self) -> str:
        """Names the job's folder in a sweep. New data or code keeps it, and a new release gets its own."""
        return digest([_defining(self.values), RESULTS_VERSION])[:12]


def plan_job(values: Mapping[str, Any]) -> Job:
    """Check a composed config against the settings of the model that it names."""
    try:
        with lasting_imports():
            module = importlib.import_module(values["model"]["job"])
        settings_class, run = module.Settings, module.run
    except (KeyError, TypeError, ValueError, ImportError, AttributeError, SyntaxError) as error:
        raise UserError(
            f"The model's job cannot be loaded ({type(error).__name__}: {error})",
            "Choose a model=NAME whose model.job names a module with Settings and run",
        ) from error
    settings = parse(settings_class, values)
    plain = plain_values(settings_class, settings)
    defining = _defining(plain)
    texts = list(_texts(defining))
    paths = (Path(os.path.expanduser(text)) for key, text in texts if key.endswith("path"))  # noqa: PTH111
    table = [settings.dataset.path] if isinstance(settings.dataset, FileDataset) else []
    others = [path for path in paths if path not in table and _is_input(path)]
    data = data_digest(settings.dataset)
    files = [data_digest(FileDataset(path=path)) for path in others]
    code = outside_code([module.__name__, *(text for key, text in texts if key == "_target_")])
    fingerprint = digest([defining, data, files, RESULTS_VERSION, code])
    return Job(settings, run, plain, (*table, *others), data, fingerprint)


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _defining(values: Mapping[str, Any]) -> dict[str, Any]:
    """Without how the job is run and where its data is fetched. The data's digest says what the data is."""
    dataset = {key: value for key, value in values["dataset"].items() if key != "source"}
    return {key: value for key, value in {**values, "dataset": dataset}.items() if key not in OPERATIONAL}


def _texts(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Every string in nested settings, with the last part of its key."""
    if isinstance(value, Mapping):
        for name in sorted(value):
            yield from _texts(value[name], name)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, key)
    elif isinstance(value, str):
        yield key, value


def _is_input(path: Path) -> bool:
    """A file, a pipe, or a folder of Parquet files, which is read as one table."""
    return path.is_file() or is_pipe(path) or (path.is_dir() and any(path.rglob("*.parquet")))
