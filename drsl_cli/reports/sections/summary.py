"""A density's figures over several datasets: their averages, the gain of DRSL over MLE, and the wins."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from drsl_cli.reports import published
from drsl_cli.reports.sections.estimates import Estimate, average, difference
from drsl_cli.reports.sections.experiments import Case, Experiment, Figures, unique

GAIN = "DRSL - MLE"
WIN_MARGIN = 0.01

CasesOf = Mapping[Experiment, Sequence[Case]]
"""The cases of each experiment on the same datasets, in the same order."""


@dataclass(frozen=True)
class Summary:
    """Averages (of `GAIN` too) and wins over some datasets. A dataset with no value for a cell is skipped."""

    averages: Figures
    wins: Figures

    @property
    def gains(self) -> dict[str, Estimate]:
        return {metric: estimate for (method, metric), estimate in self.averages.items() if method == GAIN}


def gains(figures: Figures) -> Figures:
    return {
        (GAIN, metric): difference(estimate, figures["MLE", metric])
        for (method, metric), estimate in figures.items()
        if method == "DRSL" and ("MLE", metric) in figures
    }


def datasets_to_average(experiment: Experiment) -> list[Case]:
    """The paper's, if there are any. None if two cases are the same data read in different ways."""
    cases = [case for case in experiment.cases if case.figures]
    sources = {(case.dataset, case.settings.get("dataset.path")) for case in cases}
    return published.nearest_cases(experiment) or (cases if len(sources) == len(cases) else [])


def common_datasets(experiments: Sequence[Experiment]) -> Iterator[CasesOf]:
    """Each set of several datasets that an experiment averages, with every experiment that has them all."""
    cases = {own: {case.key: case for case in own.cases if case.figures} for own in experiments}
    for keys in unique(tuple(case.key for case in datasets_to_average(own)) for own in experiments):
        if len(keys) > 1:
            yield {own: [cases[own][key] for key in keys] for own in cases if set(keys) <= cases[own].keys()}


def summaries(cases_of: CasesOf) -> dict[Experiment, tuple[Summary, Summary]]:
    """Each experiment's summary, and the paper's of the same cells."""
    return {
        own: (_summarise(_complete_tests(cases_of, own)), _summarise(_published(own.model, cases_of, own)))
        for own in cases_of
    }


def summary_of(experiment: Experiment) -> tuple[list[Case], Summary, Summary]:
    cases = datasets_to_average(experiment)
    return cases, *summaries({experiment: cases})[experiment]


def published_averages(model: str, cases_of: CasesOf, experiment: Experiment) -> Figures:
    """The paper's figures for another model, in the tests that the experiment has."""
    datasets = _published(model, cases_of, experiment)
    if len(datasets) == 1:
        return datasets[0]
    averages = _summarise(datasets).averages if all(datasets) else {}
    return {key: estimate for key, estimate in averages.items() if key[0] != GAIN}


def _published(model: str, cases_of: CasesOf, experiment: Experiment) -> list[Figures]:
    return [
        {key: value for key, value in published.figures(model, case).items() if key[1] in metrics}
        for case, figures in zip(cases_of[experiment], _complete_tests(cases_of, experiment), strict=True)
        for metrics in [{metric for _, metric in figures}]
    ]


def _complete_tests(cases_of: CasesOf, experiment: Experiment) -> list[Figures]:
    """The tests in which every method has a figure, so that all are averaged over the same datasets."""
    complete = []
    for case, rivals in zip(cases_of[experiment], zip(*cases_of.values(), strict=True), strict=True):
        lacking = {metric for rival in rivals for _, metric in rival.estimates.keys() - rival.figures.keys()}
        complete.append({key: estimate for key, estimate in case.figures.items() if key[1] not in lacking})
    return complete


def _summarise(datasets: Sequence[Figures]) -> Summary:
    """A method wins where it beats MLE by the margin, and MLE where it beats DRSL."""
    datasets = [figures | gains(figures) for figures in datasets]
    averages, wins = {}, {}
    for method, metric in unique(key for figures in datasets for key in figures):
        key, rival = (method, metric), ("DRSL" if method == "MLE" else "MLE", metric)
        averages[key] = average([figures[key] for figures in datasets if key in figures])
        leads = [own[key].mean - own[rival].mean for own in datasets if key in own and rival in own]
        if leads and method != GAIN:
            # Rounded, so that figures which are printed 0.01 apart are that far apart.
            wins[key] = Estimate({"": sum(round(lead, 9) >= WIN_MARGIN for lead in leads)})
    return Summary(averages, wins)
