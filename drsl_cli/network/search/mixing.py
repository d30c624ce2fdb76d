"""The best mixture of some fixed models of the rows."""

import numpy as np
from scipy.special import softmax

_STEPS = 100


def mixed(log_likelihoods: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each model's log-likelihoods (models, rows) plus the log of its proportion, which EM finds."""
    likelihoods, proportions = softmax(log_likelihoods, axis=0), np.ones(len(log_likelihoods))
    for _ in range(_STEPS):
        proportions *= likelihoods @ (weights / (proportions @ likelihoods)) / weights.sum()
    return log_likelihoods + np.log(proportions.clip(min=1e-300))[:, None]
