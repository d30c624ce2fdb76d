"""A figure over the seeds of one setting, and sums of such figures."""

import math
import statistics
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from scipy.special import stdtr, stdtrit

from drsl_cli.reports.runs import is_close
from drsl_cli.results import OK, Cell

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Estimate:
    """`std` and `stderr` are within a run, averaged over the seeds; `interval` is between the seeds."""

    by_seed: Mapping[str, float] = field(default_factory=dict)
    std: float | None = None
    stderr: float | None = None
    significant: bool = False
    status: str = OK
    notes: tuple[str, ...] = ()
    by_repeat: Mapping[str, float] = field(default_factory=dict)
    """A skeleton's value in each repeat of each seed, where its runs have kept them."""

    @property
    def mean(self) -> float:
        """Only for an estimate whose status is OK."""
        return statistics.fmean(self.by_seed.values())

    @property
    def interval(self) -> float | None:
        """Half the width of Student's 95% interval for the mean."""
        count = len(self.by_seed)
        if count < 2:
            return None
        quantile = float(stdtrit(count - 1, 1 - SIGNIFICANCE / 2))
        return quantile * statistics.stdev(self.by_seed.values()) / math.sqrt(count)

    def without_notes(self, notes: Container[str]) -> Self:
        return replace(self, notes=tuple(note for note in self.notes if note not in notes))


def over_seeds(cells: Mapping[str, Cell]) -> Estimate:
    """Aggregate one cell of each seed. Seeds that have no value are left out, and a note says so."""
    good = [cell for cell in cells.values() if cell.mean is not None]
    bad = [cell for cell in cells.values() if cell.mean is None]
    notes = tuple(dict.fromkeys(cell.note for cell in good or bad if cell.note))
    if not good:
        return Estimate(status=bad[0].status, notes=notes)
    if bad:
        notes += (f"{len(bad)} of {len(cells)} seeds {bad[0].status}: {bad[0].note}".removesuffix(": "),)
    return Estimate(
        {seed: cell.mean for seed, cell in cells.items() if cell.mean is not None},
        std=_mean_of([cell.std for cell in good]),
        stderr=_mean_of([cell.stderr for cell in good]),
        significant=all(cell.p_value is not None and cell.p_value < SIGNIFICANCE for cell in good),
        notes=notes,
    )


def average(estimates: Sequence[Estimate]) -> Estimate:
    return _weighted_sum([(1 / len(estimates), estimate) for estimate in estimates])


def difference(first: Estimate, second: Estimate) -> Estimate:
    return _weighted_sum([(1, first), (-1, second)])


def _weighted_sum(terms: Sequence[tuple[float, Estimate]]) -> Estimate:
    """Paired seed by seed, and so with an interval, when all the terms have the same seeds."""

    def paired(series: Sequence[Mapping[str, float]]) -> dict[str, float]:
        if any(values.keys() != series[0].keys() for values in series):
            return {}
        weighted = list(zip((weight for weight, _ in terms), series, strict=True))
        return {key: sum(weight * values[key] for weight, values in weighted) for key in series[0]}

    by_seed = paired([term.by_seed for _, term in terms])
    unpaired = {"": sum(weight * term.mean for weight, term in terms)}
    return Estimate(by_seed or unpaired, by_repeat=paired([term.by_repeat for _, term in terms]))


def is_same(first: Estimate | None, second: Estimate | None) -> bool:
    """In every seed and repeat."""
    if first is None or second is None:
        return first is second
    ours, theirs = ({**estimate.by_seed, **estimate.by_repeat} for estimate in (first, second))
    is_alike = (first.status, ours.keys()) == (second.status, theirs.keys())
    return is_alike and all(is_close(value, theirs[key]) for key, value in ours.items())


def paired_p_value(first: Estimate, second: Estimate) -> float | None:
    """Of a two-sided t-test over the repeats that both have, or else their seeds. It needs two pairs."""
    for ours, theirs in ((first.by_repeat, second.by_repeat), (first.by_seed, second.by_seed)):
        pairs = [(value, theirs[key]) for key, value in ours.items() if key in theirs]
        if len(gaps := [0.0 if is_close(one, other) else one - other for one, other in pairs]) > 1:
            gap, error = abs(statistics.fmean(gaps)), statistics.stdev(gaps) / math.sqrt(len(gaps))
            return float(2 * stdtr(len(gaps) - 1, -gap / error) if error else gap == 0)
    return None


def _mean_of(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None
