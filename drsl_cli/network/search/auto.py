"""Auto: a skeleton from noisy data, with no threshold to choose. docs/auto.md explains and measures it."""

from itertools import combinations

import numpy as np
from scipy.stats import false_discovery_control

from drsl_cli.monitor import Progress, no_progress
from drsl_cli.network.data import DiscreteData
from drsl_cli.network.hidden.completion import complete
from drsl_cli.network.learned import Learned
from drsl_cli.network.search.cell_noise import drop_leaks, find_cell_noise
from drsl_cli.network.search.constraints import Constraints
from drsl_cli.network.search.mmpc import MAX_POOL, neighbour_scores
from drsl_cli.network.search.orders import Ordered
from drsl_cli.network.search.scores.available import CountsWithGaps, codes_of, counts_of
from drsl_cli.network.search.scores.counting import Counts, resample, row_weights
from drsl_cli.network.search.scores.independence import Test, calibrated_test, resampled_test
from drsl_cli.network.search.scores.measured import Measured
from drsl_cli.network.search.screening import outlier_probabilities
from drsl_cli.network.search.settings import AutoSettings

_DEFAULTS = AutoSettings()
_NEXT_TO_NOTHING, _CLEARLY_MORE = 0.03, 1.15


def auto(
    data: DiscreteData,
    settings: AutoSettings = _DEFAULTS,
    *,
    weights: np.ndarray | None = None,
    constraints: Constraints | None = None,
    binned: np.ndarray | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Learned:
    """Screen out outlying rows, search the rest, and refine by structural EM if cells are blank or wrong.

    The `constraints` bind that EM's DAGs, and `binned` marks the variables that stand for numbers. The
    `seed` serves only the bootstrap.
    """
    weights = row_weights(data, weights)
    counts = counts_of(data.codes, weights)
    probability, scatter = np.zeros(len(weights)), settings.scatter is not False
    if settings.screen:
        probability = outlier_probabilities(counts, progress, scatter=scatter)[counts.places] * (weights > 0)
    outlying = probability > 0.5
    if outlying.any():
        weights = np.where(outlying, 0.0, weights)
        counts = counts_of(data.codes, weights)
    scores = _search(counts, calibrated_test, settings, progress)
    completed = complete(
        data,
        counts,
        scores > 0,
        cell_noise=settings.cell_noise,
        scatter=scatter,
        binned=binned,
        constraints=constraints,
        progress=progress,
    )
    scores = completed.scores if completed else scores
    rows = (completed.data, completed.weights) if completed else (data, weights)
    confidence = _confidence(counts, settings, seed, progress) if settings.bootstrap else None
    return Learned(scores > 0, scores, weights, False, rows, completed, confidence, probability)


def _search(counts: Counts, test: Test, settings: AutoSettings, progress: Progress) -> np.ndarray:
    noise = (
        find_cell_noise(counts) if settings.cell_noise and not isinstance(counts, CountsWithGaps) else None
    )
    if noise:
        counts = noise.without_strays()
    one_sided = neighbour_scores(counts, test, settings, progress)
    scores = np.maximum(one_sided, one_sided.T)
    for x, y in np.argwhere((one_sided > 0) & (one_sided.T == 0)):
        strongest = np.argsort(-one_sided[y], kind="stable")[:MAX_POOL]
        if _explained(counts, test, x, y, strongest[one_sided[y, strongest] > 0], settings):
            scores[x, y] = scores[y, x] = 0
    scores = _discoveries(scores, len(counts.testable()), settings.false_discovery_rate)
    return drop_leaks(noise, scores, settings.max_conditioning) if noise else scores


def _explained(
    counts: Counts, test: Test, x: int, y: int, neighbours: np.ndarray, settings: AutoSettings
) -> bool:
    """Whether to believe y's search, which dropped x, over x's, which kept y.

    A search cannot condition on its target's spouse, so it keeps some grandchildren. But a search also drops
    true neighbours when its test has no power left. The first case shows as a pair of y's neighbours that
    together, and only together, leave nothing of the dependence, and that tell more about x than y does.
    """

    def separates(*given: int) -> bool:
        return test(counts, x, [y], given)[0] >= np.log(settings.alpha)

    def information(other: int, *given: int) -> float:
        found = counts.g_squared(x, [other], given, null=True)
        return found.statistic[0] - found.null_mean[0]

    direct = information(y)
    return settings.max_conditioning >= 2 and any(
        separates(a, b)
        and information(y, a, b) < _NEXT_TO_NOTHING * direct
        and information(a) + information(b, a) > _CLEARLY_MORE * direct
        for a, b in combinations([other for other in neighbours if not separates(other)], 2)
    )


def _discoveries(scores: np.ndarray, variables: int, rate: float) -> np.ndarray:
    """Keep the edges that pass Benjamini-Hochberg over all pairs, so a wide table gains few by chance."""
    found, pairs = scores[np.triu(scores > 0)], variables * (variables - 1) / 2
    # The other pairs have a p-value of 1. Leaving them out would only change the factor of the adjustment.
    passed = found[false_discovery_control(10**-found) * pairs <= rate * len(found)]
    return np.where(scores >= passed.min(initial=np.inf), scores, 0.0)


def with_numbers(scores: np.ndarray, found: Ordered, measured: Measured, alpha: float) -> np.ndarray:
    """The scores of a skeleton that was found in bins, corrected by a DAG that was found in their numbers.

    It gains the DAG's edges, and loses those that the numbers of the later end's parents explain.
    """
    scores, places = scores.copy(), np.argsort(found.order)
    for late in found.order:
        for early in np.flatnonzero((found.dag[:, late] | (scores[late] > 0)) & (places < places[late])):
            given, other = np.setdiff1d(np.flatnonzero(found.dag[:, late]), early).tolist(), np.array([early])
            score = scores[early, late]
            if measured.sees(late, given, other)[0]:
                score = -measured.log_p_values(late, given, other)[0] / np.log(10)
                score *= score > -np.log10(alpha)
            scores[early, late] = scores[late, early] = max(score, -np.log10(alpha) * found.dag[early, late])
    return scores


def resampled_skeleton(counts: Counts, settings: AutoSettings) -> np.ndarray:
    """The edges in a bootstrap resample of the kept rows."""
    return _search(counts, resampled_test, settings, no_progress) > 0


def _confidence(counts: Counts, settings: AutoSettings, seed: int, progress: Progress) -> np.ndarray:
    rng = np.random.default_rng(seed)
    found = np.zeros((len(counts.sizes), len(counts.sizes)))
    for done in range(1, settings.bootstrap + 1):
        found += resampled_skeleton(counts_of(codes_of(counts), resample(counts.weights, rng)), settings)
        progress("Bootstrap", done, settings.bootstrap)
    return found / settings.bootstrap
