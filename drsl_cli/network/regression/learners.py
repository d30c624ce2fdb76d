"""The three regressions as structure learners. The score of an edge is the norm of its coefficients."""

from abc import ABC, abstractmethod
from dataclasses import field

import numpy as np
from torch import Tensor

from drsl_cli.network.problem import SearchProblem
from drsl_cli.network.regression.encoding import Encoding
from drsl_cli.network.regression.kl import fit_kl
from drsl_cli.network.regression.reg import fit_reg
from drsl_cli.network.regression.wass.fit import fit_wass
from drsl_cli.network.settings import SkeletonRecipe, Strength
from drsl_cli.settings import settings


class _Regression(ABC):
    gives = "scores"

    def learn(self, problem: SearchProblem) -> np.ndarray:
        encoding = Encoding(problem.data, problem.weights, problem.device)
        if len(encoding.sizes) < 2:
            return np.zeros(problem.allowed.shape)
        scores = encoding.edge_scores(self._coefficients(encoding, problem))
        if not np.isfinite(scores).all():
            raise FloatingPointError("the coefficients are not finite")
        return scores

    @abstractmethod
    def _coefficients(self, encoding: Encoding, problem: SearchProblem) -> Tensor: ...


@settings
class Wass(_Regression):
    epsilon: Strength
    recipe: SkeletonRecipe = field(default_factory=SkeletonRecipe)

    def _coefficients(self, encoding: Encoding, problem: SearchProblem) -> Tensor:
        rng = np.random.default_rng(problem.seed)
        return fit_wass(encoding, self.epsilon, self.recipe, rng, problem.progress)


@settings
class KL(_Regression):
    epsilon: Strength

    def _coefficients(self, encoding: Encoding, problem: SearchProblem) -> Tensor:
        return fit_kl(encoding, self.epsilon, problem.progress, problem.warn)


@settings
class Reg(_Regression):
    penalty: Strength

    def _coefficients(self, encoding: Encoding, problem: SearchProblem) -> Tensor:
        return fit_reg(encoding, self.penalty, problem.progress, problem.warn)
