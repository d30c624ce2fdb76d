"""How close each learner's CPDAG comes to the true one, against pyAgrum and pgmpy on the same rows."""

import argparse
import os
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from bench_skeleton import labels, learn, load_network, pyagrum_learner

from drsl_cli.errors import UserError
from drsl_cli.evaluation.skeleton.accuracy import shd
from drsl_cli.network.data import DiscreteData

NETWORKS, ROWS, REPEATS, SEED = ("asia", "sachs", "alarm", "water", "barley"), (1000, 5000), 3, 7
MARGIN, ALARM_TARGETS = 0.12, {1000: 17, 5000: 10}


def ours(method: str, data: DiscreteData) -> np.ndarray:
    return learn(method, data).graph


def with_pyagrum(search: str, data: DiscreteData) -> np.ndarray:
    learner = pyagrum_learner(data)
    getattr(learner, search)()
    if search != "useMIIC":
        learner.useScoreBIC()
        learner.useNoPrior()
    return matrix(learner.learnDAG().arcs(), len(data.names))


def with_pgmpy(data: DiscreteData) -> np.ndarray:
    from pgmpy.causal_discovery import HillClimbSearch

    search = HillClimbSearch(scoring_method="bic-d", return_type="dag", show_progress=False)
    arrows = search.fit(labels(data).astype("category")).causal_graph_.edges()
    return matrix([map(data.names.index, arrow) for arrow in arrows], len(data.names))


def matrix(arrows: Sequence, variables: int) -> np.ndarray:
    dag = np.zeros((variables, variables), dtype=bool)
    for parent, child in arrows:
        dag[parent, child] = True
    return dag


OURS = {method: partial(ours, method) for method in ("Auto+Order", "Order", "Auto+HC")}
PEERS: dict[str, Callable[[DiscreteData], np.ndarray]] = {
    "pyAgrum MIIC": partial(with_pyagrum, "useMIIC"),
    "pyAgrum tabu": partial(with_pyagrum, "useLocalSearchWithTabuList"),
    "pgmpy HC": with_pgmpy,
}


def table(
    data_dir: Path | None,
    networks: Sequence[str] = NETWORKS,
    repeats: int = REPEATS,
    seed: int = SEED,
    without: Sequence[str] = (),
) -> str:
    learners = {name: learner for name, learner in (OURS | PEERS).items() if name not in without}
    ours("Auto+HC", load_network("asia", data_dir).sample(100, np.random.default_rng(0)))  # Compiles.
    records = []
    for name in networks:
        network = load_network(name, data_dir)
        for rows, repeat in ((rows, repeat) for rows in ROWS for repeat in range(repeats)):
            rng = np.random.default_rng([seed, rows, repeat])
            # A BIF file lists parents first, which would tell a learner how to break its ties.
            order = rng.permutation(len(network.names))
            data, truth = network.sample(rows, rng).columns(order), network.dag[np.ix_(order, order)]
            for method, learner in learners.items():
                start = time.process_time()
                distance = shd(learner(data), truth)
                records.append((f"{name}, {rows} rows", method, distance, time.process_time() - start))
            print(name, rows, {record[1]: record[2] for record in records[-len(learners) :]}, file=sys.stderr)
    frame = pd.DataFrame(records, columns=["case", "method", "shd", "seconds"])
    distances, seconds = (
        frame.pivot_table(values, "case", "method", sort=False) for values in ("shd", "seconds")
    )
    distances.loc["mean"], distances.loc["mean CPU seconds"] = distances.mean(), seconds.mean()
    return "\n\n".join([distances.rename_axis("SHD").to_markdown(floatfmt=".1f"), verdicts(distances)])


def verdicts(distances: pd.DataFrame) -> str:
    mine, means = distances["Auto+Order"], distances.loc["mean"]
    targets = {f"mean {MARGIN:.0%} under Auto+HC's": mine["mean"] <= (1 - MARGIN) * means["Auto+HC"]}
    targets |= {f"mean under {peer}'s": mine["mean"] < means[peer] for peer in PEERS if peer in means}
    for rows, most in ALARM_TARGETS.items():
        if (case := f"alarm, {rows} rows") in mine:
            targets[f"at most {most} on {case}"] = mine[case] <= most
    return "\n".join(f"- Auto+Order, {name}: {'met' if met else 'missed'}" for name, met in targets.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=NETWORKS)
    parser.add_argument("--repeats", type=int, default=REPEATS)
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--without", action="append", default=[], choices=["Order", *PEERS])
    parser.add_argument("--data-dir", type=Path, default=os.environ.get("DRSL_DATA"))
    try:
        print(table(**vars(parser.parse_args())))
    except UserError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
