import csv
import io
import json
import shutil

import numpy as np
import pytest
from scipy import stats

from drsl_cli.files import write_csv
from drsl_cli.reports.render import tidy
from drsl_cli.reports.report import terminal_table
from drsl_cli.reports.runs import find_runs
from drsl_cli.reports.sections.experiments import group
from drsl_cli.results import FAILED, Cell
from tests.reports.runs import pair, row_of, tables_in, values, write_run

NEW = {"results_version": 4, "tests.delta": 0.5}


def write_point(root, validation, worst, test, dataset="wdbc", **settings):
    """A run for each seed. MLE is the same at every point, but for rounding errors."""
    for seed, scores in enumerate(np.transpose(np.broadcast_arrays([*validation], worst, test))):
        metrics = zip(("validation", "validation_worst_case", "original"), scores, strict=True)
        cells = [cell for metric, score in metrics for cell in pair(score, 1e-13 * score - seed, metric)]
        write_run(root / str(len([*root.iterdir()])), cells, dataset, seed=seed, **NEW | settings)


def labels(section):
    return [row.label for row in section.rows]


def csv_rows(folder):
    return list(csv.DictReader(io.StringIO(tidy.render(group(find_runs([folder]))))))


def test_the_validation_rows_pick_a_value_and_the_others_are_tested_against_it(tmp_path):
    tests = {0: [1.0, 5.0, 9.0], 0.1: [0.0, 4.1, 8.2], 0.5: [7.0, 2.0, 30.0]}
    for delta, validation, worst in ((0, 1, 1), (0.1, 2, 1), (0.5, 0, 3)):
        write_point(tmp_path, [validation] * 3, worst, tests[delta], delta=delta)
    [table] = tables_in(tmp_path)
    drsl, mle, _ = table.sections

    assert table.title == "MixMG, recipe=paper: log-likelihood by delta"
    assert table.columns == ["validation", "validation_worst_case", "original"]
    assert drsl.heading.endswith(
        "DRSL: validation picks delta=0.1, and validation_worst_case picks delta=0.5"
    )
    assert labels(drsl) == ["delta=0", "p", "delta=0.1 *", "delta=0.5", "p"]
    assert (mle.heading, labels(mle)) == ("wdbc (3 seeds), MLE", ["any delta"])
    rows = {
        row["delta"]: row
        for row in csv_rows(tmp_path)
        if (row["method"], row["metric"]) == ("DRSL", "original")
    }
    assert rows["0.1"]["picked"] == "true"
    for delta, marks in ((0, "‡"), (0.5, "")):
        p_value = stats.ttest_rel(tests[delta], tests[0.1]).pvalue
        assert row_of(table, drsl.heading, f"delta={delta}")[2].marks == marks
        assert row_of(table, drsl.heading, f"delta={delta}", "p")[2].value == f"{p_value:.3f}"
        assert float(rows[str(delta)]["p_value"]) == pytest.approx(p_value)
        assert rows[str(delta)]["against"] == "delta=0.1"


def test_one_seed_allows_no_test_and_a_failed_value_is_named(tmp_path):
    for ambiguity, score in (("kl", 1), ("cvar", 2)):
        write_point(tmp_path, [score], score, -score, ambiguity=ambiguity)
    write_run(tmp_path / "lost", [Cell("", "", status=FAILED)], "wdbc", ambiguity="tv", **NEW)
    [table] = tables_in(tmp_path)
    assert table.sections[0].heading == "wdbc, DRSL: the validation rows pick ambiguity=cvar"
    assert labels(table.sections[0]) == ["ambiguity=cvar *", "ambiguity=kl"]
    assert table.sections[-1].heading == "wdbc, ambiguity=tv: failed"
    assert "one seed allows none" in " ".join(table.notes)


def test_a_pick_uses_only_the_seeds_that_all_values_have(tmp_path):
    write_point(tmp_path, [1, 100], 0, 0, rounds=1)
    write_point(tmp_path, [2], 0, 0, rounds=2)
    assert "the validation rows pick rounds=2" in tables_in(tmp_path)[0].sections[0].heading


def test_two_settings_and_two_datasets_make_one_table_and_followers_are_not_named(tmp_path):
    for dataset, sign in (("one", 1), ("two", -2)):
        for recipe, annealing in (("paper", 0), ("minimax", 0.5)):
            for delta in (1, 2):
                score = sign * (delta + annealing)
                settings = {"recipe": recipe, "recipe.annealing": annealing, "delta": delta}
                write_point(tmp_path, [score, score], score, 0, dataset, **settings)
    [table] = tables_in(tmp_path)
    assert table.title == "MixMG: log-likelihood by recipe, delta"
    assert [section.heading for section in table.sections if "pick" in section.heading] == [
        "one (2 seeds), DRSL: the validation rows pick recipe=minimax delta=2",
        "two (2 seeds), DRSL: the validation rows pick recipe=paper delta=1",
        "Average of 2 datasets, DRSL: the validation rows pick recipe=paper delta=1",
    ]


def test_a_severity_is_never_picked_and_values_are_compared_at_equal_severity(tmp_path):
    for delta in (1, 2):
        (tmp_path / str(delta)).mkdir()
        for noise in (0.1, 0.4):
            settings = {"tests.noise": noise, "tests.corruptions.gaussian.amplitude": noise, "delta": delta}
            write_point(tmp_path / str(delta), [delta] * 2, delta, [-noise, -2 * noise], **settings)
    [alone], [both] = tables_in(tmp_path / "1"), tables_in(tmp_path)
    assert alone.title.endswith("by tests.noise")
    assert labels(alone.sections[0]) == ["tests.noise=0.1", "tests.noise=0.4", "p"]
    assert values(alone.sections[0].rows[1].entries) == ["-0.60", "=", "="]
    assert both.sections[0].heading.endswith("pick delta=2")
    assert both.sections[1].heading.endswith("MLE")
    rows = [row for row in csv_rows(tmp_path) if row["metric"] == "original" and row["against"]]
    assert {(row["tests.noise"], row["against"], row["p_value"]) for row in rows} == {
        (noise, f"tests.noise={noise} delta=2", "1.0") for noise in ("0.1", "0.4")
    }


def test_the_runs_of_drsl_test_join_over_seeds(tmp_path):
    for seed in (1, 2):
        write_run(
            tmp_path / str(seed), pair(seed, 0), "wdbc", seed=seed, **{"tested.path": f"{seed}/run.json"}
        )
    assert [section.heading for section in tables_in(tmp_path)[0].sections] == ["wdbc (2 seeds)"]


def test_skeletons_are_paired_by_repeat_where_the_repeats_are_there(tmp_path):
    f1 = {100: [0.1, 0.5, 0.8], 300: [0.2, 0.62, 0.91]}
    for samples, repeats in f1.items():
        job = tmp_path / str(samples)
        write_run(job, [Cell("KL", "f1", np.mean(repeats))], "own", "skeleton", samples=samples)
        rows = [(number, "KL", "f1", value) for number, value in enumerate(repeats, 1)]
        write_csv(job / "repeats.csv", ("repeat", "method", "metric", "value"), rows)
    shutil.copy(tmp_path / "100/results.csv", tmp_path)
    (tmp_path / "run.json").write_text(json.dumps({"jobs": {"100": "ok", "300": "ok"}}))

    assert float(csv_rows(tmp_path)[1]["p_value"]) == pytest.approx(stats.ttest_rel(*f1.values()).pvalue)
    printed = terminal_table(tmp_path / "results.csv")
    assert "0.577‡" in printed
    assert "paired by repeat" in printed
    (tmp_path / "300/repeats.csv").write_text("damaged")
    assert "one seed allows none" in " ".join(tables_in(tmp_path)[0].notes)


def test_an_earlier_release_has_tables_of_its_own_and_is_no_swept_setting(tmp_path):
    (write_run(tmp_path, pair(1, 2), "wdbc") / "results.csv").rename(tmp_path / "results-v1.csv")
    assert [table.title for table in tables_in(tmp_path)] == ["MixMG, recipe=paper: log-likelihood"]
    write_run(tmp_path, pair(3, 4), "wdbc", **NEW)
    assert [(table.title, table.rows[0].entries[0].value) for table in tables_in(tmp_path)] == [
        ("MixMG, recipe=paper: log-likelihood", "3.00"),
        ("MixMG, recipe=paper (earlier release): log-likelihood", "1.00"),
    ]


def test_an_old_sweep_of_delta_is_not_picked_by_worst_cases_of_unlike_radii(tmp_path):
    for delta in (0, 1):
        cells = pair(delta, 0, "validation") + pair(-delta, 0, "validation_worst_case")
        write_run(tmp_path / str(delta), cells, "wdbc", delta=delta)
    [table] = tables_in(tmp_path)
    assert table.sections[0].heading.endswith("the validation rows pick delta=1")
    assert "at its own delta" in " ".join(table.notes)


def test_an_old_run_that_lacks_a_setting_had_the_default_that_another_names(tmp_path):
    write_run(tmp_path / "first", pair(1, 2), "wdbc", seed=1)
    write_run(tmp_path / "later", pair(1, 2), "wdbc", seed=2, starts=10, defaults="starts")
    write_run(tmp_path / "other", pair(5, 2), "wdbc", seed=2, starts=20)
    [table] = tables_in(tmp_path)
    assert labels(table.sections[0]) == ["starts=10", "starts=20"]
    assert table.rows[0].entries[0].spread == "[±0.00]"


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        ([(0.123456789012, 0.987654321098), (0.2, 0.3)], ["0.1235, 0.9877", "0.2, 0.3"]),
        ([("a" * 30, 1), ("b", 2)], ["settings (a)", "settings (b)"]),
    ],
)
def test_long_values_are_rounded_or_moved_to_a_note(tmp_path, points, expected):
    for index, (first, second) in enumerate(points):
        write_run(tmp_path / str(index), pair(index, 0), "wdbc", first=first, second=second)
    assert labels(tables_in(tmp_path)[0].sections[0]) == expected
