"""How a sweep stands in a table: each row becomes a section, with a row for each value and paired tests."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

from drsl_cli.reports import published
from drsl_cli.reports.runs import is_number
from drsl_cli.reports.sections.estimates import SIGNIFICANCE, Estimate, is_same, paired_p_value
from drsl_cli.reports.sections.experiments import Case, Experiment, Figures, as_typed, unique
from drsl_cli.reports.sections.sweeps import Comparison, Sweep
from drsl_cli.reports.tables import Entry, Estimates, Row, Table
from drsl_cli.results import OK

_WIDEST_LABEL = 26
_NO_TEST = "A paired test needs two seeds that both rows have, so one seed allows none. Add 'seed=range(5)'."


class Scores(NamedTuple):
    """An experiment's figures on a dataset, or their average over several, and the paper's of the same."""

    ours: Figures
    paper: Figures
    departures: Sequence[str] = ()

    @classmethod
    def of(cls, experiment: Experiment, case: Case) -> Self:
        paper = published.figures(experiment.model, case)
        return cls(case.estimates, paper, published.departures(experiment, case))


class Line(NamedTuple):
    """One row's figures, and that row followed by its comparison with the paper."""

    estimates: Estimates
    rows: Sequence[Row]


def new_table(sweeps: Sequence[Sweep], subject: str, columns: Sequence[str]) -> Table:
    keys = ", ".join(unique(key for sweep in sweeps for key in sweep.keys))
    table = Table(
        f"{'; '.join(sweep.title for sweep in sweeps)}: {subject}{f' by {keys}' * bool(keys)}", columns
    )
    if sweeps[0].experiments[0].is_reduced:
        table.notes.append("Reduced: these runs were shortened, and are no reproduction.")
    if sweeps[0].experiments[0].is_earlier:
        table.notes.append(
            "An earlier release of drsl made these runs. They are kept apart from the later ones."
        )
    return table


def with_paper_once(scores: Mapping[Experiment, Scores]) -> dict[Experiment, Scores]:
    """The published figures stand under the one experiment of a sweep that is nearest to the paper's."""
    nearest = min(scores, key=lambda own: (not scores[own].paper, len(scores[own].departures)), default=None)
    return {own: each if own is nearest else Scores(each.ours, {}) for own, each in scores.items()}


def sweep_rows(
    table: Table,
    sweep: Sweep,
    lines: Mapping[Experiment, Line],
    comparison: Comparison | None,
    *,
    with_p_values: bool = False,
) -> list[Row]:
    """What the swept settings do not change is shown once. With no `comparison`, nothing is tested."""
    if is_constant(lines) and len(lines) == len(sweep.experiments):
        first, *published_rows = max((line.rows for line in lines.values()), key=len)
        entries = [replace(entry, best=False) for entry in first.entries]
        label = f"any {sweep.keys[0]}" if _is_brief(sweep) else "any"
        return [Row(f"{label} {first.label}".strip(), entries), *published_rows]
    rows, labels = list[Row](), _labels(table, sweep)
    for experiment, line in lines.items():
        reference = lines[comparison.references[experiment]] if comparison else line
        peers = [other for own, other in lines.items() if own.conditions == experiment.conditions]
        entries, p_values = list(line.rows[0].entries), [Entry()] * len(line.estimates)
        for index, (ours, theirs) in enumerate(zip(line.estimates, reference.estimates, strict=True)):
            if any(_repeats(line, others, index) for others in (list(lines.values()), peers)):
                entries[index] = Entry("=")
                table.notes.append("= is the same figure as for the value above, in every seed.")
            elif line is not reference and (p := _test(table, ours, theirs)) is not None:
                entries[index] = replace(
                    entries[index], marks=entries[index].marks + "‡" * (p < SIGNIFICANCE)
                )
                p_values[index] = Entry(f"{p:.3f}" if p >= 0.001 else "<0.001")
        is_picked = comparison is not None and experiment in comparison.picked
        words = [labels[experiment], line.rows[0].label, "*" * is_picked]
        rows.append(Row(" ".join(filter(None, words)), entries))
        if comparison and any(entry.value for entry in p_values):
            table.notes.append(_test_note(sweep, line, comparison))
            rows += [Row("p", p_values, is_comparison=True)] * with_p_values
        rows += line.rows[1:]
    return rows


def verdict(table: Table, sweep: Sweep, comparison: Comparison) -> str:
    """The end of a heading, which names the picks. If they change with the conditions, only * shows them."""
    if not comparison.picks:
        table.notes.append(
            "No value is picked where the validation scores are equal, missing, or of unlike seeds or tests."
            if sweep.choices
            else f"No row is picked, since a change of {', '.join(sweep.keys)} is a change of the test."
        )
        return ""
    table.notes.append(
        f"* The best {next(iter(comparison.picks))} score. No test row has a say in this pick."
    )
    texts = {
        metric: unique(" ".join(as_typed(own.settings, sweep.choices)) for own in picks)
        for metric, picks in comparison.picks.items()
    }
    if any(len(values) > 1 for values in texts.values()):
        return ""
    if len(values := unique(value for [value] in texts.values())) == 1:
        return f": the validation rows pick {values[0]}"
    return ": " + ", and ".join(f"{metric} picks {value}" for metric, [value] in texts.items())


def is_constant(lines: Mapping[Experiment, Line]) -> bool:
    first, *others = (line.estimates for line in lines.values())
    return all(all(map(is_same, first, other)) for other in others)


def _repeats(line: Line, lines: Sequence[Line], column: int) -> bool:
    """Whether all the lines have one figure in this column, which the first of them has shown."""
    estimate = line.estimates[column]
    is_shown = line is not lines[0] and estimate is not None and estimate.status == OK
    return is_shown and all(is_same(estimate, other.estimates[column]) for other in lines)


def _test(table: Table, ours: Estimate | None, theirs: Estimate | None) -> float | None:
    if not (ours and theirs and ours.status == theirs.status == OK):
        return None
    if (p_value := paired_p_value(ours, theirs)) is None:
        table.notes.append(_NO_TEST)
    return p_value


def _test_note(sweep: Sweep, line: Line, comparison: Comparison) -> str:
    unit = "repeat" if any(estimate and estimate.by_repeat for estimate in line.estimates) else "seed"
    reference = "the row with a *" if comparison.picked else "the first row"
    conditions = ", ".join(key for key in sweep.keys if key not in sweep.choices)
    among = f" that has the same {conditions}" if len(set(comparison.references.values())) > 1 else ""
    return (
        f"‡ Differs from {reference}{among} (t-test paired by {unit}, p < {SIGNIFICANCE}, "
        "with no correction for the number of tests)."
    )


def _is_brief(sweep: Sweep) -> bool:
    return len(sweep.keys) == 1 and len(sweep.keys[0]) < _WIDEST_LABEL - 4


def _labels(table: Table, sweep: Sweep) -> dict[Experiment, str]:
    """The settings as typed if they are short enough, or else their values alone, or else a note."""

    def rounded(value: str) -> str:
        """A sweeper that searches gives values of many digits."""
        return f"{float(value):.4g}" if is_number(value) else value

    typed = {own: sweep.values_of(own) for own in sweep.experiments}
    values = {own: [own.settings.get(key) or "null" for key in sweep.keys] for own in typed}
    bare = {own: ", ".join(values[own]) for own in typed}
    brief = {own: ", ".join(map(rounded, values[own])) for own in typed}
    for labels in (typed, bare, brief):
        if max(map(len, labels.values())) <= _WIDEST_LABEL and len(set(labels.values())) == len(labels):
            return labels
    return {own: f"settings ({table.footnote(text)})" for own, text in typed.items()}
