"""NN-GBN's answers: exact where x is observed, and otherwise estimated from weighted draws of x."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from drsl_cli.density.answers import Slice
from drsl_cli.density.nngbn.model import NNGBN
from drsl_cli.density.nngbn.proposals import answers_of

_FEW_DRAWS = 8
"""For each component, where only the order of a row's cells matters."""
_POINT_WIDTH = 1e-9


@dataclass(frozen=True, eq=False)
class NNGBNAnswers:
    model: NNGBN

    def score(self, rows: np.ndarray, seed: int) -> np.ndarray:
        return self.condition(rows, seed)[0]

    def condition(self, rows: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        scores, filled = self.model.condition(self._tensor(rows), _generator(seed))
        return scores.cpu().numpy(), filled.cpu().numpy()

    def slice(self, rows: np.ndarray, column: int, seed: int) -> Slice:
        model, given = self.model, self._tensor(rows)
        is_drawn = np.isnan(rows[:, model.structure.x]).any()
        most = model.draws * len(model.mixture.proportions) if is_drawn else 1
        weights, means, deviations = (np.full((len(rows), most), value) for value in (0.0, 0.0, _POINT_WIDTH))
        for block in model.completions(given, _generator(seed)):
            cells = block.rows.cpu().numpy(), slice(block.terms.shape[1])
            weights[cells] = block.posterior.cpu().numpy()
            means[cells] = model.joined(block.x, block.y)[..., column].cpu().numpy()
            for node in np.flatnonzero(model.structure.y == column).tolist():
                # A normal distribution's width follows from its density at its mean.
                at_mean = block.given.clone()
                at_mean[:, node] = block.y.flatten(0, 1)[:, node]
                log_peak = block.gaussians.condition(at_mean, block.gaps - 1)[0] - block.conditional
                deviations[cells] = (-log_peak).exp().view_as(block.terms).cpu().numpy() / np.sqrt(2 * np.pi)
        return Slice(weights, means, deviations)

    def without_each(self, rows: np.ndarray, seed: int) -> np.ndarray:
        rough, columns = NNGBNAnswers(replace(self.model, draws=_FEW_DRAWS)), np.arange(rows.shape[1])
        return np.column_stack([rough.score(np.where(columns == j, np.nan, rows), seed) for j in columns])

    def draw(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.model.draw(self._tensor(rows), _generator(int(rng.integers(2**31)))).cpu().numpy()

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.model.sample(count, _generator(int(rng.integers(2**31)))).cpu().numpy()

    def _tensor(self, rows: np.ndarray) -> Tensor:
        return torch.tensor(np.ascontiguousarray(rows), device=self.model.layers[0].device)


class RoughNNGBNAnswers(NNGBNAnswers):
    """Scores with no draws: a gap in x takes its mean given the rest of x, whatever y is."""

    def score(self, rows: np.ndarray, seed: int) -> np.ndarray:
        x_scores, filled = self._with_x(rows, seed)
        return x_scores + self._given_x(filled, seed)

    def without_each(self, rows: np.ndarray, seed: int) -> np.ndarray:
        x, scores, (x_scores, filled) = self.model.structure.x, np.empty(rows.shape), self._with_x(rows, seed)
        scores[:, x] = answers_of(self.model.mixture).without_each(rows[:, x], seed)
        scores[:, x] += self._given_x(filled, seed)[:, None]
        for column in self.model.structure.y:
            rest = np.where(np.arange(rows.shape[1]) == column, np.nan, filled)
            scores[:, column] = x_scores + self._given_x(rest, seed)
        return scores

    def _with_x(self, rows: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        x, filled = self.model.structure.x, rows.copy()
        scores, means = answers_of(self.model.mixture).condition(rows[:, x], seed)
        filled[:, x] = np.nan_to_num(means)  # After an overflow.
        return scores, filled

    def _given_x(self, rows: np.ndarray, seed: int) -> np.ndarray:
        """The log-density of the observed y, where x is complete."""
        scores = np.empty(len(rows))
        for block in self.model.completions(self._tensor(rows), _generator(seed)):
            scores[block.rows.cpu().numpy()] = block.terms[:, 0].cpu().numpy()
        return scores


def _generator(seed: int) -> torch.Generator:
    return torch.Generator().manual_seed(seed)
