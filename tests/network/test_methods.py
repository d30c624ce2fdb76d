import subprocess
import sys

import numpy as np
import pytest

from drsl_cli.errors import UserError
from drsl_cli.evaluation.skeleton.settings import ExperimentSettings
from drsl_cli.network.search.scores.bic import bic
from drsl_cli.network.settings import METHODS, PUBLISHED_METHODS, MethodSettings, SkeletonRecipe
from drsl_cli.settings import parse
from tests.network.regression.regressions import chain, table
from tests.network.samples import learn

DATA = chain([3, 3, 3, 3], 2000)
TRUTH = np.eye(4, k=1, dtype=bool) | np.eye(4, k=-1, dtype=bool)
QUICK = MethodSettings(threshold=0.2, recipe=SkeletonRecipe(steps=100))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_recovers_a_chain(method):
    learned = learn(method.upper(), DATA, QUICK)
    np.testing.assert_array_equal(learned.graph | learned.graph.T, TRUTH)
    assert learned.directed == method.endswith(("HC", "Order"))
    assert learned.graph.sum() == (3 if learned.directed else 6)
    assert learned.scores[learned.graph].min() > learned.scores[~learned.graph].max()


@pytest.mark.parametrize("method", ["Wass", "KL", "Reg", "MMPC", "GRaSP", "HC"])
def test_integer_weights_act_as_repeated_rows(method):
    data, counts = DATA.take(slice(200)), np.random.default_rng(0).integers(4, size=200)
    settings = MethodSettings(recipe=SkeletonRecipe(steps=20, batch=50))
    repeated = learn(method, data.take(np.repeat(np.arange(200), counts)), settings)
    np.testing.assert_allclose(
        learn(method, data, settings, weights=counts).scores, repeated.scores, atol=1e-6
    )


@pytest.mark.parametrize("codes", [[[0, 0]], [[0], [1]], [[0, 0], [0, 1]], [[0, 1, 0], [1, 0, 0]]])
@pytest.mark.parametrize("method", ["Wass", "KL", "Reg", "GRaSP", "HC"])
def test_degenerate_tables_give_finite_scores_and_no_edge_at_a_constant(method, codes):
    learned = learn(method, table(codes), QUICK)
    assert np.isfinite(learned.scores).all()
    assert not learned.graph[np.ptp(codes, axis=0) == 0].any()


def test_hill_climbing_keeps_to_the_skeleton():
    assert not learn("Reg+HC", DATA, MethodSettings(threshold=5)).graph.any()


def test_an_arrows_score_is_what_bic_loses_without_it():
    learned = learn("HC", DATA)
    for parent, child in np.argwhere(learned.graph):
        without = learned.graph.copy()
        without[parent, child] = False
        assert learned.scores[parent, child] == pytest.approx(bic(DATA, learned.graph) - bic(DATA, without))


@pytest.mark.parametrize(
    ("given", "expected"),
    [(["kl", "AUTO + hc", "KL"], ("KL", "Auto+HC")), ("grasp", ("GRaSP",)), (["All"], METHODS)],
)
def test_method_names_are_read_in_any_letter_case(given, expected):
    assert parse(ExperimentSettings, {"methods": given}).methods == expected


def test_the_default_is_the_eleven_published_columns():
    assert ExperimentSettings().methods == PUBLISHED_METHODS
    assert len(PUBLISHED_METHODS) == 11


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"methods": ["PC"]}, "no skeleton method 'PC'"),
        ({"methods": []}, "at least one method"),
        ({"lambda": -1}, "lambda=-1"),
        ({"noise_level": 1.5}, "noise_level=1.5"),
        ({"recipe": {"starts": 0}}, "recipe.starts=0"),
    ],
)
def test_bad_settings_are_refused_by_name(values, message):
    with pytest.raises(UserError, match=message):
        parse(ExperimentSettings, values)


def test_the_settings_import_neither_torch_nor_numba():
    code = "import sys, drsl_cli.network.settings; sys.exit(bool({'torch', 'numba'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
