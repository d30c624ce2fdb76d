"""The test rows under each corruption. Every method meets the same ones."""

import zlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from drsl_cli.contracts import Corruption
from drsl_cli.errors import UserError
from drsl_cli.evaluation.density.settings import DensityTests
from drsl_cli.tables.schema import Schema
from drsl_cli.tables.table import UNSEEN


class Shifted(NamedTuple):
    rows: np.ndarray
    counts: np.ndarray | None = None


def corrupted(
    rows: np.ndarray, schema: Schema, corruptions: Mapping[str, Corruption], rng: np.random.RandomState
) -> dict[str, Shifted]:
    """Each changes only numbers or only labels, and is left out if there are none. Gaps stay gaps."""
    states, found = np.array([len(field.states) for field in schema.fields]), {}
    for name, corruption in corruptions.items():
        changes_labels = getattr(corruption, "changes", None) == "labels"
        if (chosen := (states > 0) == changes_labels).any():
            found[name] = _apply(name, corruption, rows, chosen, rng)
            if changes_labels:
                found[name] = found[name]._replace(rows=_with_known_codes(found[name].rows, states))
    return found


def _with_known_codes(rows: np.ndarray, states: np.ndarray) -> np.ndarray:
    is_no_code = (rows < 0) | (rows >= states) | (np.floor(rows) < rows)
    return np.where(is_no_code & (states > 0), UNSEEN, rows)


def further_tests(
    rows: np.ndarray, schema: Schema, tests: DensityTests, seed: int, rng: np.random.RandomState
) -> dict[str, Shifted]:
    """The shifts, if they are asked for, and the user's own tests."""
    found = corrupted(rows, schema, tests.built("shifts") if tests.shifted else {}, rng)
    for name, corruption in tests.built("extra").items():
        # Each has a random stream of its own, so that adding one changes no other.
        own = np.random.RandomState([seed, zlib.crc32(name.encode())])
        found |= corrupted(rows, schema, {name: corruption}, own)
    return found


def _apply(
    name: str, corruption: Corruption, rows: np.ndarray, chosen: np.ndarray, rng: np.random.RandomState
) -> Shifted:
    cells = np.ascontiguousarray(rows[:, chosen])
    gaps = np.isnan(cells)
    result = corruption(cells, rng)
    given = Shifted(*result) if isinstance(result, tuple) else Shifted(result)
    new = np.asarray(given.rows, dtype=np.float64)
    counts = None if given.counts is None else np.asarray(given.counts, dtype=np.float64)

    def refusal(problem: str, remedy: str) -> UserError:
        return UserError(f"The test '{name}' gave {problem}", remedy)

    if new.ndim != 2 or not len(new) or new.shape[1] != cells.shape[1]:
        raise refusal(f"the shape {new.shape} for rows of the shape {cells.shape}", "Make it return rows")
    if counts is not None and not (counts.shape == (len(new),) and counts.min() >= 0 < counts.sum() < np.inf):
        raise refusal("counts that do not fit its rows", "Give each row one, with none negative")
    if chosen.all() and not gaps.any():
        return Shifted(new, counts)
    if len(new) != len(rows):
        raise refusal(
            f"{len(new)} rows for {len(rows)}, in a table with labels or gaps",
            "Keep the rows in their places, and return them with a count for each",
        )
    whole = rows.copy()
    whole[:, chosen] = np.where(gaps, np.nan, new)
    return Shifted(whole, counts)
