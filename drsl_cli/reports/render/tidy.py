"""A report as CSV: one row for each figure over its seeds, with the published one beside it.

`mean`, `seeds` and `interval` are the mean over seeds, their number, and half the width of the interval.
`std` and `stderr` are within a run, averaged over seeds. `significant` and `oracle` are the tables' † and *.
`difference` is ours minus `published`, and `departures` the settings that differ from the paper's. Densities
add the datasets `Average` and `#Wins`. In a sweep, `picked` marks the value that the validation rows pick,
and `p_value` is of the paired test `against` another value. The other columns are the settings.
"""

from collections.abc import Iterator, Mapping, Sequence

from drsl_cli.files import csv_text
from drsl_cli.reports import published
from drsl_cli.reports.sections import skeleton
from drsl_cli.reports.sections.estimates import is_same, paired_p_value
from drsl_cli.reports.sections.experiments import Case, Experiment, Figures, by_dataset, unique
from drsl_cli.reports.sections.summary import summary_of
from drsl_cli.reports.sections.sweeps import Sweep, find_sweeps
from drsl_cli.results import OK

COLUMNS = (
    *("dataset", "model", "method", "metric", "mean", "std", "stderr", "seeds", "interval", "significant"),
    *("oracle", "status", "note", "published", "difference", "departures"),
)


def render(experiments: Sequence[Experiment]) -> str:
    rows = [row for sweep in find_sweeps(experiments) for row in _sweep_rows(sweep)]
    header = unique([*COLUMNS, *(name for row in rows for name, value in row.items() if value != "")])
    return csv_text(header, ([row.get(name) for name in header] for row in rows))


def _sweep_rows(sweep: Sweep) -> Iterator[dict[str, object]]:
    experiments = sweep.cases
    for cases in by_dataset(experiments):
        paired = _paired(sweep, cases)
        for case in cases:
            experiment = experiments[case]
            departures = " ".join(published.departures(experiment, case))
            context = {**experiment.settings, **case.settings, "dataset": case.dataset}
            context |= {"model": experiment.model, "departures": departures}
            paper = published.figures(experiment.model, case)
            rows = _rows(context, case.estimates, paper)
            for key, row in zip(case.estimates, rows, strict=True):
                yield row | paired.get((experiment, key), {})
    for experiment in sweep.experiments:
        cases, ours, theirs = summary_of(experiment)
        over = f"over {', '.join(case.label for case in cases)}"
        context = {**experiment.settings, "model": experiment.model, "note": over}
        if len(cases) > 1 and experiment.model != "skeleton":
            yield from _rows(context | {"dataset": "Average"}, ours.averages, theirs.averages)
            yield from _rows(context | {"dataset": "#Wins"}, ours.wins, theirs.wins)


def _paired(
    sweep: Sweep, cases: Sequence[Case]
) -> dict[tuple[Experiment, tuple[str, str]], dict[str, object]]:
    """The picks and the tests of the cells that the swept settings change."""
    columns: dict[tuple[Experiment, tuple[str, str]], dict[str, object]] = {}
    for key in unique(key for case in cases for key in case.figures):
        figures = {sweep.cases[case]: case.figures for case in cases if key in case.figures}
        first, *others = (cells[key] for cells in figures.values())
        if not all(is_same(first, other) for other in others):
            comparison = sweep.compare(figures, key[0])
            for own, reference in comparison.references.items():
                columns[own, key] = {"picked": "true" * (own in comparison.picked)}
                if own is not reference:
                    p_value = paired_p_value(figures[own][key], figures[reference][key])
                    columns[own, key] |= {"against": sweep.values_of(reference), "p_value": p_value}
    return columns


def _rows(context: Mapping[str, str], ours: Figures, paper: Figures) -> Iterator[dict[str, object]]:
    for (method, metric), estimate in ours.items():
        row: dict[str, object] = {"note": "; ".join(estimate.notes), **context}
        row |= {"method": method, "metric": metric, "status": estimate.status}
        if theirs := paper.get((method, metric)):
            row["published"] = theirs.mean
        if estimate.status == OK:
            row |= {
                "mean": estimate.mean,
                "std": estimate.std,
                "stderr": estimate.stderr,
                "seeds": len(estimate.by_seed) if "" not in estimate.by_seed else None,
                "interval": estimate.interval,
                "significant": "true" * estimate.significant,
                "oracle": "true" * (skeleton.ORACLE in estimate.notes),
                "difference": estimate.mean - theirs.mean if theirs else None,
            }
        yield row
