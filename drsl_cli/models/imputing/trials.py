"""Trying a model on a table's known cells: they are hidden in the patterns of its gaps, and drawn again."""

from typing import NamedTuple

import numpy as np

from drsl_cli.models.imputing.plain import PlainAnswers
from drsl_cli.monitor import Progress

_PATTERNS_PER_ROW = 6
_MOST_TRIALS, _MOST_HIDDEN_CELLS = 50_000, 200_000
_DRAWS_PER_TRIAL = 12


class Trials(NamedTuple):
    rows: np.ndarray
    """(t,): each trial's row of the table."""
    hidden: np.ndarray
    tested: np.ndarray
    """(t, d): masks of the cells that were hidden, and of the known ones among them."""
    guesses: np.ndarray
    """(t, d): the rows, with best guesses for all that was hidden."""
    values: np.ndarray
    """(tested cells, 1 + draws), row by row: each one's true value, and then its draws."""

    def of_column(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """The trials that test this column, and their `values`."""
        trials, columns = np.nonzero(self.tested)
        return trials[columns == column], self.values[columns == column]


def run_trials(
    plain: PlainAnswers, gaps: np.ndarray, known: np.ndarray, completed: np.ndarray, progress: Progress
) -> Trials:
    """A row's own gaps hold the draws of `completed`, as in chained equations, unless they are hidden too."""
    rows, hidden = _borrowed_gaps(gaps, known, plain.rng)
    masked, tested = np.where(hidden, np.nan, completed[rows]), hidden & known[rows]
    draws = [np.empty((0, _DRAWS_PER_TRIAL))]
    for block, pool in plain.pools(masked, _DRAWS_PER_TRIAL):
        draws.append(pool.swapaxes(1, 2)[tested[block]])
        progress("Checking the model", block.stop, len(masked))
    values = np.column_stack([completed[rows][tested], np.vstack(draws)])
    return Trials(rows, hidden, tested, plain.guess(masked, plain.seed()), values)


def _borrowed_gaps(
    gaps: np.ndarray, known: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Rows (t,) and masks (t, d): each row with the gaps of a few random rows, if they hide a known cell."""
    lending = gaps[gaps.any(axis=1)]
    patterns, owners = np.unique(lending, axis=0, return_inverse=True)
    hidden_cells = max(lending.mean(axis=0) @ known.mean(axis=0), 1)
    count = min(_PATTERNS_PER_ROW * len(gaps), _MOST_TRIALS, int(_MOST_HIDDEN_CELLS / hidden_cells))
    pairs = np.resize(rng.permutation(len(gaps)), count) * len(patterns) + rng.choice(owners.ravel(), count)
    rows, chosen = np.divmod(np.unique(pairs), len(patterns))
    useful = (patterns[chosen] & known[rows]).any(axis=1)
    return rows[useful], patterns[chosen[useful]]
