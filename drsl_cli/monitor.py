"""What a long computation needs from its caller: somewhere to report progress and to keep checkpoints."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

Arrays = Mapping[str, np.ndarray]

Progress = Callable[[str, int, int], None]
"""Called as `progress(stage, done, total)`. A total of 0 means unknown."""


def no_progress(stage: str, done: int, total: int) -> None:
    return None


class Checkpoints(Protocol):
    """Named snapshots from which an interrupted computation continues."""

    def load(self, name: str) -> Arrays | None: ...

    def save(self, name: str, snapshot: Callable[[], Arrays], *, force: bool = False) -> None:
        """Offer a snapshot. It is taken only if one is due or `force` is set, so offering is cheap."""


class NoCheckpoints:
    def load(self, name: str) -> Arrays | None:
        return None

    def save(self, name: str, snapshot: Callable[[], Arrays], *, force: bool = False) -> None:
        return None


@dataclass(frozen=True)
class Monitor:
    progress: Progress = no_progress
    checkpoints: Checkpoints = NoCheckpoints()  # noqa: RUF009 (it holds no state)


UNMONITORED = Monitor()
