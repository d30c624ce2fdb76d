"""A small normalising flow (RealNVP), which takes the papers' tests beside MixMG.

cd examples
PYTHONPATH=. drsl run model=custom model._target_=flow.Flow +model.width=32 recipe=minimax rounds=30
"""

import math

import numpy as np
import torch
from torch import Tensor, nn


class Flow(nn.Module):
    def __init__(self, width: int = 32, depth: int = 4, rate: float = 3e-3, batch_size: int = 128) -> None:
        super().__init__()
        self.width, self.depth, self.rate, self.batch_size = width, depth, rate, batch_size
        self.couplings = nn.ModuleList()

    def _build(self, columns: int) -> None:
        """The number of columns is known only once there are rows, or a saved state."""
        for _ in range(self.depth):
            last = nn.Linear(self.width, 2 * columns)
            nn.init.zeros_(last.weight)  # Each coupling starts as the identity.
            nn.init.zeros_(last.bias)
            self.couplings.append(nn.Sequential(nn.Linear(columns, self.width), nn.Tanh(), last))
        self.optimiser = torch.optim.Adam(self.parameters(), self.rate)

    def log_prob(self, rows: Tensor) -> Tensor:
        """Optional. Its gradients let an adversary move the rows."""
        z, log_determinant = rows.float().cpu(), torch.zeros(())
        for layer, coupling in enumerate(self.couplings):
            moves = (torch.arange(z.shape[-1]) + layer) % 2
            shift, log_scale = coupling(z * (1 - moves)).chunk(2, dim=-1)
            log_scale = log_scale.tanh() * moves
            z = (z + shift * moves) * log_scale.exp()
            log_determinant = log_determinant + log_scale.sum(-1)
        return (log_determinant - (z.square() + math.log(2 * math.pi)).sum(-1) / 2).to(rows)

    def fit(self, X: np.ndarray, sample_weight: np.ndarray) -> None:
        """One epoch. The game calls it in every round, with the adversary's latest weights."""
        if not self.couplings:
            self._build(X.shape[1])
        rows, weights = torch.from_numpy(X), torch.from_numpy(sample_weight / sample_weight.mean())
        for batch in torch.randperm(len(rows)).split(self.batch_size):
            self.optimiser.zero_grad()
            (-weights[batch] * self.log_prob(rows[batch])).mean().backward()
            self.optimiser.step()

    @torch.no_grad()
    def score_samples(self, X: np.ndarray) -> np.ndarray:
        return self.log_prob(torch.from_numpy(X)).numpy()

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        """Optional. With `state_dict`, which every module has, it lets `drsl test` use the saved model."""
        self._build(state["couplings.0.0.weight"].shape[1])
        super().load_state_dict(state)
