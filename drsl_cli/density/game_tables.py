"""The tables that every fit which plays the game shows its job."""

from collections.abc import Sequence

import numpy as np

from drsl_cli.density.methods import Columns
from drsl_cli.dro.game import Round
from drsl_cli.tables.split import Split
from drsl_cli.tables.table import Table


def game_tables(
    table: Table, split: Split, history: Sequence[Round], train_weights: np.ndarray
) -> dict[str, Columns]:
    """The game's history, and the adversary's weight for each training row, in the table's order."""
    weights = np.zeros(len(split.rows))
    weights[split.train] = train_weights
    rows = np.flatnonzero(np.isin(split.places, split.train))
    return {
        "history": dict(zip(Round._fields, zip(*history, strict=True), strict=True)),
        "weights": {**table.places(rows), "weight": split.spread(weights)[rows].tolist()},
    }
