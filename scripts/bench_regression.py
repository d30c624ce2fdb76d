"""Wass, KL and Reg, each for all the nodes of clean alarm, against pgmpy's hill climbing."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from bench_data import data_store
from pgmpy.causal_discovery import HillClimbSearch
from timing import Ratio, in_turns

from drsl_cli.commands.config import compose_values
from drsl_cli.datasets.bif import read_bif
from drsl_cli.datasets.loaders import network_path
from drsl_cli.jobs.skeleton import Settings
from drsl_cli.settings import parse
from drsl_cli.skeleton.methods import learn

TARGETS = {"Wass": 1, "KL": 20, "Reg": 20}


def measure(data_dir: Path | None, turns: int) -> Iterator[Ratio]:
    settings = parse(Settings, compose_values(["model=skeleton", "dataset=alarm", "recipe=paper"]))
    network = read_bif(network_path(settings.dataset, data_store(data_dir)))
    data = network.sample(settings.samples, np.random.default_rng(settings.seed))
    frame = pd.DataFrame(data.codes, columns=data.names).astype("category")
    ours = [partial(learn, method, data, settings) for method in TARGETS]
    in_turns(1, *ours)
    climb = HillClimbSearch(scoring_method="bic-d", return_type="dag", show_progress=False)
    theirs, *times = in_turns(turns, partial(climb.fit, frame), *ours)
    for (method, target), seconds in zip(TARGETS.items(), times, strict=True):
        yield Ratio(f"{method} on alarm", "pgmpy's hill climbing", seconds, theirs, target)
