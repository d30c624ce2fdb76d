from itertools import product

import numpy as np
import pytest

from drsl_cli.network.search.common_factors import fit_factors
from drsl_cli.network.search.scores.available import counts_of
from tests.network.samples import ratings


def test_the_probabilities_of_all_possible_rows_sum_to_one_and_beat_independence():
    rows = ratings(2000, 4, 1, np.random.default_rng(0))
    every = np.array(list(product(range(1, 7), repeat=4)))
    counts = counts_of(np.vstack([rows, every]), np.r_[np.ones(len(rows)), np.full(len(every), 1e-9)])
    logs = fit_factors(counts).log_likelihood
    assert np.exp(logs).sum() == pytest.approx(1)
    independent = sum(np.log(np.bincount(column)[column] / len(rows)).sum() for column in rows.T)
    assert counts.weights @ logs > independent + 0.2 * len(rows)


def test_independent_columns_have_no_common_factor():
    every = np.array(list(product(range(3), repeat=4)))
    assert fit_factors(counts_of(every, np.full(len(every), 10.0))) is None
