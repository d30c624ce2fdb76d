"""The NN-GBN job: a row of Table 3."""

from drsl_cli.density.nngbn.fit import fit_nngbn
from drsl_cli.density.nngbn.model import NNGBN
from drsl_cli.density.nngbn.settings import NNGBNRecipe, NNGBNSettings
from drsl_cli.dro.game import Outcome
from drsl_cli.dro.protocols import Sample
from drsl_cli.dro.settings import GameSettings
from drsl_cli.jobs.context import JobContext
from drsl_cli.jobs.density import DensitySettings, run_density
from drsl_cli.results import Cell
from drsl_cli.settings import settings


@settings
class Model(NNGBNSettings):
    name: str
    job: str


@settings
class Settings(DensitySettings):
    model: Model
    recipe: NNGBNRecipe


def run(settings: Settings, context: JobContext) -> list[Cell]:
    def fit(train: Sample, validation: Sample, game: GameSettings) -> Outcome[NNGBN]:
        return fit_nngbn(
            train, validation, settings.model, settings.recipe, game, settings.seed, context.monitor
        )

    return run_density(settings, context, settings.recipe.game, fit)
