"""The folders of a sweep: one for each job, found by its settings, under a root with all their results."""

import csv
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from drsl_cli.files import write_csv
from drsl_cli.jobs.folders.folder import RESULTS, RunFolder
from drsl_cli.jobs.folders.inputs import outputs_of, refuse_clash
from drsl_cli.jobs.folders.record import Record, package_versions
from drsl_cli.jobs.job import Job, digest
from drsl_cli.reports.report import write_tables
from drsl_cli.results import FAILED, OK, RESULTS_VERSION

log = logging.getLogger(__name__)

_LONGEST_NAME = 80


@dataclass(frozen=True)
class SweepJob:
    """A job and its folder. `label` holds the settings that tell it from the sweep's other jobs."""

    job: Job
    label: str
    folder: RunFolder


class Sweep:
    """The jobs that one command has put under a root, whose lock it holds."""

    def __init__(self, root: RunFolder) -> None:
        self.root = root
        self.jobs: dict[str, SweepJob] = {}
        """By their keys."""

    def add(self, labelled: Sequence[tuple[str, Job]]) -> list[SweepJob]:
        """Give each new job its folder, and return those that have to run. Their folders hold no record."""
        inputs = (*self.root.inputs, *(path for _, job in labelled for path in job.inputs))
        self.root = replace(self.root, inputs=tuple(dict.fromkeys(inputs)))
        new: dict[str, SweepJob] = {}
        for label, job in labelled:
            if job.key not in self.jobs and job.key not in new:
                new[job.key] = self._place(job, label or f"dataset={job.dataset}")
        self.root.withdraw()
        self.jobs |= new
        pending = list(filter(_reopen, new.values()))
        skipped = len(new) - len(pending)
        log.info(
            "Sweep in %s. Jobs to run: %d. Skipped as finished: %d.", self.root.path, len(pending), skipped
        )
        return pending

    def ended(self) -> list[tuple[SweepJob, Record]]:
        return [(entry, record) for entry in self.jobs.values() if (record := entry.folder.record())]

    def combine(self) -> bool:
        """Publish the rows of all the jobs, in an order that depends only on their settings.

        Return whether the sweep succeeded.
        """
        ended = self.ended()
        rows: list[dict[str, str]] = []
        for entry in sorted((entry for entry, _ in ended), key=_rank):
            with entry.folder.results.open(encoding="utf-8", newline="") as stream:
                rows.extend(csv.DictReader(stream))
        header = list(dict.fromkeys(column for row in rows for column in row))
        results = self.root.start_staging() / RESULTS
        write_csv(results, header, ([row.get(column) for column in header] for row in rows))
        write_tables(results, [entry.folder.path for entry, _ in ended])
        failed = any(_is_error(entry.job, record) for entry, record in ended)
        self.root.publish(
            Record(
                status=FAILED if failed else OK,
                fingerprint=digest(sorted(entry.job.fingerprint for entry, _ in ended)),
                results_version=RESULTS_VERSION,
                versions=package_versions(),
                jobs={entry.folder.path.name: record.status for entry, record in ended},
            )
        )
        return not failed and any(record.status == OK for _, record in ended)

    def _place(self, job: Job, label: str) -> SweepJob:
        """The label depends on the other jobs of the command, so only the key finds a folder again."""
        name = re.sub(r"[^\w.=-]+", "_", label, flags=re.ASCII).strip("_.-")[:_LONGEST_NAME]
        path = next(self.root.path.glob(f"*-{job.key}/"), self.root.path / f"{name}-{job.key}")
        refuse_clash(self.root.inputs, path, outputs_of(job))
        return SweepJob(job, label, RunFolder(path, self.root.inputs))


def _reopen(entry: SweepJob) -> bool:
    """Make a job's folder ready for another run, unless the job has finished."""
    job, folder = entry.job, entry.folder
    with folder.locked():
        if job.settings.force:
            folder.discard_checkpoints()
        elif folder.finished(job):
            return False
        folder.withdraw()
        folder.discard_staging()
    return True


def _is_error(job: Job, record: Record) -> bool:
    return record.status == FAILED or (record.status != OK and not job.settings.skip_unavailable)


def _rank(entry: SweepJob) -> tuple[object, ...]:
    job = entry.job
    columns = sorted(job.columns.items())
    return job.model, job.dataset, [(key, *_numbers_first(text)) for key, text in columns], job.key


def _numbers_first(text: str) -> tuple[float, str]:
    is_number = re.fullmatch(r"-?\d+(\.\d+)?(e[+-]?\d+)?", text)
    return float(text) if is_number else float("inf"), text
