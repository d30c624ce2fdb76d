"""Tables as LaTeX that needs no package, to `\\input` into a paper, and a whole report for pdflatex."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath

from drsl_cli.reports.tables import Entry, Picture, Section, Table, blocks

_PAGE_WIDTH, _DIGIT_WIDTH, _COLUMN_GAP = 460, 4.25, 6
"""In points. Both columns of a two-column article are 469 wide."""
_MOST_LINES = 45
_MOST_FLOATS = 30
"""LaTeX fails if more than 52 floats wait for a page."""

_COLUMN = r"r@{\extracolsep{0pt}}l@{\hspace{6pt}\extracolsep{\fill}}"
"""A figure and its spread stay together, and the spare width goes between such pairs."""

_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[a4paper,margin=20mm]{geometry}
\usepackage{lmodern,graphicx}
\setlength{\parindent}{0pt}
\begin{document}"""

_ESCAPES = {
    **{char: rf"\{char}" for char in "#$%&_{}"},
    # In braces, these neither form ligatures nor pass for an argument of the line break before them.
    **{char: f"{{{char}}}" for char in "[]*`"},
    **{char: f"${char}$" for char in "<>|"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "±": r"$\pm$",
    "†": r"$\dagger$",
    "‡": r"$\ddagger$",
}
_TYPESETTABLE = re.compile(r"(?![ÐÞðþĄąĐđĘęĮįŲų])[ -~À-ĥĨ-ķĹ-ľŁ-ňŌ-ťŨ-ž]")
"""The letters that LaTeX's default fonts have."""


def render(tables: Sequence[Table]) -> str:
    """A table that is too wide or too long for a page goes on in further floats."""
    floats = []
    for table in tables:
        notes = table.all_notes()
        pieces = [piece for columns in _column_blocks(table) for piece in _pages(table.part(columns), notes)]
        for number, piece in enumerate(pieces, start=1):
            title = table.title + ", continued" * (number > 1)
            floats.append(_float(piece, title, notes if number == len(pieces) else []))
    batches = ("".join(floats[start : start + _MOST_FLOATS]) for start in range(0, len(floats), _MOST_FLOATS))
    return "% For \\input. It needs no package.\n" + "\\clearpage\n".join(batches)


def document(tables: Sequence[Table], pictures: Sequence[Picture]) -> str:
    lines = [_PREAMBLE, render(tables), r"\clearpage\raggedright"]
    for picture in pictures:
        pdf = PurePath(picture.file_name).with_suffix(".pdf")
        lines += [
            rf"\subsection*{{{_escape(picture.title)}}}",
            rf"\includegraphics[width=\linewidth,height=0.7\textheight,keepaspectratio]{{{pdf}}}\par",
            rf"{_escape(picture.caption)}\par",
        ]
    return "\n".join([*lines, r"\end{document}", ""])


def _column_blocks(table: Table) -> list[list[int]]:
    def width(index: int, name: str) -> float:
        entries = [row.entries[index] for row in table.rows]
        value = max((len(entry.value) for entry in entries), default=0)
        rest = max((len(entry.marks + entry.spread) for entry in entries), default=0)
        # A value may be bold, and a spread is in smaller type.
        return _DIGIT_WIDTH * max(1.15 * value + 0.9 * rest, len(name)) + _COLUMN_GAP

    labels = _DIGIT_WIDTH * max((len(row.label) + 4 for row in table.rows), default=0)
    return blocks([width(*column) for column in enumerate(table.columns)], _PAGE_WIDTH - labels)


def _pages(table: Table, notes: Sequence[str]) -> list[Table]:
    """A section stays whole unless it is longer than a page."""
    sections = [
        Section(section.heading, section.rows[start : start + _MOST_LINES])
        for section in table.sections
        for start in range(0, max(len(section.rows), 1), _MOST_LINES)
    ]
    room = _MOST_LINES + 3 - sum(1 + len(note) // 120 for note in notes)
    pages = blocks([len(section.rows) + 1.2 for section in sections], room)
    return [replace(table, sections=[sections[index] for index in page]) for page in pages]


def _float(table: Table, title: str, notes: Sequence[str]) -> str:
    lines = [
        r"\begin{table*}[tp]",
        rf"\caption{{{_escape(title)}}}",
        r"\smallskip\footnotesize\setlength{\tabcolsep}{3pt}\renewcommand{\arraystretch}{1.1}",
        *_tabular(table),
        r"\par\smallskip\raggedright",
        *(rf"{_escape(note)}\par" for note in notes),
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _tabular(table: Table) -> Iterator[str]:
    columns = rf"l@{{\extracolsep{{\fill}}}}*{{{len(table.columns)}}}{{{_COLUMN}}}"
    header = "".join(rf" & \multicolumn{{2}}{{c}}{{{_escape(name)}}}" for name in table.columns)
    yield rf"\begin{{tabular*}}{{\linewidth}}{{{columns}}}"
    yield rf"\hline{header} \\"
    for section in table.sections:
        # A box of no width, so that a long heading does not stretch the columns.
        heading = rf"\raggedright\bfseries {_escape(section.heading)}\strut"
        yield rf"\hline \rlap{{\parbox[t]{{0.95\linewidth}}{{{heading}}}}} \\"
        for row in section.rows:
            label = _escape(row.label)
            label = rf"\qquad\textit{{{label}}}" if row.is_comparison else rf"\quad {label}"
            yield " & ".join([label, *map(_cell, row.entries)]) + r" \\"
    yield r"\hline"
    yield r"\end{tabular*}"


def _cell(entry: Entry) -> str:
    value = re.sub("^-", "$-$", _escape(entry.value))
    marks = rf"\textsuperscript{{{_escape(entry.marks)}}}" if entry.marks else ""
    spread = rf"\,{{\scriptsize {_escape(entry.spread)}}}" if entry.spread else ""
    return (rf"\textbf{{{value}}}" if entry.best else value) + f" & {marks}{spread}"


def _escape(text: str) -> str:
    """A character that pdflatex's fonts lack is written as its code point."""
    escaped = "".join(
        _ESCAPES.get(char, char if _TYPESETTABLE.match(char) else f"(U+{ord(char):04X})") for char in text
    )
    # Long lists and paths have no spaces at which a line could break.
    return re.sub(r"[,/](?=\S)|\.(?=[a-z])", r"\g<0>\\allowbreak{}", escaped)
