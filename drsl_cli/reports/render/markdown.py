"""Tables and figures as GitHub's Markdown."""

import re
from collections.abc import Iterator, Sequence

from tabulate import tabulate

from drsl_cli.reports.tables import Entry, Picture, Table

# An underscore inside a word, as in worst_nb, is no emphasis.
_SPECIAL = re.compile(r"[\\`*<>|&~$\[\]]|(?<![^\W_])_|_(?![^\W_])")


def render(tables: Sequence[Table], pictures: Sequence[Picture] = ()) -> str:
    parts = [part for table in tables for part in _parts(table)]
    for picture in pictures:
        title = _escape(picture.title)
        parts += [f"## {title}", f"![{title}]({picture.file_name})", _escape(picture.caption)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _parts(table: Table) -> Iterator[str]:
    lines = []
    for section in table.sections:
        heading = _escape(section.heading)
        for row in section.rows:
            label = f"*{_escape(row.label)}*" if row.is_comparison else _escape(row.label)
            lines.append([heading, label, *map(_cell, row.entries)])
            heading = ""
        if not section.rows:
            lines.append([heading, *[""] * (len(table.columns) + 1)])
    headers = ["", "", *map(_escape, table.columns)]
    alignment = ["left", "left", *["right"] * len(table.columns)]
    yield f"## {_escape(table.title)}"
    yield tabulate(lines, headers, tablefmt="pipe", disable_numparse=True, colalign=alignment)
    yield "\n".join(f"- {_escape(note)}" for note in table.all_notes())


def _cell(entry: Entry) -> str:
    value = f"**{entry.value}**" if entry.best else _escape(entry.value)
    marks = f"<sup>{_escape(entry.marks)}</sup>" if entry.marks else ""
    return f"{value}{marks} {entry.spread}".strip()


def _escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)
