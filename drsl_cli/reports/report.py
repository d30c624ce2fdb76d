"""The tables of a run, or of any number of runs."""

from collections.abc import Sequence
from pathlib import Path

from drsl_cli.files import write_text
from drsl_cli.reports.render import latex, markdown, terminal
from drsl_cli.reports.runs import find_runs
from drsl_cli.reports.sections.density import density_tables
from drsl_cli.reports.sections.experiments import Experiment, group
from drsl_cli.reports.sections.skeleton import skeleton_tables
from drsl_cli.reports.tables import Table

_TABLES = {"skeleton": skeleton_tables}


def tables_of(experiments: Sequence[Experiment]) -> list[Table]:
    return [
        table
        for experiment in experiments
        for table in _TABLES.get(experiment.model, density_tables)(experiment)
    ]


def tables_in(results_csv: Path) -> list[Table]:
    return tables_of(group(find_runs([results_csv])))


def write_tables(results_csv: Path) -> None:
    """Write table.md and table.tex beside a run's or a sweep's results."""
    tables = tables_in(results_csv)
    write_text(results_csv.with_name("table.md"), markdown.render(tables))
    write_text(results_csv.with_name("table.tex"), latex.render(tables))


def terminal_table(results_csv: Path, width: int = 80) -> str:
    return terminal.render(tables_in(results_csv), width)
