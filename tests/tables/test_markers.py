"""What marks a gap, for every model and in later files."""

import numpy as np
import pandas as pd
import pytest

from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.frames import MatchedFrame, from_frame
from drsl_cli.tables.markers import find_markers
from drsl_cli.tables.matching import read_like
from drsl_cli.tables.schema import Field, Schema
from tests.tables.samples import answers, discrete, labels, measurements, mixed, save, states, with_cell

RNG = np.random.default_rng(0)
SCALE = RNG.integers(1, 6, 200)


def markers_of(rest, *added):
    return find_markers({"x": np.array([*rest, *added], float)}).get("x", ())


@pytest.mark.parametrize(
    ("rest", "codes"),
    [
        (SCALE, (99,)),
        ([0] * 50, (-999,)),
        (SCALE, (98, 99)),
        (SCALE, (-9, -8)),
        (RNG.normal(170, 9, 200), (-1,)),
        (RNG.normal(0, 9, 200), (-999.9,)),
        (RNG.lognormal(10, 1, 200), (-99,)),
        (RNG.gamma(2, 100, 200), (-200,)),
        (np.geomspace(9_000, 400_000, 200), (999_999,)),
    ],
)
def test_a_customary_code_that_stands_apart_is_a_marker(rest, codes):
    assert markers_of(rest, *codes * 4) == codes


@pytest.mark.parametrize(
    ("rest", "added"),
    [
        (RNG.normal(170, 9, 200), [0] * 50),
        (RNG.random(200) < 0.05, [-1] * 9),
        (RNG.integers(0, 6, 200), [-1] * 9),
        (RNG.integers(40, 96, 200), [99] * 9),
        ([10, 25, 40] * 50, [99] * 9),
        (RNG.integers(5, 25, 200) + 0.99, [99.99] * 9),
        (RNG.normal(5, 10, 200), [-100] * 9),
        (RNG.normal(10, 1, 200), [99]),
        (RNG.normal(100, 9, 200), [-50] * 9),
        ([1] * 50, [-1] * 50),
        ([0] * 900 + [*range(100, 9000, 100), 41_000], [99_999] * 9),
    ],
)
def test_true_values_stay(rest, added):
    assert markers_of(rest, *added) == ()


def test_a_marker_holds_in_later_files_where_it_cannot_be_a_value(tmp_path):
    frame = with_cell(measurements().assign(debt=np.linspace(-900, 900, 40) + 0.5), [1, 2, 3], "height", -200)
    schema = mixed(tmp_path, frame).schema
    path = save(tmp_path, "height,income,change,debt\n-200,-200,0.5,-200\n")
    values = read_like(path, ReadOptions(), schema).table.values
    np.testing.assert_array_equal(values, [[np.nan, np.nan, 0.5, -200]])
    assert read_like(path, ReadOptions(keep_markers=True), schema).table.values[0, 0] == -200


def test_a_marker_that_the_fit_did_not_see_stays_a_number_and_is_pointed_out(tmp_path, notes):
    path = save(tmp_path, with_cell(measurements(), 0, "height", -999))
    schema = Schema((Field("height", seen=(150, 190)),))
    assert read_like(path, ReadOptions(), schema).table.values[0, 0] == -999
    assert "set dataset.missing=-999" in notes.text


def test_a_network_has_the_gaps_that_a_blend_has(tmp_path):
    frame = answers().assign(score=SCALE[:60]).astype(object)
    frame = with_cell(frame.mask(RNG.random(frame.shape) < 0.2, "NA"), [1, 2, 3], "score", -9)
    expected = frame.isin(["NA", -9])
    for table in (discrete(tmp_path, frame), mixed(tmp_path, frame)):
        np.testing.assert_array_equal(np.isnan(table.values), expected)
    kept = discrete(tmp_path, frame, kinds={"region": "label"})
    assert states(kept)[1:3] == [("Mild", "None", "Very bad"), ("EU", "NA", "SA")]
    again = read_like(save(tmp_path, frame), ReadOptions(), kept.schema).table
    assert pd.Series(labels(again)["region"]).equals(frame.region.astype(str))


def test_a_frame_keeps_its_numbers_but_a_model_s_markers_hold_in_it(tmp_path, notes):
    frame = with_cell(measurements(), 0, "height", -999).astype(float)
    assert from_frame(frame, {}).values[0, 0] == -999
    assert "X.replace(-999, np.nan)" in notes.text
    assert np.isnan(MatchedFrame(frame, mixed(tmp_path, frame).schema).values("error")[0, 0])
