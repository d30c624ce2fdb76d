"""Notes and progress, on standard error. Standard output is kept for results."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from drsl_cli.monitor import Progress

SECONDS_BETWEEN_LINES = 10.0


def printable(text: str, width: int = 40) -> str:
    """A user's text as one short line that cannot steer the terminal."""
    text = text if text.isprintable() else repr(text)[1:-1]
    return text if len(text) <= width else text[: width - 3] + "..."


class _Notes(logging.Handler):
    def __init__(self, prefix: str) -> None:
        super().__init__(logging.INFO)
        self._prefix = prefix

    def emit(self, record: logging.LogRecord) -> None:
        # sys.stderr is looked up each time, because a live progress bar replaces it to stay below the notes.
        level = "Warning: " if record.levelno == logging.WARNING else ""
        sys.stderr.write(f"{self._prefix}{level}{record.getMessage()}\n")


@contextmanager
def notes_on_stderr(prefix: str = "") -> Iterator[None]:
    """Show the package's log, without tracebacks. An inner use takes the place of an outer one."""
    logger = logging.getLogger("drsl_cli")
    handlers, level = logger.handlers, logger.level
    logger.handlers = [_Notes(prefix)]
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.handlers = handlers
        logger.setLevel(level)


class ProgressLines:
    """Progress as an occasional line, for log files and for jobs that share a terminal."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self._due = time.monotonic() + SECONDS_BETWEEN_LINES

    def __call__(self, stage: str, done: int, total: int) -> None:
        # A stage that has only begun, or has just ended, has no progress to tell.
        if time.monotonic() < self._due or done in (0, total):
            return
        self._due = time.monotonic() + SECONDS_BETWEEN_LINES
        count = f"{done}/{total} ({done / total:.0%})" if total else str(done)
        sys.stderr.write(f"{self._prefix}{stage}: {count}\n")


@contextmanager
def progress_bars(prefix: str = "") -> Iterator["Progress"]:
    """A bar for each stage in progress, or lines where standard error is no terminal."""
    if not sys.stderr.isatty():
        yield ProgressLines(prefix)
        return

    from rich import console, progress

    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True, soft_wrap=True),
        refresh_per_second=4,
        transient=True,
        redirect_stdout=False,
    )
    tasks: dict[str, progress.TaskID] = {}

    def show(stage: str, done: int, total: int) -> None:
        if stage not in tasks:
            tasks[stage] = bars.add_task(prefix + stage, total=total or None)
        bars.update(tasks[stage], completed=done, total=total or None)
        if 0 < total <= done:
            bars.remove_task(tasks.pop(stage))

    with bars:
        yield show
