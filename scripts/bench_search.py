"""Hill climbing, MMPC and Auto on clean alarm, against pgmpy and pyAgrum."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum
import torch
from bench_data import data_store
from timing import Ratio, in_turns

from drsl_cli.datasets.bif import read_bif
from drsl_cli.datasets.catalog import find_dataset
from drsl_cli.datasets.loaders import network_path
from drsl_cli.skeleton.auto import auto
from drsl_cli.skeleton.data import DiscreteData
from drsl_cli.skeleton.hill_climbing import hill_climb
from drsl_cli.skeleton.mmpc import mmpc
from drsl_cli.skeleton.network import Network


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
    quick = [
        *(partial(method, data) for method in (hill_climb, mmpc, auto)),
        climber.learnDAG,
        miic.learnPDAG,
    ]
    in_turns(1, *quick)
    pgmpy_hc, our_hc, our_mmpc, our_auto, their_hc, their_miic = in_turns(
        turns, partial(pgmpy.fit, labels(data).astype("category")), *quick
    )
    yield Ratio("Hill climbing on alarm", "pgmpy's hill climbing", our_hc, pgmpy_hc, 50)
    yield Ratio("Hill climbing on alarm", "pyAgrum's hill climbing", our_hc, their_hc, 1)
    yield Ratio("MMPC on alarm", "pyAgrum's MIIC", our_mmpc, their_miic, 1)
    yield Ratio("Auto on alarm", "pyAgrum's MIIC", our_auto, their_miic, 1 / 3)


def load_network(name: str, data_dir: Path | None) -> Network:
    return read_bif(network_path(find_dataset(name), data_store(data_dir)))


def labels(data: DiscreteData) -> pd.DataFrame:
    return "s" + pd.DataFrame(data.codes, columns=data.names).astype(str)


def pyagrum_learner(data: DiscreteData) -> pyagrum.BNLearner:
    learner = pyagrum.BNLearner(labels(data))
    learner.setNumberOfThreads(torch.get_num_threads())
    return learner
