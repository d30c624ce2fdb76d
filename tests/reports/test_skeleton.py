from itertools import groupby

from drsl_cli.results import FAILED, NOT_INSTALLED, Cell
from tests.reports.runs import published_rows, row_of, tables_in, values, write_run


def write_skeleton(folder, cells, dataset="asia", noise="none", noise_level=0.2, **settings):
    return write_run(folder, cells, dataset, "skeleton", noise=noise, noise_level=noise_level, **settings)


def test_the_error_is_over_the_54_published_cells_and_averages_over_the_paper_s_rows(tmp_path):
    rows = [row for row in published_rows("skeleton.csv") if row["metric"] == "f1"]
    for case, own in groupby(rows, key=lambda row: (row["dataset"], row["noise"], row["noise_level"])):
        shifts = {"Wass": 0.06, "KL": -0.03}
        cells = [Cell(row["method"], "f1", float(row["mean"]) + shifts.get(row["method"], 0)) for row in own]
        write_skeleton(tmp_path / "-".join(case), cells, *case)
    write_skeleton(tmp_path / "not in the paper", [Cell("Wass", "f1", 0.0)], "asia", "huber", 0.4)
    undirected, _, errors = tables_in(tmp_path)
    assert values(row_of(errors, "Against", "Wass, KL, Reg")) == ["54", "0.030", "0.060"]
    for heading in ("Average of 18", "Average of 9 informative"):
        assert values(row_of(undirected, heading, "difference"))[:3] == ["+0.060", "-0.030", "+0.000"]
    [unpublished] = [section for section in undirected.sections if section.heading == "asia, huber 0.4"]
    assert [row.label for row in unpublished.rows] == ["F1"]


def test_oracle_figures_tests_and_missing_methods_are_marked(tmp_path):
    cells = [
        Cell("KL", "f1", 0.7, stderr=0.02, p_value=0.01, note="oracle threshold"),
        Cell("KL", "f1_fixed", 0.5, stderr=0.03, p_value=0.2, note="fixed threshold"),
        Cell("MMPC", "f1", 0.9, stderr=0.01),
        Cell("GRaSP", "f1", status=NOT_INSTALLED, note="Install causal-learn"),
    ]
    table = tables_in(write_skeleton(tmp_path, cells))[0]
    kl, mmpc, grasp = row_of(table, "asia", "F1")
    assert (kl.value, kl.marks, kl.spread, kl.best) == ("0.700", "*†", "±0.020", False)
    assert (mmpc.marks, mmpc.best, grasp.value) == ("", True, "not installed")
    assert row_of(table, "asia", "F1, fixed")[0].marks == ""
    assert values(row_of(table, "asia", "paper")) == [f"{0.7285:.3f}", "0.907", "0.817"]
    assert table.footnotes == {"Install causal-learn": "a"}
    assert any(note.startswith("* Oracle") for note in table.all_notes())


def test_the_published_noisy_bic_stands_beside_the_contaminated_score(tmp_path):
    cells = [Cell("HC", "bic", -3000.0), Cell("HC", "bic_contaminated", -4400.0)]
    [table] = tables_in(write_skeleton(tmp_path, cells, "voting", "huber"))
    assert [row.label for row in table.rows] == ["BIC", "BIC, noisy", "paper", "difference"]
    assert values(table.rows[-1].entries) == ["+19.0"]


def test_noise_states_tell_rows_apart_and_the_dataset_s_own_is_the_paper_s(tmp_path):
    for states in ("own", "new"):
        write_skeleton(tmp_path / states, [Cell("KL", "f1", 0.5)], noise="huber", noise_states=states)
    write_skeleton(tmp_path / "failed", [Cell("", "", status=FAILED)], "alarm")
    table, absences, errors = tables_in(tmp_path)
    assert [section.heading for section in table.sections] == [
        "asia, huber 0.2 noise_states=new, not the paper's settings (a)",
        "asia, huber 0.2 noise_states=own",
    ]
    assert absences.sections[0].heading == "alarm: failed"
    assert (errors.rows[0].entries[0].value, errors.all_notes()) == ("1", [])


def test_clean_data_has_no_row_for_a_noisy_bic(tmp_path):
    cells = [Cell("HC", "bic", -3000.0), Cell("HC", "bic_contaminated", -3000.0)]
    [table] = tables_in(write_run(tmp_path, cells, "water", "skeleton", noise="none"))
    assert [row.label for row in table.rows] == ["BIC"]


def test_a_user_s_learner_is_placed_by_its_cells_and_has_precision_and_recall(tmp_path):
    cells = [Cell("myHC", metric, 0.25, note="oracle threshold") for metric in ("f1", "precision", "recall")]
    cells += [Cell("Mine", metric, 0.5) for metric in ("f1", "precision", "recall", "bic")]
    tables = {
        table.title.partition(": ")[2]: table for table in tables_in(write_skeleton(tmp_path, cells, "own"))
    }
    for subject in ("F1", "precision and recall"):
        assert tables[f"undirected {subject}"].columns == ["myHC"]
        assert tables[f"directed {subject}"].columns == ["Mine"]
    [recall] = row_of(tables["undirected precision and recall"], "own", "recall")
    assert (recall.value, recall.marks) == ("0.250", "*")
