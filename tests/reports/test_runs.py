import csv
import io
import os

import pytest

from drsl_cli.errors import UserError
from drsl_cli.reports.runs import find_runs
from drsl_cli.results import FAILED, Cell
from tests.reports.runs import pair, write_run


@pytest.fixture
def results(tmp_path):
    cells = pair(-7.123456789012345, 0.25, note="=one, two")
    return write_run(tmp_path / "run", cells, epsilon=1e-5, delta=1.0, guard=None) / "results.csv"


def resaved(text, separator, decimal):
    """As a spreadsheet writes it: fewer digits, its own spelling of values, and a title."""

    def cell(value):
        try:
            return f"{float(value):.9G}".replace(".", decimal)
        except ValueError:
            return value.replace("false", "FALSE")

    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator).writerows(map(cell, row) for row in csv.reader(io.StringIO(text)))
    return "\ufeffMy results\r\n\r\n" + buffer.getvalue().replace("dataset", "Dataset") + separator * 5


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ","), ("\t", ","), (",", ",")])
def test_a_spreadsheet_s_copy_is_the_same_run(results, tmp_path, caplog, separator, decimal):
    copy = tmp_path / "results.csv"
    copy.write_bytes(resaved(results.read_text(), separator, decimal).encode())
    [original], [again] = find_runs([results]), find_runs([copy])
    assert again.settings == original.settings
    assert again.cells["DRSL", "original"].mean == pytest.approx(-7.123456789)
    assert again.cells["MLE", "original"] == Cell("MLE", "original", 0.25, 2.5, note="=one, two")
    assert len(find_runs([tmp_path])) == 1
    assert not caplog.records


def test_a_sweep_s_root_and_overlapping_folders_count_a_job_once(results, tmp_path):
    lines = results.read_text().splitlines()
    (tmp_path / "results.csv").write_text(
        "\n".join([f"{lines[0]},lambda", *(f"{line}," for line in lines[1:])])
    )
    write_run(tmp_path / ".drsl" / "staging", pair(1, 2), seed=8)
    (tmp_path / "empty").mkdir()
    [run] = find_runs([tmp_path / "empty", tmp_path, results.parent])
    assert set(run.files) == {tmp_path / "results.csv", results}


def test_of_two_different_runs_with_one_seed_the_newer_is_used_with_a_warning(tmp_path, caplog):
    write_run(tmp_path / "new", pair(3, 4))
    os.utime(write_run(tmp_path / "old", pair(1, 2)) / "results.csv", (0, 0))
    write_run(tmp_path / "retry", [Cell("", "", status=FAILED)])
    [run] = find_runs([tmp_path])
    assert (run.cells["DRSL", "original"].mean, run.files) == (3, [tmp_path / "new/results.csv"])
    assert len(caplog.records) == 1
    assert "different figures" in caplog.text


def test_a_figure_that_is_not_finite_is_a_failure(tmp_path):
    [run] = find_runs([write_run(tmp_path, pair(float("-inf"), float("nan")))])
    assert {(cell.status, cell.mean) for cell in run.cells.values()} == {(FAILED, None)}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace('",1,7,', '",2,7,'), "format 2.*Upgrade"),
        (lambda text: text.replace("0.25", "01.Feb"), "line 3, has '01.Feb' as its mean"),
        (lambda text: text.replace("0.25", '"1,250"'), "line 3, has '1,250' as its mean"),
        (lambda text: text.replace("MLE", "DRSL"), "line 3, gives DRSL original a second"),
        (lambda text: text.replace("status", "state"), "no line names the columns"),
        (lambda text: text.replace("mixmg", ""), "line 2, lacks its model"),
        (lambda text: text[:-27], "line 3, has 13 cells under 19 names"),
        (lambda text: text.splitlines()[0], "has no rows"),
        (lambda text: text.replace("one", "é"), "not CSV in UTF-8"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(results, damage, message):
    results.write_bytes(damage(results.read_text()).encode("cp1252"))
    with pytest.raises(UserError, match=rf"results\.csv.*{message}"):
        find_runs([results])
