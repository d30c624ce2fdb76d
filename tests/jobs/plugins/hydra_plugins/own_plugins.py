"""A launcher, a sweeper and a callback of a user's own, written as Hydra's docs describe."""

from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import JobStatus, run_job
from hydra.experimental.callback import Callback
from hydra.plugins.launcher import Launcher
from hydra.plugins.sweeper import Sweeper

seen = []
stops = {}
"""For the launches that lose a worker, counted from 1: how many jobs each runs first."""


class OwnLauncher(Launcher):
    def __init__(self, n_jobs):
        assert n_jobs == -1

    def setup(self, *, hydra_context, task_function, config):
        self.context, self.task, self.config = hydra_context, task_function, config

    def launch(self, job_overrides, initial_job_idx):
        seen.append(len(job_overrides))
        if len(seen) in stops:
            job_overrides = job_overrides[: stops[len(seen)]]
        configs = [
            self.context.config_loader.load_sweep_config(self.config, lines) for lines in job_overrides
        ]
        outcomes = [
            run_job(self.task, job, "hydra.sweep.dir", "hydra.sweep.subdir", self.context) for job in configs
        ]
        if len(seen) in stops:
            raise OSError("a worker was lost")
        return outcomes


class OwnSweeper(Sweeper):
    def setup(self, *, hydra_context, task_function, config):
        self.launcher = Plugins.instance().instantiate_launcher(hydra_context, task_function, config)

    def sweep(self, arguments):
        for number, rates in enumerate([(1, -1, 2), (2, 3)]):
            outcomes = self.launcher.launch([[*arguments, f"rate={rate}"] for rate in rates], 3 * number)
            seen.append([one.return_value if one.status == JobStatus.COMPLETED else None for one in outcomes])


class Recorder(Callback):
    def on_run_start(self, config, **kwargs):
        seen.append("run")

    def on_run_end(self, config, job_return, **kwargs):
        seen.append("run end")

    def on_multirun_start(self, config, **kwargs):
        seen.append("multirun")

    def on_multirun_end(self, config, **kwargs):
        seen.append("multirun end")

    def on_job_start(self, config, task_function, **kwargs):
        seen.append(HydraConfig.get().runtime.output_dir)

    def on_job_end(self, config, job_return, **kwargs):
        seen.append(job_return.return_value if job_return.status == JobStatus.COMPLETED else "failed")


class Broken(Callback):
    def on_job_start(self, config, **kwargs):
        raise KeyError("a slip")


ConfigStore.instance().store("own", {"_target_": f"{__name__}.OwnLauncher", "n_jobs": -1}, "hydra/launcher")
ConfigStore.instance().store("own", {"_target_": f"{__name__}.OwnSweeper"}, "hydra/sweeper")
