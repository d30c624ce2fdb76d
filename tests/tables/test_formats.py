"""The formats other than delimited text, and the limits on a table's size."""

import pickle
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from drsl_cli.datasets.loaders import data_digest
from drsl_cli.datasets.settings import FileDataset
from drsl_cli.errors import UserError
from drsl_cli.tables import limits
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.reading import read_table
from tests.tables.samples import answers, continuous, discrete, labels, measurements, states, with_cell

FRAME = measurements()
WRITERS = {
    "table.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "table.parquet": lambda frame, path: frame.to_parquet(path),
    "table.feather": lambda frame, path: frame.to_feather(path),
    "table.dta": lambda frame, path: frame.to_stata(path, write_index=False, version=118),
    "table.sav": lambda frame, path: pyreadstat.write_sav(frame, path),
    "table.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "table.npy": lambda frame, path: np.save(
        path,
        frame.to_records(
            index=False, column_dtypes=dict.fromkeys(frame.select_dtypes(exclude="number"), "U12")
        ),
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_table(tmp_path, name):
    frame = FRAME.assign(day=pd.date_range("2024-01-01", periods=len(FRAME)).astype(str))
    frame.loc[4, "income"] = np.nan
    WRITERS[name](frame, tmp_path / name)
    table = read_table(tmp_path / name, ReadOptions(), "numbers")
    assert table.schema.names == tuple(FRAME)
    assert table.origin.left_out_columns == {"day": "dates or times"}
    np.testing.assert_array_equal(table.values, FRAME.drop(index=4))

    WRITERS[name](answers(), tmp_path / name)
    assert labels(read_table(tmp_path / name, ReadOptions(), "labels")) == answers().to_dict("list")


def test_a_plain_array_has_numbered_columns(tmp_path):
    values = np.random.default_rng(0).normal(size=(5000, 2)).astype(np.float32)
    np.save(tmp_path / "table.npy", np.asfortranarray(values))
    table = read_table(tmp_path / "table.npy", ReadOptions(), "numbers")
    assert (table.schema.names, table.values.dtype) == (("column_1", "column_2"), np.float64)
    np.testing.assert_array_equal(table.values, values.astype(str).astype(float))


def test_parquet_types(tmp_path):
    frame = answers().astype("category").assign(flag=[True, False] * 30, code=pd.array([1, 7, None] * 20))
    frame.to_parquet(tmp_path / "table.parquet")
    data = read_table(tmp_path / "table.parquet", ReadOptions(), "labels")
    assert states(data)[-3:] == [("EU", "SA"), ("False", "True"), ("1", "7")]


class Trap:
    def __reduce__(self):
        return pytest.fail, ("the file was unpickled",)


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([Trap()]))
    for name in ("renamed.npy", "table.pkl"):
        (tmp_path / name).write_bytes(pickle.dumps(Trap()))
    for path in tmp_path.iterdir():
        with pytest.raises(UserError, match="Cannot read"):
            read_table(path, ReadOptions(), "numbers")


def test_an_array_that_is_no_table_is_refused(tmp_path):
    np.save(tmp_path / "cube.npy", np.zeros((20, 3, 3)))
    with pytest.raises(UserError, match=r"shape \(20, 3, 3\)"):
        read_table(tmp_path / "cube.npy", ReadOptions(), "numbers")


@pytest.mark.parametrize("name", WRITERS)
def test_a_missing_or_damaged_file_is_refused(tmp_path, name):
    path = tmp_path / name
    with pytest.raises(UserError, match="does not exist"):
        read_table(path, ReadOptions(), "numbers")
    WRITERS[name](FRAME, path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(UserError, match=f"(Cannot read|Line \\d+ of) {name}"):
        read_table(path, ReadOptions(), "numbers")


@pytest.mark.parametrize(
    ("name", "module"),
    [("table.xlsx", "openpyxl"), ("table.parquet", "pyarrow"), ("table.sav", "pyreadstat")],
)
def test_a_missing_extra_gives_the_install_hint(tmp_path, monkeypatch, name, module):
    WRITERS[name](FRAME, tmp_path / name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UserError, match=rf"needs {module}.*install '\.\[tables\]"):
        read_table(tmp_path / name, ReadOptions(), "numbers")


def test_a_workbook_with_a_cover_a_title_and_typed_numbers(tmp_path, notes):
    book = openpyxl.Workbook()
    book.active.append(["See the next sheets"])
    for title, frame in (("First", FRAME), ("Second", FRAME[:30])):
        sheet = book.create_sheet(title)
        for row in (["Survey"], [], [None, *frame]):
            sheet.append(row)
        for height, income, change in frame.to_numpy().tolist():
            sheet.append([None, height, str(income).replace(".", ","), change])
    path = tmp_path / "book.xlsx"
    book.save(path)
    np.testing.assert_array_equal(read_table(path, ReadOptions(), "numbers").values, FRAME)
    assert "sheet 'First'" in notes.text
    for sheet in ("second", "3"):
        np.testing.assert_array_equal(
            read_table(path, ReadOptions(sheet=sheet), "numbers").values, FRAME[:30]
        )
    with pytest.raises(UserError, match=r"no sheet 'Third'.*'Second'"):
        read_table(path, ReadOptions(sheet="Third"), "numbers")


def test_a_stray_word_in_a_workbook_is_named_by_its_row(tmp_path):
    with_cell(FRAME, 5, "income", "#DIV/0!").to_excel(tmp_path / "book.xlsx", index=False)
    with pytest.raises(UserError, match="'#DIV/0!' on line 7"):
        read_table(tmp_path / "book.xlsx", ReadOptions(), "numbers")


def test_air_quality_workbook(real_data, notes):
    table = read_table(real_data / "airquality" / "AirQualityUCI.xlsx", ReadOptions(), "numbers")
    assert "Read -200 as missing" in notes.text
    rounded = read_table(real_data / "airquality" / "AirQualityUCI.csv", ReadOptions(), "numbers")
    assert table.schema.names == rounded.schema.names
    np.testing.assert_allclose(table.values, rounded.values, atol=0.5 + 1e-9, rtol=0)


def test_too_many_rows_are_refused_before_they_are_parsed(tmp_path):
    ragged_line = "1,2,3\n"
    text = "a,b\n" + "1,2\n" * 300 + ragged_line + "1,2\n" * limits.MAX_ROWS
    with pytest.raises(UserError, match="limit of 10,000,000"):
        continuous(tmp_path, text)


@pytest.mark.parametrize(
    ("shape", "message"),
    [((limits.MAX_ROWS + 1, 1), "more rows"), ((10**6, 201), "more cells"), ((1, 2001), "2,001 columns")],
)
def test_a_large_array_is_refused_by_its_shape(tmp_path, shape, message):
    np.lib.format.open_memmap(tmp_path / "large.npy", "w+", np.int8, shape)
    with pytest.raises(UserError, match=message):
        read_table(tmp_path / "large.npy", ReadOptions(), "numbers")


def test_limits_on_columns(tmp_path):
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.normal(size=(30, limits.MAX_CONTINUOUS + 1)).round(2)).add_prefix("x")
    with pytest.raises(UserError, match="257 continuous columns"):
        continuous(tmp_path, wide)
    assert continuous(tmp_path, wide, exclude="x0").values.shape == (30, limits.MAX_CONTINUOUS)

    wide = pd.DataFrame(rng.integers(2, size=(30, limits.MAX_VARIABLES + 1))).add_prefix("x")
    with pytest.raises(UserError, match="1,001 columns"):
        discrete(tmp_path, wide)
    assert discrete(tmp_path, wide, exclude="x0").values.shape == (30, limits.MAX_VARIABLES)

    with pytest.raises(UserError, match="2,001 columns"):
        continuous(tmp_path, "1," * limits.MAX_COLUMNS + "1\n")


WIDE = FRAME.assign(other=FRAME.change[::-1].to_numpy())
MERGED = {
    "groups": (
        [["Site", "Heat", None, "Flow", None], [None, "min", "max", "min", "max"]],
        ["A1:A2", "B1:C1", "D1:E1"],
        ("Site", "Heat min", "Heat max", "Flow min", "Flow max"),
    ),
    "one group below a title": (
        [["Survey"], ["Site", "a", "b", "Change", None], [None, None, None, "early", "late"]],
        ["A1:E1", "A2:A3", "B2:B3", "C2:C3", "D2:E2"],
        ("Site", "a", "b", "early", "late"),
    ),
    "groups alone are merged": (
        [["Site", "Heat", None, "Flow", None], [None, 2023, 2024, 2023, 2024]],
        ["B1:C1", "D1:E1"],
        ("Site", "Heat 2023", "Heat 2024", "Flow 2023", "Flow 2024"),
    ),
    "three levels": (
        [["Site", "All"], [None, "Heat", None, "Flow"], [None, "low", "high", "low", "high"]],
        ["A1:A3", "B1:E1", "B2:C2", "D2:E2"],
        ("Site", "Heat low", "Heat high", "Flow low", "Flow high"),
    ),
    "one name over two columns": (
        [["Site", "a", "b", "Change"]],
        ["D1:E1"],
        ("Site", "a", "b", "Change 1", "Change 2"),
    ),
    "tall names": ([["Site", "w", "x", "y", "z"], []], [f"{c}1:{c}2" for c in "ABCDE"], ("Site", *"wxyz")),
    "units": ([["Site", "w", "x", "y", "z"], [None, "cm", "EUR", "%", "%"]], ["A1:A2"], ("Site", *"wxyz")),
}


@pytest.mark.parametrize("kind", MERGED)
@pytest.mark.parametrize("declared", [False, True])
def test_merged_cells_name_every_column_and_label_every_row(tmp_path, kind, declared):
    header, areas, names = MERGED[kind]
    book, first = openpyxl.Workbook(), len(header) + 1
    for row in (*header, *([None, *values] for values in WIDE.to_numpy().tolist())):
        book.active.append(row)
    book.active[f"A{first}"], book.active[f"A{first + 25}"] = "north", "south"
    for area in (*areas, f"A{first}:A{first + 24}", f"A{first + 25}:A{first + 39}"):
        book.active.merge_cells(area)
    book.save(tmp_path / "book.xlsx")
    table = read_table(tmp_path / "book.xlsx", ReadOptions(header=len(header) if declared else None), "mixed")
    assert table.schema.names == names
    np.testing.assert_array_equal(table.values, np.column_stack([[0] * 25 + [1] * 15, WIDE]))


def test_a_folder_of_parquet_parts_is_one_table(tmp_path):
    for part in range(20):
        FRAME[2 * part : 2 * part + 2].iloc[:, :: 1 - 2 * (part % 2)].to_parquet(
            tmp_path / f"part-{part}.parquet"
        )
    for litter in ("_SUCCESS", ".part-0.parquet.crc", "_metadata.parquet"):
        (tmp_path / litter).touch()
    np.testing.assert_array_equal(read_table(tmp_path, ReadOptions(), "numbers").values, FRAME)

    digest = data_digest(FileDataset(path=tmp_path))
    FRAME[:2].assign(more=1).to_parquet(tmp_path / "part-7.parquet")
    assert data_digest(FileDataset(path=tmp_path)) != digest
    with pytest.raises(UserError, match=r"part-7\.parquet .* differ in the column 'more'"):
        read_table(tmp_path, ReadOptions(), "numbers")


def test_a_partition_s_folders_are_a_column(tmp_path):
    frame = answers().sort_values("pain", kind="stable", ignore_index=True)
    with pytest.raises(UserError, match="no Parquet files"):
        read_table(tmp_path, ReadOptions(), "labels")
    frame.to_parquet(tmp_path, partition_cols=["pain"])
    assert labels(read_table(tmp_path, ReadOptions(), "labels")) == frame.to_dict("list")
