"""Choosing the torch device."""

from typing import TYPE_CHECKING, Literal

from drsl_cli.errors import UserError

if TYPE_CHECKING:
    import torch

DeviceName = Literal["auto", "cpu", "cuda"]


def select_device(name: str) -> "torch.device":
    import torch  # Late, so that settings can be checked without waiting for torch.

    if name not in ("auto", "cpu", "cuda"):
        raise UserError(f"There is no device '{name}'", "Use auto, cpu or cuda")
    if name == "cpu":
        return torch.device("cpu")
    if torch.cuda.is_available():
        return torch.device("cuda")
    if name == "cuda":
        raise UserError(
            "device=cuda was asked for, but torch finds no GPU",
            "Use device=cpu, or install a CUDA build of torch on a machine with a GPU",
        )
    return torch.device("cpu")
