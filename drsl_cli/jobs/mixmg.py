"""The MixMG job: a row of Table 2."""

from dataclasses import replace

from drsl_cli.density.mixture.fit import fit_mle
from drsl_cli.density.mixture.model import Mixture
from drsl_cli.density.settings import MixMGFit, MixMGSettings
from drsl_cli.dro.protocols import Sample
from drsl_cli.jobs.context import JobContext
from drsl_cli.jobs.density import DensitySettings, run_density
from drsl_cli.results import Cell
from drsl_cli.settings import Positive, settings


@settings
class Model(MixMGSettings):
    name: str
    job: str
    baseline_floor: Positive = 0.01
    """The covariance floor of MLE+floor, the plain rival that is tested beside a guard."""


@settings
class Settings(MixMGFit, DensitySettings):
    model: Model


def run(settings: Settings, context: JobContext) -> list[Cell]:
    model, recipe, seed, monitor = settings.model, settings.recipe, settings.seed, context.monitor

    def baselines(train: Sample, validation: Sample) -> dict[str, Mixture]:
        floored = replace(recipe.em, covariance_floor=model.baseline_floor)
        return {"MLE+floor": fit_mle(train, validation, model, floored, seed, monitor, stage="floor")}

    return run_density("mixmg", settings, context, baselines)
