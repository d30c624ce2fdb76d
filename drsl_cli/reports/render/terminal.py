"""Tables as plain text that fits a terminal, and reads the same in a pipe."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from drsl_cli.reports.tables import Entry, Table, blocks

_LONGEST_WORD = 20


class _Form(NamedTuple):
    stacked: bool
    """Whether spreads stand below their figures."""
    folded: bool
    """Whether a column's name may take several lines."""


_FORMS = (_Form(False, False), _Form(True, False), _Form(True, True))


def render(tables: Sequence[Table], width: int) -> str:
    return "\n\n".join("\n".join(line.rstrip() for line in _lines(table, width)) for table in tables) + "\n"


def _lines(table: Table, width: int) -> Iterator[str]:
    """In a table that is too wide, spreads move below their figures, names fold, and then columns move on."""
    yield from _wrap(table.title, width)
    form = min(_FORMS, key=lambda form: _crowding(table, form, width))
    for number, indices in enumerate(_blocks(table, form, width)):
        yield from [""] * (number > 0)
        yield from _block_lines(table.part(indices), form, width)
    for note in table.all_notes():
        yield from _wrap(note, width)


def _widths(table: Table, form: _Form) -> tuple[int, list[int]]:
    """Of the rows' labels, and of each column."""
    widths = [len(_column(table, index, form)[0][0]) for index in range(len(table.columns))]
    return max(map(len, _labels(table, form)), default=0), widths


def _crowding(table: Table, form: _Form, width: int) -> tuple[int, ...]:
    """Worst first: a column that is too wide even alone, more blocks, folded names, a short first block."""
    (labels, widths), found = _widths(table, form), _blocks(table, form, width)
    return labels + max(widths, default=0) > width, len(found), form.folded, -len(found[0])


def _blocks(table: Table, form: _Form, width: int) -> list[list[int]]:
    labels, widths = _widths(table, form)
    return blocks(widths, width - labels)


def _block_lines(table: Table, form: _Form, width: int) -> Iterator[str]:
    columns = [_column(table, index, form) for index in range(len(table.columns))]
    labels, indent = _labels(table, form), _widths(table, form)[0]
    height = max((len(name) for name, _ in columns), default=0)
    names = [[" " * len(name[0])] * (height - len(name)) + name for name, _ in columns]
    header = [" " * indent + "".join(line) for line in zip(*names, strict=True)]
    lines = map(
        "".join, zip((label.ljust(indent) for label in labels), *(cells for _, cells in columns), strict=True)
    )
    rule = "-" * (len(header[0]) if header else min(len(table.title), width))
    yield from [rule, *header, rule] if header else [rule]
    for section in table.sections:
        yield from _wrap(section.heading, width)
        yield from filter(str.strip, islice(lines, len(section.rows) * (1 + form.stacked)))
    yield rule


def _labels(table: Table, form: _Form) -> list[str]:
    labels = []
    for row in table.rows:
        labels += [("    " if row.is_comparison else "  ") + row.label] + [""] * form.stacked
    return labels


def _column(table: Table, index: int, form: _Form) -> tuple[list[str], list[str]]:
    """The lines of the header and of the cells, all equally wide, with the figures' last digits in line."""
    entries = [row.entries[index] for row in table.rows]
    if form.stacked:
        parts = [part for entry in entries for part in ((entry.value, _marks(entry)), _below(entry))]
    else:
        parts = [(entry.value, f"{_marks(entry)} {entry.spread}".rstrip()) for entry in entries]
    left, right = (max((len(part[side]) for part in parts), default=0) for side in (0, 1))
    # Two spaces part the columns; marks may take one of them.
    right = max(right, 1) if form.stacked else right + 1
    name = _folded(table.columns[index], left) if form.folded else [table.columns[index]]
    left = max(left, max(map(len, name)) - right + 1)
    header = [" " + line.rjust(left).ljust(left + right) for line in name]
    return header, [" " + value.rjust(left) + rest.ljust(right) for value, rest in parts]


def _folded(name: str, width: int) -> list[str]:
    """A name breaks after its underscores, and inside a word only if that is very long."""
    lines = [""]
    for word in re.findall(f"[^_]{{1,{_LONGEST_WORD}}}_?|_", name.replace("validation", "valid")):
        if lines[-1] and len(lines[-1] + word) > width + 1:
            lines.append("")
        lines[-1] += word
    return lines


def _below(entry: Entry) -> tuple[str, str]:
    return (entry.spread[:-1], "]") if entry.spread.endswith("]") else (entry.spread, "")


def _marks(entry: Entry) -> str:
    """A footnote's letter is set off from a word, such as "failed"."""
    return f"({entry.marks})" if entry.marks and entry.value[-1].isalpha() else entry.marks


def _wrap(text: str, width: int) -> list[str]:
    """A URL or a path stays whole, so that it can be copied."""
    return textwrap.wrap(text, width, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False)
