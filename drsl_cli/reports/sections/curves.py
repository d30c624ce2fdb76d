"""Finding the numeric settings that some runs sweep, each of which gets a picture."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from drsl_cli.reports.runs import is_number
from drsl_cli.reports.sections.experiments import Case, Experiment, as_typed, grouped, typed_keys, unique


@dataclass(frozen=True)
class Curve:
    """Cases that agree in everything but one setting, by its value in ascending order."""

    model: str
    key: str
    cases: dict[float, Case]
    title: str


def find_curves(experiments: Sequence[Experiment]) -> Iterator[Curve]:
    for alike in grouped(experiments, lambda experiment: (experiment.name, experiment.kind)):
        settings = {case: own.settings | case.settings for own in alike for case in own.cases if case.figures}
        for cases in grouped(settings, lambda case: case.dataset):
            yield from _curves_of(alike[0], {case: settings[case] for case in cases})


def _curves_of(experiment: Experiment, settings: dict[Case, dict[str, str]]) -> Iterator[Curve]:
    keys = typed_keys(list(settings.values()))
    for key in keys:
        # A list of one number, such as model.components=[3], counts as that number.
        texts = {case: own.get(key, "").strip("[]") for case, own in settings.items()}
        others = [other for other in keys if other != key]
        rests = {case: tuple(as_typed(own, others)) for case, own in settings.items()}
        lines = grouped((case for case in texts if is_number(texts[case])), rests.get)
        for line in (line for line in lines if len(line) > 1):
            own = settings[line[0]]
            named = [name for name in unique(["recipe", "noise", "dataset.path", *others]) if own.get(name)]
            words = [f"{experiment.name} on {line[0].dataset}", *as_typed(own, named), *experiment.remarks]
            cases = {float(texts[case]): case for case in line}
            yield Curve(experiment.model, key, dict(sorted(cases.items())), " ".join(words))
