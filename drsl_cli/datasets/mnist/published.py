"""The weights in the pickle that Dong et al. published, read without running any code that it names."""

import io
import pickle
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from drsl_cli.datasets.mnist.vae import Vae
from drsl_cli.datasets.unpacking import open_plain_or_gzip
from drsl_cli.errors import UserError


def load_published(vae: Vae, path: Path) -> None:
    """Give `vae` the weights of a pickled object whose `model` is a torch module."""
    try:
        with open_plain_or_gzip(path) as stream:
            vae.load_state_dict(dict(_tensors(_TensorUnpickler(stream).load().model)))
    except Exception as error:  # Unpickling can raise anything.
        raise UserError(
            f"{path} does not hold the VAE of Dong et al. ({type(error).__name__})",
            "Leave dataset.source.encoder as it is, or train an encoder with dataset.vae.epochs=N",
        ) from error


class _Inert:
    """Stands in for any class or function. Unpickling fills its attributes, and calling it does nothing."""

    def __init__(self, *_: object) -> None:
        pass


def _read_storage(content: bytes) -> Any:
    # torch's own `_load_from_bytes` unpickles without limits, and onto the authors' GPU.
    return torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)


_ALLOWED = {
    ("collections", "OrderedDict"): OrderedDict,
    ("torch._utils", "_rebuild_tensor_v2"): torch._utils._rebuild_tensor_v2,
    ("torch._utils", "_rebuild_parameter"): torch._utils._rebuild_parameter,
    ("torch.storage", "_load_from_bytes"): _read_storage,
}


class _TensorUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return _ALLOWED.get((module, name), _Inert)


def _tensors(module: Any, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    """What `state_dict` would give, from the attributes of a torch module."""
    for name, tensor in (module._parameters | module._buffers).items():
        yield prefix + name, tensor
    for name, child in module._modules.items():
        yield from _tensors(child, f"{prefix}{name}.")
