"""A report as CSV: one row for each figure over its seeds, with the published one beside it.

`mean`, `seeds` and `interval` are the mean over seeds, their number, and half the width of the interval.
`std` and `stderr` are within a run, averaged over seeds. `significant` and `oracle` are the tables' † and *.
`difference` is ours minus `published`, and `departures` the settings that differ from the paper's. Densities
add the datasets `Average` and `#Wins`. The other columns are the settings.
"""

from collections.abc import Iterator, Mapping, Sequence

from drsl_cli.files import csv_text
from drsl_cli.reports import published
from drsl_cli.reports.sections import density, skeleton
from drsl_cli.reports.sections.experiments import Experiment, Figures, unique
from drsl_cli.results import OK

COLUMNS = (
    *("dataset", "model", "method", "metric", "mean", "std", "stderr", "seeds", "interval", "significant"),
    *("oracle", "status", "note", "published", "difference", "departures"),
)


def render(experiments: Sequence[Experiment]) -> str:
    rows = [row for experiment in experiments for row in _experiment_rows(experiment)]
    header = unique([*COLUMNS, *(name for row in rows for name, value in row.items() if value != "")])
    return csv_text(header, ([row.get(name) for name in header] for row in rows))


def _experiment_rows(experiment: Experiment) -> Iterator[dict[str, object]]:
    shared = {**experiment.settings, "model": experiment.model}
    for case in experiment.cases:
        paper = published.figures(experiment.model, case)
        departures = " ".join(published.departures(experiment, case)) if paper else ""
        context = {**shared, **case.settings, "dataset": case.dataset, "departures": departures}
        yield from _rows(context, case.estimates, paper)
    if experiment.model != "skeleton":
        cases, ours, theirs = density.summaries(experiment)
        context = {**shared, "note": f"over {', '.join(case.label for case in cases)}"}
        if len(cases) > 1:
            yield from _rows(context | {"dataset": "Average"}, ours.averages, theirs.averages)
            yield from _rows(context | {"dataset": "#Wins"}, ours.wins, theirs.wins)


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
