"""drsl's own structure learners. Each is built from a `_target_`, and declares what it does.

Beside the contract's `gives` and `takes_gaps`, the rest of drsl looks for these attributes:

    widens_skeleton      it may draw an arrow outside the skeleton that it is given
    uses_numbers         it scores a measurement by its numbers, and not by its bins
    skips_stray_states   it sees guesses in place of stray states (hidden/strays.py)
    arrow_gains          the score behind its arrows, where that is not BIC
    improve_order        a search from a given order, which lets a coarser copy take over arrows
    resampled_skeleton   its skeleton in a bootstrap resample, where that needs other tests
"""

from abc import ABC, abstractmethod
from dataclasses import field, replace

import numpy as np
from torch import Tensor

from drsl_cli.network.learned import Learned
from drsl_cli.network.problem import SearchProblem
from drsl_cli.network.regression.encoding import Encoding
from drsl_cli.network.regression.kl import fit_kl
from drsl_cli.network.regression.reg import fit_reg
from drsl_cli.network.regression.wass.fit import fit_wass
from drsl_cli.network.search.auto import auto, resampled_skeleton, with_numbers
from drsl_cli.network.search.grasp import grasp
from drsl_cli.network.search.hill_climbing import hill_climb
from drsl_cli.network.search.mmpc import mmpc
from drsl_cli.network.search.orders import gains_of, order_search
from drsl_cli.network.search.parents import Gains
from drsl_cli.network.search.scores.counting import Counts
from drsl_cli.network.search.scores.measured import Measured
from drsl_cli.network.search.settings import AutoSettings, DegreesOfFreedom, MMPCSettings, OrderSettings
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


@settings
class MMPC(MMPCSettings):
    dof: DegreesOfFreedom = "observed"

    gives, takes_gaps = "skeleton", True

    def learn(self, problem: SearchProblem) -> np.ndarray:
        return mmpc(problem.data, self, weights=problem.weights, dof=self.dof, progress=problem.progress)


class GRaSP:
    gives = "skeleton"

    def learn(self, problem: SearchProblem) -> np.ndarray:
        return grasp(problem.data, problem.weights, problem.seed)


@settings
class Auto(AutoSettings):
    order: OrderSettings = field(default_factory=OrderSettings)
    """For the search that checks the edges against the numbers behind the bins."""

    gives, takes_gaps = "skeleton", True

    def learn(self, problem: SearchProblem) -> Learned:
        """It has more to tell than a matrix can, such as which rows it left out."""
        learned = auto(
            problem.data,
            self,
            weights=problem.weights,
            constraints=problem.constraints,
            binned=problem.binned,
            seed=problem.seed,
            progress=problem.progress,
        )
        if not (learned.rows and (measured := problem.measure(learned))):
            return learned
        ordered = order_search(
            Counts.of(*learned.rows),
            learned.graph,
            constraints=problem.constraints,
            measured=measured,
            progress=problem.progress,
            **vars(replace(self.order, widen=True, reinstate=False)),
        )
        scores = with_numbers(learned.scores, ordered, measured, self.alpha)
        return replace(learned, graph=scores > 0, scores=scores, order=ordered.order)

    def resampled_skeleton(self, counts: Counts) -> np.ndarray:
        return resampled_skeleton(counts, self)


class HC:
    gives = "dag"

    def learn(self, problem: SearchProblem) -> np.ndarray:
        return hill_climb(problem.data, weights=problem.weights, constraints=problem.constraints)


@settings
class Order(OrderSettings):
    """The search has a fixed seed, so that one table gives one network."""

    gives = "dag"
    widens_skeleton = uses_numbers = skips_stray_states = True

    def learn(self, problem: SearchProblem) -> np.ndarray:
        """An order that comes with the skeleton is from a search that has shaken it already."""
        return (replace(self, shakes=0) if problem.start else self).improve_order(problem)

    def improve_order(self, problem: SearchProblem) -> np.ndarray:
        return order_search(
            Counts.of(problem.data, problem.weights),
            problem.skeleton,
            constraints=problem.constraints,
            measured=problem.measured,
            start=problem.start,
            progress=problem.progress,
            **vars(self),
        ).dag

    def arrow_gains(self, counts: Counts, measured: Measured | None) -> Gains:
        return gains_of(self.score, counts, measured)
