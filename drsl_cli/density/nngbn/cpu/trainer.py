"""Each member runs a whole epoch in compiled code, with its numbers in one core's cache."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from drsl_cli.compute.threads import available_threads
from drsl_cli.density.nngbn.batches import Batches, Epoch
from drsl_cli.density.nngbn.cpu.passes import (
    EVALUATION_ROWS,
    Scratch,
    Views,
    arrays,
    evaluate_member,
    train_member,
)
from drsl_cli.density.nngbn.ensemble import MAX_ACTIVATIONS, Ensemble
from drsl_cli.density.nngbn.layout import ParameterLayout
from drsl_cli.density.nngbn.network import Wiring


class CompiledTrainer:
    """A `Trainer` for the CPU. Threads share out the members, so results do not depend on their number."""

    def __init__(self, ensemble: Ensemble, layout: ParameterLayout, batches: Batches) -> None:
        self.ensemble = ensemble
        self._layout = layout
        self._inputs = np.array(layout.inputs)
        wiring = torch.stack(Wiring.of(layout.structure, layout.head_stride, batches.x.device))
        self._wiring = wiring.numpy().astype(np.uint64)  # Unsigned indices need no test for wrapping round.
        self._bounds = np.array(batches.bounds)
        rows = max(batches.largest, EVALUATION_ROWS)
        room = max(MAX_ACTIVATIONS // (rows * sum(layout.normalised_widths)), 1)
        threads = min(available_threads(), len(ensemble.parameters), room)
        self._scratch = [Scratch.of(layout, rows) for _ in range(threads)]
        self._members = [
            Views.of(layout, ensemble.select(index)) for index in range(len(ensemble.parameters))
        ]

    def train_epoch(self, epoch: Epoch) -> None:
        x, y, *batch_norm, coefficients, steps = arrays(epoch)

        def train(member: int, scratch: Scratch) -> None:
            rows = (x, y) if x.ndim == 2 else (x[member], y[member])
            data = *rows, *batch_norm, coefficients[member], steps, self._bounds
            train_member(self._members[member], data, self._inputs, self._wiring, scratch)

        self._for_each_member(train)

    def log_likelihood(self, x: Tensor, y: Tensor) -> Tensor:
        folded = arrays(self._layout.folded(self.ensemble.parameters, self.ensemble.statistics))
        out = np.empty((len(self._members), len(x)))

        def evaluate(member: int, scratch: Scratch) -> None:
            layers = tuple(layer[member] for layer in folded)
            evaluate_member(
                layers, *arrays([x, y]), self._inputs, self._wiring, scratch.activations, out[member]
            )

        self._for_each_member(evaluate)
        return torch.from_numpy(out)

    def _for_each_member(self, work: Callable[[int, Scratch], None]) -> None:
        waiting = iter(range(len(self._members)))

        def serve(scratch: Scratch) -> None:
            # Weight decay drives unused weights into the slow denormal range. The flag ends with the thread.
            torch.set_flush_denormal(True)
            for member in waiting:
                work(member, scratch)

        with ThreadPoolExecutor(len(self._scratch)) as pool:
            try:
                list(pool.map(serve, self._scratch))
            finally:
                list(waiting)  # After Ctrl-C, the threads start no further member.
