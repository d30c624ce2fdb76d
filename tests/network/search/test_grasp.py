import random

import numpy as np
import pytest
from causallearn.score.LocalScoreFunction import local_score_BIC
from causallearn.search.PermutationBased.GRaSP import grasp as causal_learns_grasp

from drsl_cli.datasets.loaders import ASIA
from drsl_cli.evaluation.skeleton.noise import contaminate
from drsl_cli.network.bif.reading import read_bif
from drsl_cli.network.search.grasp import GaussianBIC
from drsl_cli.network.search.scores.counting import Counts
from tests.network.regression.regressions import chain, table
from tests.network.search.calls import grasp


def assert_same_skeleton(data, seed):
    random.seed(seed)
    expected = causal_learns_grasp(data.codes.astype(float), verbose=False).graph != 0
    assert expected.any()
    np.testing.assert_array_equal(grasp(data, None, seed) > 0, expected)


@pytest.mark.parametrize("parents", [[], [2], [3, 0, 2]])
def test_the_score_is_causal_learns(parents):
    data = chain([3, 4, 2, 5], 300)
    expected = local_score_BIC(data.codes.astype(float), 1, parents, {"lambda_value": 2})
    assert GaussianBIC(Counts.of(data)).score(1, parents) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("seed", range(3))
def test_the_skeleton_is_causal_learns_on_asia(seed):
    """With noise: clean `either` is often the sum of its parents, and causal-learn scores rounding error."""
    rng = np.random.default_rng(seed)
    assert_same_skeleton(contaminate(read_bif(ASIA).sample(1000, rng), "huber", 0.1, "own", rng), seed)


def test_the_skeleton_is_causal_learns_on_alarm(real_data):
    assert_same_skeleton(
        read_bif(real_data / "networks/alarm.bif.gz").sample(1000, np.random.default_rng(0)), 0
    )


def test_it_is_silent_and_leaves_the_global_generator_alone(capsys):
    before = random.getstate()
    grasp(chain([2, 3, 2], 200), None, 0)
    assert random.getstate() == before
    assert capsys.readouterr() == ("", "")


def test_constant_and_duplicate_columns_do_no_harm():
    codes = chain([3, 3], 300).codes
    edges = grasp(table(np.c_[codes, codes[:, 1], np.zeros(300, int)]), None, 0) > 0
    assert edges[1, 2]
    assert edges[0].sum() == 1
    assert not edges[3].any()
