"""Numbers cut into bins."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drsl_cli.errors import UserError
from drsl_cli.settings import parse
from drsl_cli.tables.bins import auto_count, binned
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.frames import from_frame
from drsl_cli.tables.table import Table
from tests.tables.samples import discrete, states

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "pay": RNG.lognormal(size=1200),
        "age": RNG.integers(18, 48, 1200),
        "rating": RNG.integers(1, 6, 1200),
        "depot": [f"{code:03}" for code in RNG.integers(30, size=1200)],
    }
)


def sizes(table):
    return [len(own) for own in states(table)]


@pytest.mark.parametrize("count", [2, 3, 4, 8])
def test_a_count_gives_the_quantile_bins(tmp_path, count):
    table = discrete(tmp_path, FRAME, bins=count)
    assert sizes(table) == [count, count, 5, 30]
    np.testing.assert_array_equal(table.values[:, 0], pd.qcut(FRAME.pay, count, labels=False))


def test_the_default_is_auto_and_spares_codes(tmp_path):
    frame = FRAME.assign(zip=FRAME.age + 10_000)
    assert sizes(discrete(tmp_path, frame)) == [3, 3, 5, 30, 30]
    assert discrete(tmp_path, frame).schema == discrete(tmp_path, frame, bins="auto").schema


def test_more_rows_get_more_bins():
    assert [auto_count(rows) for rows in (20, 90, 3839, 3840, 150_000)] == [2, 3, 3, 4, 10]


def test_rules_by_column(tmp_path):
    table = discrete(tmp_path, FRAME, bins={"AGE": [20, 40.5], "3": 2})
    assert states(table)[1] == ("<=20", "(20,40.5]", ">40.5")
    assert sizes(table) == [3, 3, 2, 30]
    np.testing.assert_array_equal(table.values[:, 1], pd.cut(FRAME.age, [0, 20, 40.5, 99], labels=False))


@pytest.mark.parametrize("kinds", [{}, dict.fromkeys(["age", "rating"], "label")])
def test_a_frame_is_cut_as_its_file_is(tmp_path, kinds):
    table, expected = binned(from_frame(FRAME, kinds), "auto"), discrete(tmp_path, FRAME, bins="auto")
    assert table.schema.fields == expected.schema.fields
    np.testing.assert_array_equal(table.values, expected.values)


def test_a_wild_number_is_named_but_a_long_tail_is_not(tmp_path, notes):
    discrete(tmp_path, FRAME)
    assert "far from" not in notes.text
    discrete(tmp_path, FRAME.assign(pay=FRAME.pay.mask(FRAME.index == 7, 4500.5)))
    assert "4500.5 in line 9 of column 'pay' is far from the rest." in notes.text


def test_a_common_value_costs_one_bin():
    rain = np.concatenate([np.zeros(800), RNG.exponential(size=200)])
    codes = binned(Table.of_numbers(rain[:, None], ["rain"]), 3).values[:, 0]
    assert np.bincount(codes.astype(int)).tolist() == [800, 100, 100]


@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(1, 4)), min_size=2, max_size=40), st.integers(2, 6))
def test_each_bin_holds_its_typical_number_and_weights_are_copies(rows, count):
    numbers, weights = np.array([*rows, (10, 1)]).T
    table = Table.of_numbers(numbers[:, None] / 2, ["x"])
    [field] = binned(replace(table, weights=weights), {"x": count}).schema.fields
    assert binned(table.take(np.repeat(range(len(table)), weights)), {"x": count}).schema.fields == (field,)
    assert np.searchsorted(field.cuts, field.typical).tolist() == list(range(len(field.states)))
    distinct, places = np.unique(numbers / 2, return_inverse=True)
    assert not {*field.typical, *field.cuts} & set(distinct[np.bincount(places, weights) < 3])


@pytest.mark.parametrize("scale", [1e-9, 1, 1e12])
def test_a_typical_number_is_near_its_bins_median(scale):
    pay = scale * FRAME.pay
    table = binned(from_frame(pay.to_frame(), {}), 4)
    assert table.schema.fields[0].typical == pytest.approx(
        list(pay.groupby(table.values[:, 0]).median()), rel=0.03
    )


def test_whole_numbers_get_whole_typical_numbers():
    prices = np.random.default_rng(0).integers(50_000, 900_000, (300, 1)).astype(float)
    assert not np.any(np.array(binned(Table.of_numbers(prices, ["price"]), 3).schema.fields[0].typical) % 1)


def test_few_numbers_are_states_unless_one_is_a_single_rows_own():
    frame = pd.DataFrame({"fee": [0, 50, 120] * 33 + [8731.25], "children": [0, 1, 2] * 33 + [11]})
    fee, children = binned(from_frame(frame, {}), None).schema.fields
    assert fee.states == ("<=0", "(0,50]", "(50,120]", ">120")
    assert fee.typical == (0, 50, 120, 8700)
    assert children.states == ("0", "1", "2", "11")


def test_a_cut_that_leaves_a_bin_empty_is_dropped(tmp_path, notes):
    assert states(discrete(tmp_path, FRAME, bins={"age": [5, 30, 30.5, 65]}))[1] == ("<=30", ">30")
    assert "not cut at 5, 30.5, 65" in notes.text


@pytest.mark.parametrize(
    "bins", [1, 101, True, 2.5, "many", [], [3, 2], ["a"], {"age": [99]}, {"x": 3}, {9: 3}]
)
def test_bad_bins_are_refused_by_both_fronts(tmp_path, bins):
    with pytest.raises(UserError):
        discrete(tmp_path, FRAME, bins=parse(ReadOptions, {"bins": bins}).bins)
    with pytest.raises(UserError):
        binned(from_frame(FRAME, {}), bins)
