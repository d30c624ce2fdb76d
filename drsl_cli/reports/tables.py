"""A table as every format renders it, and the rows, marks and notes that all models' tables share."""

import string
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from drsl_cli.reports import published
from drsl_cli.reports.sections.estimates import Estimate, difference
from drsl_cli.reports.sections.experiments import WHOLE_JOB, Case, Experiment, unique
from drsl_cli.results import NOT_APPLICABLE, OK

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
    """The paper's figures for the row above, or the difference from them."""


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
        """Some of the columns, without the rows that are blank in them."""
        sections = []
        for section in self.sections:
            rows = [replace(row, entries=[row.entries[index] for index in indices]) for row in section.rows]
            sections.append(
                Section(section.heading, [row for row in rows if any(e.value for e in row.entries)])
            )
        return Table(self.title, [self.columns[index] for index in indices], sections)

    def all_notes(self) -> list[str]:
        return [*unique(self.notes), *(f"({mark}) {note}" for note, mark in self.footnotes.items())]

    def footnote(self, note: str) -> str:
        """The mark of a note, which is listed below the table once."""
        cycle, letter = divmod(len(self.footnotes), len(string.ascii_lowercase))
        return self.footnotes.setdefault(note, string.ascii_lowercase[letter] + str(cycle or ""))

    def marks(self, notes: Iterable[str]) -> str:
        return ",".join(map(self.footnote, notes))

    def entry(
        self,
        estimate: Estimate | None,
        spec: str,
        spread: str = "",
        signs: str = "",
        best: bool = False,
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

    def comparison(
        self, ours: Estimates, theirs: Estimates, spec: str, show: Callable[[Estimate | None], Entry]
    ) -> list[Row]:
        """The paper's row and ours minus it, to follow our row. No rows if the paper has none."""
        if not any(theirs):
            return []
        gaps = [
            difference(mine, paper) if mine and mine.status == OK and paper else None
            for mine, paper in zip(ours, theirs, strict=True)
        ]
        return [
            Row("paper", [show(estimate) for estimate in theirs], is_comparison=True),
            Row("difference", [self.entry(gap, f"+{spec}") for gap in gaps], is_comparison=True),
        ]

    def add_case(
        self, experiment: Experiment, case: Case, rows: Sequence[Row], remarks: Sequence[str] = ()
    ) -> None:
        """Add a case's rows under its name, its number of seeds and any departure from the paper."""
        seeds = {seed for estimate in case.figures.values() for seed in estimate.by_seed}
        remarks = [f"{len(seeds)} seeds"] * (len(seeds) > 1) + list(remarks)
        heading = f"{case.label} ({'; '.join(remarks)})" if remarks else case.label
        if any(row.is_comparison for row in rows) and (settings := published.departures(experiment, case)):
            mark = self.footnote(departures_note(settings))
            heading += f", not the paper's settings ({mark})"
        self.sections.append(Section(heading, rows))

    def add_absence(self, case: Case) -> None:
        """Name a case whose job failed or found no data, and say why."""
        estimate = case.estimates[WHOLE_JOB]
        marks = f" ({self.marks(estimate.notes)})" if estimate.notes else ""
        self.sections.append(Section(f"{case.label}: {estimate.status}{marks}"))


def blocks(sizes: Sequence[float], room: float) -> list[list[int]]:
    """The indices of the sizes, cut into runs that each fit the room or hold a single one."""
    runs: list[list[int]] = [[]]
    for index in range(len(sizes)):
        if runs[-1] and sum(sizes[runs[-1][0] : index + 1]) > room:
            runs.append([])
        runs[-1].append(index)
    return runs


def new_table(experiment: Experiment, subject: str, columns: Sequence[str]) -> Table:
    table = Table(f"{experiment.title}: {subject}", columns)
    if experiment.is_reduced:
        table.notes.append("Reduced: these runs were shortened, and are no reproduction.")
    return table


def number(value: float, spec: str) -> str:
    """Format by a spec such as `.2f` or `+.3f`, with no minus before a zero and no run of digits."""
    sign, digits = spec.split(".")
    return format(value, f"{sign}z.{digits}" if abs(value) < 1e7 else f"{sign}.2e")


def plus_minus(spread: float | None, spec: str) -> str:
    return "" if spread is None else f"±{number(spread, spec)}"


def departures_note(settings: Sequence[str]) -> str:
    return f"Unlike the paper's runs, these have {' '.join(settings)}."


def best_of(estimates: Iterable[Estimate | None]) -> float | None:
    """The highest mean, if there is more than one."""
    means = [estimate.mean for estimate in estimates if estimate and estimate.status == OK]
    return max(means) if len(means) > 1 else None


def is_best(estimate: Estimate | None, best: float | None) -> bool:
    return estimate is not None and estimate.status == OK and estimate.mean == best


def published_cases(experiment: Experiment) -> list[Case]:
    """The paper's rows that have figures here. Of a dataset's variants, only the nearest to the paper's."""
    variants: dict[tuple[str, str, str], list[Case]] = {}
    for case in experiment.cases:
        if case.figures and published.figures(experiment.model, case):
            variants.setdefault((case.dataset, case.noise, case.noise_level), []).append(case)
    return [
        min(cases, key=lambda case: len(published.departures(experiment, case)))
        for cases in variants.values()
    ]
