import numpy as np
import pytest
from scipy import stats

from drsl_cli.reports.sections.summary import GAIN
from drsl_cli.results import FAILED, NOT_APPLICABLE, UNAVAILABLE, Cell
from tests.reports.runs import pair, row_of, tables_in, values, write_published_densities, write_run

# The Average rows that Dong et al. print under Tables 2 and 3.
PRINTED_AVERAGES = {
    ("mixmg", "DRSL"): [0.19, -107.84, -271.62, -177.06, -62.51],
    ("mixmg", "MLE"): [1.17, -130.83, -402.59, -204.81, -70.81],
    ("nngbn", "DRSL"): [-7.56, -57.89, -148.90, -34.90, -15.16],
    ("nngbn", "MLE"): [-9.06, -59.43, -159.61, -37.48, -16.21],
}


@pytest.mark.parametrize(("model", "method"), PRINTED_AVERAGES)
def test_the_published_cells_give_the_printed_averages(tmp_path, model, method):
    write_published_densities(tmp_path, model)
    [table] = tables_in(tmp_path)
    averages = values(row_of(table, "Average of 9", method))
    assert list(map(float, averages)) == pytest.approx(PRINTED_AVERAGES[model, method], abs=0.0101)
    assert values(row_of(table, "Average of 9", method, "paper")) == averages
    assert values(row_of(table, "#Wins", method, "difference")) == ["+0"] * 5


def test_the_paper_is_averaged_over_the_same_datasets_and_stands_beside_no_other(tmp_path):
    write_run(tmp_path / "a", pair(-7, -6), "energy")
    write_run(tmp_path / "b", pair(10, 9.995), "airquality")
    write_run(tmp_path / "c", pair(100, 50), "file", **{"dataset.path": "data/energy.csv"})
    [table] = tables_in(tmp_path)
    assert values(row_of(table, "Average of 2", "DRSL")) == ["1.50"]
    assert values(row_of(table, "Average of 2", "DRSL", "paper")) == [f"{(9.29 - 7.55) / 2:.2f}"]
    assert values(row_of(table, "airquality", "MLE", "difference")) == [f"{9.995 - 9.53:+.2f}"]
    assert [values(row_of(table, "#Wins", method)) for method in ("DRSL", "MLE")] == [["0"], ["1"]]
    own = [section for section in table.sections if section.heading == "energy.csv"]
    assert [row.label for section in own for row in section.rows] == ["DRSL", "MLE"]


def test_a_test_that_one_method_lacks_is_left_out_of_every_average(tmp_path):
    write_run(tmp_path / "a", pair(-7, -6), "energy")
    write_run(tmp_path / "b", [Cell("DRSL", "original", status=FAILED), Cell("MLE", "original", 9)], "sdd")
    [table] = tables_in(tmp_path)
    assert values(row_of(table, "Average", "MLE")) == ["-6.00"]
    assert values(row_of(table, "Average", "MLE", "paper")) == ["-6.58"]


def test_seeds_give_students_interval_and_a_paired_one_for_the_gain(tmp_path):
    drsl, mle = np.array([1.0, 5.0, 9.5]), np.array([0.0, 4.1, 8.4])
    for seed in range(3):
        write_run(tmp_path / str(seed), pair(drsl[seed], mle[seed]), seed=seed)
    write_run(tmp_path / "lost", [Cell("", "", status=FAILED, note="Out of memory")], seed=3)
    [table] = tables_in(tmp_path)
    for label, test in (("DRSL", stats.ttest_1samp(drsl, 0)), (GAIN, stats.ttest_rel(drsl, mle))):
        low, high = test.confidence_interval()
        [entry] = row_of(table, "energy (3 seeds", label)
        assert (entry.value, entry.spread) == (f"{(low + high) / 2:.2f}", f"[±{(high - low) / 2:.2f}]")
    assert "1 of 4 seeds failed: Out of memory" in table.sections[0].heading


@pytest.mark.parametrize(
    "setting", [{"delta": 0.1}, {"recipe": "minimax"}, {"recipe.game.max_weight": None}, {"rounds": 3}]
)
def test_other_settings_get_their_own_rows_and_only_the_paper_s_stand_over_its_figures(tmp_path, setting):
    paper = {"delta": 0.5, "rounds": 150, "recipe.game.max_weight": 143.016}
    write_run(tmp_path / "a", pair(1, 2), seed=1, **paper)
    write_run(tmp_path / "b", pair(3, 4), seed=2, **paper | setting)
    [(key, value)] = setting.items()
    [both], [other] = tables_in(tmp_path), tables_in(tmp_path / "b")
    assert both.title.endswith(f"by {key}")
    figures = [values(row.entries)[0] for row in both.sections[0].rows]
    assert figures in (["1.00", "-7.55", "+8.55", "3.00"], ["3.00", "1.00", "-7.55", "+8.55"])
    assert not both.footnotes
    assert "unequal seeds" in both.sections[0].heading
    assert "not the paper's settings" in other.sections[0].heading
    assert f"these have {key}={value or 'null'}." in other.all_notes()[-1]


def test_a_guard_is_no_departure_from_the_paper_and_a_reduced_run_is_marked(tmp_path):
    [table] = tables_in(write_run(tmp_path, pair(1, 2), guard=0.05, reduced="true"))
    assert not table.footnotes
    assert "(reduced)" in table.title


def test_variants_of_a_dataset_are_named_and_only_the_paper_s_is_averaged(tmp_path):
    write_run(tmp_path / "energy", pair(0, 0))
    for epochs, mean, note in ((5, 5, "VAE trained for 5 epochs"), ("", 250, "the authors' VAE")):
        cells = pair(mean, 0, note=note)
        cells.append(Cell("DRSL", "worst_nb", status=NOT_APPLICABLE))
        write_run(tmp_path / str(mean), cells, "mnist", **{"dataset.vae.epochs": epochs})
    [table] = tables_in(tmp_path)
    assert values(row_of(table, "mnist dataset.vae.epochs=5 (VAE trained for 5 epochs), not", "DRSL")) == [
        "5.00",
        "N/A",
    ]
    assert values(row_of(table, "Average of 2", "DRSL")) == ["125.00", ""]


def test_a_dataset_that_cannot_be_had_is_named_with_the_reason(tmp_path):
    write_run(tmp_path / "a", pair(1, 2))
    write_run(tmp_path / "b", [Cell("", "", status=UNAVAILABLE, note="No network")], "hepmass")
    [table] = tables_in(tmp_path)
    assert [section.heading for section in table.sections] == ["energy", "hepmass: unavailable (a)"]
    assert table.all_notes()[-1] == "(a) No network"


def test_a_table_of_the_tests_says_how_to_read_it(tmp_path):
    def notes(folder, metric, seeds):
        for seed in seeds:
            write_run(tmp_path / folder / str(seed), pair(seed, 0, metric), "own", seed=seed)
        return " ".join(tables_in(tmp_path / folder)[0].all_notes())

    several, one = notes("tests", "worst_case", [1, 2]), notes("fit", "validation", [1])
    for words in ("DRSL aims to give up", "do not settle"):
        assert (words in several, words in one) == (True, False)
    assert ("standard deviation" in several, "standard deviation" in one) == (False, True)
