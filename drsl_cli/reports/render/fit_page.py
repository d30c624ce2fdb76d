"""The page of a fit. It is apart from page.py because it imports the models, which a report does not need."""

from collections.abc import Sequence

from drsl_cli.reports.render.page import templates
from drsl_cli.reports.sections.fit import FitPage
from drsl_cli.reports.tables import Picture, Table


def render(page: FitPage, tables: Sequence[Table], pictures: Sequence[Picture]) -> str:
    template = templates.get_template("fit.html")
    return template.render(heading=f"The fit of {page.file}", fit=page, parts=[*pictures, *tables])
