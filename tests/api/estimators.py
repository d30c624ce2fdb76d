"""The three estimators with settings that fit in a moment, and a table for each."""

from drsl_cli.api import NNGBN, BayesianNetwork, MixMG
from tests.models.samples import measurements, survey

DENSITIES = ["mixmg", "nngbn"]
NAMES = [*DENSITIES, "network"]


def quick(name, **parameters):
    estimators = {
        "mixmg": MixMG((1, 2), rounds=3, mle_iterations=10),
        "nngbn": NNGBN(
            2,
            rounds=2,
            guard=None,
            peak_rates=1e-2,
            weight_decays=1e-3,
            starts=1,
            start_epochs=1,
            warm_up_epochs=1,
            mixture_iterations=3,
            max_features=8,
        ),
        "network": BayesianNetwork(),
    }
    return estimators[name].set_params(**{"random_state": 0, **parameters})


def table(name, count=200, seed=0):
    return (survey if name == "network" else measurements)(count, seed)
