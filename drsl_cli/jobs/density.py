"""The job of every density, built in or not."""

import logging

from drsl_cli.datasets.settings import FileDataset
from drsl_cli.evaluation.density.settings import DensityTests
from drsl_cli.evaluation.density.splits import ColumnSplit, RandomSplit
from drsl_cli.jobs import experiment, fit
from drsl_cli.jobs.context import JobContext
from drsl_cli.jobs.density_settings import DensitySettings as Settings
from drsl_cli.results import Cell

log = logging.getLogger(__name__)


def run(settings: Settings, context: JobContext) -> list[Cell]:
    """A user's table that keeps no test rows is only fitted, and the fit picks its validation rows."""
    is_fit = (
        isinstance(settings.dataset, FileDataset)
        and not settings.test_fraction
        and isinstance(settings.splitter(), RandomSplit | ColumnSplit)
    )
    tests = settings.tests
    if is_fit and (tests.name != DensityTests.name or tests.extra or tests.moved or tests.unshifted):
        log.warning("No test is taken, since no rows are held back for one. Give test_fraction=0.15.")
    return (fit if is_fit else experiment).run(settings, context)
