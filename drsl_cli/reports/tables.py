"""A table as every format renders it, and the rows, marks and notes that all models' tables share."""

import string
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from drsl_cli.reports.sections.estimates import Estimate, difference
from drsl_cli.reports.sections.experiments import Case, unique
from drsl_cli.results import NOT_APPLICABLE, OK

PAPER = "paper"

Estimates = Sequence[Estimate | None]
"""One for each column; None leaves the cell blank."""


@dataclass(frozen=True)
class Entry:
    value: str = ""
    spread: str = ""
    marks: str = ""
    best: bool = False


@dataclass(frozen=True)
class Row:
    label: str
    entries: Sequence[Entry]
    is_comparison: bool = False
    """It belongs to the row above, as the paper's figures or a p-value do."""


@dataclass(frozen=True)
class Section:
    heading: str
    rows: Sequence[Row] = ()


@dataclass(frozen=True)
class Picture:
    file_name: str
    title: str
    caption: str
    png: bytes


@dataclass
class Table:
    title: str
    columns: Sequence[str]
    sections: list[Section] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    footnotes: dict[str, str] = field(default_factory=dict)

    @property
    def rows(self) -> list[Row]:
        return [row for section in self.sections for row in section.rows]

    def part(self, indices: Sequence[int]) -> "Table":
        """Some of the columns, without the rows and sections that are blank in them."""
        sections = []
        for section in self.sections:
            rows = [replace(row, entries=[row.entries[index] for index in indices]) for row in section.rows]
            rows = [row for row in rows if any(entry.value for entry in row.entries)]
            sections += [Section(section.heading, rows)] * (bool(rows) or not section.rows)
        return Table(self.title, [self.columns[index] for index in indices], sections)

    def all_notes(self) -> list[str]:
        return [*unique(self.notes), *(f"({mark}) {note}" for note, mark in self.footnotes.items())]

    def footnote(self, note: str) -> str:
        """The mark of a note, which is listed below the table once."""
        cycle, letter = divmod(len(self.footnotes), len(string.ascii_lowercase))
        return self.footnotes.setdefault(note, string.ascii_lowercase[letter] + str(cycle or ""))

    def departures_mark(self, settings: Sequence[str]) -> str:
        return self.footnote(f"Unlike the paper's runs, these have {' '.join(settings)}.")

    def marks(self, notes: Iterable[str]) -> str:
        return ",".join(map(self.footnote, notes))

    def entry(
        self, estimate: Estimate | None, spec: str, spread: str = "", signs: str = "", best: bool = False
    ) -> Entry:
        """Several seeds show their interval, in brackets, in place of the `spread` within one run."""
        if estimate is None:
            return Entry()
        if estimate.status != OK:
            text = "N/A" if estimate.status == NOT_APPLICABLE else estimate.status
            return Entry(text, marks=self.marks(estimate.notes))
        if estimate.interval is not None:
            spread = f"[{plus_minus(estimate.interval, spec.removeprefix('+'))}]"
            self.notes.append("[±] is Student's 95% interval for the mean over seeds.")
        return Entry(number(estimate.mean, spec), spread, signs + self.marks(estimate.notes), best)

    def comparison(self, ours: Estimates, theirs: Estimates, spec: str) -> list[Row]:
        """The paper's row and ours minus it, to follow our row. No rows if the paper has none."""
        if not any(theirs):
            return []
        gaps = [
            difference(mine, paper) if mine and mine.status == OK and paper else None
            for mine, paper in zip(ours, theirs, strict=True)
        ]
        # As the papers print them: a density's figure has a spread, and a skeleton's may have a dagger.
        printed = [
            self.entry(paper, spec, plus_minus(paper.std, ".1f"), "†" * paper.significant)
            if paper
            else Entry()
            for paper in theirs
        ]
        return [
            Row(PAPER, printed, is_comparison=True),
            Row("difference", [self.entry(gap, f"+{spec}") for gap in gaps], is_comparison=True),
        ]

    def add_section(
        self, heading: str, rows: Sequence[Row], departures: Sequence[str] = (), end: str = ""
    ) -> None:
        """Where the paper's figures are among the rows, the heading says if our runs were unlike its."""
        if departures and any(row.label == PAPER for row in rows):
            heading += f", not the paper's settings ({self.departures_mark(departures)})"
        if rows:
            self.sections.append(Section(heading + end, rows))

    def add_absence(self, label: str, estimate: Estimate) -> None:
        """Name a job that failed or found no data, and say why."""
        marks = f" ({self.marks(estimate.notes)})" if estimate.notes else ""
        self.sections.append(Section(f"{label}: {estimate.status}{marks}"))


def case_heading(cases: Sequence[Case], remarks: Sequence[str] = ()) -> str:
    """The name that these cases share, and their number of seeds."""
    seeds = {seed for case in cases for estimate in case.figures.values() for seed in estimate.by_seed}
    remarks = [f"{len(seeds)} seeds"] * (len(seeds) > 1) + list(remarks)
    return f"{cases[0].label} ({'; '.join(remarks)})" if remarks else cases[0].label


def blocks(sizes: Sequence[float], room: float) -> list[list[int]]:
    """The indices of the sizes, cut into runs that each fit the room or hold a single one."""
    runs: list[list[int]] = [[]]
    for index in range(len(sizes)):
        if runs[-1] and sum(sizes[runs[-1][0] : index + 1]) > room:
            runs.append([])
        runs[-1].append(index)
    return runs


def number(value: float, spec: str) -> str:
    """Format by a spec such as `.2f` or `+.3f`, with no minus before a zero and no run of digits."""
    sign, digits = spec.split(".")
    return format(value, f"{sign}z.{digits}" if abs(value) < 1e7 else f"{sign}.2e")


def plus_minus(spread: float | None, spec: str) -> str:
    return "" if spread is None else f"±{number(spread, spec)}"


def best_of(estimates: Iterable[Estimate | None]) -> float | None:
    """The highest mean, if there is more than one."""
    means = [estimate.mean for estimate in estimates if estimate and estimate.status == OK]
    return max(means) if len(means) > 1 else None


def is_best(estimate: Estimate | None, best: float | None) -> bool:
    return estimate is not None and estimate.status == OK and estimate.mean == best
