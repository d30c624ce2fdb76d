"""The skeleton methods on clean alarm, against pgmpy and pyAgrum."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum
import torch
from bench_data import data_store
from timing import Ratio, in_turns

from drsl_cli.commands.composing.config import compose_values
from drsl_cli.datasets.catalog import find_dataset
from drsl_cli.datasets.loaders import network_path
from drsl_cli.jobs.skeleton import Settings
from drsl_cli.network.bif.reading import read_bif
from drsl_cli.network.data import DiscreteData
from drsl_cli.network.learned import Learned
from drsl_cli.network.learner import TableLearner
from drsl_cli.network.model import Network
from drsl_cli.network.settings import MethodSettings, method_name
from drsl_cli.settings import parse

PGMPY_HC, PYAGRUM_HC, MIIC = "pgmpy's hill climbing", "pyAgrum's hill climbing", "pyAgrum's MIIC"
TARGETS = {
    ("Wass", PGMPY_HC): 1,
    ("KL", PGMPY_HC): 20,
    ("Reg", PGMPY_HC): 20,
    ("HC", PGMPY_HC): 50,
    ("HC", PYAGRUM_HC): 1,
    ("MMPC", MIIC): 1,
    ("Auto", MIIC): 1 / 3,
}


def measure(data_dir: Path | None, turns: int) -> Iterator[Ratio]:
    from pgmpy.causal_discovery import HillClimbSearch

    data = load_network("alarm", data_dir).sample(1000, np.random.default_rng(7))
    pgmpy = HillClimbSearch(scoring_method="bic-d", return_type="dag", show_progress=False)
    # pyAgrum reads the table when a learner is built, which is left out of its time.
    climber, miic = pyagrum_learner(data), pyagrum_learner(data)
    climber.useGreedyHillClimbing()
    climber.useScoreBIC()
    climber.useNoPrior()
    miic.useMIIC()
    settings = parse(Settings, compose_values(["model=skeleton", "recipe=paper"]))
    works = {method: partial(learn, method, data, settings) for method in dict(TARGETS.keys())}
    works |= {PYAGRUM_HC: climber.learnDAG, MIIC: miic.learnPDAG}
    in_turns(1, *works.values())
    works[PGMPY_HC] = partial(pgmpy.fit, labels(data).astype("category"))
    times = dict(zip(works, in_turns(turns, *works.values()), strict=True))
    for (method, peer), target in TARGETS.items():
        yield Ratio(f"{method} on alarm", peer, times[method], times[peer], target)


def learn(method: str, data: DiscreteData, settings: MethodSettings | None = None) -> Learned:
    """With a new learner, which remembers no graph."""
    return TableLearner(data, settings or MethodSettings()).learn(method_name(method))


def load_network(name: str, data_dir: Path | None) -> Network:
    return read_bif(network_path(find_dataset(name), data_store(data_dir)))


def labels(data: DiscreteData) -> pd.DataFrame:
    return "s" + pd.DataFrame(data.codes, columns=data.names).astype(str)


def pyagrum_learner(data: DiscreteData) -> pyagrum.BNLearner:
    learner = pyagrum.BNLearner(labels(data))
    learner.setNumberOfThreads(torch.get_num_threads())
    return learner
