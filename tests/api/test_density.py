import numpy as np
import pytest
from scipy.special import xlogy

from drsl_cli.api import MixMG, UserError, worst_case
from drsl_cli.api.parameters import recipe_values
from drsl_cli.commands.composing.config import compose_values
from drsl_cli.density.settings import MixMGRecipe
from drsl_cli.settings import parse
from tests.api.estimators import DENSITIES, quick
from tests.models.samples import measurements

each_density = pytest.mark.parametrize("name", DENSITIES)


def normal(rows, columns):
    return np.random.default_rng(0).normal(size=(rows, columns))


@each_density
def test_a_change_of_units_changes_the_scores_by_its_jacobian(name):
    rows, scale = measurements().to_numpy(), np.array([2.0**-30, 1, 2.0**40])
    scores = quick(name).fit(rows).score_samples(rows)
    rescaled = quick(name).fit(rows * scale).score_samples(rows * scale)
    np.testing.assert_allclose(rescaled, scores - np.log(scale).sum(), atol=1e-8)


@each_density
def test_the_adversary_leans_on_the_unlikely_rows(name):
    frame, counts = measurements(), np.r_[0, np.ones(299)]
    model = quick(name, guard=None, delta=0.3).fit(frame, sample_weight=counts)
    left_out, weights = model.adversary_weights_[0], model.adversary_weights_[1:]
    assert left_out == 0
    assert weights.mean() == pytest.approx(1)
    assert xlogy(weights, weights).mean() == pytest.approx(0.3, abs=1e-3)
    np.testing.assert_array_equal(np.argsort(-weights), np.argsort(model.score_samples(frame[1:])))


def test_a_larger_delta_gives_up_the_mean_for_the_worst_case():
    rows = np.random.default_rng(0).exponential(size=(1000, 2))
    plain, robust = (
        MixMG(1, delta=d, guard=None, random_state=0).fit(rows).score_samples(rows) for d in (0, 0.5)
    )
    assert robust.mean() < plain.mean()
    assert worst_case(robust).value > worst_case(plain).value + 0.5


@each_density
def test_the_guard_costs_little_and_protects_far_rows(name):
    frame = measurements()
    bare, guarded = (quick(name, guard=guard).fit(frame) for guard in (0, 0.05))
    assert (guarded.score_samples(frame) >= bare.score_samples(frame) + np.log(0.95) - 1e-9).all()
    far = frame.assign(pressure=3000.0, flow=-1.0)
    assert guarded.score(far) > bare.score(far) + 10


def test_a_recipe_is_the_command_lines_and_takes_changes():
    composed = compose_values(["recipe=paper", "recipe.em.covariance_floor=0.5"])["recipe"]
    changes = {"name": "paper", "em": {"covariance_floor": np.float64(0.5)}}
    assert parse(MixMGRecipe, recipe_values("mixmg", changes)) == parse(MixMGRecipe, composed)


@each_density
def test_the_papers_recipe_plays_each_response_as_it_is(name):
    paper, minimax = (
        quick(name, recipe=recipe, delta=0.5).fit(measurements()).history_ for recipe in ("paper", "minimax")
    )
    assert paper["kl"].max() == pytest.approx(0.5, abs=1e-3)
    assert minimax["kl"].max() < 0.49


DEGENERATE = {
    "constant": (np.c_[normal(60, 2), np.full(60, 7.0)], "Constant"),
    "duplicate": (normal(60, 2)[:, [0, 1, 0]], "collinear"),
    "collinear": (normal(60, 2) @ [[1, 0, 2], [0, 1, -3]], "collinear"),
    "wide": (normal(6, 12), "no more training rows than columns"),
    "few distinct rows": (normal(4, 2).repeat(30, axis=0), "no mixture gets more components"),
    "three rows": (normal(3, 2), "no more training rows than columns"),
    "ties": (normal(200, 3).clip(min=0), None),
    "large offset": (1e12 + 0.01 * normal(60, 3), None),
    "tiny": (1e-200 * normal(60, 3), None),
    "one far row": (np.r_[normal(60, 3), [[1e100, 0, 0]]], "1e+100 on row 60"),
}


@each_density
@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_rows_give_a_finite_model_with_a_note(name, case, caplog):
    rows, note = DEGENERATE[case]
    model = quick(name, n_components=5).fit(rows)
    gapped = np.where(np.eye(*rows.shape), np.nan, rows)[:8]
    for values in (
        model.score_samples(rows),
        model.impute(gapped),
        model.sample(9),
        model.adversary_weights_,
    ):
        assert np.isfinite(values).all()
    assert note in caplog.text if note else not caplog.records


@each_density
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.ones((50, 3)), "The 50 usable rows are all the same"),
        (np.tile([[0.5, 1], [1.5, 2]], (25, 1)), "50 usable rows are copies of only 2 different ones"),
        (np.c_[normal(50, 2), np.full(50, np.nan)], "0 samples to learn from, since 50 of the 50 rows"),
        (np.r_[normal(50, 2), [[0, np.inf]]], "infinity"),
        (np.r_[normal(50, 2), [[0, 1e300]]], r"X\[50, 1\] is too large"),
        (measurements().assign(site="north"), "'site' holds text"),
        (measurements().assign(day=np.datetime64("2020-01-01")), "'day' holds dates"),
        (normal(5, 257), "257 columns, and the limit is 256"),
    ],
)
def test_rows_that_have_no_density_are_refused(name, rows, message):
    with pytest.raises(ValueError, match=message):
        quick(name).fit(rows)


@pytest.mark.parametrize("factor", [1e-300, 1e300])
def test_only_the_ratios_of_a_mixtures_weights_matter(factor):
    frame, weights = measurements(), np.random.default_rng(0).random(300)
    first, second = (
        quick("mixmg").fit(frame, sample_weight=w).score(frame) for w in (weights, weights * factor)
    )
    assert first == pytest.approx(second, abs=1e-4)


def test_a_row_with_most_of_the_weight_is_never_held_out():
    rows, weights = np.r_[normal(9, 2), [[8, 8]]], np.r_[np.ones(9), 1000]
    for seed in range(15):
        model = MixMG(1, delta=0, rounds=1, mle_iterations=1, guard=None, random_state=seed)
        assert model.fit(rows, sample_weight=weights).impute([[np.nan, np.nan]]).min() > 7.5


@pytest.mark.parametrize(
    "parameters", [{"guard": 1}, {"delta": np.nan}, {"rounds": 0}, {"n_components": []}], ids=str
)
def test_a_bad_density_parameter_is_named(parameters):
    with pytest.raises(UserError, match=f"setting {next(iter(parameters))}="):
        MixMG(**parameters).fit(measurements())


@pytest.mark.cuda
def test_a_mixture_fitted_on_cuda_agrees_with_the_cpu():
    frame = measurements()
    cpu, cuda = (quick("mixmg", device=device).fit(frame) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(cuda.score_samples(frame), cpu.score_samples(frame), atol=1e-4)
