"""Sorting runs into experiments (a model and its settings) and their cases (a dataset and its noise)."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePath
from typing import Any, TypeVar

from drsl_cli.reports.runs import Run, identity
from drsl_cli.reports.sections.estimates import Estimate, over_seeds
from drsl_cli.results import OK

T = TypeVar("T", bound=Hashable)
V = TypeVar("V")

Figures = dict[tuple[str, str], Estimate]
"""By method and metric."""

WHOLE_JOB = ("", "")
"""The method and metric of the one row that a job leaves when it fails or finds no data."""

MODEL_NAMES = {
    "mixmg": "MixMG",
    "nngbn": "NN-GBN",
    "blend": "Blend",
    "circuit": "Circuit",
    "skeleton": "Skeletons",
}
_NOISE_KEYS = ("noise", "noise_level", "noise_states")
_CONDITIONS = ("tests", "split", "test_fraction", "validation", "samples")


@dataclass(eq=False)
class Case:
    """A row of a table: the runs on one dataset, with one noise, that differ only in their seed."""

    dataset: str
    settings: dict[str, str]
    runs: list[Run] = field(default_factory=list)
    label: str = ""

    @property
    def key(self) -> Hashable:
        """The same in every experiment that has this dataset and noise."""
        return self.dataset, identity(self.settings)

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
        return {key: self._estimate(key) for key in keys}

    def _estimate(self, key: tuple[str, str]) -> Estimate:
        cells = {
            run.seed: cell for run in self.runs if (cell := run.cells.get(key, run.cells.get(WHOLE_JOB)))
        }
        by_repeat = {
            f"{run.seed} {repeat}": value
            for run in self.runs
            for repeat, value in run.repeats.get(key, {}).items()
        }
        is_whole = all(key in run.repeats for run in self.runs if key in run.cells)
        return replace(over_seeds(cells), by_repeat=by_repeat if is_whole else {})

    @cached_property
    def figures(self) -> Figures:
        """The cells that have a value."""
        return {key: estimate for key, estimate in self.estimates.items() if estimate.status == OK}


@dataclass(eq=False)
class Experiment:
    """A model at one choice of its settings. Figures of different experiments are never averaged together."""

    model: str
    settings: dict[str, str]
    cases: list[Case] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)
    """The recipe, and the settings that tell it from the other experiments of its model."""
    is_earlier: bool = False
    """Whether the report also has runs of a later release."""

    @property
    def name(self) -> str:
        """A user's model goes by the name of its class."""
        target = self.settings.get("model._target_", "")
        return MODEL_NAMES.get(self.model) or target.rpartition(".")[2] or self.model

    @property
    def shift(self) -> str:
        return self.settings.get("shift", "")

    @property
    def release(self) -> str:
        return self.settings.get("results_version", "")

    @property
    def is_reduced(self) -> bool:
        return self.settings.get("reduced") == "true"

    @property
    def has_drsl_tests(self) -> bool:
        """A user's own job may have split and tested its rows in any way."""
        return bool(self.settings.get("tests.neighbour_width"))

    @property
    def kind(self) -> Hashable:
        """Experiments share a table or a curve only if this is the same. A fit holds no test rows out."""
        is_fit = "0" in (self.settings.get("test_fraction"), self.settings.get("repeats"))
        return self.release, self.is_reduced, is_fit, self.model == "skeleton"

    @cached_property
    def conditions(self) -> dict[str, str]:
        return {key: value for key, value in self.settings.items() if is_condition(key)}

    @property
    def remarks(self) -> list[str]:
        earlier = (
            f"(earlier release, results version {self.release})" if self.release else "(earlier release)"
        )
        return ["(reduced)"] * self.is_reduced + [earlier] * self.is_earlier

    def label(self, without: Container[str] = ()) -> str:
        keys = [key for key in self.keys if key not in without]
        return " ".join(as_typed(self.settings, keys) + self.remarks)

    def title(self, without: Container[str] = ()) -> str:
        label = self.label(without)
        return f"{self.name}{',' * ('=' in label)} {label}".strip()


def methods_of(cases: Iterable[Case], order: Sequence[str]) -> list[str]:
    return in_order((method for case in cases for method, _ in case.estimates if method), order)


def metrics_of(cases: Iterable[Case], order: Sequence[str]) -> list[str]:
    return in_order((metric for case in cases for _, metric in case.estimates if metric), order)


def by_dataset(cases: Iterable[Case]) -> list[list[Case]]:
    """The cases of several experiments, with those together that have the same dataset and noise."""
    return grouped(sorted(cases, key=lambda case: natural(case.label)), lambda case: case.key)


def is_condition(key: str) -> bool:
    """Whether the setting decides what a model is measured on. Nobody picks its value by the scores."""
    return key.partition(".")[0] in _CONDITIONS


def grouped(values: Iterable[V], key: Callable[[V], Hashable]) -> list[list[V]]:
    groups = defaultdict(list)
    for value in values:
        groups[key(value)].append(value)
    return list(groups.values())


def unique(values: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(values))


def in_order(names: Iterable[str], order: Sequence[str]) -> list[str]:
    """The distinct names: those in `order` as there, and then the others as they come."""
    found = unique(names)
    return unique([*(name for name in order if name in found), *found])


def varying_keys(settings: Sequence[Mapping[str, str]]) -> list[str]:
    keys = unique(key for values in settings for key in values)
    return [key for key in keys if len({values.get(key, "") for values in settings}) > 1]


def typed_keys(settings: Sequence[Mapping[str, str]]) -> list[str]:
    """The settings that vary, without those that only follow another, as `recipe.*` follow `recipe`."""
    columns = {key: [values.get(key, "") for values in settings] for key in varying_keys(settings)}

    def follows(key: str, leader: str) -> bool:
        # The choices of `tests` differ in one setting, so any other was typed.
        if key.startswith("tests.shifted" if leader == "tests" else f"{leader}."):
            return len(set(zip(columns[leader], columns[key], strict=True))) == len(set(columns[leader]))
        is_deeper = key.startswith(leader.partition(".")[0] + ".") and key.count(".") > leader.count(".")
        return is_deeper and columns[key] == columns[leader]

    return [key for key in columns if not any(follows(key, leader) for leader in columns)]


def as_typed(settings: Mapping[str, str], keys: Iterable[str]) -> list[str]:
    return [f"{key}={settings.get(key) or 'null'}" for key in keys]


def group(runs: Iterable[Run]) -> list[Experiment]:
    experiments: dict[object, Experiment] = {}
    cases: dict[object, Case] = {}
    for run in sorted(runs, key=lambda run: natural(run.seed)):
        shared, own = _split(run.settings)
        key = (run.model, identity(shared))
        experiment = experiments.setdefault(key, Experiment(run.model, shared))
        case = cases.setdefault((key, run.dataset, identity(own)), Case(run.dataset, own))
        if not case.runs:
            experiment.cases.append(case)
        if all(run.seed != other.seed for other in case.runs):
            case.runs.append(run)
    # The presets of real shifts have a table of their own, so no other title has to tell itself from them.
    for alike in grouped(experiments.values(), lambda own: (own.kind, own.shift != "")):
        _label_cases([case for experiment in alike for case in experiment.cases])
    latest = max((experiment.release for experiment in experiments.values()), key=natural, default="")
    for rivals in grouped(experiments.values(), lambda own: (own.name, own.release, own.shift != "")):
        keys = [key for key in typed_keys([rival.settings for rival in rivals]) if key != "reduced"]
        for experiment in rivals:
            experiment.keys = unique(["recipe"] * ("recipe" in experiment.settings) + keys)
            experiment.is_earlier = experiment.release != latest
            experiment.cases.sort(key=lambda case: natural(case.label))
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


def _label_cases(cases: Sequence[Case]) -> None:
    def name(case: Case) -> str:
        data = PurePath(case.settings.get("dataset.path") or case.dataset).name
        return f"{data}, {case.noise} {case.noise_level}" if case.noise else data

    for namesakes in grouped(cases, name):
        keys = varying_keys([case.settings for case in namesakes])
        for case in namesakes:
            case.label = " ".join([name(case), *as_typed(case.settings, keys)])


def _reading_order(experiment: Experiment) -> tuple[Any, ...]:
    place = [*MODEL_NAMES, experiment.model].index(experiment.model)
    is_paper = experiment.settings.get("recipe") == "paper"
    return experiment.is_earlier, place, experiment.name, not is_paper, natural(experiment.label())


def natural(text: str) -> list[Any]:
    """Sorts the numbers in a text by their value."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?(?:e[-+][0-9]+)?)", text)
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]
