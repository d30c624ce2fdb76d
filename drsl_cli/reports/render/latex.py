"""Tables and figures as a whole LaTeX document, for pdflatex."""

import re
from collections.abc import Iterator, Sequence

from drsl_cli.reports.tables import Entry, Picture, Table

MOST_COLUMNS = 7
"""A wider table goes on in a second one."""

_PREAMBLE = r"""\documentclass[10pt]{article}
\usepackage[T1]{fontenc}
\usepackage[a4paper,landscape,margin=15mm]{geometry}
\usepackage{lmodern,booktabs,longtable,graphicx}
\setlength{\parindent}{0pt}
\setcounter{LTchunksize}{500}
\begin{document}
\small\raggedright"""

_ESCAPES = {
    **{char: rf"\{char}" for char in "#$%&_{}"},
    # In braces, these neither form ligatures nor pass for an argument of the line break before them.
    **{char: f"{{{char}}}" for char in "[]*<>`"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "±": r"\textpm{}",
    "†": r"\dag{}",
    ",": r",\allowbreak{}",
    "/": r"/\allowbreak{}",
}
_TYPESETTABLE = re.compile(r"[ -~À-ĥĨ-ķĹ-ľŁ-ňŊ-ťŨ-ž]")


def render(tables: Sequence[Table], pictures: Sequence[Picture] = ()) -> str:
    lines = [_PREAMBLE]
    for table in tables:
        lines.append(rf"\subsection*{{{_escape(table.title)}}}")
        for start in range(0, max(len(table.columns), 1), MOST_COLUMNS):
            lines += _longtable(table.part(range(len(table.columns))[start : start + MOST_COLUMNS]))
        lines += [rf"{_escape(note)}\par" for note in table.all_notes()]
    for picture in pictures:
        lines += [
            rf"\subsection*{{{_escape(picture.title)}}}",
            rf"\includegraphics[width=\linewidth,height=0.7\textheight,keepaspectratio]{{{picture.file_name}}}\par",
            rf"{_escape(picture.caption)}\par",
        ]
    return "\n".join([*lines, r"\end{document}", ""])


def _longtable(table: Table) -> Iterator[str]:
    names = table.columns
    yield rf"\begin{{longtable}}[l]{{l{'r@{}l' * len(names)}}}"
    header = r"\toprule" + "".join(f" & {_escape(name)} &" for name in names) + r" \\"
    # The first page's header is in the body, where one pass of pdflatex is enough to align it.
    yield from (r"\endfirsthead", rf"{header} \midrule \endhead", f"{header}*")
    for section in table.sections:
        # A box of no width, so that a long heading does not stretch the columns.
        heading = rf"\raggedright\bfseries {_escape(section.heading)}\strut"
        yield rf"\midrule \rlap{{\parbox[t]{{0.95\linewidth}}{{{heading}}}}} \\*"
        for row in section.rows:
            label = rf"\qquad\textit{{{row.label}}}" if row.is_comparison else rf"\quad {_escape(row.label)}"
            yield " & ".join([label, *map(_cell, row.entries)]) + r" \\"
    yield r"\bottomrule"
    yield r"\end{longtable}"


def _cell(entry: Entry) -> str:
    value = re.sub("^-", "$-$", _escape(entry.value))
    marks = rf"\textsuperscript{{{_escape(entry.marks)}}}" if entry.marks else ""
    spread = rf"\,{{\scriptsize {_escape(entry.spread)}}}" if entry.spread else ""
    return (rf"\textbf{{{value}}}" if entry.best else value) + f" & {marks}{spread}"


def _escape(text: str) -> str:
    """A character that pdflatex's fonts lack is written as its code point."""
    return "".join(
        _ESCAPES.get(char, char if _TYPESETTABLE.match(char) else f"(U+{ord(char):04X})") for char in text
    )
