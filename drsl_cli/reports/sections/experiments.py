"""Sorting runs into experiments (a model and its settings) and their cases (a dataset and its noise)."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import Any, TypeVar

from drsl_cli.reports.runs import Run, identity
from drsl_cli.reports.sections.estimates import Estimate, over_seeds
from drsl_cli.results import OK

T = TypeVar("T", bound=Hashable)

Figures = dict[tuple[str, str], Estimate]
"""By method and metric."""

WHOLE_JOB = ("", "")
"""The method and metric of the one row that a job leaves when it fails or finds no data."""

MODEL_NAMES = {"mixmg": "MixMG", "nngbn": "NN-GBN", "blend": "Blend", "skeleton": "Skeletons"}
_NOISE_KEYS = ("noise", "noise_level", "noise_states")


@dataclass(eq=False)
class Case:
    """A row of a table: the runs on one dataset, with one noise, that differ only in their seed."""

    dataset: str
    settings: dict[str, str]
    runs: list[Run] = field(default_factory=list)
    label: str = ""

    @property
    def noise(self) -> str:
        return self.settings.get("noise", "")

    @property
    def noise_level(self) -> str:
        return self.settings.get("noise_level", "")

    @cached_property
    def estimates(self) -> Figures:
        """Every cell, with a value or not. A seed whose whole job failed is missing from each of them."""
        keys = unique(key for run in self.runs for key in run.cells if key != WHOLE_JOB) or [WHOLE_JOB]
        cells = {
            key: {run.seed: run.cells.get(key, run.cells.get(WHOLE_JOB)) for run in self.runs} for key in keys
        }
        return {key: over_seeds({seed: cell for seed, cell in cells[key].items() if cell}) for key in keys}

    @cached_property
    def figures(self) -> Figures:
        """The cells that have a value."""
        return {key: estimate for key, estimate in self.estimates.items() if estimate.status == OK}


@dataclass(eq=False)
class Experiment:
    """What one table shows. Figures of different experiments are never averaged together."""

    model: str
    settings: dict[str, str]
    cases: list[Case] = field(default_factory=list)
    label: str = ""

    @property
    def title(self) -> str:
        name = MODEL_NAMES.get(self.model, self.model)
        return f"{name}, {self.label}" if self.label else name

    @property
    def is_reduced(self) -> bool:
        return self.settings.get("reduced") == "true"

    def methods(self, order: Sequence[str]) -> list[str]:
        return in_order((method for case in self.cases for method, _ in case.estimates if method), order)

    def metrics(self, order: Sequence[str]) -> list[str]:
        return in_order((metric for case in self.cases for _, metric in case.estimates if metric), order)


def unique(values: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(values))


def in_order(names: Iterable[str], order: Sequence[str]) -> list[str]:
    """The distinct names: those in `order` as there, and then the others as they come."""
    found = unique(names)
    return unique([*(name for name in order if name in found), *found])


def varying_keys(settings: Sequence[Mapping[str, str]]) -> list[str]:
    keys = unique(key for values in settings for key in values)
    return [key for key in keys if len({values.get(key, "") for values in settings}) > 1]


def as_typed(settings: Mapping[str, str], keys: Iterable[str]) -> list[str]:
    return [f"{key}={settings.get(key) or 'null'}" for key in keys]


def group(runs: Iterable[Run]) -> list[Experiment]:
    experiments: dict[object, Experiment] = {}
    cases: dict[object, Case] = {}
    for run in sorted(runs, key=lambda run: _natural(run.seed)):
        shared, own = _split(run.settings)
        key = (run.model, identity(shared))
        experiment = experiments.setdefault(key, Experiment(run.model, shared))
        case = cases.setdefault((key, run.dataset, identity(own)), Case(run.dataset, own))
        if not case.runs:
            experiment.cases.append(case)
        if all(run.seed != other.seed for other in case.runs):
            case.runs.append(run)
    _label_experiments(list(experiments.values()))
    for experiment in experiments.values():
        _label_cases(experiment.cases)
        experiment.cases.sort(key=lambda case: _natural(case.label))
    return sorted(experiments.values(), key=_reading_order)


def _split(settings: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """The settings of a run's experiment and of its case. Clean data has no noise settings."""
    own = {key: value for key, value in settings.items() if key.startswith("dataset.")}
    shared = {key: value for key, value in settings.items() if key not in (*own, *_NOISE_KEYS, "seed")}
    default_states = own.pop("dataset.noise_states", "")
    if settings.get("noise", "") not in ("", "none"):
        own |= {key: settings.get(key, "") for key in _NOISE_KEYS}
        own["noise_states"] = own["noise_states"] or default_states
    return shared, own


def _label_experiments(experiments: Sequence[Experiment]) -> None:
    """Name the recipe, and the settings that tell an experiment from the others of its model."""
    for experiment in experiments:
        settings = experiment.settings
        rivals = [other.settings for other in experiments if other.model == experiment.model]
        same_recipe = [other for other in rivals if other.get("recipe") == settings.get("recipe")]
        keys = ["recipe"] if settings.get("recipe") else []
        keys += [key for key in varying_keys(rivals) if not key.startswith("recipe.") and key != "reduced"]
        keys += [key for key in varying_keys(same_recipe) if key.startswith("recipe.")]
        experiment.label = " ".join(as_typed(settings, unique(keys)) + ["(reduced)"] * experiment.is_reduced)


def _label_cases(cases: Sequence[Case]) -> None:
    namesakes = defaultdict(list)
    for case in cases:
        name = PurePath(case.settings.get("dataset.path") or case.dataset).name
        namesakes[f"{name}, {case.noise} {case.noise_level}" if case.noise else name].append(case)
    for name, rivals in namesakes.items():
        keys = varying_keys([case.settings for case in rivals])
        for case in rivals:
            case.label = " ".join([name, *as_typed(case.settings, keys)])


def _reading_order(experiment: Experiment) -> tuple[Any, ...]:
    return experiment.model, experiment.settings.get("recipe") != "paper", _natural(experiment.label)


def _natural(text: str) -> list[Any]:
    """Sorts the numbers in a text by their value."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?(?:e[-+][0-9]+)?)", text)
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]
