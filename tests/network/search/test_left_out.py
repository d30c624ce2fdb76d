import numpy as np
import pytest

from drsl_cli.network.data import GAP
from drsl_cli.network.search.scores.available import codes_of, counts_of
from drsl_cli.network.search.scores.left_out import forest_log_likelihood, junk_log_likelihood
from tests.network.samples import chain, damaged


def test_each_row_is_judged_by_a_refit_without_one_copy_of_it():
    rng = np.random.default_rng(0)
    counts = counts_of(damaged(chain(3).sample(80, rng), rng, gaps=0.2).codes, np.ones(80))
    rows, share = codes_of(counts), rng.random(len(counts.weights))
    forest = {1: 0, 2: 1}

    def chance(row, column, parent, weights, marginal_weights, imaginary):
        shown, alike = rows[:, column] != GAP, rows[:, column] == row[column]
        usual = (marginal_weights[alike].sum() + 0.5) / (marginal_weights[shown].sum() + 1.5)
        weights = weights if parent is None else weights * (rows[:, parent] == row[parent])
        return (weights[alike].sum() + imaginary * usual) / (weights[shown].sum() + imaginary)

    as_forest, as_junk = forest_log_likelihood(counts, forest, share), junk_log_likelihood(counts, share)
    for index, row in enumerate(rows):
        rest, shown = counts.weights - (np.arange(len(rows)) == index), np.flatnonzero(row != GAP)
        in_forest = [chance(row, j, forest.get(j), rest * share, rest * share, 2) for j in shown]
        in_junk = [chance(row, j, None, rest * share, rest, 20) for j in shown]
        assert as_forest[index] == pytest.approx(np.log(in_forest).sum())
        assert as_junk[index] == pytest.approx(np.log(in_junk).sum())


def test_a_wide_row_does_not_underflow():
    counts = counts_of(np.random.default_rng(0).integers(4, size=(200, 900)), np.ones(200))
    assert junk_log_likelihood(counts, np.ones(200)) == pytest.approx(-900 * np.log(4), rel=0.02)
