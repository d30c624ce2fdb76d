"""How far p-values, drift, blame and intervals can be trusted on real tables, for each family."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from bench_blend_tables import ROWS, coded, cut, labels_of, read, shifts
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from drsl_cli.api import BayesianNetwork, Blend, MixMG
from drsl_cli.api.base import Estimator
from drsl_cli.models.calibration.p_values import discoveries

Record = tuple[str, str, float]
"""A line of a table, a column, and one of the figures whose mean stands there."""

FAMILIES = {"Blend": Blend, "MixMG": MixMG, "network": BayesianNetwork}
SMALL, LARGE = ("penguins", "mpg", "titanic"), ("abalone", "diamonds", "winequality-white", "adult")
TARGETS = {"abalone": "8", "diamonds": "price", "winequality-white": "11"}
NEW_ROWS, FILE_ROWS, BINS = 2000, 400, 4
LEAST_CORRELATION = 0.8


def parts(name: str, family: str, data_dir: Path | None, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rows to fit and new rows. MixMG gets the complete numbers, and a network gets numbers as quartiles."""
    frame = cut(read(name, data_dir), np.random.default_rng(seed), ROWS + NEW_ROWS)
    if family == "MixMG":
        frame = frame.select_dtypes("number").dropna()
    elif family == "network":
        wide = [column for column in frame.select_dtypes("number") if frame[column].nunique() > BINS]
        frame[wide] = frame[wide].apply(pd.qcut, q=BINS, labels=False, duplicates="drop")
    size = min(ROWS, 2 * len(frame) // 3)
    return frame[:size], frame[size:]


def fitted(family: str, rows: pd.DataFrame | np.ndarray, seed: int) -> Estimator:
    unknown = {"handle_unknown": "ignore"} if family == "network" else {}
    return FAMILIES[family](device="cpu", random_state=seed, **unknown).fit(rows)


def with_gaps(frame: pd.DataFrame, share: float, seed: int) -> pd.DataFrame:
    return frame.mask(np.random.default_rng([seed, len(frame)]).random(frame.shape) < share)


def alarms(data_dir: Path | None, seed: int, family: str) -> Iterator[Record]:
    """On rows like the training rows: the percentage with p < 0.05, and of files with a false alarm."""
    for name in (*SMALL, *LARGE):
        train, new = parts(name, family, data_dir, seed)
        trainings = {name: train}
        if name in LARGE[:2]:
            trainings[f"{name}, fitted with 15% gaps"] = with_gaps(train, 0.15, seed)
            trainings[f"{name}, fitted with repeats"] = train.sample(
                2 * ROWS, replace=True, random_state=seed
            )
        for line, rows in trainings.items():
            model = fitted(family, rows, seed)
            for share in (0, 0.4):
                asked = with_gaps(new, share, seed)
                p = model.outliers(asked).p_value.to_numpy()
                yield line, f"p < 0.05, {share:.0%} gaps", 100 * (p < 0.05).mean()
                for file in np.array_split(np.arange(len(asked)), max(len(asked) // FILE_ROWS, 1)):
                    yield line, "files with a discovery", 100 * discoveries(p[file]).any()
                    if not share and "gaps" not in line:  # Another share of gaps is drift.
                        yield line, "files with drift", 100 * bool(model.drift(asked.iloc[file]))


def real_drift(data_dir: Path | None, seed: int, family: str) -> Iterator[Record]:
    """The percentage of the real shifts that are found."""
    for name, *both in shifts(data_dir, np.random.default_rng(seed)):
        if family == "network":
            cuts = np.quantile(both[0], np.arange(1, BINS) / BINS, axis=0)
            both = [(part[:, None] > cuts).sum(axis=1) for part in both]
        yield name, "found", 100 * bool(fitted(family, both[0], seed).drift(both[1]))


def blame(data_dir: Path | None, seed: int, family: str) -> Iterator[Record]:
    """The percentage of rows whose blamed cell is the one that was moved by three standard deviations."""
    rng = np.random.default_rng(seed)
    for name in ("penguins", "mpg", "abalone", "diamonds", "winequality-white"):
        train, new = parts(name, family, data_dir, seed)
        new, numbers = new.dropna(), train.select_dtypes("number")
        closest = (numbers.corr().abs() - np.eye(numbers.shape[1])).max()
        planted = rng.choice(closest.index[closest >= min(LEAST_CORRELATION, closest.max())], len(new))
        errors = (planted[:, None] == numbers.columns.to_numpy()) * rng.choice([-3, 3], (len(new), 1))
        wrong = new.assign(**(new[numbers.columns] + errors * numbers.std().to_numpy()))
        yield name, "drsl", 100 * (fitted(family, train, seed).outliers(wrong).column == planted).mean()
        largest = ((wrong[numbers.columns] - numbers.mean()) / numbers.std()).abs().idxmax(axis=1)
        yield name, "largest z-score", 100 * (largest == planted).mean()


def predictions(data_dir: Path | None, seed: int, family: str) -> Iterator[Record]:
    """The coverage of 90% intervals, and root mean square errors. Only the new rows have gaps."""
    for name, target in TARGETS.items():
        train, new = parts(name, family, data_dir, seed)
        model, size = fitted(family, train, seed), len(train)
        for share in (0, 0.3):
            line, inputs = f"{name}, {share:.0%} gaps", with_gaps(new.drop(columns=target), share, seed)
            found = model.predict(inputs, target)
            yield line, "covered", 100 * new[target].between(found.lower, found.upper).mean()
            both = pd.concat([train.drop(columns=target), inputs])
            boosting = HistGradientBoostingRegressor(categorical_features=labels_of(both) or None)
            peers = {
                "gradient boosting": (boosting, coded(both)[0]),
                "linear, mean-filled": (make_pipeline(SimpleImputer(), LinearRegression()), _dummies(both)),
            }
            guesses = {"drsl": found.prediction} | {
                peer: regressor.fit(rows[:size], train[target]).predict(rows[size:])
                for peer, (regressor, rows) in peers.items()
            }
            for method, guess in guesses.items():
                yield line, method, np.sqrt(np.square(new[target] - guess).mean())


def _dummies(frame: pd.DataFrame) -> pd.DataFrame:
    """A missing label is a gap in each of its indicators."""
    labels = [
        pd.get_dummies(frame[name], prefix=name, dtype=float).where(frame[name].notna(), axis=0)
        for name in labels_of(frame)
    ]
    return pd.concat([frame.select_dtypes("number"), *labels], axis=1)


BENCHMARKS: dict[Callable, tuple[str, ...]] = {
    alarms: tuple(FAMILIES),
    real_drift: tuple(FAMILIES),
    blame: ("Blend", "MixMG"),
    predictions: ("Blend", "MixMG"),
}


def table(data_dir: Path | None, seeds: int = 2) -> str:
    logging.disable(logging.WARNING)
    sections = []
    for benchmark, families in BENCHMARKS.items():
        for family in families:
            records = [record for seed in range(seeds) for record in benchmark(data_dir, seed, family)]
            sections += [f"{family}. {benchmark.__doc__}", summary(records)]
    logging.disable(logging.NOTSET)
    return "\n\n".join(sections)


def summary(records: list[Record]) -> str:
    """Each mean, and for a calibrated share its range over the seeds."""
    groups = pd.DataFrame(records, columns=["table", "measure", "figure"]).groupby(
        ["table", "measure"], sort=False
    )

    def cell(figures: pd.Series) -> str:
        ranged = figures.name[1].startswith(("p <", "covered")) and len(figures) > 1
        return f"{figures.mean():.4g}" + f" ({figures.min():.1f} to {figures.max():.1f})" * ranged

    return groups.figure.apply(cell).unstack(sort=False).to_markdown(tablefmt="github", disable_numparse=True)
