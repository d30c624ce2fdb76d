"""Each contender's gain after a real shift, against its cost on unshifted rows."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from drsl_cli.reports.render.canvas import GREY, add_legend, distinct_colours, panels
from drsl_cli.reports.sections.experiments import unique
from drsl_cli.reports.sections.shifts import MEAN, SHIFTED, UNSHIFTED, Contender

SHIFTS_CAPTION = (
    "Up and to the left is better, and MLE is at the origin. A line joins the radii of one ambiguity set, "
    "and a star is delta=auto. Whiskers are 95% intervals over seeds."
)
_MARKERS = "osD^vP<>X"


def draw_shifts(contenders: Sequence[Contender]) -> Figure | None:
    """None if no run kept unshifted rows."""
    shifts = unique(shift for contender in contenders for shift in contender.gains[UNSHIFTED])
    shifts.sort(key=lambda shift: (shift == MEAN, shift))
    if not shifts:
        return None
    kinds = unique(contender.kind for contender in contenders)
    figure, all_axes = panels(len(shifts), columns=4, width=3.0)
    for axes, shift in zip(all_axes, shifts, strict=True):
        axes.set(title=shift, xlabel="cost on unshifted rows (nats)", ylabel="gain after the shift (nats)")
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.axvline(0, color=GREY, linewidth=0.8)
        for index, (kind, colour) in enumerate(zip(kinds, distinct_colours(len(kinds)), strict=True)):
            own = [each for each in contenders if each.kind == kind and shift in each.gains[UNSHIFTED]]
            fixed, auto = (
                [each for each in own if (each.radius == "auto") == flag] for flag in (False, True)
            )
            _draw(axes, fixed, shift, color=colour, marker=_MARKERS[index % len(_MARKERS)], label=kind)
            _draw(axes, auto, shift, color=colour, marker="*", markersize=12, markeredgecolor="black")
    add_legend(figure, columns=5)
    return figure


def _draw(axes: Axes, contenders: Sequence[Contender], shift: str, **style: object) -> None:
    costs, gains = ([each.gains[metric][shift] for each in contenders] for metric in (UNSHIFTED, SHIFTED))
    if contenders:
        axes.errorbar(
            [-cost.mean for cost in costs],
            [gain.mean for gain in gains],
            [gain.interval or 0 for gain in gains],
            [cost.interval or 0 for cost in costs],
            **{"markersize": 5, "linewidth": 1, "elinewidth": 0.6, **style},  # type: ignore[arg-type]
        )
