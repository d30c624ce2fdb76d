"""Tables as plain text that fits a terminal, and reads the same in a pipe."""

import textwrap
from collections.abc import Iterator, Sequence

from drsl_cli.reports.tables import Entry, Row, Table

_GAP = "  "


def render(tables: Sequence[Table], width: int) -> str:
    return "\n\n".join("\n".join(line.rstrip() for line in _lines(table, width)) for table in tables) + "\n"


def _lines(table: Table, width: int) -> Iterator[str]:
    """In a table that is too wide, spreads move below their figures, and then columns to a new block."""
    yield from _wrap(table.title, width)
    for stacked in (False, True):
        stub = [line for row in table.rows for line in _stub(row, stacked)]
        stub_width = max(map(len, stub), default=0)
        columns = [_column(table, index, stacked) for index in range(len(table.columns))]
        blocks = _blocks(columns, width - stub_width)
        if len(blocks) == 1:
            break
    for block in blocks:
        labels = [label.ljust(stub_width) for label in ("", *stub)]
        header, *body = ("".join(cells) for cells in zip(labels, *block, strict=True))
        yield from _block_lines(table, header, iter(body), stacked, width)
    for note in table.all_notes():
        yield from _wrap(note, width)


def _block_lines(table: Table, header: str, body: Iterator[str], stacked: bool, width: int) -> Iterator[str]:
    rule = "-" * (len(header) or min(len(table.title), width))
    yield from [rule, header, rule] if header else [rule]
    for section in table.sections:
        yield from _wrap(section.heading, width)
        lines = [next(body) for row in section.rows for _ in _stub(row, stacked)]
        yield from filter(str.strip, lines)
    yield rule


def _stub(row: Row, stacked: bool) -> list[str]:
    return [("    " if row.is_comparison else "  ") + row.label] + [""] * stacked


def _column(table: Table, index: int, stacked: bool) -> list[str]:
    """The header and then the cells, all equally wide, with the figures' last digits in line."""
    entries = [row.entries[index] for row in table.rows]
    if stacked:
        parts = [part for entry in entries for part in ((entry.value, _marks(entry)), _below(entry))]
    else:
        parts = [(entry.value, f"{_marks(entry)} {entry.spread}".rstrip()) for entry in entries]
    left, right = (max((len(part[side]) for part in parts), default=0) for side in (0, 1))
    name = table.columns[index]
    left = max(left, len(name) - right)
    header = name.rjust(left).ljust(left + right)
    return [
        _GAP + cell for cell in (header, *(value.rjust(left) + rest.ljust(right) for value, rest in parts))
    ]


def _below(entry: Entry) -> tuple[str, str]:
    return (entry.spread[:-1], "]") if entry.spread.endswith("]") else (entry.spread, "")


def _marks(entry: Entry) -> str:
    """A footnote's letter is set off from a word, such as "failed"."""
    return f"({entry.marks})" if entry.marks and entry.value[-1].isalpha() else entry.marks


def _blocks(columns: Sequence[list[str]], room: int) -> list[list[list[str]]]:
    blocks: list[list[list[str]]] = [[]]
    for column in columns:
        if blocks[-1] and sum(len(other[0]) for other in (*blocks[-1], column)) > room:
            blocks.append([])
        blocks[-1].append(column)
    return blocks


def _wrap(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, subsequent_indent="  ", break_on_hyphens=False)
