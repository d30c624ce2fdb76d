"""Tables and networks for the tests of the methods that count."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from drsl_cli.evaluation.skeleton.accuracy import directed_f1
from drsl_cli.network.data import GAP, DiscreteData
from drsl_cli.network.learner import TableLearner
from drsl_cli.network.model import Network
from drsl_cli.network.settings import MethodSettings, method_name
from drsl_cli.tables.frames import from_frame


def table(codes):
    return discrete(pd.DataFrame(codes).add_prefix("v"))


def compact(data):
    """The same table without the states that no row has."""
    columns = [np.unique(column, return_inverse=True) for column in data.codes.T]
    states = tuple(
        tuple(own[code] for code in seen) for own, (seen, _) in zip(data.states, columns, strict=True)
    )
    return DiscreteData(np.column_stack([codes for _, codes in columns]), data.names, states)


def log_likelihood(network, codes):
    """Of each complete row, as the product of one entry from each table."""
    total = np.zeros(len(codes))
    for node, parents in enumerate(network.parents):
        family = [*parents, node]
        cells = network.tables[node].reshape([network.sizes[member] for member in family])
        with np.errstate(divide="ignore"):
            total += np.log(cells[tuple(codes[:, family].T)])
    return total


def frame(data):
    return pd.DataFrame(data.codes, columns=data.names)


@st.composite
def small_tables(draw):
    """Five dependent columns of one to six states, in as few as one row."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    steps = rng.random((draw(st.integers(1, 150)), 5)) * rng.uniform(0.5, 3, 5)
    return table(steps.cumsum(axis=1).astype(int) % rng.integers(1, 7, 5))


def chain(length, states=3, fidelity=0.85):
    """Each variable copies the one before it with probability `fidelity`, and is uniform otherwise."""
    copy = fidelity * np.eye(states) + (1 - fidelity) / states
    return Network(
        tuple(f"v{index}" for index in range(length)),
        (tuple(map(str, range(states))),) * length,
        ((), *((index,) for index in range(length - 1))),
        (np.full((1, states), 1 / states), *[copy] * (length - 1)),
    )


def learn(method, data, settings=None, weights=None):
    return TableLearner(data, settings or MethodSettings(), weights).learn(method_name(method))


def undirected_f1(found, truth):
    return directed_f1(found | found.T, truth | truth.T)


def skeleton_of(network):
    return network.dag | network.dag.T


def discrete(frame):
    return DiscreteData.from_table(from_frame(frame, dict.fromkeys(frame.columns, "label")))


def damaged(data, rng, gaps=0.0, wrong=0.0):
    """Cells take another of their states at the rate `wrong`, and then go blank at the rate `gaps`."""
    shape = data.codes.shape
    others = (data.codes + rng.integers(1, data.sizes, shape)) % data.sizes
    codes = np.where(rng.random(shape) < wrong, others, data.codes)
    return DiscreteData(np.where(rng.random(shape) < gaps, GAP, codes), data.names, data.states)


def ratings(rows, items, traits, rng, variety=0.5):
    """Answers from 1 to 6 that scatter around a person's traits, by an amount that varies between people."""
    opinions = rng.normal(size=(rows, traits))[:, np.arange(items) % traits]
    scatter = rng.lognormal(0, variety, (rows, 1)) * rng.normal(size=(rows, items))
    return np.clip(np.round(4.1 + 0.8 * opinions + 0.7 * scatter), 1, 6).astype(int)
