"""Multiple imputation where cells are missing at random: bias, and the coverage of pooled intervals."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

from drsl_cli.api import NNGBN, BayesianNetwork, Blend, MixMG

DRAWS = 20
POPULATION = 200_000
AMES = ["Overall.Qual", "price", "area", "Year.Built", "Garage.Cars", "Central.Air"]
KINDS = ("decimal", "rating", "skewed", "curved", "zeros", "label", "two columns", "scattered")
MECHANISMS: dict[str, Callable[[pd.DataFrame], pd.Series]] = {
    "high y": lambda table: table["y"],
    "extreme y": lambda table: (table["y"] - table["y"].median()).abs(),
    "low y and a group": lambda table: (table["group"] == "a") - table["y"] / table["y"].std(),
}
"""What makes a gap likely."""
MODELS = {"Blend": Blend, "MixMG": MixMG, "NN-GBN": NNGBN, "network": BayesianNetwork}
OTHER_MODELS = {"MixMG": KINDS[:5] * 6, "NN-GBN": KINDS[:5] * 2, "network": ("rating", "label") * 20}

Imputer = Callable[[pd.DataFrame, pd.DataFrame, int], pd.DataFrame]
"""The stacked draws of the second table, from a model of the first and a seed."""


class Case(NamedTuple):
    truth: pd.DataFrame
    """The population. The estimands are the mean of `x`, and the slope of `y` on `x`."""
    training: pd.DataFrame
    gappy: pd.DataFrame


def imputer(name: str) -> Imputer:
    def draws(training: pd.DataFrame, gappy: pd.DataFrame, seed: int) -> pd.DataFrame:
        return MODELS[name](device="cpu", random_state=seed).fit(training).impute(gappy, draws=DRAWS)

    return draws


def population(kind: str, strength: float, rng: np.random.Generator) -> pd.DataFrame:
    y, w, noise, other = rng.standard_normal((4, POPULATION))
    group = rng.random(POPULATION) < 0.4
    signal = (y + 0.4 * w + 0.6 * (group - 0.4) + 0.4 * (y**2 - 1) * (kind == "curved")) / 1.1
    x = strength * signal + np.sqrt(1 - strength**2) * noise
    table = pd.DataFrame({"x": x.round(2), "y": y.round(2), "w": w.round(2)})
    if kind == "rating":
        table["x"] = np.rint(3.3 + 1.2 * x).clip(1, 5)
    elif kind == "skewed":
        table["x"], table["y"] = np.exp(3 + x / 2).round(1), np.exp(y / 2).round(2)
    elif kind == "zeros":
        table["x"] = np.where(x > 0, np.exp(3 + x / 3 + other / 3), 0).round(1)
    elif kind == "label":
        table["x"] = np.where(x > 0.3, "yes", "no")
    elif kind == "two columns":
        table["w"] = (0.8 * x + 0.6 * other).round(2)
    return table.assign(group=np.where(group, "a", "b"))


def hide(
    table: pd.DataFrame, columns: list[str], share: float, rng: np.random.Generator, mechanism: str = "high y"
) -> pd.DataFrame:
    """A second column's gaps mostly go with the first's."""
    cause = MECHANISMS[mechanism](table)
    scores = stats.norm.ppf((cause.rank() / (cause.count() + 1)).fillna(0.5))
    chances, luck = expit(1.5 * scores + 1.4 * np.log(share / (1 - share))), rng.random(len(table))
    hidden = {columns[0]: luck < chances}
    hidden |= {name: (luck + rng.normal(0, 0.2, len(table))) % 1 < chances for name in columns[1:]}
    return table.assign(**{name: table[name].mask(own) for name, own in hidden.items()})


def simulated(
    kind: str, rng: np.random.Generator, new_rows: int = 0, model: str = "Blend", mechanism: str = "high y"
) -> Case:
    """Of 200 to 1,500 rows, with 20 to 50% of `x` missing, and a multiple correlation of 0.4 to 0.85."""
    truth, size = population(kind, rng.uniform(0.4, 0.85), rng), int(200 * 7.5 ** rng.random())
    share, columns = rng.uniform(0.2, 0.5), ["x", "w"] if kind == "two columns" else ["x"]
    if model == "network":
        truth[["y", "w"]] = truth[["y", "w"]].round().clip(-2, 2)
    elif model != "Blend":
        truth["group"] = (truth["group"] == "a") + rng.normal(0, 0.3, POPULATION).round(2)

    def gappy(rows: pd.DataFrame) -> pd.DataFrame:
        if kind == "scattered":  # These gaps come first, so that those of x depend only on what is known.
            rows = rows.mask(rng.random(rows.shape) < 0.2).assign(x=rows["x"])
        return hide(rows, columns, share, rng, mechanism)

    training = gappy(truth[:size])
    return Case(truth, training, gappy(truth[-new_rows:]) if new_rows else training)


def ames(houses: pd.DataFrame, rng: np.random.Generator, size: int = 1000) -> Case:
    """Drawn without replacement, so that no house has a twin. `pooled` allows for the finite population."""
    truth = houses.rename(columns={"Overall.Qual": "x", "price": "y"})
    rows = truth.sample(size, random_state=rng).dropna(axis="columns", how="all")
    gappy = hide(rows, ["x"], 0.4, rng)
    return Case(truth, gappy, gappy)


def estimates(table: pd.DataFrame) -> np.ndarray:
    """(2, 2): the mean and the slope, and then their variances, which are robust to uneven noise."""
    x = table["x"] if pd.api.types.is_numeric_dtype(table["x"]) else table["x"] == "yes"
    x, y = x.to_numpy(float), table["y"].to_numpy(float)
    across, up = x - x.mean(), y - y.mean()
    slope = across @ up / (across @ across)
    errors = np.square(across * (up - slope * across)).sum() / (across @ across) ** 2
    return np.array([[x.mean(), slope], [x.var(ddof=1) / len(x), errors * len(x) / (len(x) - 2)]])


def pooled(case: Case, stacked: pd.DataFrame) -> Iterator[dict[str, float | str]]:
    """By Rubin's rules, with Barnard and Rubin's degrees of freedom. Errors are in standard deviations."""
    values, variances = np.array([estimates(own) for _, own in stacked.groupby("draw")]).swapaxes(0, 1)
    within = variances.mean(axis=0) * (1 - len(case.gappy) / len(case.truth))
    between = (1 + 1 / DRAWS) * values.var(axis=0, ddof=1)
    lost, rows = np.maximum(between / (within + between), 1e-9), len(case.gappy) - 2
    freedom = 1 / (lost**2 / (DRAWS - 1) + (rows + 3) / ((rows + 1) * rows * (1 - lost)))
    truths, (variance, _) = estimates(case.truth)
    deviation = np.sqrt(variance * len(case.truth))
    units = np.array([deviation, case.truth["y"].std() / deviation])
    errors, spreads = (values.mean(axis=0) - truths) / units, np.sqrt(within + between) / units
    covered = np.abs(errors) <= stats.t.ppf(0.975, freedom) * spreads
    for own in zip(("mean", "slope"), errors, spreads, covered, strict=True):
        yield dict(zip(("estimand", "error", "spread", "covered"), own, strict=True))


def trial(name: str, cases: Iterator[Case], impute: Imputer) -> pd.DataFrame:
    records = [
        record
        for seed, case in enumerate(cases)
        for record in pooled(case, impute(case.training, case.gappy, seed))
    ]
    return pd.DataFrame(records).assign(tables=name)


def summary(records: pd.DataFrame) -> pd.DataFrame:
    """`width` is the pooled standard error over the real one: 1 is neither too sure nor too wide."""
    groups = records.assign(square=(records["error"] / records["spread"]) ** 2).groupby(
        ["tables", "estimand"], sort=False
    )
    figures = groups.agg(bias=("error", "mean"), covered=("covered", "mean"), width=("square", "mean"))
    figures["width"] **= -0.5
    wide = figures.unstack(sort=False).swaplevel(axis="columns")[["mean", "slope"]]
    wide = wide.set_axis([": ".join(key) for key in wide.columns], axis="columns")
    return wide.assign(count=records["tables"].value_counts() // 2)


def binned_network(seed: int) -> pd.DataFrame:
    """On the tables that Blend gets, whose numbers a network cuts into bins."""
    rng = np.random.default_rng(seed)
    return trial("network, bins", (simulated(kind, rng) for kind in KINDS * 15), imputer("network"))


def table(data_dir: Path | None, seed: int = 0) -> str:
    logging.getLogger("drsl_cli").setLevel(logging.ERROR)  # Hundreds of fits would each leave a note.
    rng, blend = np.random.default_rng(seed), imputer("Blend")
    parts = [trial(kind, (simulated(kind, rng) for _ in range(30)), blend) for kind in KINDS]
    parts.append(pd.concat(parts).assign(tables="all of those"))
    for name in list(MECHANISMS)[1:]:
        cases = (simulated(kind, rng, mechanism=name) for kind in KINDS * 5)
        parts.append(trial(f"gaps at {name}", cases, blend))
    for rows in (40, 1000):
        parts.append(trial(f"{rows} new rows", (simulated(kind, rng, rows) for kind in KINDS * 5), blend))
    for model, kinds in OTHER_MODELS.items():
        parts.append(trial(model, (simulated(kind, rng, model=model) for kind in kinds), imputer(model)))
    if data_dir and (path := data_dir / "tables" / "ames.csv.gz").is_file():
        houses = pd.read_csv(path).drop(columns=["Order", "PID"])
        for name, truth, count in (("ames, 6 columns", houses[AMES], 100), ("ames, all columns", houses, 10)):
            parts.append(trial(name, (ames(truth, rng) for _ in range(count)), blend))
    parts.append(binned_network(seed))
    return summary(pd.concat(parts)).to_markdown(floatfmt=(".3f",) * 7 + (".0f",), tablefmt="github")
