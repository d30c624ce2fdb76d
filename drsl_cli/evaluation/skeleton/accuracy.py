"""Scores of a learned graph against the true one. Graphs are boolean matrices, `dag[parent, child]`."""

import numpy as np

from drsl_cli.network.structure.equivalence import cpdag


def directed_f1(found: np.ndarray, truth: np.ndarray) -> float:
    """F1 over arrows, in which a reversed one is both wrong and missed. Two empty graphs score 1."""
    total = found.sum() + truth.sum()
    return float(2 * (found & truth).sum() / total) if total else 1.0


def precision(found: np.ndarray, truth: np.ndarray) -> float:
    """The proportion of its arrows that are true. An empty graph scores 0, unless the truth is empty."""
    return float((found & truth).sum() / found.sum()) if found.any() else float(not truth.any())


def recall(found: np.ndarray, truth: np.ndarray) -> float:
    return precision(truth, found)


def best_threshold(scores: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """The oracle's threshold and its undirected F1. An edge exists if either direction's score exceeds it.

    Scores are not negative, and neither is the threshold: a score of zero is never an edge.
    """
    pairs = np.triu_indices(len(scores), 1)
    strengths, is_edge = np.maximum(scores, scores.T)[pairs], (truth | truth.T)[pairs]
    thresholds = np.unique(np.append(strengths, 0.0))[::-1]
    if not is_edge.any():
        return float(thresholds[0]), 1.0

    def passing(values: np.ndarray) -> np.ndarray:
        return len(values) - np.searchsorted(np.sort(values), thresholds, side="right")

    f1 = 2 * passing(strengths[is_edge]) / (passing(strengths) + is_edge.sum())
    return float(thresholds[f1.argmax()]), float(f1.max())


def shd(found: np.ndarray, truth: np.ndarray) -> int:
    """Structural Hamming distance between two DAGs' CPDAGs: the pairs that are joined differently."""
    differs = cpdag(found) != cpdag(truth)
    return int(np.triu(differs | differs.T).sum())
