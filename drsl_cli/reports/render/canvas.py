"""What every figure shares: its colours, its axes, and how it is saved."""

import warnings
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from drsl_cli.files import atomic_path
from drsl_cli.reports.render.lettering import choose_fonts

BLUE, ORANGE, GREEN, PINK, YELLOW, SKY, GREY = COLOURS = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f7f7f",
)  # fmt: skip
"""Okabe and Ito's colours, which colour-blind readers can tell apart."""

DOTS_PER_INCH = 110


def distinct_colours(count: int) -> list[str]:
    """The usual colours if they are enough, and otherwise as many steps along one scale."""
    if count <= len(COLOURS):
        return list(COLOURS[:count])
    scale = LinearSegmentedColormap.from_list("", colormaps["turbo"](np.linspace(0.03, 0.97, 32)), N=count)
    return [to_hex(scale(index)) for index in range(count)]


figure_style = matplotlib.rc_context(
    {
        # A dollar sign in a user's name is a dollar sign.
        "text.parse_math": False,
        "text.usetex": False,
        "axes.formatter.useoffset": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "axes.titlesize": 10,
        "figure.titlesize": 11,
        "font.size": 9,
        "grid.color": "#ebebeb",
        "legend.frameon": False,
        "pdf.fonttype": 42,  # Many publishers refuse the default, Type 3.
    }
)
"""Decorates each function that draws and renders a figure."""


def panels(
    count: int, columns: int = 3, width: float = 3.7, height: float = 2.9
) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(max(width * columns, 7), height * rows + 0.9), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def add_legend(figure: Figure, columns: int = 4, title: str | None = None) -> None:
    """One legend below the panels, with each label once."""
    handles: dict[str, Artist] = {}
    for axes in figure.axes:
        handles |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    figure.legend(
        list(handles.values()), list(handles), loc="outside lower center", ncols=columns, title=title
    )


def legend_line(label: str, **style: Any) -> Line2D:
    return Line2D([], [], label=label, **style)


def save_figure(figure: Figure, target_png: Path, *, pdf: bool = True) -> None:
    """Write the PNG, and the same figure as a PDF beside it. Equal figures give equal files."""
    choose_fonts(figure)
    with warnings.catch_warnings():
        # choose_fonts has given one note in place of a warning for each letter.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        with atomic_path(target_png) as scratch:
            figure.savefig(scratch, dpi=DOTS_PER_INCH)
        if not pdf:
            return
        figure.set_layout_engine(None)  # The layout is done, and takes longer than the drawing.
        with atomic_path(target_png.with_suffix(".pdf")) as scratch:
            figure.savefig(scratch, metadata={"CreationDate": None})
