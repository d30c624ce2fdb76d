"""Blend in the papers' tests. It is in neither paper, so it stands beside all their rows for the dataset."""

from drsl_cli.reports import published
from drsl_cli.reports.sections.density import METRICS, PAPER_TABLES, summaries, summarise
from drsl_cli.reports.sections.experiments import MODEL_NAMES, WHOLE_JOB, Case, Experiment, Figures, unique
from drsl_cli.reports.tables import Row, Section, Table, new_table, plus_minus

OURS = "Blend (ours)"
_METHODS = ("DRSL", "MLE")


def blend_tables(experiment: Experiment) -> list[Table]:
    table = new_table(experiment, "log-likelihood", experiment.metrics(METRICS))
    if table.columns:
        spread = "; ± is the standard deviation over rows" * any(
            len(case.runs) == 1 for case in experiment.cases
        )
        table.notes.append(f"Nats per held-out row, higher is better{spread}.")
    for case in experiment.cases:
        if WHOLE_JOB in case.estimates:
            table.add_absence(case)
        else:
            table.add_case(experiment, case, _rows(table, case.estimates, _published(case)))
    cases = summaries(experiment)[0]
    if len(cases := [case for case in cases if _published(case)] or cases) > 1:
        ours = summarise([case.figures for case in cases]).averages
        theirs = summarise([_published(case) for case in cases]).averages
        table.sections.append(Section(f"Average of {len(cases)} datasets", _rows(table, ours, theirs)))
        table.notes.append(f"The average is over {', '.join(case.label for case in cases)}.")
    if any(row.is_comparison for row in table.rows):
        tables = " and ".join(PAPER_TABLES.values())
        table.notes.append(f"Blend is drsl's own model. Paper: {tables} of {published.DENSITY_PAPER}.")
    return [table]


def _published(case: Case) -> Figures:
    return {
        (f"paper, {MODEL_NAMES[model]} {method}", metric): estimate
        for model in PAPER_TABLES
        for (method, metric), estimate in published.figures(model, case).items()
        if method in _METHODS and ("Blend", metric) in case.figures
    }


def _rows(table: Table, ours: Figures, theirs: Figures) -> list[Row]:
    def row(label: str, method: str, figures: Figures) -> Row:
        estimates = (figures.get((method, metric)) for metric in table.columns)
        entries = [table.entry(own, ".2f", plus_minus(own.std if own else None, ".1f")) for own in estimates]
        return Row(label, entries, is_comparison=figures is theirs)

    rivals = [row(method, method, theirs) for method in unique(method for method, _ in theirs)]
    return [row(OURS if rivals else "Blend", "Blend", ours), *rivals]
