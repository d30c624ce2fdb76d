"""One process at a time. A killed process releases its lock."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from drsl_cli.errors import UserError

log = logging.getLogger(__name__)


@contextmanager
def locked(path: Path, *, activity: str, place: str, remedy: str) -> Iterator[None]:
    """Hold the lock file `path`. `activity` is what its holder does; `place` and `remedy` word a refusal."""
    lock = filelock.FileLock(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except filelock.Timeout:
        log.info("Waiting for another drsl process, which is %s.", activity)
        lock.acquire()
    except OSError as error:
        raise UserError(f"Cannot write to {place}: {error.strerror}", remedy) from error
    try:
        yield
    finally:
        lock.release()
