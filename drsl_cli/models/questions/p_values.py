"""P-values for surprises, by their rank among held-out rows that are given the same gaps.

A row with fewer cells has another scale of surprise. So the commonest patterns of gaps each get the held-out
rows with just that pattern. The rare ones share the work: the held-out rows get masks drawn from theirs, a
regression takes out what each mask adds, and a row is ranked among masks with about as many gaps.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from drsl_cli.models.reference import Reference
from drsl_cli.models.tails import Tail, tail_shares
from drsl_cli.tables.split import distinct_rows

Surprise = Callable[[np.ndarray], np.ndarray]

_MASKED_ROWS = (3000, 20_000)
"""For a short table, which must be answered at once, and for a long one."""
_MASKED_FOR_EACH = 10
_MASKED_CELLS = 500_000
"""The work that the common patterns may take, and as much again the rare ones."""
_STRATA = 5
_MOST_FEATURES = 500
_RIDGE, _SWEEPS = 10.0, 5
_BLOCK_ROWS = 8192
_LARGEST = 1e200


def p_values(
    rows: np.ndarray,
    surprises: np.ndarray,
    reference: Reference,
    surprise: Surprise,
    seed: int,
    tail: Tail = "bounded",
) -> np.ndarray:
    """For each row, the share of rows like the held-out ones that would be at least as surprising."""
    held, rank = reference.rows, partial(tail_shares, independent=reference.worth[0], tail=tail)
    gaps, result = np.isnan(rows), np.ones(len(rows))
    surprises = surprises.clip(max=_LARGEST)
    firsts, patterns = distinct_rows(np.packbits(gaps, axis=1))
    sizes = np.bincount(patterns) * ~gaps[firsts].all(axis=1)
    common = np.argsort(-sizes, kind="stable")[: min(_passes(held, len(rows)), np.count_nonzero(sizes))]
    if len(common):
        known = _masked_surprises(held, gaps[firsts[common]].repeat(len(held), axis=0), surprise)
        for pattern, own in zip(common, known.reshape(len(common), -1), strict=True):
            result[patterns == pattern] = rank(surprises[patterns == pattern], own, reference.weights)
    rare = (sizes[patterns] > 0) & ~np.isin(patterns, common)
    if rare.any():
        result[rare] = _shared(
            gaps[rare], surprises[rare], reference, surprise, rank, np.random.default_rng(seed)
        )
    return result


def _passes(held: np.ndarray, rows: int) -> int:
    most = int(np.clip(_MASKED_FOR_EACH * rows, *_MASKED_ROWS))
    return max(min(most // len(held), _MASKED_CELLS // held.size), 1)


def _masked_surprises(held: np.ndarray, masks: np.ndarray, surprise: Surprise) -> np.ndarray:
    """Of the held rows over and over, each time under the next mask."""
    repeated = np.tile(held, (len(masks) // len(held), 1))
    return surprise(np.where(masks, np.nan, repeated)).clip(max=_LARGEST)


def _shared(
    gaps: np.ndarray,
    surprises: np.ndarray,
    reference: Reference,
    surprise: Surprise,
    rank: Callable[..., np.ndarray],
    rng: np.random.Generator,
) -> np.ndarray:
    held, counts = reference.rows, gaps.sum(axis=1)
    strata = np.searchsorted(np.quantile(counts, np.arange(1, _STRATA) / _STRATA), counts)
    members = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
    each = len(held) * max(_passes(held, len(gaps)) // len(members), 1)
    masks = np.vstack([gaps[rng.choice(own, each)] for own in members])
    known = _masked_surprises(held, masks, surprise)

    expected = _regression(masks, known.reshape(-1, len(held)))
    known, surprises = known - expected(masks), surprises - expected(gaps)
    result = np.empty(len(gaps))
    for own, others in zip(members, known.reshape(len(members), -1), strict=True):
        result[own] = rank(surprises[own], others, np.resize(reference.weights, each))
    return result


def _regression(masks: np.ndarray, surprises: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """By ridge, on the gaps and, if they are few, their pairs: a cell tells less beside its twin."""
    varying = np.flatnonzero(masks.any(axis=0) & ~masks.all(axis=0))
    left, right = np.triu_indices(len(varying))
    if len(left) > _MOST_FEATURES:
        left = right = np.arange(len(varying))

    def features(gaps: np.ndarray) -> np.ndarray:
        return np.column_stack([gaps[:, varying[left]] & gaps[:, varying[right]], np.ones(len(gaps))])

    design = features(masks)
    inverse = np.linalg.inv(design.T @ design + _RIDGE * np.eye(design.shape[1]))
    coefficients = np.zeros(len(inverse))
    for _ in range(_SWEEPS):
        # What a held row adds under all its masks is no effect of a mask. Nor is the rare wild surprise.
        residuals = surprises - (design @ coefficients).reshape(surprises.shape)
        residuals = residuals.clip(max=np.quantile(residuals, 0.99))
        residuals -= residuals.mean(axis=0)
        coefficients += inverse @ (design.T @ residuals.ravel())
    return lambda gaps: np.concatenate(
        [
            features(gaps[start : start + _BLOCK_ROWS]) @ coefficients
            for start in range(0, len(gaps), _BLOCK_ROWS)
        ]
    )


def discoveries(p: np.ndarray, rate: float) -> int:
    """How many pass Benjamini and Hochberg's rule."""
    passing = np.flatnonzero(np.sort(p) <= rate * np.arange(1, len(p) + 1) / len(p))
    return int(passing.max(initial=-1)) + 1
