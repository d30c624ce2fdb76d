"""Whether a density that the first release fitted to a user's file had the rows that it would get now."""

import json
import math
from pathlib import Path

import numpy as np

from drsl_cli.datasets.settings import FileDataset
from drsl_cli.density.distribution import ScaledDensity
from drsl_cli.density.fitting import usable_rows
from drsl_cli.errors import UserError
from drsl_cli.models.folder import load_model
from drsl_cli.reports.runs import find_runs
from drsl_cli.tables.reading import read_table
from drsl_cli.tables.split import distinct_rows, paper_split


def had_the_same_rows(dataset: FileDataset, test_fraction: float, seed: int, folder: Path) -> bool:
    """The folder keeps no rows, so three of their traces stand for them.

    selection.json says which were used, the model's scaling sums up those that it learned from, and its
    score sums up the test rows.
    """
    try:
        table = usable_rows(read_table(dataset.path, dataset, "numbers"))
        selection = json.loads((folder / "selection.json").read_bytes())
        model = load_model(folder / "model")
    except (UserError, OSError):
        return False
    now = table.selection()
    if any(now.get(key) != value for key, value in selection.items()):
        return False
    if len(distinct_rows(table.values)[0]) < len(table):
        return False
    split, test = paper_split(table, test_fraction, np.random.RandomState(seed), merge=True)
    density, scaling = model.distribution, split.scaling
    assert isinstance(density, ScaledDensity)
    moved = np.abs(density.scaling.mean - scaling.mean) + np.abs(density.scaling.scale - scaling.scale)
    if (moved > 1e-10 * scaling.scale).any():
        return False
    (run,) = find_runs([folder / "results.csv"])
    stored = run.cells.get((model.provenance["method"], "original"))
    score = density.score(table.values[test]).mean() + np.log(scaling.scale).sum()
    # NN-GBN's network works in single precision.
    return stored is not None and math.isclose(score, stored.mean or 0, rel_tol=1e-5, abs_tol=1e-5)
