"""Calibrating p-values on rows that their scorers never saw, without those that prove to be outliers."""

from contextlib import suppress
from functools import partial

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.family import Distribution
from drsl_cli.models.calibration.histograms import Histograms
from drsl_cli.models.calibration.nulls import CellNull, RowNull, curve_of
from drsl_cli.models.calibration.p_values import CELLS_WEIGHT, RATE, Calibration, Folds, discoveries, examine
from drsl_cli.monitor import no_progress

_HIDDEN_SHARES, _MANY_GAPS = (0, 0.12, 0.4, 0.75), 0.05
_MASKED_ROWS, _MASKED_CELLS = 800, 40_000
_FIRST_SHARE, _ROUNDS = 0.9, 10
"""The first round leaves out the oddest tenth, so that many errors cannot pass for the tail together."""
_MOST_LEFT_OUT = 0.003
"""Many discoveries raise the threshold. Leaving out the rows above this p-value would cut the tail short."""
_LONE_RATE = 0.4 * RATE * CELLS_WEIGHT
"""In rows, for all the columns together. With it, one stray among a few common labels is just a discovery."""


def with_other_gaps(rows: np.ndarray, folds: Folds, model: Distribution, seed: int) -> tuple[np.ndarray, ...]:
    """Some of the rows' positions, and their gaps and surprises with more and more cells hidden. Rows with
    many gaps begin with those drawn from the `model`."""
    rng, passes = np.random.default_rng(seed), []
    chosen = np.arange(min(_MASKED_ROWS, _MASKED_CELLS // rows.shape[1] + 50, 4 * len(rows))) % len(rows)
    rows, folds = rows[chosen], folds._replace(places=folds.places[chosen])
    tables = [np.where(rng.random(rows.shape) < share, np.nan, rows) for share in _HIDDEN_SHARES]
    with suppress(UserError):  # A network refuses a row with too many linked gaps.
        if np.isnan(rows).mean() > _MANY_GAPS:
            tables.insert(0, model.draw(rows, seed))
    with suppress(UserError):
        for own in tables:
            passes.append(folds.ask(lambda scorer, part: scorer.surprise(part, seed), own))
    return chosen, np.isnan(tables[: len(passes)]), np.array(passes)


def calibrate(
    rows: np.ndarray, size: float, folds: Folds, model: Distribution, histograms: Histograms, seed: int
) -> Calibration:
    """`rows` have equal weights and a random order, and are worth `size` independent ones."""
    evidence = examine(rows, folds, histograms, seed, no_progress)
    chosen, gaps, surprises = with_other_gaps(evidence.rows, folds, model, seed)
    own_gaps, odds, total = np.isnan(evidence.rows), evidence.odds.copy(), histograms[0].counts.sum()
    for at, histogram in enumerate(histograms):
        # Beside a spike such as zero, every other value has high odds, which are then nothing to go by.
        if not histogram.is_label:
            odds[rows[:, at] == histogram.points[histogram.at_points.argmax()], at] = np.nan
    least = _LONE_RATE / len(histograms) / total
    natural = np.array([column.expected_novel() for column in histograms]).T / total

    usual = evidence.surprises <= np.quantile(evidence.surprises, _FIRST_SHARE, method="higher")
    cells, last, curve = (
        CellNull.of(odds, natural, least, _FIRST_SHARE),
        np.empty(0),
        partial(curve_of, size=size),
    )
    own = int(np.all(gaps == own_gaps[chosen], axis=(1, 2)).argmax())
    for _ in range(_ROUNDS):
        null = RowNull.of(gaps[:, usual[chosen]], surprises[:, usual[chosen]], curve, own)
        null.curves[own] = curve(null.adjusted(own_gaps, evidence.surprises)[usual])
        p = np.exp(Calibration(null, cells).log_p(evidence)[0])
        if np.array_equal(found := discoveries(p), last) or found.mean() > 0.5:
            break
        usual, last = ~found | (p > _MOST_LEFT_OUT), found
        rare = np.isfinite(evidence.novel[0, ~found]).sum(axis=0) / len(rows)
        cells = CellNull.of(odds[usual], natural + rare, least)
    return Calibration(null, cells, float(p.mean()), size)
