"""Small circuits with random numbers in them, and their answers by listing every joint state."""

import itertools

import numpy as np
import pandas as pd
import torch

from drsl_cli.api import Circuit
from drsl_cli.density.circuit.columns import columns_of
from drsl_cli.density.circuit.em import EM
from drsl_cli.density.circuit.hidden_tree import ROOT, HiddenTree, depth_first
from drsl_cli.density.circuit.model import CircuitModel
from drsl_cli.density.circuit.settings import CircuitSettings
from drsl_cli.tables.schema import Field

FIELDS = (
    Field("colour", "label", ("red", "green", "blue")),
    Field("length"),
    Field("flag", "label", ("no", "yes")),
    Field("visits", "count"),
)
PARENTS = (np.array([ROOT, 0, 0, 2]), np.array([1, ROOT, 1, 1]))


def mixed_rows(count=300, gaps=0.0, seed=0):
    rng = np.random.default_rng(seed)
    colour = rng.integers(3, size=count)
    length = rng.normal(2 * colour, 0.6)
    flag = rng.random(count) < 0.15 + 0.35 * colour
    rows = np.column_stack([colour, length, flag, rng.binomial(3, 0.2 + 0.6 * flag)])
    return np.where(rng.random(rows.shape) < gaps, np.nan, rows)


def mixed_frame(count=300, gaps=0.0, seed=0):
    frame = pd.DataFrame(mixed_rows(count, gaps, seed), columns=[field.name for field in FIELDS])
    return frame.assign(**{f.name: frame[f.name].map(dict(enumerate(f.states))) for f in FIELDS if f.states})


def quick(**parameters):
    return Circuit(**{"n_states": 4, "n_trees": 1, "rounds": 3, "random_state": 0} | parameters)


def em_of(rows, counts=None, device="cpu", channel=0.05, **options):
    counts = np.ones(len(rows)) if counts is None else counts
    columns = columns_of(
        FIELDS, rows, counts, CircuitSettings(bins=6, channel=channel, label_channel=channel / 2)
    )
    return EM(columns, columns.encode(rows)[0], counts, torch.device(device), **options)


def random_model(size=3):
    rng, columns = np.random.default_rng(1), em_of(mixed_rows()).columns

    def tree(parents):
        parts = [rng.dirichlet(np.full(len(column.junk), 0.7), size).T for column in columns.each]
        transitions = rng.dirichlet(np.full(size, 0.5), (len(parents), size))
        return HiddenTree(parents, depth_first(parents), transitions, np.vstack([np.ones(size), *parts]))

    return CircuitModel(columns, tuple(map(tree, PARENTS)))


def joint_states(tree):
    """Every assignment (s, d) of the hidden variables, their parents' states, and its probability."""
    width, size = tree.transitions.shape[:2]
    states = np.array(list(itertools.product(range(size), repeat=width)))
    above = np.where(tree.parents == ROOT, 0, states[:, tree.parents])
    return states, above, tree.transitions[np.arange(width), above, states].prod(axis=1)


def joint_table(model):
    """The probability of each set of wrong cells (2^d,) with each combination of codes, and those sets."""
    columns = model.columns
    sets = np.array(list(itertools.product([False, True], repeat=len(columns.each))))
    table = np.zeros((len(sets), *(len(column.junk) for column in columns.each)))
    for tree in model.clean:
        states, _, chances = joint_states(tree)
        for own, wrong in zip(table, sets, strict=True):
            factors = [
                np.tile(channel * column.junk, (len(states), 1))
                if wrong[at]
                else (1 - channel) * tree.leaves[columns.span(at), states[:, at]].T
                for at, (column, channel) in enumerate(zip(columns.each, columns.channels, strict=True))
            ]
            own += np.einsum("s,sa,sb,sc,sd->abcd", chances, *factors, optimize=True) / len(model.clean)
    return table, sets


def mass(table, model, row):
    """Of a row's observed codes, along any leading axis of the table."""
    for column, cell in reversed(list(zip(model.columns.each, row, strict=True))):
        table = table.sum(axis=-1) if np.isnan(cell) else table[..., column.codes(np.array([cell]))[0]]
    return table
