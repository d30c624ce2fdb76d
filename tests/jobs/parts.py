"""Parts as a user would write them."""

import numpy as np
from scipy.stats import norm


class Normal:
    """Independent normal columns."""

    def fit(self, X, sample_weight):
        self.mean = np.average(X, axis=0, weights=sample_weight)
        self.scale = np.sqrt(np.average((X - self.mean) ** 2, axis=0, weights=sample_weight))

    def score_samples(self, X):
        return norm.logpdf(X, self.mean, self.scale).sum(1)


class SavedNormal(Normal):
    def state_dict(self):
        return vars(self)

    def load_state_dict(self, state):
        vars(self).update({name: np.asarray(value) for name, value in state.items()})


class Flatten:
    def __call__(self, rows, rng):
        return rows.ravel()
