"""The report on any number of runs, in every format."""

from collections.abc import Sequence
from pathlib import Path

from drsl_cli.files import write_text
from drsl_cli.reports.render import latex, markdown, page, terminal, tidy
from drsl_cli.reports.render.pictures import write_pictures
from drsl_cli.reports.report import recorded, tables_of
from drsl_cli.reports.runs import find_runs
from drsl_cli.reports.sections.experiments import group

PAGE = "report.html"


def page_in(folder: Path) -> Path:
    """Where the report's page goes. A fit's own page, which ends with its tables, is left alone."""
    return folder / ("report-tables.html" if PAGE in recorded(folder, "files") else PAGE)


def write_report(folders: Sequence[Path], target: Path, width: int = 80) -> str:
    """Write report.* and the pictures, which are report-*.png and .pdf, and return the terminal's text."""
    experiments = group(find_runs(folders))
    tables, pictures = tables_of(experiments), write_pictures(experiments, target)
    write_text(target / "report.md", markdown.render(tables, pictures))
    write_text(target / "report.tex", latex.document(tables, pictures))
    write_text(page_in(target), page.render(tables, pictures))
    write_text(target / "report.csv", tidy.render(experiments))
    return terminal.render(tables, width)
