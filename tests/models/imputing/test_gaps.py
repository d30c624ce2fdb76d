"""Columns that were never recorded for a kind of row."""

import numpy as np
import pandas as pd
import pytest

from drsl_cli.api import BayesianNetwork, Blend, load
from drsl_cli.models.imputing.gaps import Region, from_nearest_rows, record_of_gaps, telling_states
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


def test_a_network_names_a_region_in_the_columns_own_numbers(caplog):
    frame = trees()
    model = BayesianNetwork(bins={"years": [20, 40]}, random_state=0).fit(frame)
    model.impute(frame)
    assert "'grade' where 'years' is below 22," in caplog.text
    model.impute(frame[:100])
    assert "'grade' where 'years' is at most 20," in caplog.text


def test_a_network_knows_the_order_of_a_few_numbers(caplog):
    frame = trees().assign(years=lambda own: own.years // 7.5 * 5)[["years", "grade"]]
    filled = BayesianNetwork(random_state=0).fit(frame).impute(frame)
    assert (filled.grade[frame.years < 15] == "A").all()
    assert "'grade' where 'years' is below 15." in caplog.text


def test_a_row_on_the_edge_loses_the_states_that_only_its_region_has():
    rng = np.random.default_rng(0)
    age, sex = rng.integers(3, size=1000), rng.integers(2, size=1000)
    rows = np.column_stack([age, age > 0, sex, np.where(age > 0, 0, np.nan)])
    region, asked = Region(3, 0, "below", 1.0), []

    def complete(given):
        asked.append(given)
        return np.nan_to_num(given)

    from_nearest_rows(complete, {region: telling_states(region, np.nan_to_num(rows))}, rows)
    np.testing.assert_array_equal(asked[1], [[1, np.nan, own, np.nan] for own in sex[age == 0]])
