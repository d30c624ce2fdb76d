"""The kinds of job whose results a release has corrected. Only their finished folders are computed again."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drsl_cli.jobs.settings import RunSettings

Values = Mapping[str, Any]
_DENSITIES = ("mixmg", "nngbn")


@dataclass(frozen=True)
class Correction:
    version: int
    """The results version of these jobs from then on. It exceeds all those of earlier releases."""
    concerns: Callable[[Values], bool]
    new_defaults: tuple[str, ...] = ()
    """Prefixes of the settings whose defaults changed with it, so that an old folder is still recognised."""
    spares: Callable[[RunSettings, Path], bool] | None = None
    """Whether the results in a finished folder are right all the same."""


def _is(values: Values, *models: str, on: str | None = None) -> bool:
    return values["model"]["name"] in models and on in (None, values["dataset"]["kind"])


def _had_the_same_rows(settings: Any, folder: Path) -> bool:
    """With test rows a job keeps the papers' split. Without, it has a new one."""
    from drsl_cli.jobs.folders.rereading import had_the_same_rows  # Late, as it loads the models.

    fraction = settings.test_fraction
    return fraction > 0 and had_the_same_rows(settings.dataset, fraction, settings.seed, folder)


CORRECTIONS = (
    # The authors' own encoder, and their architecture for one that is trained.
    Correction(2, lambda job: job["dataset"]["kind"] == "mnist", new_defaults=("dataset.vae",)),
    # Graphs that depended on the order of the columns, on blanks or on a repeated column; the paper's MMPC.
    Correction(2, lambda job: _is(job, "skeleton"), new_defaults=("methods",)),
    # Misread files, wild cells, and equal rows on both sides of the split.
    Correction(2, lambda job: _is(job, *_DENSITIES, on="file"), spares=_had_the_same_rows),
)


def corrections_since(version: int, values: Values) -> list[Correction]:
    return [entry for entry in CORRECTIONS if entry.version > version and entry.concerns(values)]


def results_version(values: Values) -> int:
    return max((entry.version for entry in corrections_since(1, values)), default=1)
