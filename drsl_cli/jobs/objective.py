"""The one figure that a job returns to Hydra. Higher is better, and no test row enters it."""

import csv
import math

from drsl_cli.jobs.folders.folder import RunFolder
from drsl_cli.jobs.folders.record import Record
from drsl_cli.jobs.job import Job
from drsl_cli.jobs.settings import DEFAULT_OBJECTIVES
from drsl_cli.results import OK


class JobFailed(Exception):
    """Stands for a job's error, which its log holds. Unlike the error, it can always leave a worker."""


def objective(job: Job, folder: RunFolder, record: Record) -> float | None:
    """Read from the job's results, so a finished job need not run. None if they have no such figure."""
    if record.status != OK:
        raise JobFailed(record.error)
    method, _, metric = (job.settings.objective or "").rpartition("/")
    metrics = (metric,) if metric else DEFAULT_OBJECTIVES
    with folder.results.open(encoding="utf-8", newline="") as stream:
        for row in csv.DictReader(stream):
            if row["status"] == OK and row["metric"] in metrics and method in ("", row["method"]):
                mean = float(row["mean"] or "nan")
                return -math.inf if math.isnan(mean) else mean  # A fit that diverged is the worst of all.
    return None
