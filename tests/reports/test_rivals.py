"""Densities of different models in one table, and beside the published rows."""

import pytest

from drsl_cli.reports.report import terminal_table
from drsl_cli.results import FAILED, Cell
from tests.reports.runs import pair, row_of, tables_in, values, write_run

TESTS = {"tests.jitter_fraction": 0.25, "tests.neighbour_width": 0.2}
NO_RECIPE = {"recipe.annealing": None}
FLOW = {"model._target_": "my.flows.Flow"}


def write_blend(folder, dataset, score, **settings):
    cells = [Cell("Blend", "original", score, 1.0), Cell("Blend", "jitter", score - 10, 2.0)]
    return write_run(folder / dataset, cells, dataset, "blend", **TESTS | NO_RECIPE | settings)


def labels(table, heading):
    return [row.label for section in table.sections if section.heading == heading for row in section.rows]


def test_blend_stands_beside_the_published_rows_and_unlike_tests_are_marked(tmp_path):
    for dataset, score in [("energy", 4.0), ("parkinson", -1.0), ("wdbc", -9.0)]:
        write_blend(tmp_path, dataset, score, delta=0.2)
    write_run(
        tmp_path / "lost", [Cell("", "", status=FAILED)], "sdd", "blend", delta=0.2, **TESTS | NO_RECIPE
    )
    [table] = tables_in(tmp_path)

    assert table.title == "Blend: log-likelihood"
    assert values(row_of(table, "energy", "Blend")) == ["4.00", "-6.00"]
    assert values(row_of(table, "energy", "paper, MixMG DRSL")) == ["-7.55", "-63.25"]
    assert values(row_of(table, "Average of 2", "Blend")) == ["1.50", "-8.50"]
    assert values(row_of(table, "Average of 2", "paper, MixMG DRSL"))[0] == "-6.51"
    assert labels(table, "wdbc") == ["Blend"]
    marks = [row_of(table, "energy", f"paper, {model} MLE")[1].marks for model in ("MixMG", "NN-GBN")]
    assert marks == ["", "a"]
    [note] = table.footnotes
    assert "NN-GBN, ours have tests.jitter_fraction=0.25 tests.neighbour_width=0.2" in note


def test_other_tests_than_the_papers_are_pointed_out(tmp_path):
    [table] = tables_in(write_blend(tmp_path, "energy", 4.0, test_fraction=0.3))
    assert "MixMG, ours have test_fraction=0.3." in " ".join(table.footnotes)


def test_models_with_the_same_tests_share_a_table_and_the_others_are_warned_of(tmp_path):
    write_blend(tmp_path, "energy", 4.0)
    write_run(tmp_path / "mixmg", pair(1, 2), **TESTS)
    write_run(tmp_path / "flow", pair(5, 3), "energy", "custom", recipe="minimax", **TESTS | FLOW)
    write_run(tmp_path / "nngbn", pair(9, 9), "energy", "nngbn", **TESTS | {"tests.neighbour_width": 0.1})
    write_run(tmp_path / "job", pair(9, 9), "energy", "normal", **NO_RECIPE)
    shared, nngbn, job = tables_in(tmp_path)

    assert shared.title == "MixMG, recipe=paper; Blend; Flow, recipe=minimax: log-likelihood"
    assert labels(shared, "energy") == [
        *("MixMG DRSL", "paper", "difference", "MixMG MLE", "paper", "difference"),
        *("Blend", "Flow DRSL", "Flow MLE", "paper, NN-GBN DRSL", "paper, NN-GBN MLE"),
    ]
    assert [row.label for row in shared.rows if row.entries[0].best] == ["Flow DRSL"]
    assert "with NN-GBN's: the runs differ in tests.neighbour_width." in shared.notes[-1]
    assert "with MixMG's" in " ".join(nngbn.notes)
    assert (job.title, labels(job, "energy")) == ("normal: log-likelihood", ["DRSL", "MLE"])


def test_each_average_is_over_datasets_that_all_its_rows_have(tmp_path):
    for dataset, score in [("energy", 1), ("sdd", 3), ("parkinson", 11)]:
        write_run(tmp_path / "mixmg" / dataset, pair(score, 0), dataset, **TESTS)
    for dataset in ("energy", "sdd"):
        write_blend(tmp_path, dataset, 4.0)
    [table] = tables_in(tmp_path)
    assert "Blend" not in labels(table, "Average of 3 datasets")
    assert values(row_of(table, "Average of 3", "MixMG DRSL"))[0] == "5.00"
    assert values(row_of(table, "Average of 2", "MixMG DRSL"))[0] == "2.00"


@pytest.mark.parametrize(("reading", "count"), [("{}", 1), ('{"left_out_columns": {"sex": "text"}}', 2)])
def test_models_of_a_file_share_a_table_only_if_they_read_the_same(tmp_path, reading, count):
    path = {"dataset.path": "own.csv"}
    (write_blend(tmp_path, "file", 4.0, **path) / "selection.json").write_text("{}")
    (write_run(tmp_path / "mixmg", pair(1, 2), "file", **TESTS | path) / "selection.json").write_text(reading)
    assert len(tables_in(tmp_path)) == count


@pytest.mark.parametrize("model", ["mixmg", "custom"])
def test_no_published_row_stands_beside_a_split_that_is_not_random(tmp_path, model):
    [table] = tables_in(write_run(tmp_path, pair(1, 2), "energy", model, split="time", **TESTS))
    assert labels(table, "energy") == ["DRSL", "MLE"]


def test_any_metric_s_name_fits_the_terminal(tmp_path):
    names = ["original", "validation", "validation_worst_case", "blurred_by_a_very_wide_kernel" * 3, "x" * 90]
    write_run(tmp_path, [cell for name in names for cell in pair(-123.45, -1, name)], "own")
    text = terminal_table(tmp_path / "results.csv", 80)
    assert max(map(len, text.splitlines())) <= 80
    assert (text.count("-123.45"), text.count("x")) == (5, 90 + 1)
