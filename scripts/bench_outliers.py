"""Discoveries in the table that was fitted, and false alarms on clean tables and on halves of one table."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from bench_blend_tables import ROWS, cut, read
from bench_questions import Record, summary

from drsl_cli.api import Blend
from drsl_cli.models.calibration.p_values import discoveries

HALF = 1000


def discovered(frame: pd.DataFrame, seed: int) -> np.ndarray:
    return discoveries(Blend(device="cpu", random_state=seed).fit(frame).outliers(frame).p_value.to_numpy())


def planted(data_dir: Path | None, seed: int) -> Iterator[Record]:
    """One number that is not zero is multiplied by ten in some of the rows. The figures are percentages."""
    for name in ("abalone", "diamonds", "winequality-white", "credit"):
        for share in (0, 0.01, 0.05):
            rng = np.random.default_rng([seed, round(100 * share)])
            frame = cut(read(name, data_dir), rng)
            numbers = frame.select_dtypes("number").astype(float)
            is_wrong = np.arange(len(frame)) < share * len(frame)
            for row in np.flatnonzero(is_wrong):
                numbers.iloc[row, rng.choice(np.flatnonzero(numbers.iloc[row].abs() > 0))] *= 10
            found, line = discovered(frame.assign(**numbers), seed), f"{name}, {share:.0%}"
            yield line, "other rows discovered", 100 * found[~is_wrong].mean()
            if share:
                yield line, "planted rows discovered", 100 * found[is_wrong].mean()
                yield (
                    line,
                    "discoveries that are false",
                    100 * (found & ~is_wrong).sum() / max(found.sum(), 1),
                )


def clean_table(kind: str, rng: np.random.Generator) -> pd.DataFrame:
    rows, width = rng.integers(200, ROWS), rng.integers(3, 13)
    clusters = rng.integers(3, size=rows)
    cells = rng.normal(size=(rows, width)) @ (np.eye(width) + rng.normal(size=(width, width)) / 2)
    if kind == "log-normal":
        cells = np.exp(cells / cells.std(axis=0) / 2)
    elif kind != "normal":
        cells += rng.normal(0, 3, (3, width))[clusters]
    frame = pd.DataFrame(cells).add_prefix("x")
    if kind == "mixed, with gaps":
        frame = frame.assign(
            x0=rng.poisson(1 + 3 * clusters),
            claim=np.where(rng.random(rows) < rng.uniform(0.5, 0.98), 0, rng.lognormal(6, 1, rows)),
            side=np.where(frame.x1 + rng.normal(0, 2, rows) > 0, "high", "low"),
            kind=rng.choice(list("abcdef"), rows, p=rng.dirichlet(np.ones(6))),
        )
        frame = frame.mask(rng.random(frame.shape) < 0.1)
    return frame


def clean(data_dir: Path | None, seed: int) -> Iterator[Record]:
    """The percentage of synthetic tables with no errors that have any discovery."""
    rng = np.random.default_rng(seed)
    for kind in ("normal", "clusters", "log-normal", "mixed, with gaps") * 5:
        alarm = 100 * discovered(clean_table(kind, rng), seed).any()
        yield from ((line, "with a discovery", alarm) for line in (kind, "all"))


def shops(rng: np.random.Generator) -> pd.DataFrame:
    chances = 1 / np.arange(1, 201)
    labels = {
        "shop": np.char.add("s", rng.choice(200, HALF, p=chances / chances.sum()).astype(str)),
        "clerk": np.char.add("c", rng.integers(200, size=HALF).astype(str)),
        "paid": rng.choice(["cash", "card", "bill"], HALF),
    }
    return pd.DataFrame({"amount": rng.normal(20, 3, HALF), **labels})


def halves(data_dir: Path | None, seed: int) -> Iterator[Record]:
    """The percentage of second halves that are said to drift from the first, as they are and when changed."""
    rng, taxis = np.random.default_rng(seed), read("taxis", data_dir).drop(columns=["pickup", "dropoff"])
    for name in ("taxis", "200 rare labels") * 10:
        frame = cut(taxis, rng, 2 * HALF) if name == "taxis" else shops(rng)
        first, second = frame[: len(frame) // 2], frame[len(frame) // 2 :]
        # The level of the tests does not depend on the model's size.
        model, few = (
            Blend(device="cpu", max_components=8, random_state=seed).fit(first),
            np.arange(len(second)) < len(second) // 50,
        )
        label = "payment" if name == "taxis" else "paid"
        changes = {
            "as it is": second,
            "a new label in 2%": second.assign(**{label: second[label].mask(few, "voucher")}),
            "a column gone blank": second.assign(**{label: None}),
        }
        for change, rows in changes.items():
            yield name, change, 100 * bool(model.drift(rows))


BENCHMARKS: tuple[Callable, ...] = planted, clean, halves


def table(data_dir: Path | None, seeds: int = 5) -> str:
    logging.disable(logging.WARNING)
    sections = []
    for benchmark in BENCHMARKS:
        records = [record for seed in range(seeds) for record in benchmark(data_dir, seed)]
        sections += [str(benchmark.__doc__), summary(records)]
    logging.disable(logging.NOTSET)
    return "\n\n".join(sections)
