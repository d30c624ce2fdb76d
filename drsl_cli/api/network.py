"""The estimator of discrete Bayesian networks."""

import logging
from os import PathLike
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from drsl_cli.api.base import Estimator, Table
from drsl_cli.api.categories import codes_in, discrete_data, fill, values_named, values_seen
from drsl_cli.api.parameters import DEFAULT_RECIPE, RandomState, Recipe, read_recipe, seed_from
from drsl_cli.api.rows import checked_weights
from drsl_cli.devices import DeviceName, select_device
from drsl_cli.errors import UserError
from drsl_cli.models.network import FittedNetwork
from drsl_cli.network.bif.writing import write_bif
from drsl_cli.network.data import MISSING_STATE, DiscreteData
from drsl_cli.network.graphs import edges, write_graph
from drsl_cli.network.methods import Learned, Learner
from drsl_cli.network.model import fit_network
from drsl_cli.network.search.settings import AutoSettings
from drsl_cli.network.settings import MethodSettings, WassRecipe, is_directed, method_name
from drsl_cli.settings import Positive, parse, settings
from drsl_cli.tables.limits import MAX_STATES, MAX_VARIABLES, check_size
from drsl_cli.tables.spelling import counted, quoted

log = logging.getLogger(__name__)


@settings
class _Settings(MethodSettings):
    smoothing: Positive
    handle_unknown: Literal["error", "ignore"]


class BayesianNetwork(Estimator[FittedNetwork]):
    """A discrete Bayesian network: a skeleton, its arrows by BIC hill climbing, and smoothed tables.

    Each distinct value of a column is a state. `method` is any of the skeleton methods, with or without
    `+HC`. docs/api.md lists every parameter and fitted attribute.

    Reference: Li and Ziebart (NeurIPS 2023), for Wass, KL and Reg.
    """

    def __init__(
        self,
        method: str = "Auto+HC",
        *,
        alpha: float = AutoSettings.alpha,
        max_conditioning: int = AutoSettings.max_conditioning,
        false_discovery_rate: float = AutoSettings.false_discovery_rate,
        screen: bool = AutoSettings.screen,
        cell_noise: bool = AutoSettings.cell_noise,
        bootstrap: int = AutoSettings.bootstrap,
        epsilon: float = MethodSettings.epsilon,
        penalty: float = MethodSettings.lambda_,
        threshold: float = MethodSettings.threshold,
        recipe: Recipe = DEFAULT_RECIPE,
        smoothing: float = 1.0,
        handle_unknown: Literal["error", "ignore"] = "error",
        device: DeviceName = "auto",
        random_state: RandomState = None,
    ) -> None:
        self.method = method
        self.alpha = alpha
        self.max_conditioning = max_conditioning
        self.false_discovery_rate = false_discovery_rate
        self.screen = screen
        self.cell_noise = cell_noise
        self.bootstrap = bootstrap
        self.epsilon = epsilon
        self.penalty = penalty
        self.threshold = threshold
        self.recipe = recipe
        self.smoothing = smoothing
        self.handle_unknown = handle_unknown
        self.device = device
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Weights are counts, which the tests and BIC take as the amount of evidence. `y` is ignored."""
        method, chosen, seed = method_name(str(self.method)), self._settings(), seed_from(self.random_state)
        frame = self._frame(X, reset=True)
        weights = _usable_weights(frame, checked_weights(sample_weight, len(frame)))
        used = weights > 0
        data = _within_limits(frame[used])

        learner = Learner(data, chosen, weights[used], seed, select_device(self.device))
        skeleton = learner.learn(method if method == "HC" else method.removesuffix("+HC"))
        oriented = learner.learn(method if is_directed(method) else f"{method}+HC")
        network = fit_network(data, oriented.graph, chosen.smoothing, oriented.weights)

        self._adopt(FittedNetwork(network, provenance=self._provenance(seed)))
        self._values = values_seen(frame[used], data)
        self._describe(skeleton, used)
        return self

    def impute(self, X: ArrayLike) -> Table:
        """A copy of the rows, with their missing cells set to the jointly most probable states."""
        check_is_fitted(self)
        frame = self._frame(X, reset=False)
        likeliest = self._decode(self._model.impute(self._codes(frame)))
        filled = pd.DataFrame({name: fill(frame[name], likeliest[name]) for name in frame})
        if isinstance(X, pd.DataFrame):
            return filled.set_axis(X.index).set_axis(X.columns, axis="columns")
        return filled.to_numpy(copy=True)

    def export(self, folder: str | PathLike[str]) -> None:
        """Write the arrows as edges.csv, edges.dot and edges.graphml, and the network as network.bif."""
        check_is_fitted(self)
        write_graph(Path(folder), self._model.columns, self.dag_, directed=True)
        write_bif(Path(folder) / "network.bif", self._model.network)

    def _settings(self) -> _Settings:
        tests = self._named("alpha", "max_conditioning")
        values = {
            **self._named("epsilon", "threshold", "smoothing", "handle_unknown"),
            "lambda": self.penalty,
            "recipe": read_recipe(WassRecipe, "skeleton", self.recipe),
            "mmpc": tests,
            "auto": tests | self._named("false_discovery_rate", "screen", "cell_noise", "bootstrap"),
        }
        return parse(_Settings, values)

    def _adopt(self, model: FittedNetwork) -> Self:
        names = model.columns
        self.states_ = model.network.states
        self.dag_ = model.network.dag
        self.edges_ = [(names[parent], names[child]) for parent, child in edges(self.dag_, directed=True)]
        self._values = [values_named(states) for states in self.states_]
        return super()._adopt(model)

    def _describe(self, skeleton: Learned, used: np.ndarray) -> None:
        self.skeleton_ = skeleton.graph | skeleton.graph.T
        self.edge_scores_ = np.maximum(skeleton.scores, skeleton.scores.T)
        self.edge_confidence_ = skeleton.confidence
        self.outlier_probability_ = None
        if skeleton.outlier_probability is not None:
            self.outlier_probability_ = np.full(len(used), np.nan)
            self.outlier_probability_[used] = skeleton.outlier_probability

    def _frame(self, X: ArrayLike, *, reset: bool) -> pd.DataFrame:
        """The rows under the model's column names. A DataFrame's columns keep their own types."""
        if isinstance(X, list):
            X = np.array(X, dtype=object)  # numpy would turn a NaN among words into the word "nan".
        is_frame = isinstance(X, pd.DataFrame)
        rows = validate_data(
            self, X, reset=reset, skip_check_array=is_frame, dtype=None, ensure_all_finite="allow-nan"
        )
        return pd.DataFrame(rows).set_axis(list(self._columns()), axis="columns").reset_index(drop=True)

    def _codes(self, frame: pd.DataFrame) -> np.ndarray:
        return codes_in(self._model.network, frame, ignore_unknown=self.handle_unknown == "ignore")

    def _encode(self, X: ArrayLike) -> np.ndarray:
        return self._codes(self._frame(X, reset=False))

    def _decode(self, rows: np.ndarray) -> pd.DataFrame:
        columns = zip(self._model.columns, self._values, rows.T, strict=True)
        return pd.DataFrame(
            {name: values.take(codes).reset_index(drop=True) for name, values, codes in columns}
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags


def _usable_weights(frame: pd.DataFrame, weights: np.ndarray) -> np.ndarray:
    """Zero for the rows with a missing cell, unless they are most of the table."""
    incomplete = frame.isna().any(axis="columns").to_numpy() & (weights > 0)
    if weights[incomplete].sum() > weights.sum() / 2:
        log.warning("Too few rows are complete, so a missing cell is a state: %s.", quoted(MISSING_STATE))
        return weights
    if incomplete.any():
        log.warning("Left out %s with missing cells.", counted(int(incomplete.sum()), "row"))
    return np.where(incomplete, 0.0, weights)


def _within_limits(frame: pd.DataFrame) -> DiscreteData:
    if frame.shape[1] > MAX_VARIABLES:
        raise UserError(f"X has {frame.shape[1]:,} columns, and the limit is {MAX_VARIABLES:,}", "Give fewer")
    check_size("X", *frame.shape)
    data = discrete_data(frame)
    for variable in np.flatnonzero(data.sizes > MAX_STATES)[:1]:
        raise UserError(
            f"Column {quoted(data.names[variable])} has {data.sizes[variable]:,} states, "
            f"and the limit is {MAX_STATES}",
            "Bin it, as with pandas.qcut, or leave it out",
        )
    return data
