"""The kinds of job whose results a release has corrected. Only their finished folders are computed again."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

Values = Mapping[str, Any]


@dataclass(frozen=True)
class Correction:
    version: int
    """The results version of these jobs from then on. It exceeds all those of earlier releases."""
    concerns: Callable[[Values], bool]
    new_defaults: tuple[str, ...] = ()
    """Prefixes of the settings whose defaults changed with it, so that an old folder is still recognised."""


CORRECTIONS = (
    # The authors' own encoder, and their architecture for one that is trained.
    Correction(2, lambda job: job["dataset"]["kind"] == "mnist", new_defaults=("dataset.vae",)),
    # Graphs that depended on the order of the columns, on blanks or on a repeated column; the paper's MMPC.
    Correction(2, lambda job: job["model"]["name"] == "skeleton", new_defaults=("methods",)),
    # Misread files, the median cut, and saved models that held the file's rows.
    Correction(3, lambda job: job["dataset"]["kind"] == "file", new_defaults=("dataset.bins",)),
    # Blend's warps and start.
    Correction(3, lambda job: job["model"]["name"] == "blend"),
)


def corrections_since(version: int, values: Values) -> list[Correction]:
    return [entry for entry in CORRECTIONS if entry.version > version and entry.concerns(values)]


def results_version(values: Values) -> int:
    return max((entry.version for entry in corrections_since(1, values)), default=1)
