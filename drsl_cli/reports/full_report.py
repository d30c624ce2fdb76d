"""The report on any number of runs, in every format."""

from collections.abc import Sequence
from pathlib import Path

from drsl_cli.files import write_text
from drsl_cli.reports.render import latex, markdown, page, terminal, tidy
from drsl_cli.reports.render.canvas import write_png
from drsl_cli.reports.render.pictures import pictures_of
from drsl_cli.reports.report import tables_of
from drsl_cli.reports.runs import find_runs
from drsl_cli.reports.sections.experiments import group


def write_report(folders: Sequence[Path], target: Path, width: int = 80) -> str:
    """Write report.* and report-*.png, which are names that no run uses, and return the terminal's text."""
    experiments = group(find_runs(folders))
    tables, pictures = tables_of(experiments), pictures_of(experiments)
    for picture in pictures:
        write_png(target / picture.file_name, picture.png)
    write_text(target / "report.md", markdown.render(tables, pictures))
    write_text(target / "report.tex", latex.render(tables, pictures))
    write_text(target / "report.html", page.render(tables, pictures))
    write_text(target / "report.csv", tidy.render(experiments))
    return terminal.render(tables, width)
