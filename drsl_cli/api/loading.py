"""A saved model as a fitted estimator."""

from os import PathLike
from pathlib import Path

from drsl_cli.api.density import NNGBN, MixMG
from drsl_cli.api.network import BayesianNetwork
from drsl_cli.density.guard import Guarded
from drsl_cli.devices import DeviceName
from drsl_cli.models.folder import load_model
from drsl_cli.models.layout import kind_of
from drsl_cli.models.network import FittedNetwork


def load(path: str | PathLike[str], device: DeviceName = "auto") -> MixMG | NNGBN | BayesianNetwork:
    """Read what `save`, `drsl fit` or `drsl run` wrote. Parameters not on record have their defaults."""
    model = load_model(Path(path), device)
    estimator: MixMG | NNGBN | BayesianNetwork
    if isinstance(model, FittedNetwork):
        estimator = BayesianNetwork()._adopt(model)
    else:
        cls = MixMG if kind_of(model).startswith("mixmg") else NNGBN
        estimator = cls(guard=model.density.share if isinstance(model.density, Guarded) else None)._adopt(
            model
        )
    recorded = {**model.provenance, "random_state": model.provenance.get("seed"), "device": device}
    return estimator.set_params(
        **{name: recorded[name] for name in estimator.get_params() if name in recorded}
    )
