"""Running a sweep's jobs batch by batch, and answering for each as Hydra's launchers do."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from hydra.core.utils import JobReturn, JobStatus, run_job
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from drsl_cli.commands.composing.config import compose, job_values
from drsl_cli.commands.composing.overrides import key_of, literal
from drsl_cli.commands.launching.launch import Dispatcher
from drsl_cli.errors import UserError
from drsl_cli.jobs.folders.sweep import Sweep, SweepJob
from drsl_cli.jobs.job import Job, plan_job
from drsl_cli.jobs.objective import JobFailed, objective

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Proposal:
    """A job that a sweeper asks for, with its settings checked."""

    config: DictConfig
    job: Job

    @property
    def overrides(self) -> list[str]:
        """Without those of Hydra's own settings, which a launcher adds."""
        return list(self.config.hydra.overrides.task)


def propose(config: DictConfig) -> Proposal:
    return Proposal(config, plan_job(job_values(config)))


class Batches:
    """`fixed` holds the keys that have one value in the whole sweep, and so are no part of a job's label."""

    def __init__(self, sweep: Sweep, dispatcher: Dispatcher, fixed: Collection[str]) -> None:
        self.sweep = sweep
        self.dispatcher = dispatcher
        self._fixed = fixed
        self.refused = 0
        """How many of a sweeper's trials had bad settings."""

    def run(self, proposals: Sequence[Proposal], first_number: int) -> None:
        """Each distinct job runs once, and every one has a record afterwards."""
        by_key = {proposal.job.key: proposal for proposal in reversed(proposals)}
        new = [key for key in dict.fromkeys(p.job.key for p in proposals) if key not in self.sweep.jobs]
        pending = self.sweep.add([(self._label(by_key[key]), by_key[key].job) for key in new])
        overrides = {entry.job.key: by_key[entry.job.key].overrides for entry in pending}
        finished = [key for key in new if key not in overrides]
        for number, key in enumerate(finished, first_number):
            self._announce(by_key[key].config, self.sweep.jobs[key], number)
        self.dispatcher.run(pending, overrides, first_number + len(finished))

    def run_trials(self, batch: Sequence[Sequence[str]], first_number: int) -> list[JobReturn]:
        """For a sweeper plug-in. A trial with bad settings fails like any other, and the search goes on."""
        trials = list(map(self._try_to_propose, batch))
        if proposals := [trial for trial in trials if isinstance(trial, Proposal)]:
            self.run(proposals, first_number)
        return [self._outcome(overrides, trial) for overrides, trial in zip(batch, trials, strict=True)]

    def _label(self, proposal: Proposal) -> str:
        return " ".join(line for line in proposal.overrides if key_of(line) not in self._fixed)

    def _announce(self, config: DictConfig, entry: SweepJob, number: int) -> None:
        """A finished job needs no launcher, but the callbacks still hear of it."""
        config.hydra.mode = RunMode.MULTIRUN
        config.hydra.sweep.dir = literal(str(entry.folder.path.parent))
        config.hydra.sweep.subdir = entry.folder.path.name
        config.hydra.job.merge_with({"num": number, "id": str(number), "chdir": False})
        context = self.dispatcher.context
        run_job(lambda _: _stored_objective(entry), config, "hydra.sweep.dir", "hydra.sweep.subdir", context)

    def _try_to_propose(self, overrides: Sequence[str]) -> Proposal | UserError:
        try:
            return propose(compose([*self.dispatcher.launch.config.hydra.overrides.hydra, *overrides]))
        except UserError as error:
            self.refused += 1
            log.error("The trial %s was refused: %s", " ".join(overrides), error)
            return error

    def _outcome(self, overrides: Sequence[str], trial: Proposal | UserError) -> JobReturn:
        """Made from the job's folder, because a launcher that loses one worker returns nothing for any."""
        outcome = JobReturn(overrides=list(overrides), status=JobStatus.FAILED)
        if isinstance(trial, UserError):
            outcome.return_value = trial
            return outcome
        outcome.cfg = OmegaConf.masked_copy(
            trial.config, [str(key) for key in trial.config if key != "hydra"]
        )
        outcome.hydra_cfg = OmegaConf.masked_copy(trial.config, "hydra")
        try:
            value = _stored_objective(self.sweep.jobs[trial.job.key])
        except JobFailed as error:
            outcome.return_value = error
            return outcome
        if value is None:
            raise UserError(
                f"The results have no {trial.job.settings.objective or 'validation figure'} to maximise",
                "Name one as objective=METHOD/METRIC. A skeleton needs repeats and a method with arrows",
            )
        outcome.return_value, outcome.status = value, JobStatus.COMPLETED
        return outcome


def _stored_objective(entry: SweepJob) -> float | None:
    record = entry.folder.record()
    assert record is not None
    return objective(entry.job, entry.folder, record)
