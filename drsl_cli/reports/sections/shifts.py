"""The shift table: what each contender gains over MLE after a real shift, and what it costs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from drsl_cli.reports.sections.estimates import Estimate, average, difference
from drsl_cli.reports.sections.experiments import (
    WHOLE_JOB,
    Case,
    Experiment,
    as_typed,
    unique,
    varying_keys,
)
from drsl_cli.reports.tables import Row, Section, Table, best_of, is_best

MEAN = "mean"
SHIFTED, UNSHIFTED = "original", "unshifted"
_NAMED_ANYWAY = ("ambiguity", "delta", "guard", "model.baseline_floor", "tests.")
"""Settings that a contender's name shows in its own way, or that change none of the two scores."""


@dataclass
class Contender:
    """One method at one setting, over all the shifts."""

    kind: str
    """Its ambiguity set, or else its method."""
    radius: str
    gains: dict[str, dict[str, Estimate]] = field(default_factory=lambda: defaultdict(dict))
    """Over MLE, seed by seed: by metric, and then by shift or MEAN."""

    @property
    def label(self) -> str:
        return f"{self.kind}, {self.radius}" if self.radius else self.kind


def of_real_shifts(experiments: Sequence[Experiment]) -> list[Experiment]:
    """Those that make a shift table, which needs several presets and their MLE."""
    presets = [experiment for experiment in experiments if experiment.shift]
    return presets if len(baselines(presets)) > 1 else []


def baselines(experiments: Sequence[Experiment]) -> dict[str, Case]:
    """For each shift, a case that has MLE's figures."""
    found = [(own.shift, case) for own in experiments for case in own.cases]
    return dict(sorted({name: case for name, case in found if ("MLE", SHIFTED) in case.figures}.items()))


def contenders(experiments: Sequence[Experiment]) -> list[Contender]:
    plain, found = baselines(experiments), dict[tuple[str, str], Contender]()
    for experiment in experiments:
        shift = experiment.shift
        for case in experiment.cases if shift in plain else ():
            rival = case if ("MLE", SHIFTED) in case.figures else plain[shift]
            for method, name in _names(experiment, case, experiments):
                for metric in (SHIFTED, UNSHIFTED):
                    if (method, metric) in case.figures and ("MLE", metric) in rival.figures:
                        gain = difference(case.figures[method, metric], rival.figures["MLE", metric])
                        found.setdefault(name, Contender(*name)).gains[metric][shift] = gain
    for gains in (gains for contender in found.values() for gains in contender.gains.values()):
        if gains.keys() == plain.keys():
            gains[MEAN] = average(list(gains.values()))
    return sorted(found.values(), key=lambda own: (not own.radius, own.kind, _ascending(own.radius)))


def _ascending(radius: str) -> float:
    return float(radius) if radius not in ("", "auto") else float("inf")


def _names(
    experiment: Experiment, case: Case, experiments: Sequence[Experiment]
) -> Iterator[tuple[str, tuple[str, str]]]:
    """Each method but MLE, with its kind and radius. The kind has what else sets this run apart."""
    settings = experiment.settings
    like = [
        own.settings for own in experiments if (own.model, own.shift) == (experiment.model, experiment.shift)
    ]
    keys = [key for key in varying_keys(like) if not key.startswith(_NAMED_ANYWAY)]
    others = as_typed(settings, [key for key in keys if settings.get(key) not in (None, "", "0")])
    if len({own.model for own in experiments if own.settings.get("rounds")}) > 1:
        others.insert(0, f"model={experiment.model}")
    for method in unique(method for method, _ in case.figures if method != "MLE"):
        if not method.startswith("DRSL"):
            yield method, (" ".join([method, *others]), "")
        elif settings["delta"] != "0":
            ambiguity = settings.get("ambiguity._target_") or settings["ambiguity"]
            yield method, (" ".join([ambiguity + method.removeprefix("DRSL"), *others]), settings["delta"])


def shift_tables(experiments: Sequence[Experiment]) -> list[Table]:
    found, plain = contenders(experiments), baselines(experiments)
    titles = {
        SHIFTED: "Real shifts: gain over MLE on the shifted rows",
        UNSHIFTED: "Real shifts: gain over MLE on unshifted rows, where a loss is the cost",
    }
    tables = []
    for metric, title in titles.items():
        table = Table(title, [*plain, MEAN])
        own = [case.figures.get(("MLE", metric)) for case in plain.values()]
        if not any(own):
            continue
        bests = [best_of(each.gains[metric].get(shift) for each in found) for shift in table.columns]
        rows = [
            Row(
                each.label,
                [
                    table.entry(gain, "+.1f", best=is_best(gain, best))
                    for gain, best in zip(map(each.gains[metric].get, table.columns), bests, strict=True)
                ],
            )
            for each in found
        ]
        scores = Row("MLE", [table.entry(estimate, ".1f") for estimate in (*own, None)])
        table.sections += [Section("log-likelihood", [scores]), Section("gain", rows)]
        table.notes.append("Nats per row. An adversary is named by its ambiguity set and its radius.")
        tables.append(table)
    for experiment in experiments:
        for case in experiment.cases:
            if absent := case.estimates.get(WHOLE_JOB):
                name = " ".join(as_typed(experiment.settings, ("shift", "ambiguity", "delta")))
                tables[0].add_absence(name, absent)
    return tables
