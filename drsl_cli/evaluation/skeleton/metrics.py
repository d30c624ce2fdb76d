"""What is measured in one repeat, and its summary over all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import stdtr

from drsl_cli.evaluation.skeleton.accuracy import best_threshold, directed_f1, precision, recall, shd
from drsl_cli.evaluation.skeleton.settings import ExperimentSettings
from drsl_cli.network.data import DiscreteData, Rows
from drsl_cli.network.learned import Learned
from drsl_cli.network.learner import TableLearner
from drsl_cli.network.methods import Method
from drsl_cli.network.search.scores.bic import bic
from drsl_cli.results import Cell

Figures = dict[str, dict[str, float]]
"""One repeat's values, by method and then by metric."""

_ACCURACY = {"f1": directed_f1, "precision": precision, "recall": recall}
_AT_FIXED = tuple(f"{name}_fixed" for name in _ACCURACY)
_WITH_ORACLE = (*_ACCURACY, "f1_shuffled")
_BETTER = dict.fromkeys((*_ACCURACY, *_AT_FIXED, "bic", "bic_contaminated"), 1) | {"shd": -1}
"""The metrics on which methods are compared, with the sign of an improvement."""


@dataclass(frozen=True, eq=False)
class Trial:
    """One repeat's data. The learners hold the training rows, as they are and with each column shuffled."""

    learner: TableLearner
    shuffled: TableLearner
    clean_test: DiscreteData
    contaminated_test: DiscreteData

    @cached_property
    def whole_tests(self) -> list[Rows]:
        """The clean and the contaminated test rows, with the same guesses in their gaps for every method."""
        tests, settings = (self.clean_test, self.contaminated_test), self.learner.methods.settings
        return [
            TableLearner(rows, settings).whole_rows() if rows.has_gaps else (rows, np.ones(len(rows.codes)))
            for rows in tests
        ]


def metric_names(method: Method, settings: ExperimentSettings, has_truth: bool) -> list[str]:
    directed = method.is_directed
    if not settings.repeats:
        return ["edges", "bic_training"] if directed else ["edges"]
    applies = {
        **dict.fromkeys((*_ACCURACY, *_AT_FIXED), has_truth),
        "f1_shuffled": has_truth and settings.control,
        "shd": has_truth and directed,
        "bic": directed,
        "bic_contaminated": directed,
        "edges": True,
        "edges_shuffled": settings.control,
    }
    return [name for name, wanted in applies.items() if wanted]


def measure(method: str, trial: Trial, truth: np.ndarray | None, metrics: Sequence[str]) -> dict[str, float]:
    learned = trial.learner.learn(method)
    formulas = {
        "bic": lambda: _bic(trial.whole_tests[0], learned),
        "bic_contaminated": lambda: _bic(trial.whole_tests[1], learned),
        "edges": lambda: _edge_count(learned),
        "edges_shuffled": lambda: _edge_count(trial.shuffled.learn(method)),
    }
    if truth is not None:
        own_truth = truth if learned.directed else truth | truth.T
        formulas["shd"] = lambda: shd(learned.graph, truth)
        formulas["f1_shuffled"] = lambda: directed_f1(
            _as_published(method, trial.shuffled, truth).graph, own_truth
        )
        for suffix, found in ("", _as_published(method, trial.learner, truth)), ("_fixed", learned):
            formulas |= {
                name + suffix: partial(score, found.graph, own_truth) for name, score in _ACCURACY.items()
            }
    return {metric: float(formulas[metric]()) for metric in metrics}


def training_figures(learner: TableLearner, learned: Learned) -> dict[str, float]:
    """What can be said of a graph with no repeats. BIC is over all the rows, so that methods compare."""
    figures = {"edges": _edge_count(learned)}
    return figures | {"bic_training": _bic(learner.whole_rows(), learned)} if learned.directed else figures


def _bic(rows: Rows, learned: Learned) -> float:
    return bic(rows[0], learned.graph, weights=rows[1])


def _as_published(method: str, learner: TableLearner, truth: np.ndarray) -> Learned:
    """The graph with the threshold, if the method has one, at which its skeleton is closest to the truth."""
    if learner.methods[method].threshold is None:
        return learner.learn(method)
    scores, prior = learner.learn(learner.methods[method].first.name).scores, learner.constraints
    threshold, _ = best_threshold(np.where(prior.required, np.inf, scores * prior.allowed), truth)
    return learner.at_threshold(method, threshold)


def _edge_count(learned: Learned) -> float:
    return learned.graph.sum() / (1 if learned.directed else 2)


def summarise(repeats: Sequence[Figures], methods: Sequence[Method]) -> list[Cell]:
    """Each method's means. The p-value compares it with the best of its kind: skeletons, or DAGs."""
    series = {
        (method, metric): np.array([figures[method.name][metric] for figures in repeats])
        for method in methods
        for metric in repeats[0][method.name]
    }
    return [_cell(method, metric, series) for method, metric in series]


def _cell(method: Method, metric: str, series: Mapping[tuple[Method, str], np.ndarray]) -> Cell:
    values = series[method, metric]
    cell = Cell(
        method.name, metric, float(values.mean()), count=len(values), note=_threshold_note(method, metric)
    )
    if len(values) == 1:
        return cell
    std = float(values.std(ddof=1))
    cell = replace(cell, std=std, stderr=std / len(values) ** 0.5)
    if metric not in _BETTER:
        return cell
    rivals = [key for key in series if key[1] == metric and key[0].is_directed == method.is_directed]
    best = max(rivals, key=lambda key: _BETTER[metric] * series[key].mean())
    return cell if best[0] == method else replace(cell, p_value=paired_t_test(values, series[best]))


def _threshold_note(method: Method, metric: str) -> str:
    if method.threshold is None:
        return ""
    return "oracle threshold" if metric in _WITH_ORACLE else "fixed threshold"


def paired_t_test(first: np.ndarray, second: np.ndarray) -> float:
    """The two-sided p-value: 1 for equal series, and 0 for a constant difference."""
    differences = first - second
    error = differences.std(ddof=1) / len(differences) ** 0.5
    if error == 0:
        return float(not differences.any())
    return float(2 * stdtr(len(differences) - 1, -abs(differences.mean()) / error))
