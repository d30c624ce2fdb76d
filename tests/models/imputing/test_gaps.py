"""Columns that were never recorded for a kind of row."""

import numpy as np
import pandas as pd
import pytest

from drsl_cli.api import BayesianNetwork, Blend, load
from drsl_cli.models.imputing.gaps import record_of_gaps
from drsl_cli.tables.frames import from_frame


def trees(count=600):
    """Young trees are never graded or weighed. Most of the others have the last grade."""
    rng = np.random.default_rng(0)
    years = rng.uniform(0, 60, count)
    frame = pd.DataFrame(
        {
            "years": years,
            "girth": 5 + 2 * years + rng.normal(0, 5, count),
            "grade": pd.cut(years + rng.normal(0, 2, count), [-99, 33, 40, 99], labels=list("ABC")).astype(
                str
            ),
            "crop": (years - 33).clip(0) + rng.gamma(4, 0.5, count),
        }
    )
    return frame.assign(grade=frame.grade.where(years > 22.5), crop=frame.crop.where(years > 22.5))


def test_a_region_is_recorded_by_a_round_bound():
    frame = trees()
    record = record_of_gaps(from_frame(frame, {}))
    assert record["regions"] == [[2, 0, "below", 22.0], [3, 0, "below", 22.0]]
    np.testing.assert_allclose(record["shares"], frame.isna().mean(), atol=1e-4)


def test_regions_lie_at_either_end_or_in_states_and_scattered_gaps_make_none():
    rng = np.random.default_rng(0)
    x, site = rng.uniform(-50, 50, 1000), rng.choice(list("abcd"), 1000)
    gaps = {"ends": abs(x) > 30.5, "sites": site > "b", "scattered": rng.random(1000) < 0.6}
    frame = pd.DataFrame(
        {"x": x, "site": site} | {name: np.where(own, np.nan, x) for name, own in gaps.items()}
    )
    assert record_of_gaps(from_frame(frame, {}))["regions"] == [
        [2, 0, "below", -31.0],
        [2, 0, "above", 31.0],
        [3, 1, "at", 2.0],
        [3, 1, "at", 3.0],
    ]


@pytest.mark.parametrize("estimator", [Blend(), BayesianNetwork(bins=4)], ids=["blend", "network"])
def test_a_region_is_filled_from_the_nearest_rows_with_a_note(estimator, tmp_path, caplog):
    frame = trees()
    estimator.set_params(random_state=0).fit(frame).save(tmp_path)
    model, young = load(tmp_path), frame.years < 15
    filled = model.impute(frame)[young]
    assert frame.grade.mode().item() == "C"
    assert (filled.grade == "A").all()
    assert filled.crop.between(0, frame.crop.quantile(0.4)).all()
    assert "extrapolate from the nearest rows" in caplog.text
    assert "'grade' where 'years' is below" in caplog.text
    assert model.impute(frame, draws=5).query("years < 15").grade.mode().item() == "A"

    caplog.clear()
    model.impute(frame[frame.years > 30].assign(grade=None))
    assert "extrapolate" not in caplog.text
