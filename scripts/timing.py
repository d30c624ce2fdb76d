"""Ratios of run times, measured in turns so that both sides meet the same machine."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")


@dataclass(frozen=True)
class Ratio:
    """How many times longer `baseline` takes than drsl on one task, in each of several turns."""

    task: str
    baseline: str
    ours_seconds: Sequence[float]
    baseline_seconds: Sequence[float]
    target: float | None = None
    at_most: bool = False
    """Whether the target is a ceiling."""

    @property
    def ratios(self) -> list[float]:
        return [theirs / ours for ours, theirs in zip(self.ours_seconds, self.baseline_seconds, strict=True)]

    @property
    def median(self) -> float:
        return statistics.median(self.ratios)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_turns(turns: int, *works: Callable[[], object]) -> list[list[float]]:
    """Each work's seconds in each turn. Warm up compiled code before calling this."""
    rounds = [[seconds(work) for work in works] for _ in range(turns)]
    return [list(column) for column in zip(*rounds, strict=True)]
