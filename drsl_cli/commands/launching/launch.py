"""Handing a sweep's jobs to one of Hydra's launchers, so that no failure or kill takes the others with it."""

import logging
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from pathlib import Path

from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext
from omegaconf import DictConfig

from drsl_cli.commands.composing.config import select
from drsl_cli.commands.composing.overrides import key_of, quote
from drsl_cli.commands.launching.gpu_seats import GpuSeats
from drsl_cli.commands.terminal import ProgressLines, notes_on_stderr, progress_bars
from drsl_cli.compute.devices import usable_gpus
from drsl_cli.compute.threads import available_threads
from drsl_cli.errors import UserError
from drsl_cli.jobs.folders.sweep import Task
from drsl_cli.jobs.runner import record_failure, run_job
from drsl_cli.results import OK

log = logging.getLogger(__name__)

MOST_LOCAL_WORKERS = 8
"""A job can take 2 GB, so the default stops short of one worker for each core of a large machine."""

_DEFAULTS = {  # The plugin's, and ours.
    "n_jobs": (-1, 0),  # Zero leaves the count to plan_launch.
    "batch_size": ("auto", "1"),
    "timeout_min": (60, 720),
    "max_num_timeout": (0, 3),  # A job that runs out of time is queued again, and continues.
}


@dataclass(frozen=True)
class Launch:
    """How a sweep's jobs share the machine."""

    config: DictConfig
    kind: str
    workers: int
    threads: int


def plan_launch(config: DictConfig, job_count: int, threads: int | None) -> Launch:
    """Replace those of the launcher's defaults that do not suit these jobs, and divide the threads."""
    given = select(config, "hydra.launcher")
    kind = given["_target_"].rpartition(".")[2].removesuffix("Launcher").lower()
    typed = {key_of(line).removeprefix("hydra.launcher.") for line in config.hydra.overrides.hydra}
    for key, (theirs, ours) in _DEFAULTS.items():
        if given.get(key) == theirs and key not in typed:
            given[key] = config.hydra.launcher[key] = ours
    threads = threads or given.get("cpus_per_task")

    if kind == "slurm":
        if shutil.which("sbatch") is None:
            raise UserError("Slurm's sbatch is not on this machine", "Use hydra/launcher=joblib instead")
        return Launch(config, kind, max(min(given["array_parallelism"], job_count), 1), threads or 1)
    cores = available_threads()
    workers = 1
    if kind in ("joblib", "local"):
        wanted = given.get("n_jobs") or max(min(cores // (threads or 1), MOST_LOCAL_WORKERS), 1)
        workers = max(min(wanted if wanted > 0 else cores + 1 + wanted, job_count), 1)  # As joblib counts.
    if kind == "joblib":
        config.hydra.launcher.n_jobs = workers
    return Launch(config, kind, workers, threads or max(cores // workers, 1))


def launch_tasks(launch: Launch, tasks: Sequence[Task], root: Path) -> None:
    """Run tasks whose folders hold no record. Each folder has one afterwards."""
    with tempfile.TemporaryDirectory(prefix="drsl-") as scratch:
        dispatcher = _Dispatcher(launch, tasks, root, _gpu_seats(launch, tasks, Path(scratch)))
        if launch.kind == "joblib":
            dispatcher.run_in_pool()
        elif launch.kind in ("local", "slurm"):
            # One submission each: given several, the plugin stops waiting at the first that is killed.
            with ThreadPool(launch.workers) as pool:
                pool.map(dispatcher.run_alone, tasks, chunksize=1)
        else:
            for task in tasks:
                dispatcher.run_alone(task)


def _gpu_seats(launch: Launch, tasks: Sequence[Task], folder: Path) -> GpuSeats | None:
    """For workers in other processes of this machine. Left alone, joblib's would all take the first GPU, and
    submitit's none: it overwrites CUDA_VISIBLE_DEVICES."""
    has_processes = launch.kind == "local" or (launch.kind == "joblib" and launch.workers > 1)
    if not has_processes or all(task.job.settings.device == "cpu" for task in tasks):
        return None
    return GpuSeats(usable_gpus(), launch.workers, folder)


@dataclass(frozen=True)
class _Worker:
    """What a launcher calls, perhaps in another process. It runs the task of the folder that it is given."""

    tasks: Sequence[Task]
    threads: int
    has_terminal: bool
    seats: GpuSeats | None

    def __call__(self, config: DictConfig) -> None:
        if self.seats:
            self.seats.take()
        name = HydraConfig.get().sweep.subdir
        number, task = next(item for item in enumerate(self.tasks, 1) if item[1].folder.path.name == name)
        job, folder = task.job, task.folder
        prefix = f"[{number}/{len(self.tasks)} {task.label}] "
        display = progress_bars(prefix) if self.has_terminal else nullcontext(ProgressLines(prefix))
        with notes_on_stderr(prefix), folder.locked(), display as progress:
            if folder.finished(job):  # By a worker that outlived an earlier command.
                return
            try:
                record = run_job(job, folder, self.threads, progress)
            except Exception as error:
                record = record_failure(job, folder, error)
            if record.status == OK:
                log.info("Finished in %.1f s.", record.seconds["total"])
            else:
                log.info("%s.", record.status.capitalize())


def _instantiate(config: DictConfig, worker: _Worker) -> Launcher:
    # Hydra resolves a plugin's settings twice, and would then take a `${` in this path for an interpolation.
    submitit_folder = select(config, "hydra.launcher.submitit_folder")
    if submitit_folder:
        config.hydra.launcher.submitit_folder = ""
    context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks(config))
    plugin = Plugins.instance().instantiate_launcher(context, worker, config)
    if submitit_folder:
        plugin.params["submitit_folder"] = submitit_folder  # type: ignore[attr-defined]
    return plugin


class _Dispatcher:
    def __init__(self, launch: Launch, tasks: Sequence[Task], root: Path, seats: GpuSeats | None) -> None:
        self._tasks = list(tasks)
        self._pinned = (f"hydra.sweep.dir={quote(str(root))}", "hydra.job.chdir=false")
        worker = _Worker(tasks, launch.threads, has_terminal=launch.workers == 1, seats=seats)
        self._plugin = _instantiate(launch.config, worker)

    def run_alone(self, task: Task) -> None:
        error = self._attempt([task])
        with task.folder.locked():
            if task.folder.record() is None:
                record_failure(task.job, task.folder, error or RuntimeError("The job left no result"))

    def run_in_pool(self) -> None:
        """When a worker is killed, joblib stops them all. The jobs cut short then run one by one."""
        tasks = self._tasks
        while tasks:
            self._attempt(tasks)
            tasks = [task for task in tasks if task.folder.record() is None]
            suspects = [task for task in tasks if task.folder.staging.exists()] or tasks
            for task in suspects:
                log.warning("A worker died. The job %s continues on its own.", task.label)
                self.run_alone(task)
            tasks = [task for task in tasks if task not in suspects]

    def _attempt(self, tasks: Sequence[Task]) -> Exception | None:
        overrides = [
            [*task.overrides, *self._pinned, f"hydra.sweep.subdir={quote(task.folder.path.name)}"]
            for task in tasks
        ]
        try:
            for outcome in self._plugin.launch(overrides, self._tasks.index(tasks[0])):
                _ = outcome.return_value  # Raises the worker's error.
        except Exception as error:
            return error
        return None
