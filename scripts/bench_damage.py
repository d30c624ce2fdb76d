"""Skeleton F1 on tables with gaps, wrong cells or junk rows, against pyAgrum's MIIC on the same rows.

pyAgrum learns no graph across gaps, so it gets a blank as a state. "plain" is Auto with no screen and no
allowance for wrong cells.
"""

import argparse
import os
import resource
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from bench_skeleton import learn, load_network
from compare_auto import miic, undirected_f1

from drsl_cli.errors import UserError
from drsl_cli.evaluation.skeleton.noise import contaminate
from drsl_cli.network.data import GAP, DiscreteData
from drsl_cli.network.learner import TableLearner
from drsl_cli.network.search.settings import AutoSettings
from drsl_cli.network.settings import MethodSettings

REPEATS, SEED, JUNK_SHARE = 3, 7, 0.2
PLAIN = MethodSettings(auto=AutoSettings(screen=False, cell_noise=False))
Generator = np.random.Generator


def gaps(share: float, data: DiscreteData, rng: Generator) -> np.ndarray:
    return np.where(rng.random(data.codes.shape) < share, GAP, data.codes)


def wrong_cells(share: float, data: DiscreteData, rng: Generator) -> np.ndarray:
    others = (data.codes + rng.integers(1, data.sizes, data.codes.shape)) % data.sizes
    return np.where(rng.random(others.shape) < share, others, data.codes)


def junk(kind: str, data: DiscreteData, rng: Generator) -> np.ndarray:
    rows = {
        "shuffled": rng.permuted(data.codes, axis=0),
        "random": rng.integers(data.sizes),
        "real": data.codes[0],
    }
    return np.where(rng.random((len(data.codes), 1)) < JUNK_SHARE, rows[kind], data.codes)


class Case(NamedTuple):
    title: str
    rows: int
    damage: Callable[[DiscreteData, Generator], np.ndarray] | None
    """None for the paper's independent noise, which brings new states."""
    target: float | None = None


CASES = {
    "clean": Case("clean", 5000, partial(gaps, 0)),
    "gaps10": Case("10% gaps", 2000, partial(gaps, 0.1), 0.91),
    "gaps30": Case("30% gaps", 2000, partial(gaps, 0.3), 0.84),
    "long-gaps": Case("30% gaps", 5000, partial(gaps, 0.3)),
    "wrong": Case("5% wrong cells", 5000, partial(wrong_cells, 0.05), 0.88),
    "paper": Case("the paper's 20% cell noise", 1000, None, 0.70),
    "shuffled": Case("20% junk: shuffled columns", 1000, partial(junk, "shuffled")),
    "one-row": Case("20% junk: one random row", 1000, partial(junk, "random")),
    "real-row": Case("20% junk: one real row", 1000, partial(junk, "real")),
}


def table(
    data_dir: Path | None,
    network: str = "alarm",
    cases: Sequence[str] | None = None,
    repeats: int = REPEATS,
    seed: int = SEED,
    alone: bool = False,
) -> str:
    source, warm_up = load_network(network, data_dir), np.random.default_rng(0)
    small = load_network("asia", data_dir).sample(100, warm_up)
    learn("Auto+Order", replace(small, codes=gaps(0.1, small, warm_up)))  # Compiles.
    lines = {}
    for case in (CASES[name] for name in cases or CASES):
        records = []
        for repeat in range(repeats):
            rng = np.random.default_rng([seed, case.rows, repeat])
            data = source.sample(case.rows, rng)
            if case.damage:
                data = replace(data, codes=case.damage(data, rng))
            else:
                data = contaminate(data, "independent", 0.2, "new", rng)
            records.append(measure(data, source.dag, alone))
        line = pd.DataFrame(records).mean().round(3).to_dict()
        if case.target and network == "alarm":
            line["target"] = f"{case.target:.2f}" + ", missed" * (line["Auto+Order"] < case.target)
        lines[f"{case.title}, {case.rows} rows"] = line
        print(case.title, line, file=sys.stderr)
    frame = pd.DataFrame.from_dict(lines, orient="index").rename_axis(network).astype(object)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return f"{frame.where(frame.notna(), None).to_markdown()}\n\nThe process's peak memory: {peak:.1f} GB"


def measure(data: DiscreteData, truth: np.ndarray, alone: bool) -> dict[str, float]:
    start, learner = time.process_time(), TableLearner(data, MethodSettings())
    graphs = {method: learner.learn(method).graph for method in ("Auto", "Auto+Order")}
    seconds, wrong = time.process_time() - start, learner.wrong_cells("Auto")
    if not alone:
        graphs["MIIC"] = miic(data)
        if not data.has_gaps:
            graphs["plain"] = learn("Auto", data, PLAIN).graph
    figures = {method: undirected_f1(graph, truth) for method, graph in graphs.items()}
    return figures | {"rate found": wrong.rate if wrong else 0.0, "CPU seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", nargs="?", default="alarm")
    parser.add_argument("--cases", nargs="+", choices=CASES)
    parser.add_argument("--repeats", type=int, default=REPEATS)
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--alone", action="store_true", help="run nothing but Auto+Order")
    parser.add_argument("--data-dir", type=Path, default=os.environ.get("DRSL_DATA"))
    try:
        print(table(**vars(parser.parse_args())))
    except UserError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
