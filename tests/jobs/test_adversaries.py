"""The adversaries, their tests and the choice of a radius, through the command line."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import t

from drsl_cli.commands.main import main
from drsl_cli.datasets.catalog import find_dataset
from drsl_cli.datasets.unpacking import cells_sha256
from tests.commands.test_retest import retest
from tests.jobs.test_experiment import NORMAL, parts_of
from tests.jobs.test_mixmg import run

ONE_GAUSSIAN = ("recipe=minimax", "model.components=[1]", "rounds=5", "tests.neighbours=0")


def file_of(folder, frame):
    frame.to_csv(folder / "table.csv", index=False)
    return "dataset=file", f"dataset.path={folder / 'table.csv'}"


def spreading(last_days=1.0):
    """The rows spread out from day 200 on. The last 45 days, which test, are scaled once more."""
    day = np.arange(300)
    scale = np.where(day < 200, 1, 2) * np.where(day < 255, 1, last_days)
    return pd.DataFrame(
        np.random.default_rng(0).normal(size=(300, 2)) * scale[:, None], columns=["a", "b"]
    ).assign(day=day)


def test_auto_picks_the_radius_that_validates_best_and_never_looks_at_the_test_rows(tmp_path):
    words = *ONE_GAUSSIAN, "ambiguity=wasserstein", "split=time", "split.column=day"
    auto = "delta=auto", "auto_delta.radii=[0.7,9]"
    results = run(tmp_path / "auto", *words, *auto, *file_of(tmp_path, spreading()))
    fixed = run(tmp_path / "fixed", *words, "delta=0.7", *file_of(tmp_path, spreading()))
    run(tmp_path / "other", *words, *auto, *file_of(tmp_path, spreading(last_days=0.01)))

    radii = pd.read_csv(tmp_path / "auto/radii.csv").set_index("delta").validation
    assert (list(radii.index), radii.idxmax()) == ([0, 0.7, 9], 0.7)
    assert results["mean"].equals(fixed["mean"])
    assert "delta=0.7" in results.note["DRSL", "original"]
    assert (tmp_path / "other/radii.csv").read_text() == (tmp_path / "auto/radii.csv").read_text()


def test_with_random_rows_auto_needs_a_stated_test(tmp_path, capsys):
    words = *ONE_GAUSSIAN, "ambiguity=wasserstein", "delta=auto", "auto_delta.radii=[0.1]"
    assert main(["run", *words, f"hydra.run.dir={tmp_path}"]) == 2
    assert "auto_delta.test=gaussian" in capsys.readouterr().err

    assert "delta=0.1" in run(tmp_path, *words, "auto_delta.test=gaussian").note["DRSL", "original"]


def test_the_attack_lies_between_the_certificate_and_the_clean_score(tmp_path):
    results = run(tmp_path / "run", *ONE_GAUSSIAN, "guard=0.05", "tests.moved=0.1")["mean"].unstack()
    again = retest(tmp_path / "run", tmp_path / "again")["mean"].unstack()

    assert ((results.moved_bound <= results.moved + 1e-9) & (results.moved < results.original)).all()
    np.testing.assert_allclose(again[["moved", "moved_bound"]], results[["moved", "moved_bound"]], rtol=1e-6)
    assert set(run(tmp_path / "own", *NORMAL, "tests.moved=0.1").status["MLE"][["moved", "moved_bound"]]) == {
        "not applicable"
    }


def test_the_groups_of_a_file_share_their_weights_and_do_not_decide_the_split(tmp_path):
    frame = spreading().assign(day=lambda own: own.day // 100)
    words = "ambiguity=groups", "ambiguity.column=day", *file_of(tmp_path, frame)
    run(tmp_path / "out", *ONE_GAUSSIAN, *words)
    run(tmp_path / "blend", "model=blend", "model.max_components=2", "tests.neighbours=0", *words)

    weights = pd.read_csv(tmp_path / "out/weights.csv")
    by_group = weights.weight.groupby(frame.day[weights.row - 1].to_numpy())
    assert (by_group.max() - by_group.min()).max() < 1e-9
    assert by_group.mean().idxmax() == 2
    assert (parts_of(frame, tmp_path / "out").groupby(frame.day).nunique() == 3).all()


def test_the_shift_table_pairs_each_contender_with_mle(tmp_path, real_data, capsys):
    sweep = "experiment=shift-table", "shift=ames,abalone", "seed=1,2", "delta=0.3", f"data_dir={real_data}"
    assert main(["run", *sweep, *NORMAL, f"hydra.sweep.dir={tmp_path}"]) == 0
    capsys.readouterr()
    assert main(["report", str(tmp_path)]) == 0

    results = (
        pd.read_csv(tmp_path / "results.csv").set_index(["metric", "method", "shift", "seed"]).sort_index()
    )
    shown = [
        line.split()[2:] for line in capsys.readouterr().out.splitlines() if line.startswith("  kl, 0.3")
    ]
    for metric, words in zip(("original", "unshifted"), shown, strict=True):
        gains = (results["mean"][metric, "DRSL"] - results["mean"][metric, "MLE"]).unstack("shift")
        gains["mean"] = gains.mean(axis=1)
        expected = np.column_stack([gains.mean(), gains.sem() * t.ppf(0.975, 1)]).ravel()
        np.testing.assert_allclose([float(word.strip("[±]")) for word in words], expected, atol=0.051)
    assert (tmp_path / "report-shifts.png").is_file()

    houses = pd.read_csv(real_data / "tables/ames.csv.gz").dropna(subset=list(find_dataset("ames").columns))
    abalones = pd.read_csv(real_data / "tables/abalone.csv", header=None)
    counts = results["count"]["original", "MLE"].groupby("shift").first().to_dict()
    assert counts == {"ames": (houses["Year.Built"] >= 1970).sum(), "abalone": (abalones[0] != "I").sum()}


def test_unshifted_rows_are_kept_out_of_training(tmp_path):
    results = run(
        tmp_path / "out",
        *NORMAL,
        "split=time",
        "split.column=day",
        "tests.unshifted=0.25",
        *file_of(tmp_path, spreading()),
    )

    early = parts_of(spreading(), tmp_path / "out")[:204].value_counts()
    assert (early["train"], early["test"], results["count"]["MLE", "unshifted"]) == (153, 51, 51)


@pytest.mark.parametrize(
    ("text", "is_same"),
    [
        ('"","n","s"\n"1",141,"a"\n"2",NA,"b"\n', True),
        ("s,n\r\na,141\r\nb,\r\n", True),
        ("n,s\n142,a\n,b\n", False),
        ("<html>Not found</html>", False),
    ],
)
def test_a_hash_of_cells_ignores_only_their_spelling(tmp_path, text, is_same):
    (tmp_path / "pinned.csv").write_text("n,s\n141.0,a\n,b\n")
    (tmp_path / "copy.csv").write_text(text)

    hashes = {cells_sha256(tmp_path / name, ["n", "s"]) for name in ("pinned.csv", "copy.csv")}
    assert (len(hashes) == 1) == is_same
