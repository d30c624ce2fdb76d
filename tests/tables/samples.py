"""Small tables to read."""

import numpy as np
import pandas as pd

from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.reading import read_table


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
            "region": rng.choice(["EU", "SA"], rows),
        }
    )


def save(folder, content, name="table.csv"):
    """Write a data frame as CSV, or text as it is."""
    path = folder / name
    text = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    path.write_text(text, encoding="utf-8", newline="")
    return path


def continuous(folder, content, **options):
    return read_table(save(folder, content), ReadOptions(**options), "numbers")


def discrete(folder, content, **options):
    return read_table(save(folder, content), ReadOptions(**options), "labels")


def with_cell(frame, row, name, cell):
    changed = frame.astype(object)
    changed.loc[row, name] = cell
    return changed


def mixed(folder, content, **options):
    return read_table(save(folder, content), ReadOptions(**options), "mixed")


def states(table):
    return [field.states for field in table.schema.fields]


def labels(table, names=None):
    """Each column's states, with an empty text for a gap."""
    return {
        field.name: ["" if np.isnan(code) else field.states[int(code)] for code in codes]
        for field, codes in zip(table.schema.fields, table.values.T, strict=True)
        if names is None or field.name in names
    }
