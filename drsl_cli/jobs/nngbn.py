"""The NN-GBN job: a row of Table 3."""

from drsl_cli.density.nngbn.settings import NNGBNFit, NNGBNSettings
from drsl_cli.jobs.context import JobContext
from drsl_cli.jobs.density import DensitySettings, run_density
from drsl_cli.results import Cell
from drsl_cli.settings import settings


@settings
class Model(NNGBNSettings):
    name: str
    job: str


@settings
class Settings(NNGBNFit, DensitySettings):
    model: Model


def run(settings: Settings, context: JobContext) -> list[Cell]:
    return run_density("nngbn", settings, context)
