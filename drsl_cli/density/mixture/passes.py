"""Which implementation of the passes over the rows serves a device."""

from torch import Tensor

from drsl_cli.density.mixture.lifted import LiftedPasses
from drsl_cli.density.mixture.stack import Passes


def passes_over(rows: Tensor, *, reused: bool = False) -> Passes:
    if rows.device.type != "cpu":
        return LiftedPasses(rows)
    from drsl_cli.density.mixture.cpu.compiled import CompiledPasses  # Late, because numba is slow to import.

    return CompiledPasses(rows, reused=reused)
