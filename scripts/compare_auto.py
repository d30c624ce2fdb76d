"""Print the tables of docs/auto.md: Auto against MMPC and pyAgrum's MIIC, on the rows that drsl run draws."""

import argparse
import os
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from bench_skeleton import load_network, pyagrum_learner

from drsl_cli.errors import UserError
from drsl_cli.evaluation.skeleton.accuracy import directed_f1
from drsl_cli.evaluation.skeleton.experiment import Experiment
from drsl_cli.evaluation.skeleton.settings import ExperimentSettings
from drsl_cli.network.data import DiscreteData
from drsl_cli.network.problem import SearchProblem
from drsl_cli.network.search.auto import Auto
from drsl_cli.network.search.mmpc import MMPC


class Case(NamedTuple):
    network: str
    noise: str = "none"
    noise_states: str = "new"
    samples: int = 1000


SMALL, LARGE = ("asia", "cancer", "earthquake", "survey", "sachs"), ("water", "mildew", "barley", "andes")
TABLES = {
    "informative": [
        *(Case("asia", noise) for noise in ("none", "huber", "independent")),
        Case("earthquake"),
        *(Case("sachs", noise) for noise in ("none", "huber")),
        *(Case("alarm", noise) for noise in ("none", "huber", "independent")),
    ],
    "clean": [Case(name) for name in ("cancer", "survey", *LARGE)],
    "noisy": [
        *(Case(name, "huber", "own") for name in ("asia", "sachs", "alarm")),
        *(Case("earthquake", noise) for noise in ("huber", "independent")),
        Case("sachs", "independent"),
    ],
    "large": [
        *(Case(name, samples=10_000) for name in (*SMALL, "alarm", *LARGE)),
        *(Case(name, "independent", samples=10_000) for name in ("sachs", "alarm")),
    ],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--no-miic", action="store_true", help="leave out the slowest method")
    parser.add_argument("--data-dir", type=Path, default=os.environ.get("DRSL_DATA"))
    arguments = parser.parse_args()
    try:
        table = pd.DataFrame({label(case): compare(case, arguments) for case in TABLES[arguments.table]}).T
    except UserError as error:
        sys.exit(str(error))
    table.loc["mean"] = table.mean()
    print(table.to_markdown(floatfmt=["", *[".3f"] * (table.shape[1] - 2), ".0f", ".1f"]))


def label(case: Case) -> str:
    noise = "clean" if case.noise == "none" else case.noise
    return f"{case.network}, {noise}" + (", own states" if case.noise_states == "own" else "")


def compare(case: Case, arguments: argparse.Namespace) -> pd.Series:
    network = load_network(case.network, arguments.data_dir)
    settings = ExperimentSettings(noise=case.noise, noise_states=case.noise_states, samples=case.samples)
    experiment = Experiment(network, settings, arguments.seed)
    repeats = []
    for index in range(arguments.repeats):
        trial = experiment.trial(index)
        data = trial.learner.data
        problem = SearchProblem.of(data)
        result = Auto().learn(problem)
        graphs = {"Auto": result.graph, "MMPC": MMPC().learn(problem) > 0}
        if not arguments.no_miic:
            graphs["MIIC"] = miic(data)
        figures = {method: undirected_f1(graph, network.dag) for method, graph in graphs.items()}
        figures["rows screened"] = len(result.screened_out)
        figures["edges, shuffled"] = Auto().learn(SearchProblem.of(trial.shuffled.data)).graph.sum() / 2
        repeats.append(figures)
    means = pd.DataFrame(repeats).mean()
    print(label(case), means.round(3).to_dict(), file=sys.stderr)
    return means


def undirected_f1(found: np.ndarray, truth: np.ndarray) -> float:
    return directed_f1(found | found.T, truth | truth.T)


def miic(data: DiscreteData) -> np.ndarray:
    learner = pyagrum_learner(data)
    learner.useMIIC()
    found = learner.learnPDAG()
    graph = np.zeros((len(data.names), len(data.names)), dtype=bool)
    for x, y in found.arcs() | found.edges():
        graph[x, y] = True
    return graph


if __name__ == "__main__":
    main()
