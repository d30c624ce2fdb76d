"""From composed configs to finished folders: check every job, run those that are not done, show the table."""

import logging
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from omegaconf import DictConfig, OmegaConf

from drsl_cli.commands.composing.config import job_values, select
from drsl_cli.commands.launching.launch import Launch, launch_tasks, plan_launch
from drsl_cli.commands.terminal import progress_bars
from drsl_cli.compute.devices import select_device
from drsl_cli.compute.threads import available_threads
from drsl_cli.errors import UserError
from drsl_cli.jobs.folders.folder import RunFolder
from drsl_cli.jobs.folders.inputs import COMMON_OUTPUTS, outputs_of, refuse_clash
from drsl_cli.jobs.folders.record import Record
from drsl_cli.jobs.folders.sweep import Task, combine, is_error, lay_out
from drsl_cli.jobs.job import Job, plan_job
from drsl_cli.jobs.runner import log_error, record_failure, run_job
from drsl_cli.reports.report import terminal_table
from drsl_cli.results import OK, UNAVAILABLE
from drsl_cli.tables.files.formats.inputs import is_pipe

log = logging.getLogger(__name__)

JOB_FAILED = 1


def run_single(config: DictConfig) -> int:
    job = plan_job(job_values(config))
    select_device(job.settings.device)
    if not config.hydra.launcher._target_.endswith(".BasicLauncher"):
        raise UserError("A launcher only runs sweeps", "Use 'drsl run -m', or remove hydra/launcher")
    folder = _output_folder(config, "run", [job])
    refuse_clash(folder.inputs, folder.path, outputs_of(job))
    with _resumable(folder, config, "run"), folder.locked():
        if job.settings.force:
            folder.discard_checkpoints()
        if not job.settings.force and (record := folder.finished(job)):
            log.info("%s already holds these results. To compute them again, add force=true.", folder.path)
        else:
            record = _run_here(job, folder)
        if record.status != OK:
            log.error("The job failed: %s (log: %s)", record.error, folder.log)
            if folder.has_succeeded():
                log.info("%s keeps the earlier run's files.", folder.path)
                folder = RunFolder(folder.failed_attempt)
        _print_table(folder)
    return 0 if record.status == OK else JOB_FAILED


def run_sweep(configs: Mapping[tuple[str, ...], DictConfig]) -> int:
    planned = [(overrides, plan_job(job_values(config))) for overrides, config in configs.items()]
    config = next(iter(configs.values()))
    if OmegaConf.is_interpolation(config.hydra.sweep, "subdir") or config.hydra.sweep.subdir:
        raise UserError("drsl names the folder of each job by its settings", "Remove hydra.sweep.subdir")
    launch = plan_launch(config, len({job.key for _, job in planned}), planned[0][1].settings.threads)
    if launch.kind != "basic" and any(is_pipe(path) for _, job in planned for path in job.inputs):
        raise UserError("A launcher's workers cannot read a pipe", "Save the table as a file, and name that")
    if launch.kind != "slurm":  # A cluster's GPUs cannot be seen from its login node.
        for _, job in planned:
            select_device(job.settings.device)
    root = _output_folder(config, "sweep", [job for _, job in planned])
    refuse_clash(root.inputs, root.path, COMMON_OUTPUTS)
    with _resumable(root, config, "sweep"), root.locked():
        tasks = lay_out(root, planned)
        for task in tasks:
            refuse_clash(root.inputs, task.folder.path, outputs_of(task.job))
        root.withdraw()
        _run_unfinished(launch, tasks, root)
        records = [record for task in tasks if (record := task.folder.record())]
        combine(root, tasks, records)
        _print_table(root)
    _name_failures(tasks, records)
    succeeded = any(record.status == OK for record in records)
    return 0 if succeeded and not any(map(is_error, tasks, records)) else JOB_FAILED


def _run_here(job: Job, folder: RunFolder) -> Record:
    try:
        with progress_bars() as progress:
            return run_job(job, folder, job.settings.threads or available_threads(), progress)
    except UserError as error:
        # Bad input costs the user nothing that the folder held.
        log_error(folder, error)
        raise
    except Exception as error:
        return record_failure(job, folder, error)


def _run_unfinished(launch: Launch, tasks: Sequence[Task], root: RunFolder) -> None:
    pending = []
    for task in tasks:
        with task.folder.locked():
            if task.job.settings.force:
                task.folder.discard_checkpoints()
            if task.job.settings.force or not task.folder.finished(task.job):
                task.folder.withdraw()
                task.folder.discard_staging()
                pending.append(task)
    finished = len(tasks) - len(pending)
    log.info("Sweep in %s. Jobs to run: %d. Skipped as finished: %d.", root.path, len(pending), finished)
    if pending:
        launch_tasks(launch, pending, root.path)


def _name_failures(tasks: Sequence[Task], records: Sequence[Record]) -> None:
    unavailable = {}
    for task, record in zip(tasks, records, strict=True):
        if record.status == UNAVAILABLE:
            unavailable[task.job.dataset] = record.error
        elif record.status != OK:
            log.error("The job %s failed: %s (log: %s)", task.label, record.error, task.folder.log)
    for dataset, error in unavailable.items():
        log.warning("The dataset %s cannot be had. %s", dataset, error)


def _output_folder(config: DictConfig, mode: str, jobs: Sequence[Job]) -> RunFolder:
    name = select(config, f"hydra.{mode}.dir")
    if name is None or not name.strip():
        raise UserError("The output folder has no name", f"Give one with hydra.{mode}.dir=DIR")
    return RunFolder(Path(name), tuple(dict.fromkeys(path for job in jobs for path in job.inputs)))


@contextmanager
def _resumable(folder: RunFolder, config: DictConfig, mode: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        is_new_each_time = OmegaConf.is_interpolation(config.hydra.run, "dir") and OmegaConf.is_interpolation(
            config.hydra[mode], "dir"
        )
        addition = f" with {shlex.quote(f'hydra.{mode}.dir={folder.path}')}" if is_new_each_time else ""
        addition += " but without force=true" if config.get("force") else ""
        log.info("To continue, run the same command again%s.", addition)
        raise


def _print_table(folder: RunFolder) -> None:
    print(terminal_table(folder.results, shutil.get_terminal_size().columns), flush=True)
    log.info("The results are in %s", folder.path)
