"""Tables and figures as one HTML page that needs no other file."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from importlib.resources import files

from drsl_cli.reports.tables import Entry, Picture, Table

Part = tuple[str, Iterable[str]]
"""A title, and the lines of HTML under it."""

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def render(tables: Sequence[Table], pictures: Sequence[Picture]) -> str:
    return document("drsl report", parts_of(tables, pictures))


def parts_of(tables: Sequence[Table], pictures: Sequence[Picture]) -> list[Part]:
    parts: list[Part] = [(table.title, _table(table)) for table in tables]
    return parts + [(picture.title, _picture(picture)) for picture in pictures]


def document(heading: str, parts: Sequence[Part], lead: str = "") -> str:
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>{escape(heading)}</title>",
        f"<style>\n{(files(__package__) / 'page.css').read_text(encoding='utf-8')}</style>",
        f"</head>\n<body>\n<h1>{escape(heading)}</h1>",
        *[f"<p>{escape(lead)}</p>"] * bool(lead),
        "<nav><ul>",
        *(f'<li><a href="#part-{index}">{escape(title)}</a></li>' for index, (title, _) in enumerate(parts)),
        "</ul></nav>",
    ]
    for index, (title, content) in enumerate(parts):
        lines += [f'<h2 id="part-{index}">{escape(title)}</h2>', *content]
    return "\n".join([*lines, "</body>\n</html>\n"])


def _table(table: Table) -> Iterator[str]:
    yield '<div class="scrolls"><table>\n<thead><tr><td></td>'
    yield "".join(f'<th scope="col">{escape(name)}</th><td></td>' for name in table.columns)
    yield "</tr></thead>"
    for section in table.sections:
        span = 1 + 2 * len(table.columns)
        yield f'<tbody><tr><th scope="rowgroup" colspan="{span}">{escape(section.heading)}</th></tr>'
        for row in section.rows:
            start = '<tr class="comparison">' if row.is_comparison else "<tr>"
            yield f'{start}<th scope="row">{escape(row.label)}</th>{"".join(map(_cells, row.entries))}</tr>'
        yield "</tbody>"
    yield '</table></div>\n<ul class="notes">'
    yield from (f"<li>{escape(note)}</li>" for note in table.all_notes())
    yield "</ul>"


def _cells(entry: Entry) -> str:
    value = f"<b>{escape(entry.value)}</b>" if entry.best else escape(entry.value)
    marks = f"<sup>{escape(entry.marks)}</sup>" if entry.marks else ""
    return f'<td>{value}</td><td class="spread">{marks} {escape(entry.spread)}</td>'


def _picture(picture: Picture) -> Iterator[str]:
    source = "data:image/png;base64," + base64.b64encode(picture.png).decode()
    yield f'<figure><img alt="{escape(picture.title)}" src="{source}">'
    yield f"<figcaption>{escape(picture.caption)}</figcaption></figure>"
