"""A density run's history.csv, and its plot."""

import csv
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from drsl_cli.errors import UserError
from drsl_cli.reports.render.canvas import distinct_colours, figure_style, legend_line, panels, save_figure
from drsl_cli.reports.sections.experiments import unique

TITLES = {
    "train_worst_case": "Worst case on training rows (the game's value)",
    "kl": "KL divergence of the adversary's weights",
    "validation": "Mean on validation rows",
    "validation_worst_case": "Worst case on validation rows",
}

History = dict[tuple[str, str], dict[str, np.ndarray]]
"""For each method and candidate, `round` and the columns in `TITLES`."""


def read_history(path: Path) -> History:
    names = ("round", *TITLES)
    members: dict[tuple[str, str], list[list[float]]] = {}
    try:
        with path.open(encoding="utf-8-sig", newline="") as stream:
            for row in csv.DictReader(stream):
                values = [float(row[name] or "nan") for name in names]
                members.setdefault((row["method"], row["candidate"]), []).append(values)
    except (KeyError, ValueError, csv.Error):
        raise UserError(
            f"{path} is not a history as drsl writes it", "Restore it, or run the job again"
        ) from None
    return {member: dict(zip(names, np.array(rows).T, strict=True)) for member, rows in members.items()}


def draw_rounds(axes: Axes, values: dict[str, np.ndarray], column: str, **style: Any) -> None:
    """A member that has one round only, such as a mixture fitted by MLE, is drawn as a level."""
    if len(values[column]) > 1:
        axes.plot(values["round"], values[column], linewidth=0.9, **style)
    elif np.isfinite(values[column][0]):
        axes.axhline(values[column][0], linewidth=0.9, **style)


@figure_style
def plot_history(history_csv: Path, target_png: Path) -> None:
    """A panel for each figure of the game, a colour for each candidate, and dashes for MLE."""
    history = read_history(history_csv)
    candidates = unique(candidate for _, candidate in history)
    colours = dict(zip(candidates, distinct_colours(len(candidates)), strict=True))
    dashes = {method: "dashed" if method == "MLE" else "solid" for method, _ in history}
    figure, all_axes = panels(len(TITLES), columns=2, width=4.8)
    for axes, (column, title) in zip(all_axes, TITLES.items(), strict=True):
        for (method, candidate), values in history.items():
            draw_rounds(axes, values, column, color=colours[candidate], linestyle=dashes[method])
        axes.set(title=title, xlabel="round", ylabel="nats")
    legend = [legend_line(candidate, color=colour) for candidate, colour in colours.items()]
    legend += [legend_line(method, color="black", linestyle=style) for method, style in dashes.items()]
    figure.legend(handles=legend, loc="outside lower center", ncols=4)
    save_figure(figure, target_png, pdf=False)  # Every job draws this, and the report has the one to print.
