"""The test rows under each corruption. Every method meets the same ones."""

import zlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from drsl_cli.contracts import Corruption
from drsl_cli.errors import UserError
from drsl_cli.evaluation.density.settings import DensityTests


class Shifted(NamedTuple):
    rows: np.ndarray
    counts: np.ndarray | None = None


def corrupted(
    rows: np.ndarray, numeric: np.ndarray, corruptions: Mapping[str, Corruption], rng: np.random.RandomState
) -> dict[str, Shifted]:
    """Only the `numeric` columns change, and gaps stay gaps."""
    if not numeric.any():
        return {}
    return {name: _apply(name, corruption, rows, numeric, rng) for name, corruption in corruptions.items()}


def further_tests(
    rows: np.ndarray, numeric: np.ndarray, tests: DensityTests, seed: int, rng: np.random.RandomState
) -> dict[str, Shifted]:
    """The shifts, if they are asked for, and the user's own tests."""
    found = corrupted(rows, numeric, tests.built("shifts") if tests.shifted else {}, rng)
    for name, corruption in tests.built("extra").items():
        # Each has a random stream of its own, so that adding one changes no other.
        own = np.random.RandomState([seed, zlib.crc32(name.encode())])
        found |= corrupted(rows, numeric, {name: corruption}, own)
    return found


def _apply(
    name: str, corruption: Corruption, rows: np.ndarray, numeric: np.ndarray, rng: np.random.RandomState
) -> Shifted:
    numbers = np.ascontiguousarray(rows[:, numeric])
    gaps = np.isnan(numbers)
    result = corruption(numbers, rng)
    given = Shifted(*result) if isinstance(result, tuple) else Shifted(result)
    new = np.asarray(given.rows, dtype=np.float64)
    counts = None if given.counts is None else np.asarray(given.counts, dtype=np.float64)

    def refusal(problem: str, remedy: str) -> UserError:
        return UserError(f"The test '{name}' gave {problem}", remedy)

    if new.ndim != 2 or not len(new) or new.shape[1] != numbers.shape[1]:
        raise refusal(f"the shape {new.shape} for rows of the shape {numbers.shape}", "Make it return rows")
    if counts is not None and not (counts.shape == (len(new),) and counts.min() >= 0 < counts.sum() < np.inf):
        raise refusal("counts that do not fit its rows", "Give each row one, with none negative")
    if numeric.all() and not gaps.any():
        return Shifted(new, counts)
    if len(new) != len(rows):
        raise refusal(
            f"{len(new)} rows for {len(rows)}, in a table with labels or gaps",
            "Keep the rows in their places, and return them with a count for each",
        )
    whole = rows.copy()
    whole[:, numeric] = np.where(gaps, np.nan, new)
    return Shifted(whole, counts)
