"""Small tables to read."""

import numpy as np
import pandas as pd

from drsl_cli.tables.choice.continuous import read_continuous
from drsl_cli.tables.choice.discrete import read_discrete
from drsl_cli.tables.files.options import ReadOptions


def measurements(rows=40):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "height": rng.normal(170, 9, rows).round(2),
            "income": rng.normal(3000, 600, rows).round(1),
            "change": rng.normal(0, 1, rows).round(4),
        }
    )


def answers(rows=60):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "smoker": rng.choice(["no", "yes"], rows),
            "pain": rng.choice(["Mild", "None", "Very bad"], rows),
            "region": rng.choice(["EU", "NA"], rows),
        }
    )


def save(folder, content, name="table.csv"):
    """Write a data frame as CSV, or text as it is."""
    path = folder / name
    text = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    path.write_text(text, encoding="utf-8", newline="")
    return path


def continuous(folder, content, **options):
    return read_continuous(save(folder, content), ReadOptions(**options))


def discrete(folder, content, **options):
    return read_discrete(save(folder, content), ReadOptions(**options))


def with_cell(frame, row, name, cell):
    changed = frame.astype(object)
    changed.loc[row, name] = cell
    return changed


def labels(data):
    columns = zip(data.names, data.states, data.codes.T, strict=True)
    return {name: [states[code] for code in codes] for name, states, codes in columns}
