"""The job of model=skeleton: a row of Li and Ziebart's table, or the graph of a user's data."""

import logging
from dataclasses import replace

from drsl_cli.compute.threads import limited_threads
from drsl_cli.datasets.loaders import load_labels, network_path
from drsl_cli.datasets.settings import (
    DatasetSettings,
    FileDataset,
    LabelsDataset,
    NetworkDataset,
    require_discrete,
)
from drsl_cli.evaluation.skeleton.experiment import Experiment
from drsl_cli.evaluation.skeleton.settings import ExperimentSettings
from drsl_cli.jobs.context import JobContext
from drsl_cli.jobs.delivery import deliver
from drsl_cli.jobs.settings import ModelSettings, RunSettings
from drsl_cli.jobs.skeleton_files import write_files
from drsl_cli.network.bif.reading import read_bif
from drsl_cli.network.data import DiscreteData
from drsl_cli.network.fit import usable_rows
from drsl_cli.network.model import Network
from drsl_cli.results import Cell, as_text
from drsl_cli.settings import settings
from drsl_cli.tables.files.formats.inputs import file_title
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.frames import from_frame
from drsl_cli.tables.reading import read_table
from drsl_cli.tables.table import Table

log = logging.getLogger(__name__)


@settings
class Settings(RunSettings, ExperimentSettings):
    model: ModelSettings

    def __post_init__(self) -> None:
        """Settle the noise settings, so that results.csv records those that were used."""
        require_discrete(self.dataset)
        object.__setattr__(self, "noise_states", self.noise_states or self.discrete_dataset.noise_states)
        if self.noise == "none":
            if self.noise_level not in (0, ExperimentSettings.noise_level):
                log.warning("noise_level has no effect with noise=none. Set noise to huber or independent.")
            object.__setattr__(self, "noise_level", 0.0)

    @property
    def discrete_dataset(self) -> NetworkDataset | LabelsDataset | FileDataset:
        assert isinstance(self.dataset, NetworkDataset | LabelsDataset | FileDataset)
        return self.dataset


def run(settings: Settings, context: JobContext) -> list[Cell]:
    if settings.auto.scatter is None and not isinstance(settings.dataset, FileDataset):
        settings = replace(settings, auto=replace(settings.auto, scatter=False))  # As the figures were made.
    with context.timed("data"):
        source = _load(settings.discrete_dataset, context)
        if isinstance(source, Network):
            experiment = Experiment(source, settings, settings.seed, context.device, context.monitor)
            table = experiment.data.as_table()
        else:
            table = source.take(usable_rows(source))
            rows = DiscreteData.from_table(table)
            experiment = Experiment(
                rows, settings, settings.seed, context.device, context.monitor, table.unbinned
            )
    # The threads go to the repeats and not to their sums, whose rounding would then vary with the machine.
    with context.timed("repeats"), limited_threads(1):
        repeats = experiment.run_repeats(context.threads)
    with context.timed("graphs"):
        graphs = experiment.graphs()
    with context.timed("files"):
        name = _shown_name(settings.dataset)
        options = settings.dataset if isinstance(settings.dataset, FileDataset) else ReadOptions()
        model = write_files(context.folder, name, experiment, repeats, graphs, table, options)
        deliver(table, model, name, context)
    return experiment.cells(repeats)


def _shown_name(dataset: DatasetSettings) -> str:
    return as_text(file_title(dataset.path)) if isinstance(dataset, FileDataset) else dataset.name


def _load(dataset: NetworkDataset | LabelsDataset | FileDataset, context: JobContext) -> Network | Table:
    if isinstance(dataset, LabelsDataset):
        labels = load_labels(dataset, context.store)
        return from_frame(labels, dict.fromkeys(labels.columns, "label"))
    if isinstance(dataset, FileDataset) and not dataset.is_network:
        return read_table(dataset.path, dataset, "labels")
    return read_bif(network_path(dataset, context.store))
