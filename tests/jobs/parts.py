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
        assert all(isinstance(value, np.ndarray) for value in state.values())
        vars(self).update(state)


class NoisyNormal(Normal):
    def fit(self, X, sample_weight):
        super().fit(X + np.random.normal(size=X.shape), sample_weight)

    def state_dict(self):
        return {"kind": "text"}


def first_rows(table, fraction, rng):
    return np.split(np.arange(len(table)), [100, 150])


class Flatten:
    def __call__(self, rows, rng):
        return rows.ravel()
