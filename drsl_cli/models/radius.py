"""`delta=auto`: a fit at each of several radii, and the one that does best on the validation rows."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from drsl_cli.family import Run
from drsl_cli.monitor import Arrays, Checkpoints, Monitor

log = logging.getLogger(__name__)

FitT = TypeVar("FitT")


def choose_radius(
    radii: Sequence[float], fit_at: Callable[[float, Run], FitT], score: Callable[[FitT], float], run: Run
) -> tuple[FitT, dict[float, float]]:
    """The best fit, and each radius's score. 0 is always tried, and the smallest radius wins a tie."""
    scores: dict[float, float] = {}
    for radius in sorted({0.0, *radii}):
        fit = fit_at(radius, _apart(run, f"delta={radius:g}"))
        value = score(fit)
        if not scores or value > max(scores.values()):
            best = fit
        scores[radius] = value
        log.info("delta=%g scores %.2f on the validation rows.", radius, value)
    return best, scores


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
