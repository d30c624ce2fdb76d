"""Whether a table as a whole differs from the training rows, and in which columns."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, gammaln, kolmogorov, ndtr

from drsl_cli.models.calibration.histograms import Histogram, bin_counts
from drsl_cli.models.calibration.p_values import Calibration
from drsl_cli.models.calibration.sample import Sample
from drsl_cli.models.cells.values import expected_novel
from drsl_cli.models.fitted import FittedModel

_SHAPES_LEVEL, _EVENTS_LEVEL, _RELATIONS_LEVEL = 0.022, 0.015, 0.008
"""Together they are under 5%, because real rows are not quite independent."""
_FEWEST_EXPECTED = 5
_LEAST_EXCESS = 0.05
"""The mean p-value must fall this far, since the p-values of rare patterns of gaps are approximate."""


@dataclass(frozen=True)
class Drift:
    """The answer of `drift`. It is true if the table has drifted."""

    columns: tuple[str, ...]
    """Those whose own distribution has changed, the most changed first."""
    more_surprising: bool
    """The rows are more surprising than held-out rows, as when the columns relate in another way."""
    gaps: tuple[str, ...] = ()
    """Those of `columns` whose share of gaps has changed."""
    new_values: tuple[str, ...] = ()
    """Those of `columns` with too many labels that are new, or numbers beyond the training range."""

    def __bool__(self) -> bool:
        return bool(self.columns) or self.more_surprising


def find_drift(
    model: FittedModel, calibration: Calibration, rows: np.ndarray, p_values: np.ndarray, misspelt: np.ndarray
) -> Drift:
    """`misspelt` marks the gaps that hold a misspelt number, which count as neither gaps nor values."""
    assert model.summary is not None
    summary, filled = model.summary, ~np.isnan(rows).all(axis=1)
    sample = Sample.of(rows, np.ones(len(rows)), model.schema, model.distribution)
    weight, shapes, events, sizes = sample.counts.sum() / filled.sum() if filled.any() else 1, {}, {}, {}
    for column, (name, known) in enumerate(zip(model.schema.names, summary.histograms, strict=True)):
        new = bin_counts(known.points, sample.rows[:, column], sample.counts)
        effect = summary.design_effects[column]
        new[-1] = max(new[-1] + weight * ((~filled).sum() - misspelt[:, column].sum()), 0)
        (*old, old_gaps), (*now, new_gaps) = known.counts / effect, new / effect
        # The fit left some rows out for their gaps, and any number of those may have been in this column.
        gaps = np.clip(
            sum(old) * new_gaps / max(sum(now), 1), old_gaps, old_gaps + summary.incomplete / effect
        )
        events[name, "gaps"] = _compare_proportions(gaps, sum(old), new_gaps, sum(now), sides=2)
        sizes[name] = abs(gaps / (gaps + sum(old)) - new_gaps / max(new_gaps + sum(now), 1))
        if any(old) and any(now):
            compare = _compare_labels if known.is_label else _compare_numbers
            shapes[name], distance = compare(np.array(old), np.array(now))
            sizes[name] += distance
            within = sum(now[known.within])
            events[name, "new"] = _compare_proportions(
                *_lone_values(known) / effect, sum(now) - within, within
            )
    found = _by_tarone(events)
    changed = {name for name, p in shapes.items() if p * len(shapes) < _SHAPES_LEVEL}
    changed |= {name for name, _ in found}
    columns = [name for name in sorted(sizes, key=lambda name: -sizes[name]) if name in changed]
    # Mann and Whitney's test, for which the mean p-value is the statistic.
    excess = calibration.mean_p - p_values[filled].mean() if filled.any() else 0.0
    variance = (1 / max(sample.counts.sum(), 1) + 1 / calibration.size) / 12 * summary.design_effects.max()
    surprising = excess > _LEAST_EXCESS and ndtr(-excess / np.sqrt(variance)) < _RELATIONS_LEVEL
    kinds = (tuple(name for name in columns if (name, kind) in found) for kind in ("gaps", "new"))
    return Drift(tuple(columns), bool(surprising), *kinds)


def _lone_values(known: Histogram) -> np.ndarray:
    """The training rows that would be novel if each were left out in turn, and the others.

    For labels that is Good and Turing's estimate. Labels seen twice add to its variance (Esty, 1983), so both
    counts shrink to those of a binomial with that variance.
    """
    counts, total = known.at_points, known.counts[:-1].sum()
    lone, twice = total - known.counts[known.within].sum(), 0
    if known.is_label:
        times = np.rint(counts / counts[counts > 0].min(initial=1))
        lone, twice = lone + counts[times == 1].sum(), counts[times == 2].sum()
    else:
        lone += expected_novel(known).sum()
    return np.array([lone, total - lone]) * (lone + 1) / (lone + twice + 1)


def _compare_numbers(old: np.ndarray, new: np.ndarray) -> tuple[float, float]:
    """Kolmogorov and Smirnov's p-value and distance, at the edges of the bins."""
    distance = np.abs(old.cumsum() / old.sum() - new.cumsum() / new.sum()).max()
    return kolmogorov(distance / np.sqrt(1 / old.sum() + 1 / new.sum())), distance


def _compare_labels(old: np.ndarray, new: np.ndarray) -> tuple[float, float]:
    """The p-value of Pearson's test, and the total variation distance.

    Rare labels are pooled by their count in both tables, which favours neither. The first count is that of
    all the unseen labels, so it belongs to the pool however large it is.
    """
    counts, sizes = np.array([old, new]), np.array([[old.sum()], [new.sum()]])
    expected = counts.sum(axis=0) * sizes.min() / sizes.sum()
    order = np.argsort(np.where(np.arange(len(old)) == 0, 0, expected), kind="stable")
    rare = np.count_nonzero(expected[1:] < _FEWEST_EXPECTED) + 1
    pooled = max(rare, np.searchsorted(expected[order].cumsum(), _FEWEST_EXPECTED) + 1)
    counts = np.column_stack([counts[:, order[:pooled]].sum(axis=1), counts[:, order[pooled:]]])
    if counts.shape[1] < 2:
        return 1.0, 0.0
    expected = sizes / sizes.sum() * counts.sum(axis=0)
    distance = np.abs(np.diff(counts / sizes, axis=0)).sum() / 2
    return chdtrc(counts.shape[1] - 1, (np.square(counts - expected) / expected).sum()), distance


def _compare_proportions(*counts: float, sides: int = 1) -> tuple[float, float]:
    """Fisher's exact p-value, and the least that these margins allow. One side tests for a rise.

    The counts are the old rows with and without the event, and then the new ones.
    """
    old_with, old_without, new_with, new_without = (max(round(count), 0) for count in counts)
    old, new, events = old_with + old_without, new_with + new_without, old_with + new_with
    each = np.arange(max(events - old, 0), min(events, new) + 1)
    logs = -gammaln(np.array([each, new - each, events - each, old - events + each]) + 1).sum(axis=0)
    chances = np.exp(logs - np.logaddexp.reduce(logs))
    tails = [chances[each >= new_with].sum(), chances[each <= new_with].sum()][:sides]
    return min(sides * min(tails), 1), sides * min([chances[-1], chances[0]][:sides])


def _by_tarone(tests: dict[tuple[str, str], tuple[float, float]]) -> set[tuple[str, str]]:
    """Bonferroni's rule among only those tests that have enough events to pass it (Tarone, 1990)."""
    least = np.array([test[1] for test in tests.values()])
    count = next(k for k in range(1, len(tests) + 1) if np.count_nonzero(least * k < _EVENTS_LEVEL) <= k)
    return {key for key, (p, _) in tests.items() if p * count < _EVENTS_LEVEL}
