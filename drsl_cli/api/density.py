"""The estimators of densities."""

import logging
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from drsl_cli.api.base import Estimator, Table
from drsl_cli.api.game import worst_case
from drsl_cli.api.parameters import DEFAULT_RECIPE, RandomState, Recipe, one_or_more, read_recipe, seed_from
from drsl_cli.api.rows import DistinctRows, checked_weights
from drsl_cli.density.guard import add_guards, most_robust
from drsl_cli.density.mixture.fit import fit_mixmg
from drsl_cli.density.nngbn.fit import fit_nngbn
from drsl_cli.density.nngbn.settings import NNGBNRecipe, NNGBNSettings
from drsl_cli.density.settings import MixMGRecipe, MixMGSettings, Share
from drsl_cli.devices import DeviceName, select_device
from drsl_cli.dro.game import Outcome
from drsl_cli.dro.protocols import Density, Sample
from drsl_cli.dro.settings import GameRules, GameSettings
from drsl_cli.errors import UserError
from drsl_cli.models.density import FittedDensity
from drsl_cli.settings import parse, settings
from drsl_cli.tables.files.columns import LARGEST
from drsl_cli.tables.limits import MAX_CONTINUOUS, check_size
from drsl_cli.tables.spelling import counted, listing, quoted
from drsl_cli.tables.split import Scaling

log = logging.getLogger(__name__)

DEFAULT_DELTA = 0.1
DEFAULT_GUARD = 0.05

Fit = Callable[[Sample, Sample, GameSettings, int], Outcome]


@settings
class _Settings(GameSettings):
    guard: Share | None


class _DensityEstimator(Estimator[FittedDensity]):
    _min_columns = 1
    delta: float
    rounds: int
    epsilon: float
    guard: float | None
    device: DeviceName

    @abstractmethod
    def _plan(self) -> tuple[GameRules, Fit]:
        """Check the model's own parameters, and return its recipe's rules and its fitting function."""

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the complete rows. An integer weight acts as that many copies of its row. `y` is ignored."""
        rules, fit = self._plan()
        game = parse(_Settings, {**self._named("delta", "rounds", "epsilon", "guard"), "rules": rules})
        seed, device = seed_from(self.random_state), select_device(self.device)

        distinct = self._training_rows(X, sample_weight)
        scaling = Scaling.of(distinct.rows, distinct.counts)
        standard = replace(distinct, rows=scaling.apply(distinct.rows))
        train, validation = standard.split(seed, device)
        _note_degeneracy(train.rows.cpu().numpy(), self._columns())

        outcome = fit(train, validation, game, seed)
        models: dict[str, Density] = {method: choice.model for method, choice in outcome.choices.items()}
        method = "DRSL"
        if game.guard:
            models = dict(add_guards(models, game.guard, train, validation, seed))
            method = most_robust(models, validation, game)
        choice = outcome.choices[method.removesuffix("+guard")]
        picked = {"method": method, "candidate": choice.candidate, "round": choice.round}
        model = FittedDensity(
            choice.model, self._columns(), scaling, provenance=self._provenance(seed) | picked
        )
        response = worst_case(
            model.score(distinct.rows),
            game.delta,
            sample_weight=distinct.counts,
            max_weight=rules.max_weight,
            epsilon=game.epsilon,
        )
        self.adversary_weights_ = distinct.spread(response.weights)
        self.history_ = pd.DataFrame(outcome.history)
        self.method_, self.candidate_, self.round_ = method, choice.candidate, choice.round
        return self._adopt(replace(model, density=models[method]))

    def impute(self, X: ArrayLike) -> Table:
        """A copy of the rows, with each NaN set to its conditional mean given the rest of its row."""
        check_is_fitted(self)
        filled = self._model.impute(self._encode(X), self._fit_seed)
        return pd.DataFrame(filled, X.index, X.columns) if isinstance(X, pd.DataFrame) else filled

    def _encode(self, X: ArrayLike) -> np.ndarray:
        return validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite="allow-nan")

    def _decode(self, rows: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(rows, columns=list(self._model.columns))

    def _training_rows(self, X: ArrayLike, sample_weight: ArrayLike | None) -> DistinctRows:
        if isinstance(X, pd.DataFrame):
            _require_numbers(X)
        rows = validate_data(
            self, X, dtype=np.float64, ensure_all_finite="allow-nan", ensure_min_features=self._min_columns
        )
        if rows.shape[1] > MAX_CONTINUOUS:
            raise UserError(
                f"X has {rows.shape[1]:,} columns, and the limit is {MAX_CONTINUOUS}", "Give fewer"
            )
        check_size("X", *rows.shape)
        for row, column in np.argwhere(np.abs(rows) > LARGEST)[:1]:
            raise UserError(
                f"X[{row}, {column}] is too large to have a density", "Correct it, or set it to NaN"
            )
        weights = checked_weights(sample_weight, len(rows))
        if (incomplete := np.isnan(rows).any(axis=1) & (weights > 0)).any():
            log.warning("Left out %s with missing cells.", counted(int(incomplete.sum()), "row"))
        return DistinctRows.of(rows, np.where(incomplete, 0.0, weights))


def _require_numbers(frame: pd.DataFrame) -> None:
    """scikit-learn refuses text and dates too, but names no column."""
    for name, column in frame.items():
        if (content := pd.api.types.infer_dtype(column)) in ("string", "datetime64", "datetime", "date"):
            raise UserError(
                f"Column {quoted(str(name))} holds {'text' if content == 'string' else 'dates'}, not numbers",
                "Leave it out, or convert it",
            )


def _note_degeneracy(train: np.ndarray, columns: Sequence[str]) -> None:
    """Where the rows have no spread, the density's width is set by the model's floor and not by the data."""
    varies = np.ptp(train, axis=0) > 0
    if constant := [name for name, spread in zip(columns, varies, strict=True) if not spread]:
        log.warning("Constant in the training rows, so the density has a spike there: %s.", listing(constant))
    if len(train) <= len(columns):
        log.warning("With no more training rows than columns, the model rests on its covariance floor.")
    elif varies.sum() > 1 and np.linalg.matrix_rank(np.corrcoef(train[:, varies].T), tol=1e-8) < varies.sum():
        log.warning("Some columns are collinear, so the model rests on its covariance floor.")


class MixMG(_DensityEstimator):
    """A distributionally robust mixture of full-covariance Gaussians.

    A fifth of the distinct rows is held out to pick one of `n_components`, and the round. `delta` is the
    radius of the adversary's KL ball, and `guard` the share of probability kept for rows unlike any in
    training. docs/api.md lists every parameter and fitted attribute.

    Reference: Dong, Amato, Gogate and Ruozzi (UAI 2024).
    """

    def __init__(
        self,
        n_components: int | Sequence[int] = MixMGSettings.components,
        *,
        delta: float = DEFAULT_DELTA,
        guard: float | None = DEFAULT_GUARD,
        recipe: Recipe = DEFAULT_RECIPE,
        rounds: int = GameSettings.rounds,
        epsilon: float = GameSettings.epsilon,
        mle_iterations: int = MixMGSettings.mle_iterations,
        device: DeviceName = "auto",
        random_state: RandomState = None,
    ) -> None:
        self.n_components = n_components
        self.delta = delta
        self.guard = guard
        self.recipe = recipe
        self.rounds = rounds
        self.epsilon = epsilon
        self.mle_iterations = mle_iterations
        self.device = device
        self.random_state = random_state

    def _plan(self) -> tuple[GameRules, Fit]:
        recipe = read_recipe(MixMGRecipe, "mixmg", self.recipe)
        model = parse(
            MixMGSettings,
            {"components": one_or_more(self.n_components), "mle_iterations": self.mle_iterations},
        )
        return recipe.game, lambda train, held, game, seed: fit_mixmg(train, held, model, recipe, game, seed)


class NNGBN(_DensityEstimator):
    """A mixture over a few columns x, times a Gaussian network over the rest whose parameters depend on x.

    A fifth of the distinct rows is held out to pick one of `peak_rates` and `weight_decays`, and the round.
    `delta` and `guard` are as in `MixMG`. docs/api.md lists every parameter and fitted attribute.

    Reference: Dong, Amato, Gogate and Ruozzi (UAI 2024).
    """

    _min_columns = 2

    def __init__(
        self,
        n_components: int = NNGBNSettings.components,
        *,
        delta: float = DEFAULT_DELTA,
        guard: float | None = DEFAULT_GUARD,
        recipe: Recipe = DEFAULT_RECIPE,
        rounds: int = GameSettings.rounds,
        epsilon: float = GameSettings.epsilon,
        peak_rates: float | Sequence[float] = NNGBNSettings.peak_rates,
        weight_decays: float | Sequence[float] = NNGBNSettings.weight_decays,
        starts: int = NNGBNSettings.starts,
        start_epochs: int = NNGBNSettings.start_epochs,
        warm_up_epochs: int = NNGBNSettings.warm_up_epochs,
        mixture_iterations: int = NNGBNSettings.mixture_iterations,
        max_features: int = NNGBNSettings.max_features,
        device: DeviceName = "auto",
        random_state: RandomState = None,
    ) -> None:
        self.n_components = n_components
        self.delta = delta
        self.guard = guard
        self.recipe = recipe
        self.rounds = rounds
        self.epsilon = epsilon
        self.peak_rates = peak_rates
        self.weight_decays = weight_decays
        self.starts = starts
        self.start_epochs = start_epochs
        self.warm_up_epochs = warm_up_epochs
        self.mixture_iterations = mixture_iterations
        self.max_features = max_features
        self.device = device
        self.random_state = random_state

    def _plan(self) -> tuple[GameRules, Fit]:
        recipe = read_recipe(NNGBNRecipe, "nngbn", self.recipe)
        values = self._named("starts", "start_epochs", "warm_up_epochs", "mixture_iterations", "max_features")
        grid = {"peak_rates": one_or_more(self.peak_rates), "weight_decays": one_or_more(self.weight_decays)}
        model = parse(NNGBNSettings, {"components": self.n_components, **values, **grid})
        return recipe.game, lambda train, held, game, seed: fit_nngbn(train, held, model, recipe, game, seed)
