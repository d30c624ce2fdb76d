"""`delta=auto`: a fit at each of several radii, and the one that the validation rows pick."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeVar

import numpy as np

from drsl_cli.family import Run
from drsl_cli.monitor import Arrays, Checkpoints, Monitor

log = logging.getLogger(__name__)

FitT = TypeVar("FitT")


class Validated(NamedTuple):
    """A fit's scores on the validation rows, by independent unit: a group, or else a row."""

    means: np.ndarray
    weights: np.ndarray

    @property
    def mean(self) -> float:
        return float(np.nan_to_num(np.average(self.means, weights=self.weights), nan=-np.inf, neginf=-np.inf))

    def error_against(self, other: Self) -> float:
        """The standard error of the paired difference."""
        gaps, count = self.means - other.means, len(self.means)
        terms = self.weights / self.weights.sum() * (gaps - np.average(gaps, weights=self.weights))
        return float(np.sqrt(np.square(terms).sum() * count / max(count - 1, 1)))


def choose_radius(
    radii: Sequence[float], fit_at: Callable[[float, Run], FitT], score: Callable[[FitT], Validated], run: Run
) -> tuple[FitT, list[tuple[float, float, float]]]:
    """The fit at the largest radius that is within one standard error of the best. 0 is always tried.

    A few held-out groups seldom include an unusual one, so their plain mean favours too small a radius.
    Also returns each radius, with its score and that error.
    """
    fits, scores = {}, {}
    for radius in sorted({0.0, *radii}):
        fits[radius] = fit_at(radius, _apart(run, f"delta={radius:g}"))
        scores[radius] = score(fits[radius])
        log.info("delta=%g scores %.2f on the validation rows.", radius, scores[radius].mean)
    best = max(scores, key=lambda radius: scores[radius].mean)
    table = [(radius, own.mean, own.error_against(scores[best])) for radius, own in scores.items()]
    close = (radius for radius, mean, error in table if scores[best].mean - mean < error)
    return fits[max([best, *close])], table


def _apart(run: Run, label: str) -> Run:
    """With progress and checkpoints under names of their own."""

    def progress(stage: str, done: int, total: int) -> None:
        run.monitor.progress(f"{label} {stage}", done, total)

    return replace(run, monitor=Monitor(progress, _Prefixed(run.monitor.checkpoints, label)))


@dataclass(frozen=True)
class _Prefixed:
    checkpoints: Checkpoints
    prefix: str

    def load(self, name: str) -> Arrays | None:
        return self.checkpoints.load(f"{self.prefix} {name}")

    def save(self, name: str, snapshot: Callable[[], Arrays], *, force: bool = False) -> None:
        self.checkpoints.save(f"{self.prefix} {name}", snapshot, force=force)
