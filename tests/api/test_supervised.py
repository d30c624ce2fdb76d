"""fit(X, y), and then predict(X)."""

import shutil

import numpy as np
import pandas as pd
import pytest

from drsl_cli.api import Blend, UserError, load
from tests.api.estimators import NAMES, quick

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.integers(1, 6, (300, 2)), RNG.permutation(300), ["width", "depth"])
AREA = (100 + 10 * X.width + RNG.integers(2, size=300)).rename("area")


def estimator(name):
    if name == "blend":
        return Blend(max_components=4, iterations=4, random_state=0)
    return quick(name, **({"warm_up_epochs": 100, "peak_rates": 0.1} if name == "nngbn" else {}))


@pytest.mark.parametrize("name", [*NAMES, "blend"])
def test_y_is_predicted_also_after_loading_and_changes_nothing_else(name, tmp_path):
    model = estimator(name).fit(X, AREA)
    predicted = model.predict(X)
    assert np.sqrt(np.mean((predicted - AREA) ** 2)) < AREA.std() / 2
    assert model.predict(X, "area").prediction.equals(pd.Series(predicted, X.index))
    model.save(tmp_path)
    np.testing.assert_array_equal(load(tmp_path).predict(X), predicted)

    scores, depths = model.score_samples(X), model.predict(X, "depth")
    model.fit(X).save(tmp_path)
    np.testing.assert_array_equal(model.score_samples(X), scores)
    for plain in model, load(tmp_path):
        np.testing.assert_array_equal(plain.predict(X), depths.prediction)


@pytest.mark.parametrize("form", [list, np.array, pd.DataFrame, lambda y: pd.Series(y, name="width")])
def test_labels_are_predicted_in_any_form_that_y_takes(form):
    labels = np.where(X.width > 2, "wide", "narrow").tolist()
    for rows in X, X.to_numpy():
        assert quick("network").fit(rows, form(labels)).predict(rows).tolist() == labels


@pytest.mark.parametrize("y", [AREA.astype(str) + " acres or so", X, AREA[:10], 5])
def test_a_y_that_cannot_be_modelled_is_never_replaced_by_a_column(y):
    model = quick("mixmg").fit(X, y)
    assert np.isfinite(model.score(X, y))
    with pytest.raises(UserError, match=r"cannot predict the y.*target="):
        model.predict(X)


def test_a_model_that_was_copied_without_its_y_says_so(tmp_path):
    quick("network").fit(X, AREA).save(tmp_path)
    shutil.rmtree(tmp_path / "y")
    with pytest.raises(UserError, match="folder 'y' is missing"):
        load(tmp_path).predict(X)
