"""Holding a structure learner to its contract. `name` is the learner's, for the refusals."""

import math
from numbers import Real

import numpy as np

from drsl_cli.contracts import StructureLearner, StructureProblem
from drsl_cli.errors import UserError
from drsl_cli.network.model import cycle_in, parents_of
from drsl_cli.tables.spelling import quoted

_CONTRACT = "Write it as drsl_cli.contracts.StructureLearner describes"


def checked_threshold(name: str, learner: StructureLearner, default: float) -> float | None:
    """The fixed threshold of a learner that gives scores, and None for the other two kinds."""
    if learner.gives not in ("scores", "skeleton", "dag"):
        raise UserError(f"learners.{name} has gives={learner.gives!r}", "Use 'scores', 'skeleton' or 'dag'")
    if learner.gives != "scores":
        return None
    if (threshold := getattr(learner, "threshold", None)) is None:
        return default
    if not (isinstance(threshold, Real) and 0 <= float(threshold) < math.inf):
        raise UserError(f"learners.{name} has threshold={threshold!r}", "Give a number of at least 0")
    return float(threshold)


def checked_scores(name: str, answer: object, problem: StructureProblem) -> np.ndarray:
    """Each pair's larger entry. The diagonal means nothing, and may hold anything."""
    scores = _matrix(name, answer, problem)
    np.fill_diagonal(scores, 0)
    _refuse_bad_entries(name, scores, problem)
    return np.maximum(scores, scores.T)


def checked_dag(name: str, answer: object, problem: StructureProblem) -> np.ndarray:
    """Without the arrows that are not allowed, and with those that are required."""
    matrix = _matrix(name, answer, problem)
    _refuse_bad_entries(name, matrix, problem)
    if cycle := cycle_in(parents_of(matrix > 0), problem.names):
        remedy = "Return a DAG, or declare gives = 'skeleton'"
        raise UserError(f"The learner {name} returned arrows that make a cycle: {cycle}", remedy)
    dag = (matrix > 0) & problem.allowed & ~problem.required.T | problem.required
    if cycle := cycle_in(parents_of(dag), problem.names):
        cause = f"The arrows of the learner {name} make a cycle with those of prior.require: {cycle}"
        raise UserError(cause, "Let it start from the arrows in problem.required")
    return dag


def _matrix(name: str, answer: object, problem: StructureProblem) -> np.ndarray:
    try:
        matrix = np.asarray(answer, dtype=float).copy()
    except (TypeError, ValueError):
        matrix = np.empty(())
    if matrix.shape != problem.allowed.shape:
        found = f"the shape {matrix.shape}" if matrix.ndim else f"a {type(answer).__name__}"
        cause = f"The learner {name} returned {found}, and not numbers of the shape {problem.allowed.shape}"
        raise UserError(cause, _CONTRACT)
    return matrix


def _refuse_bad_entries(name: str, matrix: np.ndarray, problem: StructureProblem) -> None:
    for pair in np.argwhere(~np.isfinite(matrix) | (matrix < 0))[:1]:
        ends = " and ".join(quoted(problem.names[end]) for end in pair)
        cause = f"The learner {name} returned {matrix[tuple(pair)]:g} for {ends}"
        raise UserError(cause, "Return finite numbers of at least 0, with 0 for no edge")
