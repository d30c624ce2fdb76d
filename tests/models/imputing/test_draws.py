"""Multiple imputation, against the complete table and the posterior of a normal regression."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from drsl_cli.api import BayesianNetwork, Blend, load
from drsl_cli.commands.main import main
from drsl_cli.models.folder import load_model
from drsl_cli.models.questions.imputation import completions
from tests.api.test_manual import blocks
from tests.models.samples import fixture, measurements


def visits(count, seed):
    """Each column but `age` rises with it, and is the likelier to be missing the higher it is."""
    rng = np.random.default_rng(seed)
    age, *noise = rng.standard_normal((5, count))
    latent = 0.75 * age + 0.66 * np.array(noise)
    frame = pd.DataFrame(
        {
            "age": (50 + 10 * age).round(1),
            "rating": np.rint(3 + latent[0]).clip(1, 5),
            "decimal": latent[1].round(3),
            "cost": np.where(latent[2] > 0, np.exp(3 + latent[2] / 2), 0).round(2),
            "label": np.where(latent[3] > 0.3, "yes", "no"),
        }
    )
    return frame, rng.random(count) < expit(1.5 * age - 0.5)


@cache
def fitted(column):
    frame, hidden = visits(1500, 0)
    return Blend(max_components=8, random_state=0).fit(gappy(frame, column, hidden))


def gappy(frame, column, hidden):
    return frame[["age", column]].assign(**{column: frame[column].mask(hidden)})


def numbers(cells):
    return cells if pd.api.types.is_numeric_dtype(cells) else (cells == "yes").astype(float)


@pytest.mark.parametrize("column", ["rating", "decimal", "cost", "label"])
@pytest.mark.parametrize("seed", [0, 1], ids=["fitted rows", "other rows"])
def test_draws_from_a_saved_model_undo_the_bias_of_the_gaps(column, seed, tmp_path):
    frame, hidden = visits(1500, seed)
    fitted(column).save(tmp_path)
    stacked = load(tmp_path).impute(gappy(frame, column, hidden), draws=10)
    truth, drawn = numbers(frame[column]), numbers(stacked[column])
    assert truth[~hidden].mean() < truth.mean() - 0.2 * truth.std()
    assert drawn.mean() == pytest.approx(truth.mean(), abs=0.07 * truth.std())
    assert drawn.corr(stacked.age) == pytest.approx(truth.corr(frame.age), abs=0.05)
    assert (drawn == truth.min()).mean() == pytest.approx((truth == truth.min()).mean(), abs=0.03)


def test_imputations_differ_by_as_much_as_the_doubt_about_the_regression():
    frame, hidden = visits(1500, 0)
    stacked = fitted("decimal").impute(gappy(frame, "decimal", hidden), draws=60)
    design = np.column_stack([np.ones(1500), frame.age])
    total = design[hidden].sum(axis=0)
    doubt = total @ np.linalg.solve(design[~hidden].T @ design[~hidden], total)
    plain, proper = 0.66 * np.sqrt([hidden.sum(), hidden.sum() + doubt]) / 1500
    assert proper > 1.6 * plain
    assert 0.8 * proper < stacked.groupby("draw").decimal.mean().std() < 1.5 * proper


def test_a_column_that_is_all_gaps_still_has_the_doubt_of_the_fit():
    frame = visits(6000, 1)[0]
    stacked = fitted("decimal").impute(gappy(frame, "decimal", np.ones(6000, bool)), draws=20)
    noise, doubt = 0.66 / np.sqrt([6000, 900])
    assert 2 * noise < stacked.groupby("draw").decimal.mean().std() < 3 * doubt


@pytest.mark.parametrize("kind", ["mixmg", "mixmg+guard", "nngbn", "blend"])
def test_a_model_of_format_2_is_corrected_by_a_file_that_differs_from_its_own(kind):
    model, frame = load_model(fixture(kind, 2)), measurements(500, seed=5)
    rows = frame.assign(heat=frame.heat + 0.8, side=np.where(frame.pressure > 1000, 0.0, 1.0))
    rows = rows[list(model.schema.names)].to_numpy(copy=True)
    hidden = np.random.default_rng(0).random(500) < np.where(frame.pressure > 1000, 0.3, 0.1)
    truth, rows[hidden, 2] = rows[hidden, 2], np.nan
    assert model.distribution.impute(rows)[hidden, 2].mean() < truth.mean() - 0.5
    assert completions(model, rows, 10)[:, hidden, 2].mean() == pytest.approx(truth.mean(), abs=0.35)


def test_a_network_is_corrected_too():
    model, rng = load_model(fixture("network", 2)), np.random.default_rng(0)
    rows = model.sample(1500)
    rows[:, 3] = truth = rng.random(1500) < np.where(rows[:, 1] == 0, 0.8, 0.2)  # The model has a fair coin.
    rows[rng.random(1500) < np.where(rows[:, 1] == 0, 0.6, 0.1), 3] = np.nan
    assert completions(model, rows, 10)[..., 3].mean() == pytest.approx(truth.mean(), abs=0.03)


@pytest.mark.parametrize("column", ["rating", "decimal", "cost"])
def test_a_network_draws_numbers_within_its_bins(column):
    frame, hidden = visits(1500, 0)
    table = gappy(frame, column, hidden)
    stacked = BayesianNetwork(random_state=0).fit(table).impute(table, draws=10)
    truth, drawn = frame[column], stacked[column]
    assert drawn.mean() == pytest.approx(truth.mean(), abs=0.07 * truth.std())
    assert drawn.std() == pytest.approx(truth.std(), rel=0.1)
    assert drawn.corr(stacked.age) == pytest.approx(truth.corr(frame.age), abs=0.05)
    assert (drawn.to_numpy().reshape(10, -1) == truth.to_numpy())[:, ~hidden].all()


def test_the_command_draws_a_networks_numbers_as_the_estimator_does(tmp_path):
    frame, hidden = visits(300, 0)
    table = frame.assign(decimal=frame.decimal.mask(hidden), label=frame.label.mask(hidden))
    table.to_csv(file := tmp_path / "visits.csv", index=False)
    (network := BayesianNetwork(random_state=0).fit(table)).save(tmp_path / "m")
    out = tmp_path / "out.csv"
    assert main(["impute", str(tmp_path / "m"), str(file), "seed=3", "--draws=2", f"--out={out}"]) == 0
    expected = network.impute(table, draws=2, random_state=3)
    np.testing.assert_allclose(pd.read_csv(out).decimal, expected.decimal)
    assert list(pd.read_csv(out).label) == list(expected.label)


@pytest.mark.parametrize("cells", [[np.nan] * 3, [1e9, np.nan, np.nan], ["top", np.nan, 0.1]])
def test_a_bin_with_no_usable_number_in_the_file_gives_its_typical_one(cells):
    network = BayesianNetwork(bins={"decimal": [0]}, random_state=0).fit(
        visits(300, 0)[0][["age", "decimal"]]
    )
    table = pd.DataFrame({"age": 50, "decimal": [">0" if cell == "top" else cell for cell in cells]})
    drawn = network.impute(table, draws=10).loc[1, "decimal"].astype(float)
    assert drawn.between(-1, 1).all()


def test_the_doubt_does_not_break_labels_that_fix_each_other():
    rng = np.random.default_rng(0)
    town = rng.integers(20, size=600)
    frame = pd.DataFrame({"town": [f"t{own}" for own in town], "code": [f"c{own}" for own in town]})
    frame["size"] = rng.normal(size=600)
    table = frame.assign(code=frame.code.mask(hidden := rng.random(600) < 0.2))
    stacked = Blend(max_components=4, random_state=0).fit(table).impute(table, draws=10)
    assert (stacked.code.to_numpy().reshape(10, -1) == frame.code.to_numpy())[:, hidden].mean() > 0.96


@pytest.mark.parametrize(
    "rows", [[[50, np.nan]], [[np.nan, np.nan]] * 2, [[50, 3], [50, np.nan], [1e12, 3]], [[50, 3]]]
)
def test_tiny_files_are_drawn_and_the_seed_decides(rows):
    table = pd.DataFrame(rows, columns=["age", "rating"], dtype=float)
    first, again = (fitted("rating").impute(table, draws=3, random_state=1) for _ in range(2))
    pd.testing.assert_frame_equal(first, again)
    assert first.age.notna().all()
    assert first.rating.isin([1, 2, 3, 4, 5]).all()


def test_the_cause_of_the_gaps_may_have_gaps_of_its_own():
    frame, rng = visits(4000, 0)[0][["age", "decimal"]], np.random.default_rng(1)
    table = frame.assign(age=frame.age.mask(rng.random(4000) < 0.4))
    table["decimal"] = frame.decimal.mask(rng.random(4000) < expit(0.25 * (table.age.fillna(50) - 50)))
    stacked = Blend(max_components=2, random_state=0).fit(table).impute(table, draws=8)[["age", "decimal"]]
    np.testing.assert_allclose((stacked.mean() - frame.mean()) / frame.std(), 0, atol=0.05)
    np.testing.assert_allclose(stacked.std() / frame.std(), 1, atol=0.05)


def test_the_example_of_the_manual_holds():
    (example,), names = blocks("imputation.md", "python"), {}
    exec(example, names)
    assert names["low"] < names["pressure"].mean() < names["high"] < names["visits"].pressure.mean()
    assert [names["low"], names["high"]] == pytest.approx([128.5, 130.8], abs=0.4)
