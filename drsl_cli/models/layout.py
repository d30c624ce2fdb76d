"""What each kind of model puts into the JSON, and what into the tensors."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch

from drsl_cli.density.guard import Guarded
from drsl_cli.density.mixture import Mixture
from drsl_cli.density.nngbn.model import NNGBN
from drsl_cli.dro.protocols import Density
from drsl_cli.models.density import FittedDensity
from drsl_cli.models.network import FittedNetwork
from drsl_cli.monitor import Arrays
from drsl_cli.network.model import Network
from drsl_cli.tables.split import Scaling

FittedModel = FittedDensity | FittedNetwork

_NAMES = {Mixture: "mixmg", NNGBN: "nngbn"}
_BUILDERS: dict[str, Callable[[Mapping[str, torch.Tensor]], Density]] = {
    "mixmg": Mixture.from_tensors,
    "nngbn": NNGBN.from_tensors,
    "mixmg+guard": partial(Guarded.from_tensors, base_from_tensors=Mixture.from_tensors),
    "nngbn+guard": partial(Guarded.from_tensors, base_from_tensors=NNGBN.from_tensors),
}


def kind_of(model: FittedModel) -> str:
    if isinstance(model, FittedNetwork):
        return "network"
    if isinstance(model.density, Guarded):
        return f"{_NAMES[type(model.density.base)]}+guard"
    return _NAMES[type(model.density)]


def take_apart(model: FittedModel) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    description: dict[str, Any] = {
        "kind": kind_of(model),
        "columns": model.columns,
        "missing": model.missing,
        "file_columns": model.file_columns,
        "provenance": dict(model.provenance),
    }
    if isinstance(model, FittedNetwork):
        description |= {"states": model.network.states, "parents": model.network.parents}
        arrays = {f"table.{node}": table for node, table in enumerate(model.network.tables)}
    else:
        arrays = {f"density.{name}": tensor.cpu().numpy() for name, tensor in model.density.tensors().items()}
        arrays |= {"scaling.mean": model.scaling.mean, "scaling.scale": model.scaling.scale}
    # safetensors stores an array's memory as it lies, whatever its strides.
    return description, {name: np.asarray(array, order="C") for name, array in arrays.items()}


def assemble(description: Mapping[str, Any], arrays: Arrays, device: torch.device) -> FittedModel:
    """The inverse of `take_apart`. A network stays on the CPU."""
    columns = tuple(description["columns"])
    shared = {
        "missing": tuple(description["missing"]),
        "file_columns": tuple(description["file_columns"]),
        "provenance": description["provenance"],
    }
    if description["kind"] == "network":
        states, parents = (tuple(map(tuple, description[key])) for key in ("states", "parents"))
        tables = tuple(arrays[f"table.{node}"] for node in range(len(columns)))
        return FittedNetwork(Network(columns, states, parents, tables), **shared)
    tensors = {
        name.removeprefix("density."): torch.tensor(array, device=device)
        for name, array in arrays.items()
        if name.startswith("density.")
    }
    scaling = Scaling(arrays["scaling.mean"], arrays["scaling.scale"])
    return FittedDensity(_BUILDERS[description["kind"]](tensors), columns, scaling, **shared)
