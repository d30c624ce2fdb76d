from drsl_cli.reports.full_report import write_report
from drsl_cli.results import FAILED, Cell
from tests.reports.runs import row_of, tables_in, values, write_run


def write_blend(folder, dataset, score, **settings):
    cells = [Cell("Blend", "original", score, 1.0), Cell("Blend", "jitter", score - 10, 2.0)]
    write_run(folder / dataset, cells, dataset, "blend", **settings)


def test_blend_stands_beside_the_published_rows_and_is_marked_as_ours(tmp_path):
    for dataset, score in [("energy", 4.0), ("parkinson", -1.0), ("wdbc", -9.0)]:
        write_blend(tmp_path, dataset, score, delta=0.2)
    write_run(tmp_path / "lost", [Cell("", "", status=FAILED)], "sdd", "blend", delta=0.2)
    [table] = tables_in(tmp_path)

    assert values(row_of(table, "energy", "Blend (ours)")) == ["4.00", "-6.00"]
    assert values(row_of(table, "energy", "paper, MixMG DRSL")) == ["-7.55", "-63.25"]
    assert values(row_of(table, "Average of 2", "Blend (ours)")) == ["1.50", "-8.50"]
    assert values(row_of(table, "Average of 2", "paper, MixMG DRSL"))[0] == "-6.51"
    assert [row.label for section in table.sections if section.heading == "wdbc" for row in section.rows] == [
        "Blend"
    ]
    text = write_report([tmp_path], tmp_path, 120)
    assert "paper, NN-GBN MLE" in text
    assert "not the paper's settings" not in text


def test_other_tests_than_the_papers_are_pointed_out(tmp_path):
    write_blend(tmp_path, "energy", 4.0, test_fraction=0.3)
    assert "test_fraction=0.3" in write_report([tmp_path], tmp_path, 120)
