"""A density over standardised rows, as a `Distribution` in the data's own units."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import torch

from drsl_cli.density.guard import Guarded
from drsl_cli.devices import DeviceName, select_device
from drsl_cli.dro.protocols import Density
from drsl_cli.errors import UserError
from drsl_cli.family import Stored
from drsl_cli.monitor import Progress, no_progress
from drsl_cli.tables.scaling import Scaling

_BLOCK_CELLS = 2**19


@dataclass(frozen=True, eq=False)
class ScaledDensity:
    family: str
    density: Density
    scaling: Scaling

    @classmethod
    def load(
        cls, stored: Stored, build: Callable[[Mapping[str, torch.Tensor]], Density], device: DeviceName
    ) -> "ScaledDensity":
        """`build` makes the family's own density, without its guard."""
        family, _, guard = stored.kind.partition("+")
        target = select_device(device)
        tensors = {
            name.removeprefix("density."): torch.tensor(array, device=target)
            for name, array in stored.arrays.items()
            if name.startswith("density.")
        }
        density = Guarded.from_tensors(tensors, build) if guard else build(tensors)
        return cls(family, density, Scaling(stored.arrays["scaling.mean"], stored.arrays["scaling.scale"]))

    def stored(self) -> Stored:
        arrays = {f"density.{name}": tensor.cpu().numpy() for name, tensor in self.density.tensors().items()}
        arrays |= {"scaling.mean": self.scaling.mean, "scaling.scale": self.scaling.scale}
        return Stored(
            f"{self.family}+guard" if isinstance(self.density, Guarded) else self.family, {}, arrays
        )

    def score(self, rows: np.ndarray, seed: int = 0, progress: Progress = no_progress) -> np.ndarray:
        """The log-density (n,) of each row's observed cells. The seed serves where a model must sample."""
        scores = np.empty(len(rows))
        for block, log_density, _ in self._condition(rows, seed, progress):
            scores[block] = log_density - ~np.isnan(rows[block]) @ np.log(self.scaling.scale)
        # A row so far out that its squared distance overflows has no density left.
        return np.where(np.isfinite(scores), scores, -np.inf)

    def impute(self, rows: np.ndarray, seed: int = 0, progress: Progress = no_progress) -> np.ndarray:
        """The rows with each missing cell set to its conditional mean. The other cells keep every bit."""
        filled = rows.copy()
        incomplete = np.flatnonzero(np.isnan(rows).any(axis=1))
        for block, _, means in self._condition(rows[incomplete], seed, progress):
            given = rows[incomplete[block]]
            filled[incomplete[block]] = np.where(np.isnan(given), self.scaling.invert(means), given)
        if len(overflowed := np.flatnonzero(~np.isfinite(filled).all(axis=1))):
            raise UserError(
                f"Row {overflowed[0] + 1} lies too far from the training rows to be filled",
                "Check it for a huge value, or leave it out",
            )
        return filled

    def sample(self, count: int, seed: int = 0) -> np.ndarray:
        draws = self.density.sample(count, torch.Generator().manual_seed(seed))
        return self.scaling.invert(draws.cpu().numpy())

    def _condition(
        self, rows: np.ndarray, seed: int, progress: Progress
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """`Density.condition`, a block at a time, so that the device never holds the whole table."""
        device = next(iter(self.density.tensors().values())).device
        step = max(_BLOCK_CELLS // rows.shape[1], 1)
        for start in range(0, len(rows), step):
            block = slice(start, start + step)
            with np.errstate(over="ignore"):
                standard = torch.as_tensor(self.scaling.apply(rows[block]), device=device).contiguous()
            log_density, means = self.density.condition(standard, torch.Generator().manual_seed(seed))
            yield block, log_density.cpu().numpy(), means.cpu().numpy()
            if len(rows) > step:
                progress("Rows", min(block.stop, len(rows)), len(rows))
