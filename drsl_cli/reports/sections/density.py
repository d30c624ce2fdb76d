"""Tables 2 and 3: log-likelihoods of each method in each test, with their Average and #Wins rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from drsl_cli.reports import published
from drsl_cli.reports.sections.estimates import Estimate, average, difference
from drsl_cli.reports.sections.experiments import WHOLE_JOB, Case, Experiment, Figures, unique
from drsl_cli.reports.tables import (
    Entry,
    Row,
    Section,
    Table,
    best_of,
    is_best,
    new_table,
    plus_minus,
    published_cases,
)

METHODS = ("DRSL", "MLE", "DRSL+guard", "MLE+guard", "MLE+floor")
METRICS = ("original", "gaussian", "jitter", "worst_nb", "average_nb", "worst_case")
GAIN = "DRSL - MLE"
WIN_MARGIN = 0.01

_SPEC = ".2f"
_HOW_TO_READ = (
    "DRSL aims to give up a little against maximum likelihood (MLE) on the original test rows, and to gain "
    "where they are corrupted or, in worst_case, reweighted against the model."
)
PAPER_TABLES = {"mixmg": "Table 2", "nngbn": "Table 3"}


@dataclass(frozen=True)
class Summary:
    """Averages (of `GAIN` too) and wins over some datasets. A dataset with no value for a cell is skipped."""

    averages: Figures
    wins: Figures

    @property
    def gains(self) -> dict[str, Estimate]:
        return {metric: estimate for (method, metric), estimate in self.averages.items() if method == GAIN}


def summarise(datasets: Sequence[Figures]) -> Summary:
    """A method wins where it beats MLE by the margin, and MLE where it beats DRSL."""
    datasets = [figures | _gains(figures) for figures in datasets]
    averages, wins = {}, {}
    for method, metric in unique(key for figures in datasets for key in figures):
        key, rival = (method, metric), ("DRSL" if method == "MLE" else "MLE", metric)
        averages[key] = average([figures[key] for figures in datasets if key in figures])
        leads = [own[key].mean - own[rival].mean for own in datasets if key in own and rival in own]
        if leads and method != GAIN:
            # Rounded, so that figures which are printed 0.01 apart are that far apart.
            wins[key] = Estimate({"": sum(round(lead, 9) >= WIN_MARGIN for lead in leads)})
    return Summary(averages, wins)


def summaries(experiment: Experiment) -> tuple[list[Case], Summary, Summary]:
    """The cases to average (the paper's, if there are any), our summary, and the paper's of the same."""
    cases = published_cases(experiment) or _distinct_datasets(experiment)
    ours = [_complete_tests(case) for case in cases]
    papers = [
        {key: value for key, value in published.figures(experiment.model, case).items() if key in figures}
        for case, figures in zip(cases, ours, strict=True)
    ]
    return cases, summarise(ours), summarise(papers)


def density_tables(experiment: Experiment) -> list[Table]:
    table = new_table(experiment, "log-likelihood", experiment.metrics(METRICS))
    if table.columns:
        has_spread = any(len(case.runs) == 1 for case in experiment.cases)
        spread = "; ± is the standard deviation over rows" * has_spread
        table.notes.append(f"Nats per held-out row, higher is better{spread}.")
    if "worst_case" in table.columns and {"DRSL", "MLE"} <= set(experiment.methods(METHODS)):
        table.notes.append(_HOW_TO_READ)
    for case in experiment.cases:
        if WHOLE_JOB in case.estimates:
            table.add_absence(case)
        else:
            _add_case(table, experiment, case)
    _add_summary(table, experiment)
    if any(row.is_comparison for row in table.rows):
        table.notes.append(f"Paper: {PAPER_TABLES[experiment.model]} of {published.DENSITY_PAPER}.")
    return [table]


def _distinct_datasets(experiment: Experiment) -> list[Case]:
    """No cases if two are the same data read in different ways."""
    cases = [case for case in experiment.cases if case.figures]
    sources = {(case.dataset, case.settings.get("dataset.path")) for case in cases}
    return cases if len(sources) == len(cases) else []


def _complete_tests(case: Case) -> Figures:
    """The tests in which every method has a figure, so that all are averaged over the same datasets."""
    incomplete = {metric for _, metric in case.estimates.keys() - case.figures.keys()}
    return {key: estimate for key, estimate in case.figures.items() if key[1] not in incomplete}


def _gains(figures: Figures) -> Figures:
    return {
        (GAIN, metric): difference(estimate, figures["MLE", metric])
        for (method, metric), estimate in figures.items()
        if method == "DRSL" and ("MLE", metric) in figures
    }


def _add_case(table: Table, experiment: Experiment, case: Case) -> None:
    """A note that all the figures share, such as the VAE's epochs, stands in the heading."""
    figures = list(case.figures.values())
    shared = (
        [note for note in figures[0].notes if all(note in other.notes for other in figures)]
        if figures
        else []
    )
    ours = {key: estimate.without_notes(shared) for key, estimate in case.estimates.items()}
    if len(case.runs) > 1:
        ours |= _gains(case.figures)
        if any(method == GAIN for method, _ in ours):
            table.notes.append(f"Where {GAIN} is smaller than its [±], these seeds do not settle who leads.")
    rows = _rows(table, experiment, ours, published.figures(experiment.model, case), _SPEC)
    table.add_case(experiment, case, rows, shared)


def _add_summary(table: Table, experiment: Experiment) -> None:
    cases, ours, paper = summaries(experiment)
    if len(cases) < 2:
        return
    table.sections += [
        Section(
            f"Average of {len(cases)} datasets",
            _rows(table, experiment, ours.averages, paper.averages, _SPEC),
        ),
        Section("#Wins", _rows(table, experiment, ours.wins, paper.wins, ".0f")),
    ]
    table.notes.append(
        f"Average and #Wins are over {', '.join(case.label for case in cases)}"
        f"{', for the paper too' if paper.averages else ''}, and skip a test that lacks a figure. "
        f"A win is a lead of {WIN_MARGIN} over MLE or, for MLE, over DRSL."
    )


def _rows(table: Table, experiment: Experiment, ours: Figures, paper: Figures, spec: str) -> list[Row]:
    def show(estimate: Estimate | None, best: bool = False) -> Entry:
        return table.entry(estimate, spec, plus_minus(estimate.std if estimate else None, ".1f"), best=best)

    methods = experiment.methods(METHODS)
    bests = [best_of(ours.get((method, metric)) for method in methods) for metric in table.columns]
    rows = []
    for method in [*methods, GAIN]:
        mine = [ours.get((method, metric)) for metric in table.columns]
        if any(mine):
            entries = [
                show(own, method != GAIN and is_best(own, best))
                for own, best in zip(mine, bests, strict=True)
            ]
            theirs = [paper.get((method, metric)) for metric in table.columns]
            rows += [Row(method, entries), *table.comparison(mine, theirs, spec, show)]
    return rows
