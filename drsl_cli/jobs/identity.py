"""Which of a job's settings identify it, so that a release which adds a setting repeats no finished work."""

from collections.abc import Mapping
from typing import Any

from drsl_cli.jobs.settings import OPERATIONAL
from drsl_cli.results import flatten

_FIRST_SETTINGS = """
    auto.alpha auto.bootstrap auto.cell_noise auto.false_discovery_rate auto.max_conditioning auto.screen
    control dataset.columns dataset.cut_at_median dataset.decimal dataset.drop dataset.encoding
    dataset.exclude dataset.header dataset.keep_case dataset.kind dataset.missing dataset.name
    dataset.noise_states dataset.path dataset.rows dataset.separator dataset.sheet dataset.vae.batch_size
    dataset.vae.epochs dataset.vae.kl_weight dataset.vae.latent_dimensions dataset.vae.learning_rate
    dataset.vae.seed dataset.vae.warm_up delta device epsilon guard lambda methods mmpc.alpha
    mmpc.max_conditioning model.baseline_floor model.components model.job model.max_features
    model.mixture_iterations model.mle_iterations model.name model.peak_rates model.start_epochs model.starts
    model.warm_up_epochs model.weight_decays noise noise_level noise_states recipe.annealing recipe.batch
    recipe.decay recipe.em.covariance_floor recipe.em.update recipe.game.averaging recipe.game.max_weight
    recipe.game.selection recipe.game.tolerance recipe.graph recipe.iterations recipe.last_iterations
    recipe.loss recipe.name recipe.precision_offset recipe.rate recipe.search recipe.shuffle recipe.start
    recipe.starts recipe.steps reduced repeats rounds samples seed test_fraction tests.jitter_fraction
    tests.neighbour_width tests.neighbours threshold
"""
FIRST_SETTINGS = frozenset(_FIRST_SETTINGS.split())
"""The first release's settings, which count at any value. Never add to them: any other setting counts only
away from its class's default, which must therefore do what drsl did before the setting existed."""


def defining(values: Mapping[str, Any]) -> dict[str, Any]:
    """Without how the job is run and where its data is fetched. The data's digest says what the data is."""
    dataset = {key: value for key, value in values["dataset"].items() if key != "source"}
    return {key: value for key, value in {**values, "dataset": dataset}.items() if key not in OPERATIONAL}


def identifying(values: Mapping[str, Any], chosen: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The first release's settings, and those that are `chosen`, which means away from their defaults."""
    kept = {}
    for key, value in values.items():
        name = f"{prefix}{key}"
        if isinstance(value, Mapping) and name not in FIRST_SETTINGS:
            inner = identifying(value, chosen.get(key) or {}, f"{name}.")
            if inner or key in chosen:
                kept[key] = inner
        elif key in chosen or name in FIRST_SETTINGS:
            kept[key] = value
    return kept


def differences(stored: Mapping[str, Any], values: Mapping[str, Any], implied: set[str]) -> set[str]:
    """The settings in which a stored config differs. It may lack the `implied` ones, if it is older."""
    old, new = flatten(defining(stored)), flatten(defining(values))
    changed = {key for key in old.keys() & new.keys() if old[key] != new[key]}
    return changed | (old.keys() - new.keys()) | (new.keys() - old.keys() - implied)
