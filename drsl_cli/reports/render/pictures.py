"""A report's figures: the gain of DRSL over MLE, a curve for each swept setting, and the game's value."""

import logging
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from drsl_cli.errors import UserError
from drsl_cli.files import atomic_path
from drsl_cli.reports import published
from drsl_cli.reports.render.canvas import BLUE, COLOURS, GREY, add_legend, figure_style, panels, save_figure
from drsl_cli.reports.render.history import History, draw_rounds, read_history
from drsl_cli.reports.render.shift_picture import SHIFTS_CAPTION, draw_shifts
from drsl_cli.reports.sections import density, skeleton
from drsl_cli.reports.sections.curves import Curve, find_curves
from drsl_cli.reports.sections.estimates import Estimate, is_same
from drsl_cli.reports.sections.experiments import Case, Experiment, in_order, methods_of, metrics_of
from drsl_cli.reports.sections.shifts import contenders, of_real_shifts
from drsl_cli.reports.sections.summary import summary_of
from drsl_cli.reports.sections.sweeps import VALIDATION
from drsl_cli.reports.tables import Picture, number

log = logging.getLogger(__name__)

T = TypeVar("T")

MOST_PANELS = 6
_INTERVALS = "Whiskers are 95% intervals over seeds, where there are several."


class Drawing(NamedTuple):
    file_name: str
    title: str
    caption: str
    figure: Figure


@figure_style
def write_pictures(experiments: Sequence[Experiment], folder: Path) -> list[Picture]:
    pictures = []
    for name, title, caption, figure in drawings(experiments):
        save_figure(figure, folder / name)
        pictures.append(Picture(name, title, caption, (folder / name).read_bytes()))
    return pictures + list(_trees(experiments, folder))


def _trees(experiments: Sequence[Experiment], folder: Path) -> Iterator[Picture]:
    """A job that learns a tree has drawn it. Each model and dataset shows its first."""
    found: dict[str, Path] = {}
    for experiment in experiments:
        for case in experiment.cases:
            if path := case.runs[0].beside("tree.png"):
                found.setdefault(f"The tree of {experiment.name} on {case.label}", path)
    for index, (title, path) in enumerate(found.items(), start=1):
        name = f"report-tree-{index}.png"
        for source in filter(Path.is_file, (path, path.with_suffix(".pdf"))):
            with atomic_path((folder / name).with_suffix(source.suffix)) as scratch:
                scratch.write_bytes(source.read_bytes())
        yield Picture(name, title, "The run's tree.csv lists the edges.", path.read_bytes())


def drawings(experiments: Sequence[Experiment]) -> Iterator[Drawing]:
    shifts = of_real_shifts(experiments)
    if figure := draw_shifts(contenders(shifts)):
        yield Drawing("report-shifts.png", "Gain against cost", SHIFTS_CAPTION, figure)
    experiments = [experiment for experiment in experiments if experiment not in shifts]
    densities = [experiment for experiment in experiments if experiment.model != "skeleton"]
    yield from _gain(densities)
    yield from (_curve(curve, index) for index, curve in enumerate(find_curves(experiments), start=1))
    yield from _game_value(densities)


def _title(axes: Axes, text: str) -> None:
    axes.set_title(textwrap.fill(text, 46))


def _pages(stem: str, subjects: Sequence[T]) -> Iterator[tuple[str, Sequence[T]]]:
    """A file name and its panels' subjects, so that a large sweep does not make one endless picture."""
    for page, start in enumerate(range(0, len(subjects), MOST_PANELS), start=1):
        yield f"report-{stem}{f'-{page}' * (page > 1)}.png", subjects[start : start + MOST_PANELS]


def _gain(experiments: Sequence[Experiment]) -> Iterator[Drawing]:
    caption = f"The paper's Figure 1: the mean over datasets of DRSL's lead in each test. {_INTERVALS}"
    compared = [experiment for experiment in experiments if summary_of(experiment)[1].gains]
    for name, page in _pages("gain", compared):
        figure, all_axes = panels(len(page), width=4.8, height=3.6)
        for axes, experiment in zip(all_axes, page, strict=True):
            _draw_gain(axes, experiment)
        add_legend(figure)
        yield Drawing(name, "Gain of DRSL over MLE", caption, figure)


def _draw_gain(axes: Axes, experiment: Experiment) -> None:
    cases, ours, paper = summary_of(experiment)
    tests = [metric for metric in ours.gains if metric not in VALIDATION]
    metrics = in_order(tests or ours.gains, density.METRICS)
    shift = 0.2 if paper.gains else 0.0
    _bars(axes, metrics, ours.gains, -shift, label="measured", color=BLUE)
    _bars(axes, metrics, paper.gains, shift, label="paper, same datasets", color=GREY)
    axes.set_yticks(range(len(metrics)), metrics)
    axes.set(xlabel="DRSL - MLE, nats", ylim=(len(metrics) - 0.5, -0.5))
    axes.axvline(0, color="black", linewidth=0.6)
    axes.grid(visible=False, axis="y")
    axes.use_sticky_edges = False
    axes.margins(x=0.16)
    departs = paper.gains and any(published.departures(experiment, case) for case in cases)
    warning = " (not the paper's settings)" if departs else ""
    _title(axes, f"{experiment.title()}: {', '.join(case.label for case in cases)}{warning}")


def _bars(
    axes: Axes, metrics: Sequence[str], gains: dict[str, Estimate], shift: float, label: str, color: str
) -> None:
    if gains := {metric: gain for metric, gain in gains.items() if metric in metrics}:
        places = [metrics.index(metric) + shift for metric in gains]
        means, intervals = _means_and_whiskers(list(gains.values()), "interval")
        whiskers = {"xerr": np.nan_to_num(intervals), "error_kw": {"linewidth": 0.8}}
        bars = axes.barh(places, means, 0.4, label=label, color=color, **whiskers)
        axes.bar_label(bars, [number(mean, ".2f") for mean in means], padding=2, fontsize=7)


def _means_and_whiskers(estimates: Sequence[Estimate | None], spread: str) -> tuple[np.ndarray, np.ndarray]:
    """NaN where there is none, which leaves a gap in a plot."""
    pairs = [
        (estimate.mean, getattr(estimate, spread)) if estimate else (None, None) for estimate in estimates
    ]
    means, whiskers = np.array(pairs, dtype=float).T
    return means, whiskers


def _curve(curve: Curve, index: int) -> Drawing:
    """A panel for each metric that the setting changes, or for all if it changes none."""
    is_skeleton, cases, values = curve.model == "skeleton", curve.cases.values(), list(curve.cases)
    methods = methods_of(cases, skeleton.METHODS if is_skeleton else density.METHODS)
    lines = {
        metric: {method: [case.figures.get((method, metric)) for case in cases] for method in methods}
        for metric in metrics_of(cases, tuple(skeleton.LABELS) if is_skeleton else density.METRICS)
    }
    changed = [
        metric
        for metric in lines
        if not all(is_same(line[0], point) for line in lines[metric].values() for point in line)
    ]
    # All the whiskers of a picture mean one thing.
    has_seeds = any(len(case.runs) > 1 for case in cases)
    figure, all_axes = panels(len(changed or lines))
    for axes, metric in zip(all_axes, changed or lines, strict=True):
        for rank, (method, line) in enumerate(lines[metric].items()):
            if any(line):
                means, whiskers = _means_and_whiskers(line, "interval" if has_seeds else "stderr")
                axes.errorbar(
                    values,
                    means,
                    None if np.isnan(whiskers).all() else whiskers,
                    color=COLOURS[rank % len(COLOURS)],
                    linestyle=("solid", "dashed", "dotted")[rank // len(COLOURS) % 3],
                    marker=".",
                    capsize=2,
                    label=method,
                )
        notes = {note for line in lines[metric].values() for point in line if point for note in point.notes}
        _title(
            axes, skeleton.LABELS.get(metric, metric) + " (oracle thresholds)" * (skeleton.ORACLE in notes)
        )
        axes.set(xlabel=curve.key, ylabel="" if is_skeleton else "log-likelihood, nats")
        if values[0] > 0 and values[-1] >= 50 * values[0]:
            axes.set_xscale("log")
            axes.set_xticks(values, [f"{value:g}" for value in values])
            axes.minorticks_off()
    figure.suptitle(textwrap.fill(curve.title, 90))
    caption = "These runs have one seed, and so no whiskers."
    if any(axes.collections for axes in all_axes):
        caption = (
            f"Whiskers are {'95% intervals over seeds' if has_seeds else 'standard errors over repeats'}."
        )
    add_legend(figure, columns=7, title=caption)
    name = f"report-sweep-{index}-{re.sub('[^A-Za-z0-9]+', '-', curve.key)[:60]}.png"
    kind = "Severity" if curve.key.startswith("tests.") else "Sweep"
    return Drawing(name, f"{kind} of {curve.key}: {curve.title}", caption, figure)


def _game_value(experiments: Sequence[Experiment]) -> Iterator[Drawing]:
    """A panel for each game, which is a model, its data and delta; a curve for each way of playing it."""
    games: dict[str, list[tuple[Experiment, str, History]]] = defaultdict(list)
    for experiment in experiments:
        model, delta = experiment.name, experiment.settings.get("delta")
        for case in experiment.cases:
            if history := _first_history(case):
                games[f"{model} on {case.label}, delta={delta}"].append((experiment, *history))
    caption = (
        "The worst-case log-likelihood of the training rows, with no cap on the weights; higher is better. "
        "Each panel shows the lowest seed, and the candidate that reaches the highest value."
    )
    for name, titles in _pages("game", list(games)):
        figure, all_axes = panels(len(titles), width=4.2, height=3.8)
        for axes, title in zip(all_axes, titles, strict=True):
            candidate = _draw_plays(axes, games[title])
            _title(axes, f"{title}, {candidate}")
            axes.set(xlabel="round", ylabel="worst case, nats")
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), fontsize=8)
        yield Drawing(name, "The game's value by round", caption, figure)


def _first_history(case: Case) -> tuple[str, History] | None:
    """The lowest seed that has a history, and that history. A damaged one costs only its curve."""
    for run in case.runs:
        try:
            if (path := run.beside("history.csv")) and (history := read_history(path)):
                return run.seed, history
        except UserError as error:
            log.warning("%s", error)
    return None


def _draw_plays(axes: Axes, plays: Sequence[tuple[Experiment, str, History]]) -> str:
    """Draw the best of the candidates that the most histories have, and return its name."""
    peaks = defaultdict(list)
    for _, _, history in plays:
        for (_, candidate), values in history.items():
            peaks[candidate].append(np.nan_to_num(values["train_worst_case"], nan=-np.inf).max())
    candidate = max(peaks, key=lambda name: (len(peaks[name]), max(peaks[name])))
    for index, (experiment, seed, history) in enumerate(plays):
        for method, dashes in (("DRSL", "solid"), ("MLE", "dashed")):
            if (method, candidate) in history:
                words = [method, experiment.label(without=["delta"]), f"seed={seed}"]
                label = textwrap.fill(" ".join(filter(None, words)), 48)
                style = {"color": COLOURS[index % len(COLOURS)], "linestyle": dashes, "label": label}
                draw_rounds(axes, history[method, candidate], "train_worst_case", **style)
    return candidate
