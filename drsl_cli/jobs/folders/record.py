"""run.json: how a run ended, what made it, and which files are its own."""

import json
import platform
import sys
from functools import cache
from importlib import metadata
from pathlib import Path

from pydantic import Field

from drsl_cli.errors import UserError
from drsl_cli.settings import settings

FORMAT_VERSION = 1

_PACKAGES = "drsl torch numpy scipy scikit-learn numba pandas hydra-core causal-learn"


@settings
class Record:
    format: int = FORMAT_VERSION
    status: str
    error: str = ""
    fingerprint: str
    results_version: int
    data_digest: str | None = None
    lacks_extra: bool = False
    """Some cells are empty because an optional package was not installed."""
    versions: dict[str, str | None]
    device: str | None = None
    threads: int | None = None
    seconds: dict[str, float] = Field(default_factory=dict)
    peak_memory_mb: int | None = None
    jobs: dict[str, str] = Field(default_factory=dict)
    """For a sweep, the status of each job's folder."""
    files: dict[str, str] = Field(default_factory=dict)
    """The sha256 of each file that the run wrote."""


def read_record(path: Path) -> Record | None:
    """None if the file is absent, damaged or someone else's."""
    try:
        content = json.loads(path.read_bytes())
        is_newer = "fingerprint" in content and content["format"] > FORMAT_VERSION
        if not is_newer:
            return Record(**content)
    except (FileNotFoundError, ValueError, TypeError, KeyError):
        return None
    raise UserError(f"{path} was written by a newer drsl", "Upgrade drsl, or choose another output folder")


@cache
def package_versions() -> dict[str, str | None]:
    return {"python": platform.python_version(), **{name: _version(name) for name in _PACKAGES.split()}}


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def peak_memory_mb() -> int | None:
    """The most that this process has held so far, earlier jobs of a sweep included."""
    if sys.platform == "win32":
        return None
    import resource

    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit / 1e6)
