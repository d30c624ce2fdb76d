"""An output folder. Results are staged and then moved in, and only files that drsl wrote are ever removed."""

import itertools
import logging
import os
import shutil
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from drsl_cli.files import sha256, write_json
from drsl_cli.jobs.record import Record, package_versions, read_record
from drsl_cli.locks import locked
from drsl_cli.results import OK

log = logging.getLogger(__name__)

RESULTS = "results.csv"
_RECORD = "run.json"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def results(self) -> Path:
        return self.path / RESULTS

    @property
    def log(self) -> Path:
        return self.path / "run.log"

    @property
    def staging(self) -> Path:
        """It exists while a job runs, and after one was killed."""
        return self.path / ".drsl" / "staging"

    @property
    def checkpoints(self) -> Path:
        return self.path / ".drsl" / "checkpoints"

    def locked(self) -> AbstractContextManager[None]:
        """Be the only process that writes here."""
        return locked(
            self.path / ".drsl" / "lock",
            activity=f"writing to {self.path}",
            place=f"the folder {self.path}",
            remedy="Choose another output folder",
        )

    def record(self) -> Record | None:
        return read_record(self.path / _RECORD)

    def finished(self, fingerprint: str) -> Record | None:
        """The record, if the folder holds the whole of a successful run with this fingerprint."""
        record = self.record()
        if record is None or record.status != OK or record.fingerprint != fingerprint:
            return None
        if record.lacks_extra and record.versions != package_versions():
            return None
        whole = all((self.path / name).is_file() for name in record.files)
        return record if whole and self._is_unchanged(RESULTS, record) else None

    def start_staging(self) -> Path:
        self.discard_staging()
        self.staging.mkdir(parents=True)
        return self.staging

    def discard_staging(self) -> None:
        shutil.rmtree(self.staging, ignore_errors=True)

    def publish(self, record: Record) -> Record:
        """Put the staged files in the place of the earlier run's."""
        staged = (path for path in self.staging.rglob("*") if path.is_file())
        names = sorted(path.relative_to(self.staging).as_posix() for path in staged)
        record = replace(record, files={name: sha256(self.staging / name) for name in names})
        self.retract()
        # The record goes first and results.csv last. After a kill in between, the next run
        # knows which files are its own, and no report takes the folder for finished.
        write_json(self._vacate(_RECORD), asdict(record))
        for name in sorted(names, key=lambda name: name == RESULTS):
            (self.staging / name).replace(self._vacate(name))
        self.discard_staging()
        return record

    def retract(self) -> None:
        """Remove the earlier run's files. One that has been edited since is the user's, and stays."""
        record = self.record()
        if record is None:
            return
        for name in sorted(record.files, key=lambda name: name != RESULTS):
            if self._is_unchanged(name, record):
                (self.path / name).unlink()
                with suppress(OSError):  # The folder is not empty.
                    for parent in Path(name).parents[:-1]:
                        (self.path / parent).rmdir()
        (self.path / _RECORD).unlink()

    def _is_unchanged(self, name: str, record: Record) -> bool:
        path = self.path / name
        return path.is_file() and sha256(path) == record.files.get(name)

    def _vacate(self, name: str) -> Path:
        """The path for a new file, after renaming whatever of the user's is in its way."""
        target = self.path / name
        for path in (target, *(self.path / parent for parent in Path(name).parents[:-1])):
            if os.path.lexists(path) and (path == target or not path.is_dir()):
                backups = (path.with_name(f"{path.name}.{number}.bak") for number in itertools.count(1))
                backup = path.rename(next(free for free in backups if not os.path.lexists(free)))
                log.warning("%s is not as drsl wrote it, so it is kept as %s.", path, backup.name)
        target.parent.mkdir(parents=True, exist_ok=True)
        return target
