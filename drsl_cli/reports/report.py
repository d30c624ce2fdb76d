"""The tables of a run, or of any number of runs."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from drsl_cli.files import write_text
from drsl_cli.reports.render import latex, markdown, terminal
from drsl_cli.reports.runs import RESULTS, find_runs
from drsl_cli.reports.sections.density import density_tables
from drsl_cli.reports.sections.experiments import Experiment, group, grouped
from drsl_cli.reports.sections.shifts import of_real_shifts, shift_tables
from drsl_cli.reports.sections.skeleton import skeleton_tables
from drsl_cli.reports.sections.sweeps import find_sweeps
from drsl_cli.reports.tables import Table


def tables_of(experiments: Sequence[Experiment]) -> list[Table]:
    tables = []
    for release in grouped(experiments, lambda experiment: experiment.release):
        skeletons = [experiment for experiment in release if experiment.model == "skeleton"]
        shifts = of_real_shifts(release)
        tables += density_tables(find_sweeps([own for own in release if own not in skeletons + shifts]))
        tables += shift_tables(shifts)
        tables += [table for sweep in find_sweeps(skeletons) for table in skeleton_tables(sweep)]
    return tables


def tables_in(results_csv: Path, jobs: Iterable[Path] = ()) -> list[Table]:
    """A sweep's file has all the figures. The folders of its `jobs` add their repeats and what they read."""
    return tables_of(group(find_runs([results_csv, *(job / RESULTS for job in jobs)])))


def write_tables(results_csv: Path, jobs: Iterable[Path] = ()) -> None:
    """Write table.md and table.tex beside a run's or a sweep's results."""
    tables = tables_in(results_csv, jobs)
    write_text(results_csv.with_name("table.md"), markdown.render(tables))
    write_text(results_csv.with_name("table.tex"), latex.render(tables))


def terminal_table(results_csv: Path, width: int = 80) -> str:
    jobs = [results_csv.parent / name for name in recorded(results_csv.parent, "jobs")]
    return terminal.render(tables_in(results_csv, jobs), width)


def recorded(folder: Path, key: str) -> list[str]:
    """The names that the folder's run.json lists under this key, if it has one that can be read."""
    try:
        return list(json.loads((folder / "run.json").read_bytes())[key])
    except (OSError, ValueError, KeyError, TypeError):
        return []
