"""Tables as plain text that fits a terminal, and reads the same in a pipe."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import islice

from drsl_cli.reports.tables import Entry, Table, blocks


def render(tables: Sequence[Table], width: int) -> str:
    return "\n\n".join("\n".join(line.rstrip() for line in _lines(table, width)) for table in tables) + "\n"


def _lines(table: Table, width: int) -> Iterator[str]:
    """In a table that is too wide, spreads move below their figures, and then columns to a new block."""
    yield from _wrap(table.title, width)
    stacked = len(_blocks(table, False, width)) > 1
    for number, indices in enumerate(_blocks(table, stacked, width)):
        yield from [""] * (number > 0)
        yield from _block_lines(table.part(indices), stacked, width)
    for note in table.all_notes():
        yield from _wrap(note, width)


def _blocks(table: Table, stacked: bool, width: int) -> list[list[int]]:
    room = width - len(_labels(table, stacked)[0])
    widths = [len(_column(table, index, stacked)[0]) for index in range(len(table.columns))]
    return blocks(widths, room)


def _block_lines(table: Table, stacked: bool, width: int) -> Iterator[str]:
    columns = [_column(table, index, stacked) for index in range(len(table.columns))]
    lines = map("".join, zip(_labels(table, stacked), *columns, strict=True))
    header = next(lines)
    rule = "-" * (len(header) or min(len(table.title), width))
    yield from [rule, header, rule] if header else [rule]
    for section in table.sections:
        yield from _wrap(section.heading, width)
        yield from filter(str.strip, islice(lines, len(section.rows) * (1 + stacked)))
    yield rule


def _labels(table: Table, stacked: bool) -> list[str]:
    """The first column: a blank for the header, and then the rows' labels, all equally wide."""
    labels = [""]
    for row in table.rows:
        labels += [("    " if row.is_comparison else "  ") + row.label] + [""] * stacked
    width = max(map(len, labels))
    return [label.ljust(width) for label in labels]


def _column(table: Table, index: int, stacked: bool) -> list[str]:
    """The header and then the cells, all equally wide, with the figures' last digits in line."""
    entries = [row.entries[index] for row in table.rows]
    if stacked:
        parts = [part for entry in entries for part in ((entry.value, _marks(entry)), _below(entry))]
    else:
        parts = [(entry.value, f"{_marks(entry)} {entry.spread}".rstrip()) for entry in entries]
    left, right = (max((len(part[side]) for part in parts), default=0) for side in (0, 1))
    # Two spaces part the columns; marks may take one of them.
    right = max(right, 1) if stacked else right + 1
    name = table.columns[index]
    left = max(left, len(name) - right + 1)
    header = name.rjust(left).ljust(left + right)
    return [
        " " + cell for cell in (header, *(value.rjust(left) + rest.ljust(right) for value, rest in parts))
    ]


def _below(entry: Entry) -> tuple[str, str]:
    return (entry.spread[:-1], "]") if entry.spread.endswith("]") else (entry.spread, "")


def _marks(entry: Entry) -> str:
    """A footnote's letter is set off from a word, such as "failed"."""
    return f"({entry.marks})" if entry.marks and entry.value[-1].isalpha() else entry.marks


def _wrap(text: str, width: int) -> list[str]:
    """A URL or a path stays whole, so that it can be copied."""
    return textwrap.wrap(text, width, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False)
