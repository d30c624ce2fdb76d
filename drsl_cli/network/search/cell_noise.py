"""Noise that strikes single cells: its rate, the stray states that it brings, and the edges that it fakes.

The model: a cell shows its true state; or, with probability `rate`, another of its variable's true states; or
a stray state, which says nothing. In a chain X - Z - Y, the ends stay dependent given a noisy Z, so ordinary
tests join them. `separation_p_value` conditions on the true Z instead.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import combinations

import numpy as np
from scipy.special import chdtrc

from drsl_cli.network.search.chow_liu import best_forest
from drsl_cli.network.search.scores.counting import Counts
from drsl_cli.network.search.scores.independence import calibrated_test

_RATES = np.arange(1, 36) / 100
_LEAST_RATE = 0.02
_BELOW_BOUND = 0.85
"""The rate is taken as this fraction of its upper bound, which is generous by three standard deviations."""
_RARE = 0.35
"""One of k states is rare if it has less than this fraction of 1 / k of the rows."""
_MOST_STATES = 32
"""Beyond this many (joint) states, dense tables are too slow and too empty to be of use."""
_CONVINCING_P = 0.2
"""The noise-aware test has little power, so it takes more than a failure to reject to remove an edge."""
_EM_STEPS = 30
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class CellNoise:
    rate: float
    sizes: np.ndarray
    """The number of true states of each variable."""
    columns: np.ndarray
    """The columns of the counts, with every stray state and gap of variable j coded as `sizes[j]`."""
    weights: np.ndarray

    def without_strays(self) -> Counts:
        """A stray cell takes its variable's commonest state, which is likeliest to be the true one."""
        columns = [
            np.where(column == size, np.bincount(column, self.weights)[:size].argmax(), column)
            for column, size in zip(self.columns, self.sizes, strict=True)
        ]
        return Counts(np.transpose(columns), self.weights)

    def table(self, *variables: int) -> np.ndarray:
        """Counts, with an axis for each variable. The last two axes leave the stray cells out."""
        shape = self.sizes[list(variables)] + 1
        cells = np.ravel_multi_index(tuple(self.columns[list(variables)]), shape)
        return np.bincount(cells, self.weights, shape.prod()).reshape(shape)[..., :-1, :-1]


def find_cell_noise(counts: Counts) -> CellNoise | None:
    """None if some pair of variables is too closely tied for the table to have such noise throughout."""
    rate = _bound(counts, best_forest(counts), _rare(counts))
    return _recode(counts, stray_states(counts), _BELOW_BOUND * rate) if rate >= _LEAST_RATE else None


def rate_bound(counts: Counts) -> float:
    """The highest rate of noise that fits the table, with or without stray states. It is 0 below 1%."""
    forest, rare = best_forest(counts), _rare(counts)
    return _BELOW_BOUND * max(
        _bound(counts, forest, stray) for stray in (rare, list(map(np.zeros_like, rare)))
    )


def _bound(counts: Counts, forest: dict[int, int], stray: list[np.ndarray]) -> float:
    """Noise leaves no empty cell in the table of two variables, so the most closely tied pair bounds it."""
    common = _recode(counts, stray, 0.0)
    pairs = [pair for pair in forest.items() if common.sizes[list(pair)].max() <= _MOST_STATES]
    bound = _RATES[-1]
    for pair in pairs:
        if not (bound := min(bound, _largest_rate(common.table(*pair)))):
            break
    return bound


def _rare(counts: Counts) -> list[np.ndarray]:
    """For each variable, a mask of its rare states. Its two commonest are never rare."""
    masks = []
    for own in map(counts.marginal, range(len(counts.sizes))):
        masks.append((own * len(own) < _RARE * own.sum()) & (len(own) <= _MOST_STATES))
        masks[-1][np.argsort(-own, kind="stable")[:2]] = False
    return masks


def stray_states(counts: Counts) -> list[np.ndarray]:
    """The rare states that depend on no other variable. With few rows, a true state may look like one."""
    testable, rare = counts.testable(), _rare(counts)
    log_level = np.log(0.05 / max(len(testable) * sum(states.sum() for states in rare), 1))
    stray = [states.copy() for states in rare]
    for variable in testable:
        for state in np.flatnonzero(rare[variable]):
            log_p = calibrated_test(
                counts, counts.columns[variable] == state, testable[testable != variable], ()
            )
            stray[variable][state] = (log_p > log_level).all()
    return stray


def _recode(counts: Counts, stray: list[np.ndarray], rate: float) -> CellNoise:
    sizes = np.array([(~states).sum() for states in stray])
    columns = [
        np.append(np.where(states, size, np.cumsum(~states) - 1), size).astype(np.uint16)[column]
        for states, size, column in zip(stray, sizes, counts.columns, strict=True)
    ]
    return CellNoise(rate, sizes, np.array(columns), counts.weights)


def _largest_rate(counts: np.ndarray) -> float:
    """The largest rate of noise that can be undone without taking a count three deviations below zero."""
    left, right = map(_undoings, counts.shape)
    deviations = np.sqrt(left**2 @ (counts + 1) @ right**2)
    possible = (left @ counts @ right > -3 * deviations).all(axis=(1, 2))
    return float((_RATES * np.logical_and.accumulate(possible)).max())


@cache
def _undoings(size: int) -> np.ndarray:
    return np.linalg.inv(channel(size, _RATES[:, None, None]))


def channel(size: int, rate: float | np.ndarray) -> np.ndarray:
    """The chance of each shown state given each true state."""
    return np.where(np.eye(size, dtype=bool), 1 - rate, rate / max(size - 1, 1))


def drop_leaks(noise: CellNoise, scores: np.ndarray, max_conditioning: int) -> np.ndarray:
    """Remove, weakest first, each edge that the true states of one or two neighbours would explain."""
    scores, counts, n = scores.copy(), noise.without_strays(), len(scores)
    information = np.array([counts.g_squared(variable, range(n)).statistic for variable in range(n)])
    edges = [(x, y) for x, y in np.argwhere(np.triu(scores)) if noise.sizes[[x, y]].max() <= _MOST_STATES]
    for x, y in sorted(edges, key=lambda edge: information[edge]):
        if any(
            separation_p_value(noise, x, y, given) > _CONVINCING_P
            for given in _mediators(scores > 0, information, x, y, min(max_conditioning, 2))
            if noise.sizes[list(given)].prod() <= _MOST_STATES
        ):
            scores[x, y] = scores[y, x] = 0
    return scores


def _mediators(
    edges: np.ndarray, information: np.ndarray, x: int, y: int, largest: int
) -> Iterator[tuple[int, ...]]:
    """Sets of x's or of y's neighbours, each of which tells more about both than they do about each other."""
    if min(edges[x].sum(), edges[y].sum()) < 2:
        return  # A variable's only edge cannot be a detour around another.
    close = np.minimum(information[x], information[y]) > information[x, y]
    close[[x, y]] = False
    pools = [np.flatnonzero(close & edges[end]).tolist() for end in (x, y)]
    for size in range(1, largest + 1):
        yield from sorted({given for pool in pools for given in combinations(pool, size)})


def separation_p_value(noise: CellNoise, x: int, y: int, given: Sequence[int]) -> float:
    """The likelihood-ratio test of x and y being independent given the true states of `given`."""
    counts = noise.table(*given, x, y).reshape(-1, noise.sizes[x], noise.sizes[y])
    shown = (np.vstack([channel(size, noise.rate), np.ones(size)]) for size in noise.sizes[list(given)])
    shown_given_true = reduce(np.kron, shown)
    start = np.tensordot(shown_given_true.T, counts, 1) + 1e-3
    separate, null = _fit_true_counts(counts, shown_given_true, start, independent=True)
    _, free = _fit_true_counts(counts, shown_given_true, separate + 0.1 / separate.size, independent=False)
    strata = max((separate.sum(axis=(1, 2)) > 10).sum(), 1)
    return chdtrc((noise.sizes[x] - 1) * (noise.sizes[y] - 1) * strata, max(2 * (free - null), 0))


def _fit_true_counts(
    counts: np.ndarray, channel: np.ndarray, true: np.ndarray, *, independent: bool
) -> tuple[np.ndarray, float]:
    """EM for the counts by true stratum, x and y; also their log-likelihood, up to a constant."""
    shape, counts = true.shape, counts.reshape(len(counts), -1)
    for _ in range(_EM_STEPS):
        flat = true.reshape(len(true), -1)
        true = (flat * (channel.T @ (counts / (channel @ flat + _TINY)))).reshape(shape)
        if independent:
            by_x = true.sum(axis=2, keepdims=True)
            true = by_x * true.sum(axis=1, keepdims=True) / (by_x.sum(axis=1, keepdims=True) + _TINY)
    return true, (counts * np.log(channel @ true.reshape(len(true), -1) + _TINY)).sum()
