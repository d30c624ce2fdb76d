"""One process at a time.

A killed process releases its lock, except on a file system without flock. There the lock is a file that
names its holder, and only a process on the holder's own machine can tell that it has ended.
"""

import logging
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from drsl_cli.errors import UserError

log = logging.getLogger(__name__)

_RECHECK_SECONDS = 5


@contextmanager
def locked(path: Path, *, activity: str, place: str, remedy: str) -> Iterator[None]:
    """Hold the lock file `path`. `activity` is what its holder does; `place` and `remedy` word a refusal."""
    lock = filelock.FileLock(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _acquire(lock, path, activity)
    except OSError as error:
        raise UserError(f"Cannot write to {place}: {error.strerror}", remedy) from error
    try:
        yield
    finally:
        lock.release()


def _acquire(lock: filelock.BaseFileLock, path: Path, activity: str) -> None:
    """Say whom we wait for, and again whenever the lock passes to another process."""
    named = None
    while not lock.is_locked:
        try:
            lock.acquire(timeout=_RECHECK_SECONDS if named else 0)
        except filelock.Timeout:
            if (holder := _holder(path)) != named:
                log.info(
                    "Waiting for %s, which is %s. If that process has ended, clear its lock with: rm %s",
                    holder,
                    activity,
                    shlex.quote(str(path.absolute())),
                )
            named = holder


def _holder(path: Path) -> str:
    """filelock writes the process and the host on a line each, and marks a container after a "?"."""
    with suppress(OSError):
        if record := re.match(rb"(\d+)\n([\w.-]+)", path.read_bytes()):
            return f"drsl process {int(record[1])} on {record[2].decode()}"
    return "another drsl process"
