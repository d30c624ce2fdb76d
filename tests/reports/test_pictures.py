import numpy as np
import pytest
from matplotlib.image import imread

from drsl_cli.files import write_csv
from drsl_cli.reports.render import history, pictures
from drsl_cli.reports.render.graph_picture import draw_graph
from drsl_cli.reports.runs import find_runs
from drsl_cli.reports.sections.experiments import group
from drsl_cli.results import Cell
from tests.reports.runs import pair, write_published_densities, write_run


def write_history(folder, values):
    """Two candidates, of which K=9 is the better; MLE has one round."""
    rows = []
    for candidate, loss in (("K=3", 5), ("K=9", 0)):
        rows += [
            ("DRSL", candidate, number, 0.5, value - loss, 1, 2) for number, value in enumerate(values, 1)
        ]
        rows.append(("MLE", candidate, 1, 0, -10 - loss, 1, float("nan")))
    header = ("method", "candidate", "round", "kl", "train_worst_case", "validation", "validation_worst_case")
    write_csv(folder / "history.csv", header, rows)
    return folder / "history.csv"


def draw(folder):
    """The figures of a folder's report by file name, as matplotlib's objects."""
    return {each.file_name: each.figure for each in pictures.drawings(group(find_runs([folder])))}


def test_figure_1_is_the_mean_gain_beside_the_paper_s(tmp_path):
    write_run(tmp_path / "a", pair(-60, -90, "jitter"), "energy")
    write_run(tmp_path / "b", pair(-300, -800, "jitter"), "airquality")
    [axes] = draw(tmp_path)["report-gain.png"].axes
    paper = (91.09 - 63.25 + 879.70 - 322.60) / 2
    assert [bar.get_width() for bar in axes.patches] == pytest.approx([265, paper])


def test_a_curve_joins_only_runs_that_differ_in_the_swept_setting(tmp_path):
    for recipe, sign in (("paper", 1), ("minimax", -1)):
        for delta in (10, 0.1, 2):
            for seed in (1, -1):
                cells = pair(sign * delta + seed, 0)
                write_run(tmp_path / f"{recipe}{delta}{seed}", cells, recipe=recipe, delta=delta, seed=seed)
    curves = [figure for name, figure in draw(tmp_path).items() if "sweep" in name]
    assert [figure.get_suptitle() for figure in curves] == [
        "MixMG on energy recipe=paper",
        "MixMG on energy recipe=minimax",
    ]
    for figure, sign in zip(curves, (1, -1), strict=True):
        line = figure.axes[0].containers[0].lines[0]
        assert list(line.get_xdata()) == [0.1, 2, 10]
        assert list(line.get_ydata()) == pytest.approx([sign * 0.1, sign * 2, sign * 10])


def test_a_noise_level_is_swept_and_datasets_are_not(tmp_path):
    write_published_densities(tmp_path, "nngbn", ["energy", "sdd"])
    for level in (0.1, 0.3):
        write_run(
            tmp_path / str(level),
            [Cell("KL", "f1", 1 - level, note="oracle threshold")],
            "asia",
            "skeleton",
            noise="huber",
            noise_level=level,
        )
    figures = draw(tmp_path)
    assert list(figures) == ["report-gain.png", "report-sweep-1-noise-level.png"]
    assert "oracle" in figures["report-sweep-1-noise-level.png"].axes[0].get_title()


def test_the_game_s_value_has_both_recipes_and_survives_a_damaged_history(tmp_path, caplog):
    write_history(write_run(tmp_path / "a", pair(1, 2), delta=0.5), [-9, -7, -9])
    write_history(write_run(tmp_path / "b", pair(1, 2), delta=0.5, recipe="minimax"), [-6, -5])
    (write_run(tmp_path / "c", pair(1, 2), "sdd", delta=0.5) / "history.csv").write_text("a;b\n1;2\n")
    [axes] = draw(tmp_path)["report-game.png"].axes
    assert axes.get_title() == "MixMG on energy, delta=0.5, K=9"
    lines = {line.get_label(): list(line.get_ydata()) for line in axes.lines}
    assert lines["DRSL recipe=paper seed=7"] == [-9, -7, -9]
    assert lines["DRSL recipe=minimax seed=7"] == [-6, -5]
    assert lines["MLE recipe=paper seed=7"] == [-10, -10]
    assert "is not a history" in caplog.text


@pytest.mark.filterwarnings("error")
def test_a_history_is_plotted_although_a_candidate_diverged(tmp_path):
    history.plot_history(write_history(tmp_path, [-9, float("nan"), float("-inf")]), tmp_path / "history.png")
    assert imread(tmp_path / "history.png")[..., :3].min() < 0.5


def test_a_picture_has_a_pdf_beside_it_that_holds_no_date_and_no_type_3_font(tmp_path):
    for name in ("first", "second"):
        draw_graph(tmp_path / f"{name}.png", ["a", "b"], np.eye(2, k=1, dtype=bool), directed=True)
    pdf = (tmp_path / "first.pdf").read_bytes()
    assert pdf.startswith(b"%PDF")
    assert pdf == (tmp_path / "second.pdf").read_bytes()
    assert b"CreationDate" not in pdf
    assert b"/Type3" not in pdf


def test_one_seed_s_whiskers_are_the_standard_errors_over_repeats(tmp_path):
    for samples in (100, 300):
        cells = [Cell("KL", "f1", samples / 1000, stderr=10 / samples)]
        write_run(tmp_path / str(samples), cells, "asia", "skeleton", samples=samples)
    [figure] = draw(tmp_path).values()
    [whiskers] = figure.axes[0].collections
    assert [np.ptp(ends[:, 1]) for ends in whiskers.get_segments()] == pytest.approx([0.2, 0.2 / 3])
    assert "standard errors" in figure.legends[0].get_title().get_text()


def test_a_severity_curve_has_the_tests_that_change_and_promises_no_whiskers(tmp_path):
    for noise in (0.1, 0.4):
        settings = {"tests.noise": noise, "tests.corruptions.gaussian.amplitude": noise}
        write_run(tmp_path / str(noise), pair(1, 2) + pair(-noise, -9, "gaussian"), **settings)
    [figure] = [figure for name, figure in draw(tmp_path).items() if "sweep" in name]
    [axes] = figure.axes
    assert (axes.get_title(), axes.get_xlabel()) == ("gaussian", "tests.noise")
    assert not any(line.has_yerr for line in axes.containers)
