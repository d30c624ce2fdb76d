"""A saved model as a fitted estimator."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import yaml

from drsl_cli.api.parameters import parameters_from
from drsl_cli.api.supervised import Y_FOLDER
from drsl_cli.compute.devices import DeviceName
from drsl_cli.density.distribution import guard_share
from drsl_cli.models.fitted import FittedModel
from drsl_cli.models.folder import load_model, model_folder


def load(path: str | PathLike[str], device: DeviceName = "auto") -> Any:
    """Read a model that `save`, `drsl fit` or `drsl run` wrote.

    Parameters
    ----------
    path : str or path
        The model's folder, or that of the run which holds it.
    device : {"auto", "cpu", "cuda"}, default="auto"

    Returns
    -------
    A fitted estimator of the model's class, with the parameters that it was fitted with. It treats the
    missing-value markers of its fit as gaps. It lacks the records of the fit, such as `history_`.

    Examples
    --------
    >>> load("fitted").sample(5)  # doctest: +SKIP
    """
    model = load_model(Path(path), device)
    estimator = resolve_name(f"drsl_cli.api:{model.family.estimator}")()._adopt(model, {})
    if "name" in model.provenance.get("y", {}) and (joint := model_folder(Path(path)) / Y_FOLDER).is_dir():
        estimator._with_y = load(joint, device)
    settings = model.provenance.get("settings") or _run_settings(model, model_folder(Path(path)))
    # In format 1 the API kept its parameters at the top of the provenance.
    recorded = {**parameters_from(settings, estimator._parameters, estimator._recipes), **model.provenance}
    recorded |= {"random_state": model.provenance.get("seed"), "device": device}
    if not model.kind.endswith("+guard"):
        recorded["guard"] = None
    elif not recorded.get("guard"):
        recorded["guard"] = guard_share(model.distribution.stored())
    return estimator.set_params(
        **{name: recorded[name] for name in estimator.get_params() if name in recorded}
    )


def _run_settings(model: FittedModel, folder: Path) -> Mapping[str, Any]:
    """In format 1 a command kept its settings only in the run's folder."""
    run = folder.parent.parent if folder.parent.name == "models" else folder.parent
    if "dataset" not in model.provenance or not (run / "run.json").is_file():
        return {}
    try:
        return yaml.safe_load((run / "config.yaml").read_bytes()) or {}
    except (OSError, yaml.YAMLError):
        return {}
