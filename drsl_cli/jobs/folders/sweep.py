"""The folders of a sweep: one for each job, found by its settings, under a root with all their results."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass

from drsl_cli.files import write_csv
from drsl_cli.jobs.folders.folder import RESULTS, RunFolder
from drsl_cli.jobs.folders.record import Record, package_versions
from drsl_cli.jobs.job import Job, digest
from drsl_cli.reports.report import write_tables
from drsl_cli.results import FAILED, OK, RESULTS_VERSION

_LONGEST_NAME = 80


@dataclass(frozen=True)
class Task:
    """A job's place in a sweep. `label` is the part of its overrides that other jobs do not share."""

    job: Job
    overrides: tuple[str, ...]
    label: str
    folder: RunFolder


def lay_out(root: RunFolder, planned: Sequence[tuple[tuple[str, ...], Job]]) -> list[Task]:
    """A task for each distinct job, in the folder that it had, or else in one named by its label and key."""
    shared = set.intersection(*(set(overrides) for overrides, _ in planned))
    tasks: dict[str, Task] = {}
    for overrides, job in planned:
        label = " ".join(line for line in overrides if line not in shared) or f"dataset={job.dataset}"
        name = re.sub(r"[^\w.=-]+", "_", label, flags=re.ASCII).strip("_.-")[:_LONGEST_NAME]
        path = next(root.path.glob(f"*-{job.key}/"), root.path / f"{name}-{job.key}")
        tasks.setdefault(job.key, Task(job, overrides, label, RunFolder(path, root.inputs)))
    return list(tasks.values())


def combine(root: RunFolder, tasks: Sequence[Task], records: Sequence[Record]) -> None:
    """Publish the rows of all the tasks, in an order that depends only on their settings."""
    rows: list[dict[str, str]] = []
    for task in sorted(tasks, key=_rank):
        with task.folder.results.open(encoding="utf-8", newline="") as stream:
            rows.extend(csv.DictReader(stream))
    header = list(dict.fromkeys(column for row in rows for column in row))
    results = root.start_staging() / RESULTS
    write_csv(results, header, ([row.get(column) for column in header] for row in rows))
    write_tables(results)
    root.publish(
        Record(
            status=FAILED if any(map(is_error, tasks, records)) else OK,
            fingerprint=digest(sorted(task.job.fingerprint for task in tasks)),
            results_version=RESULTS_VERSION,
            versions=package_versions(),
            jobs={task.folder.path.name: record.status for task, record in zip(tasks, records, strict=True)},
        )
    )


def is_error(task: Task, record: Record) -> bool:
    return record.status == FAILED or (record.status != OK and not task.job.settings.skip_unavailable)


def _rank(task: Task) -> tuple[object, ...]:
    job = task.job
    columns = sorted(job.columns.items())
    return job.model, job.dataset, [(key, *_numbers_first(text)) for key, text in columns], job.key


def _numbers_first(text: str) -> tuple[float, str]:
    is_number = re.fullmatch(r"-?\d+(\.\d+)?(e[+-]?\d+)?", text)
    return float(text) if is_number else float("inf"), text
