"""Numbers, counts and labels together, and the columns that give groups and times."""

import shlex

import numpy as np
import pandas as pd
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

from drsl_cli.errors import UserError
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.frames import from_frame
from drsl_cli.tables.reading import read_table
from tests.tables.samples import answers, continuous, measurements, mixed, save, states, with_cell

ROWS = 60
RNG = np.random.default_rng(2)
FRAME = measurements(ROWS).assign(
    copy=lambda frame: frame.height,
    children=RNG.integers(3, size=ROWS),
    owner=RNG.random(ROWS) < 0.5,
    town=RNG.choice(["bath", "York", "None", "Ely"], ROWS),
    size=RNG.choice(["10", "9", "large", "XL"], ROWS),
    depot=RNG.choice(["007", "012", "100"], ROWS),
    rare=np.where(np.arange(ROWS) < 9, RNG.random(ROWS), np.nan),
)


def kinds(table):
    return {field.name: field.kind for field in table.schema.fields}


def test_a_file_gives_the_table_that_its_frame_gives(tmp_path):
    frame = FRAME.astype({"owner": "boolean"}).mask(RNG.random(FRAME.shape) < 0.2)
    table, expected = mixed(tmp_path, frame), from_frame(frame, {})
    assert table.schema.fields == expected.schema.fields
    assert list(kinds(table).values()) == ["number"] * 4 + ["count"] + ["label"] * 4 + ["number"]
    np.testing.assert_array_equal(table.values, expected.values)


@pytest.mark.parametrize("name", ["titanic.csv", "penguins.csv", "planets.csv", "taxis.csv.gz"])
def test_a_real_file_gives_the_table_that_pandas_gives(real_data, name):
    frame = pd.read_csv(real_data / "tables" / name)
    expected = from_frame(frame.drop(columns=["pickup", "dropoff"], errors="ignore"), {})
    table = read_table(real_data / "tables" / name, ReadOptions(), "mixed")
    assert table.schema.fields == expected.schema.fields
    np.testing.assert_allclose(table.values, expected.values, rtol=1e-14)


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (range(ROWS), "an identifier"),
        ([f"{row:04}" for row in range(ROWS)], "a different value in each row"),
        ([f"A/{row}" if row % 5 < 2 else row**3 for row in range(ROWS)], "a different value in each row"),
        (["2024-01-01", "2024-02-01"] * 30, "dates"),
        (["2024-01", "2024-02"] * 30, "dates"),
        ([f"came back on day {row}" if row % 5 < 2 else "fine" for row in range(ROWS)], "free text"),
        (["x", "x", ""] * 20, "one value in 40 of 60 rows"),
        ([7, None, None] * 20, "one value in 20 of 60 rows"),
    ],
)
def test_a_column_is_left_out_with_its_reason(tmp_path, cells, reason):
    left_out = mixed(tmp_path, FRAME.assign(x=cells)).origin.left_out_columns
    assert list(left_out) == ["x"]
    assert left_out["x"].startswith(reason)


def test_a_constant_stays_unless_it_is_all_there_is(tmp_path):
    constants = pd.DataFrame({"errors": [0] * ROWS, "rate": 0.25, "plant": ["north", "north", ""] * 20})
    table = mixed(tmp_path, constants.assign(height=FRAME.height, batch_id=7))
    assert kinds(table) == {"errors": "count", "rate": "number", "plant": "label", "height": "number"}
    with pytest.raises(UserError, match="but the constant 'errors'"):
        mixed(tmp_path, constants)


def test_a_column_s_kind_can_be_set(tmp_path):
    chosen = {"CHILDREN": "label", "depot": "count", "id": "number", "1": "label"}
    table = mixed(tmp_path, FRAME.assign(id=range(ROWS)), kinds=chosen)
    assert [kinds(table)[name] for name in ("children", "depot", "id", "height")] == list(chosen.values())
    assert "children" in continuous(tmp_path, FRAME, kinds={"children": "count"}).schema.names


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kinds": {"height": "count"}}, "on line 2 .* is no count"),
        ({"kinds": {"town": "number"}}, "is not a number"),
        ({"kinds": {"weight": "number"}}, "no column 'weight'"),
        ({"bins": 3}, "a setting of model=skeleton"),
    ],
)
def test_a_setting_that_does_not_suit_the_file_is_refused(tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        mixed(tmp_path, FRAME, **options)


@pytest.mark.parametrize("name", ["region", "home region", "région (code)"])
def test_na_among_labels_is_a_gap_until_the_printed_setting_says_otherwise(tmp_path, notes, name):
    frame = FRAME.assign(**{name: ["EU", "NA", "SA"] * 20})
    assert states(mixed(tmp_path, frame))[-1] == ("EU", "SA")
    [typed] = shlex.split(notes.text.split("say so as in ")[1].splitlines()[0])
    chosen = OverridesParser.create().parse_override(typed).value()
    assert states(mixed(tmp_path, frame, kinds=chosen))[-1] == ("EU", "NA", "SA")


def test_a_dash_is_a_gap_among_labels_only_if_it_is_one_among_numbers(tmp_path):
    frame = FRAME.assign(sign=["+", "-", "0+"] * 20)
    assert "-" in states(mixed(tmp_path, frame))[-1]
    assert "-" not in states(mixed(tmp_path, with_cell(frame, 4, "height", "-")))[-1]


def test_a_word_among_measurements_is_refused_and_an_infinity_is_a_gap(tmp_path):
    with pytest.raises(UserError, match="'tall' on line 6"):
        mixed(tmp_path, with_cell(FRAME, 4, "height", "tall"))
    assert np.isnan(mixed(tmp_path, with_cell(FRAME, 4, "height", "inf")).values[4, 0])


def test_sections_that_are_read_as_one_number_are_pointed_out(tmp_path, notes):
    mixed(tmp_path, FRAME.assign(section=["1.1", "1.10", "1.2"] * 20))
    assert "'1.1', '1.10' are read as one number" in notes.text


def test_a_density_says_how_much_a_blend_would_keep(tmp_path, notes):
    continuous(tmp_path, measurements().assign(person=[f"p{row}" for row in range(40)]))
    assert "model=blend" not in notes.text
    continuous(tmp_path, with_cell(FRAME, [3, 4], "income", ""))
    assert "leaves out 6 of 10 columns" in notes.text
    assert "2 of 60 rows for their gaps. To use them, set model=blend" in notes.text


def with_roles(folder, frame, wants="numbers", group=None, time=None, **options):
    return read_table(save(folder, frame), ReadOptions(**options), wants, group=group, time=time)


@pytest.mark.parametrize("wants", ["numbers", "labels", "mixed"])
def test_groups_and_times_follow_the_kept_rows_and_are_not_modelled(tmp_path, wants):
    frame = measurements(ROWS).assign(site=answers().pain, day=RNG.permutation(ROWS) / 2)
    table = with_roles(tmp_path, with_cell(frame, 5, "income", ""), wants, group="Site", time="day")
    kept = frame.iloc[table.origin.rows - 1]
    assert table.schema.names == ("height", "income", "change")
    assert len(kept) == ROWS - (wants == "numbers")
    np.testing.assert_array_equal(table.groups, pd.factorize(kept.site, sort=True)[0])
    np.testing.assert_array_equal(table.times, kept.day)


MOMENTS = pd.Series(pd.date_range("2023-12-02 00:30", periods=ROWS, freq="31h")[RNG.permutation(ROWS)])


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H.%M",
        "%d/%m/%y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d-%b-%Y %H:%M",
        "%a %d/%m/%Y %H:%M",
        "%B %d, %Y %H:%M",
    ],
)
def test_dates_as_people_spell_them(tmp_path, form):
    table = with_roles(tmp_path, measurements(ROWS).assign(when=MOMENTS.dt.strftime(form)), time="when")
    np.testing.assert_array_equal(table.times, (MOMENTS - pd.Timestamp(0)).dt.total_seconds())


def test_a_day_that_may_be_the_month_is_not_guessed(tmp_path):
    frame = measurements().assign(when=["01/02/2024", "02/01/2024"] * 20)
    with pytest.raises(UserError, match=r"'01/02/2024' on line 2 .* dataset\.day_first"):
        with_roles(tmp_path, frame, time="when")
    for day_first in (True, False):
        times = with_roles(tmp_path, frame, time="when", day_first=day_first).times
        assert (times[0] > times[1]) == day_first


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("01/13/2024", "its day first"),
        ("soon", "neither a number nor a date"),
        ("31/02/2024 10:00", "neither"),
    ],
)
def test_a_cell_that_is_no_such_date_is_refused(tmp_path, cell, message):
    with pytest.raises(UserError, match=message):
        with_roles(
            tmp_path, with_cell(measurements().assign(when="13/01/2024"), 3, "when", cell), time="when"
        )


def test_serial_numbers_go_and_codes_are_labels_but_measurements_stay(tmp_path):
    rng = np.random.default_rng(0)
    long = {name: rng.integers(10**5, 10**6, ROWS) for name in ("Order No.", "phone", "Reynolds number")}
    frame = FRAME.assign(**long, NO=rng.integers(5, 900, ROWS), zip=rng.choice([10001, 60614, 94110], ROWS))
    table = mixed(tmp_path, frame.assign(PID=rng.integers(10**8, 10**9, ROWS), paid=long["phone"]))
    assert table.origin.left_out_columns == dict.fromkeys(["Order No.", "phone", "PID"], "an identifier")
    assert [kinds(table)[name] for name in ("zip", "NO", "paid")] == ["label", "count", "count"]


def test_measurements_among_a_commoner_word_do_not_become_labels(tmp_path):
    frame = FRAME.assign(lead=np.where(np.arange(ROWS) < 35, "<LOD", FRAME.change.abs().astype(str)))
    with pytest.raises(UserError, match=r"'<LOD' on line 2 .* Write the detection limit"):
        mixed(tmp_path, frame)
    assert kinds(mixed(tmp_path, frame, missing="<LOD"))["lead"] == "number"
