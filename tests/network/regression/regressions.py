"""The regressions' problems written out plainly, one node at a time."""

import numpy as np

from drsl_cli.network.data import DiscreteData
from drsl_cli.network.problem import SearchProblem
from drsl_cli.network.regression.encoding import Encoding


def coefficients_of(learner, data, device="cpu", **problem):
    return learner.coefficients(Encoding(data, device=device), SearchProblem.of(data, **problem))


def table(codes):
    codes = np.asarray(codes)
    states = tuple(tuple(f"s{state}" for state in range(top + 1)) for top in codes.max(axis=0))
    return DiscreteData(codes, tuple(f"v{j}" for j in range(codes.shape[1])), states)


def chain(sizes, rows, seed=0, copying=0.6):
    """Each variable copies the one before it with probability `copying`, and else is uniform."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(sizes, size=(rows, len(sizes)))
    for j in range(1, len(sizes)):
        codes[:, j] = np.where(rng.random(rows) < copying, codes[:, j - 1] % sizes[j], codes[:, j])
    return table(codes)


def encode(codes, sizes):
    books = [np.vstack([np.eye(size - 1), -np.ones(size - 1)]) for size in sizes]
    return np.hstack([book[column] for book, column in zip(books, np.asarray(codes).T, strict=True)])


def owners(sizes):
    return np.repeat(np.arange(len(sizes)), np.asarray(sizes) - 1)


def node_problems(data, coefficients):
    """For each node: the inputs, the outputs, each input's variable, and the node's W."""
    encoded, owner = encode(data.codes, data.sizes), owners(data.sizes)
    for node in range(len(data.sizes)):
        own = owner == node
        assert not coefficients[np.ix_(own, own)].any()
        yield encoded[:, ~own], encoded[:, own], owner[~own], coefficients[np.ix_(~own, own)]
