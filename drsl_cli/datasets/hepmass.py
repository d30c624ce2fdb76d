"""HEPMASS as Papamakarios, Pavlakou and Murray prepare it for "Masked Autoregressive Flow" (2017)."""

from pathlib import Path

import numpy as np
import pandas as pd

MAX_TIED_MINIMA = 5
CHUNK_ROWS = 100_000


def prepare_hepmass(train_path: Path, test_path: Path, rows: int) -> pd.DataFrame:
    """At most `rows` evenly spaced signal rows of the training and test files, standardised."""
    train = _signal_rows(train_path)
    test = _signal_rows(test_path).iloc[:, :-1].set_axis(train.columns, axis="columns")
    # A column whose minimum keeps recurring is discrete, or clipped.
    continuous = train.columns[(train == train.min()).sum() <= MAX_TIED_MINIMA]
    stacked = pd.concat([train, test])
    positions = np.linspace(0, len(stacked) - 1, min(rows, len(stacked))).astype(int)
    return ((stacked.iloc[positions] - train.mean()) / train.std())[continuous]


def _signal_rows(path: Path) -> pd.DataFrame:
    """The rows whose first column, the label, is 1, without that column."""
    with pd.read_csv(path, index_col=False, dtype=np.float64, chunksize=CHUNK_ROWS) as chunks:
        return pd.concat(chunk[chunk.iloc[:, 0] == 1].iloc[:, 1:] for chunk in chunks)
