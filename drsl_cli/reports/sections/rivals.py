"""Which densities stand in one table: those that share their data, their split and their tests."""

from collections.abc import Iterator, Sequence

from drsl_cli.reports.runs import identity
from drsl_cli.reports.sections.experiments import typed_keys
from drsl_cli.reports.sections.sweeps import Sweep, connected


def sharing_a_table(sweeps: Sequence[Sweep]) -> list[list[Sweep]]:
    return connected(
        sweeps, lambda first, second: _are_rivals(first, second) and not _obstacle(first, second)
    )


def cautions(members: Sequence[Sweep], sweeps: Sequence[Sweep]) -> Iterator[str]:
    """A note for each other table that has the same dataset, and so invites a comparison."""
    for other in (other for other in sweeps if other not in members):
        for obstacle in [_obstacle(sweep, other) for sweep in members if _are_rivals(sweep, other)][:1]:
            yield f"These figures do not compare directly with {other.experiments[0].name}'s: {obstacle}."


def _are_rivals(first: Sweep, second: Sweep) -> bool:
    ours, theirs = first.experiments[0], second.experiments[0]
    is_alike = ours.has_drsl_tests and theirs.has_drsl_tests and ours.kind == theirs.kind
    return is_alike and bool(first.case_keys & second.case_keys)


def _obstacle(first: Sweep, second: Sweep) -> str:
    """What makes the figures of two models incomparable, if anything does."""
    # Taking the further shifts adds figures, and changes none.
    ours, theirs = (
        [own.conditions | {"tests": "", "tests.shifted": ""} for own in sweep.experiments]
        for sweep in (first, second)
    )
    if set(map(identity, ours)) != set(map(identity, theirs)):
        return f"the runs differ in {', '.join(typed_keys(ours + theirs))}"
    # Blend keeps a file's labels and gaps, which the other models leave out.
    for key in first.case_keys & second.case_keys:
        cases = [case for case in (*first.cases, *second.cases) if case.key == key and case.figures]
        files = [case.runs[0].beside("selection.json") for case in cases if case.settings.get("dataset.path")]
        if None in files or len({path.read_bytes() for path in files if path}) > 1:
            return "the models may have read other rows or columns of the file"
    return ""
