"""A format that stores types gives the table that its CSV would."""

import datetime
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from pyarrow import parquet

from drsl_cli.errors import UserError
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.matching import read_like
from drsl_cli.tables.precision import widened
from drsl_cli.tables.reading import read_table
from drsl_cli.tables.states import state_finder
from tests.tables.samples import labels, measurements, save, states

FRAME = measurements()
WRITERS = {
    "t.csv": lambda frame, path: frame.to_csv(path, index=False),
    "t.parquet": lambda frame, path: frame.to_parquet(path),
    "t.feather": lambda frame, path: frame.to_feather(path),
    "t.npy": lambda frame, path: np.save(path, frame.to_records(index=False)),
    "t.dta": lambda frame, path: frame.to_stata(path, write_index=False),
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


def read(path, wants="mixed", **options):
    return read_table(path, ReadOptions(**options), wants)


def with_arrow(tmp_path, column, **options):
    table = pa.Table.from_pandas(FRAME).append_column("extra", column)
    parquet.write_table(table, tmp_path / "t.parquet", **options)
    return tmp_path / "t.parquet"


def test_a_narrow_float_becomes_the_decimal_that_it_prints_as():
    rng = np.random.default_rng(0)
    any_bits = rng.integers(2**32, size=20_000, dtype=np.uint32).view(np.float32)
    any_bits = any_bits[~np.isnan(any_bits)]
    short = (rng.integers(-9999, 9999, 20_000) / 10.0 ** rng.integers(8, size=20_000)).astype(np.float32)
    edges = np.array([0, np.inf, np.nan, 1e-45, *10.0 ** np.arange(-14, 8)], np.float32)
    for values in (any_bits, short, edges, short[:1000].astype(np.float16)):
        np.testing.assert_array_equal(widened(values), [float(str(value)) for value in values])


@pytest.mark.parametrize("name", ["t.parquet", "t.feather", "t.npy", "t.dta"])
def test_a_marker_is_found_in_single_precision(tmp_path, name):
    frame = FRAME.assign(change=FRAME.change.mask(FRAME.index % 9 == 0, -7.7))
    WRITERS[name](frame.astype(np.float32), tmp_path / name)
    np.testing.assert_array_equal(read(tmp_path / name, missing="-7.7").values, frame.replace(-7.7, np.nan))


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.feather", "t.npy", "t.jsonl"])
@pytest.mark.parametrize("wants", ["mixed", "labels"])
def test_long_codes_keep_every_digit(tmp_path, name, wants):
    frame = measurements(200).assign(till=2**62 + np.arange(200) % 25)
    WRITERS[name](frame, tmp_path / name)
    table = read(tmp_path / name, wants)
    assert labels(table, ["till"])["till"] == list(map(str, frame.till))
    matched = read_like(tmp_path / name, ReadOptions(), table.schema)
    np.testing.assert_array_equal(matched.table.values[:, 3], table.values[:, 3])


@pytest.mark.parametrize("int96", [False, True])
def test_a_time_past_the_year_9999_is_one_more_date(tmp_path, int96):
    times = pa.array([*range(0, 39 * 10**11, 10**11), 4 * 10**17], pa.timestamp("us"))
    table = read(path := with_arrow(tmp_path, times, use_deprecated_int96_timestamps=int96))
    assert table.origin.left_out_columns == {"extra": "dates or times"}
    texts = read_like(path, ReadOptions(), table.schema).texts("extra")
    assert (texts[0], texts[-1][:10]) == ("1970-01-01 00:00:00", str(np.datetime64(4 * 10**17, "us"))[:10])


@pytest.mark.parametrize("encode", [lambda column: column, lambda column: column.dictionary_encode()])
def test_binary_strings_are_text(tmp_path, encode):
    column = encode(pa.array(["Zürich".encode(), b"Oslo", b"\xff\x00", None] * 10, pa.binary()))
    assert set(states(read(with_arrow(tmp_path, column)))[-1]) == {"Zürich", "Oslo", "ff00"}


@pytest.mark.parametrize("decimal", [None, ","])
def test_stored_numbers_need_no_decimal_mark(tmp_path, decimal):
    amounts = [Decimal(f"{value:.3f}") for value in FRAME.change[::-1] + 5]
    table = read(with_arrow(tmp_path, pa.array([None, *amounts[1:]])), decimal=decimal)
    np.testing.assert_array_equal(table.values[:, 3], [np.nan, *map(float, amounts[1:])])


def test_text_beside_stored_numbers_follows_the_decimal_mark(tmp_path):
    frame = FRAME.assign(income=[f"{value:,}".translate(str.maketrans(",.", ".,")) for value in FRAME.income])
    for name in ("t.parquet", "t.dta", "t.jsonl"):
        WRITERS[name](frame, tmp_path / name)
        for decimal in (",", None):
            np.testing.assert_array_equal(read(tmp_path / name, decimal=decimal).values, FRAME)


def test_the_labels_and_declared_gaps_of_spss(tmp_path):
    frame = FRAME.assign(vote=[1, 2, 2, 9] * 10, day=[datetime.date(2024, 1, 1 + n % 28) for n in range(40)])
    frame.loc[3, "income"] = 77
    pyreadstat.write_sav(
        frame,
        tmp_path / "t.sav",
        variable_value_labels={"vote": {1: "for", 2: "against", 9: "refused"}, "income": {77: "unknown"}},
        missing_ranges={"vote": [9], "income": [77]},
    )
    table = read(tmp_path / "t.sav")
    assert labels(table, ["vote"])["vote"] == ["for", "against", "against", ""] * 10
    np.testing.assert_array_equal(table.values[:, :3], frame[list(FRAME)].replace(77, np.nan))
    assert table.origin.left_out_columns == {"day": "dates or times"}


def test_json_lines_may_differ_in_their_keys_and_types(tmp_path):
    rows = [{**row, "member": place % 2 == 0} for place, row in enumerate(FRAME.to_dict("records"))]
    del rows[0]["change"]
    rows[1] = dict(reversed(rows[1].items())) | {"income": None, "height": str(rows[1]["height"])}
    table = read(save(tmp_path, "\ufeff" + "\r\n\r\n".join(map(json.dumps, rows)), "t.ndjson"))
    assert table.schema.names == ("height", "income", "member", "change")
    expected = pd.DataFrame(rows)[list(table.schema.names)].astype(float)
    np.testing.assert_array_equal(table.values, expected)
    with pytest.raises(UserError, match=r"Line 2 of t\.jsonl is not one JSON object"):
        read(save(tmp_path, '{"a": 1}\n{"a": \n', "t.jsonl"))


def test_a_saved_state_with_all_the_digits_of_single_precision_is_still_found():
    find = state_finder([str(float(np.float32(dose))) for dose in (0.1, 0.7)])
    assert [find(label) for label in ("0.7", "0.1", "0.10000000149011612", "0.2")] == [1, 0, 0, None]


def test_a_far_time_in_a_list_does_not_refuse_the_file(tmp_path):
    lists = pa.array([[4 * 10**17]] * len(FRAME), pa.list_(pa.timestamp("us")))
    np.testing.assert_array_equal(read(with_arrow(tmp_path, lists)).values[:, :3], FRAME)
