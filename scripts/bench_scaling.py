"""How a short fit's time and memory grow with the rows and the columns. Linux only, for its peak memory."""

import multiprocessing
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from bench_data import clustered_rows
from bench_skeleton import learn
from matplotlib.figure import Figure
from timing import in_turns

from drsl_cli.density.blend.fitting.fit import fit as fit_blend
from drsl_cli.density.blend.settings import BlendFit, BlendSettings
from drsl_cli.density.mixture.fit import fit_mixmg
from drsl_cli.density.nngbn.fit import fit_nngbn
from drsl_cli.density.nngbn.settings import NNGBNRecipe, NNGBNSettings
from drsl_cli.density.settings import MixMGRecipe, MixMGSettings
from drsl_cli.dro.protocols import Sample
from drsl_cli.dro.settings import GameSettings
from drsl_cli.family import Run
from drsl_cli.network.data import DiscreteData
from drsl_cli.tables.frames import from_frame
from drsl_cli.tables.schema import numbered
from drsl_cli.tables.table import Table

BASE_ROWS, BASE_COLUMNS = 10_000, 20
SHAPES = [(rows, BASE_COLUMNS) for rows in (BASE_ROWS, 30_000, 100_000)] + [(BASE_ROWS, 60), (BASE_ROWS, 200)]
TWO_ROUNDS = GameSettings(rounds=2)


class Cost(NamedTuple):
    model: str
    rows: int
    columns: int
    seconds: float
    megabytes: float


def samples(rows: int, columns: int) -> tuple[Sample, Sample]:
    train = clustered_rows(rows, columns)
    return train, Sample(train.rows[: rows // 4])


def mixmg(rows: int, columns: int) -> Callable[[], object]:
    model = MixMGSettings(components=range(3, 10), mle_iterations=20)
    return partial(fit_mixmg, *samples(rows, columns), model, MixMGRecipe(), TWO_ROUNDS, 0)


def nngbn(rows: int, columns: int) -> Callable[[], object]:
    model = NNGBNSettings(starts=1, start_epochs=1, warm_up_epochs=0, peak_rates=[1e-3], weight_decays=[1e-3])
    return partial(fit_nngbn, *samples(rows, columns), model, NNGBNRecipe(), TWO_ROUNDS, 0)


def blend(rows: int, columns: int) -> Callable[[], object]:
    """With a tenth of the cells missing, and the same members at every shape."""
    values = clustered_rows(rows, columns).rows.numpy()
    values[np.random.default_rng(0).random(values.shape) < 0.1] = np.nan
    settings = BlendFit(model=BlendSettings(max_components=8, iterations=4))
    return partial(fit_blend, Table.of_numbers(values, numbered(columns)), settings, Run(0, "cpu"))


def network(method: str, rows: int, columns: int) -> Callable[[], object]:
    """A random tree of three-state variables, each of which copies its parent half of the time."""
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=(rows, columns))
    for child in range(1, columns):
        codes[:, child] = np.where(rng.random(rows) < 0.5, codes[:, rng.integers(child)], codes[:, child])
    return partial(learn, method, DiscreteData.from_table(from_frame(pd.DataFrame(codes).astype(str), {})))


MODELS = {
    "MixMG": mixmg,
    "NN-GBN": nngbn,
    "Blend": blend,
    **{name: partial(network, name) for name in ("Auto", "Auto+Order", "Order")},
}


def megabytes(field: str) -> float:
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def cost(model: str, rows: int, columns: int) -> Cost:
    """The memory is the peak beyond what the process held once its code was loaded, so the rows count."""
    MODELS[model](300, 5)()
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = megabytes("VmRSS")
    times = in_turns(2, MODELS[model](rows, columns))[0]
    return Cost(model, rows, columns, min(times), megabytes("VmHWM") - before)


def measure() -> Iterator[Cost]:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for model in MODELS:
            for shape in SHAPES:
                yield pool.apply(cost, (model, *shape))


def growth(costs: pd.DataFrame) -> pd.DataFrame:
    """Each model's cost at ten times the rows and at ten times the columns, over its cost at the base."""
    at = costs.set_index(["rows", "columns", "model"]).sort_index().loc
    base = at[BASE_ROWS, BASE_COLUMNS]
    parts = {
        "base": base,
        "10x rows": at[10 * BASE_ROWS, BASE_COLUMNS] / base,
        "10x columns": at[BASE_ROWS, 10 * BASE_COLUMNS] / base,
    }
    return pd.concat([part.add_suffix(f", {name}") for name, part in parts.items()], axis=1)


def plot(costs: pd.DataFrame, target: Path) -> None:
    figure = Figure(figsize=(8, 6), layout="constrained")
    axes = figure.subplots(2, 2, sharex="col", sharey="row")
    sweeps = {"rows": costs[costs["columns"] == BASE_COLUMNS], "columns": costs[costs["rows"] == BASE_ROWS]}
    for pair, (varied, sweep) in zip(axes.T, sweeps.items(), strict=True):
        for panel, measured in zip(pair, ("seconds", "megabytes"), strict=True):
            for model, line in sweep.groupby("model"):
                panel.loglog(line[varied], line[measured], "o-", label=model)
            panel.set_ylabel(measured)
            panel.grid(alpha=0.3)
        ticks = sweep[varied].unique()
        pair[1].set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        pair[1].set_xticks([], minor=True)
        pair[1].set_xlabel(varied)
    axes[0, 0].set_title(f"{BASE_COLUMNS} columns")
    axes[0, 1].set_title(f"{BASE_ROWS:,} rows")
    axes[0, 0].legend()
    figure.savefig(target, dpi=90)
