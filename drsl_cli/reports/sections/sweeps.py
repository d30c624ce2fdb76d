"""Finding the numeric settings that some runs sweep."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from drsl_cli.reports.runs import identity, is_number
from drsl_cli.reports.sections.experiments import (
    MODEL_NAMES,
    Case,
    Experiment,
    as_typed,
    unique,
    varying_keys,
)


@dataclass(frozen=True)
class Sweep:
    """Cases that agree in everything but one setting, by its value in ascending order."""

    model: str
    key: str
    cases: dict[float, Case]
    title: str


def find_sweeps(experiments: Sequence[Experiment]) -> Iterator[Sweep]:
    for model in unique(experiment.model for experiment in experiments):
        points = [
            (case, {**experiment.settings, **case.settings})
            for experiment in experiments
            for case in experiment.cases
            if experiment.model == model and case.figures
        ]
        for key in varying_keys([settings for _, settings in points]):
            yield from _sweeps_of(model, key, points)


def _sweeps_of(model: str, key: str, points: Sequence[tuple[Case, dict[str, str]]]) -> Iterator[Sweep]:
    lines: dict[tuple[str, frozenset[tuple[str, str]]], dict[float, Case]] = defaultdict(dict)
    for case, settings in points:
        if is_number(settings.get(key, "")):
            lines[case.dataset, identity(settings | {key: ""})][float(settings[key])] = case
    swept = [(dataset, dict(rest), cases) for (dataset, rest), cases in lines.items() if len(cases) > 1]
    for dataset, rest, cases in swept:
        differing = varying_keys([other for name, other, _ in swept if name == dataset])
        keys: list[str] = [name for name in ("recipe", "noise", "dataset.path") if name in rest]
        keys += [name for name in differing if "recipe" not in differing or not name.startswith("recipe.")]
        keys += ["reduced"] * (rest.get("reduced") == "true")
        title = " ".join([f"{MODEL_NAMES.get(model, model)} on {dataset}", *as_typed(rest, unique(keys))])
        yield Sweep(model, key, dict(sorted(cases.items())), title)
