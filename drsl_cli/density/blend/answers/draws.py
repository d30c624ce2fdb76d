"""Drawing a row's gaps from their exact joint distribution, given its observed cells."""

from collections.abc import Callable

import numpy as np

from drsl_cli.density.blend.ensemble import Ensemble, Reading
from drsl_cli.density.blend.members import Members
from drsl_cli.density.conditioning import by_gap_count, condition
from drsl_cli.density.sampling import starts_a_run
from drsl_cli.monitor import Progress

_LABEL_CELLS_AT_ONCE = 2**20


def draw_components(
    ensemble: Ensemble,
    rows: np.ndarray,
    rng: np.random.Generator,
    progress: Progress,
    responsibilities: Callable[[Reading], np.ndarray] | None = None,
) -> np.ndarray:
    """A component (n,) for each row, by default by its posterior. A run of equal rows is read once."""
    is_new = starts_a_run(rows)
    runs, uniforms = is_new.cumsum() - 1, rng.random(len(rows))
    components, done = np.empty(len(rows), np.intp), 0
    question = responsibilities or (lambda reading: ensemble.overall(reading.terms)[1])
    for chances in ensemble.ask(question, rows[is_new], progress, "Drawing"):
        block = slice(*np.searchsorted(runs, [done, done + len(chances)]))
        own, done = runs[block] - done, done + len(chances)
        # With its number added, each run's cumulative chances go on from the last run's, for one search.
        steps = chances.cumsum(axis=1)[:, :-1].clip(max=1) + np.arange(len(chances))[:, None]
        found = np.searchsorted(steps.ravel(), uniforms[block] + own, side="right")
        components[block] = np.minimum(found - own * steps.shape[1], steps.shape[1])
    return components


def draw_cells(
    ensemble: Ensemble, rows: np.ndarray, components: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The rows, completed from the given components. Numbers are those of the smooth density."""
    layout, result, missing = ensemble.layout, rows.copy(), np.isnan(rows)
    lacks_numbers = missing[:, layout.numeric].any(axis=1)
    for members, span in zip(ensemble.sets, ensemble.spans, strict=True):
        own = np.flatnonzero(lacks_numbers & (components >= span.start) & (components < span.stop))
        cells = np.ix_(own, layout.numeric)
        result[cells] = _draw_numbers(members, rows[cells], components[own] - span.start, rng)
    for group, table in zip(layout.groups, ensemble.tables, strict=True):
        positions = [column.position for column in group.columns]
        lacking = np.flatnonzero(missing[:, positions].any(axis=1))
        step = max(_LABEL_CELLS_AT_ONCE // group.states, 1)
        for start in range(0, len(lacking), step):
            own = lacking[start : start + step]
            drawn = group.draw(group.codes(rows[own]), table.T[components[own]], rng)
            for column, codes in zip(group.columns, drawn.T, strict=True):
                gaps = missing[own, column.position]
                result[own[gaps], column.position] = column.values(codes[gaps])
    return result


def _draw_numbers(
    members: Members, numbers: np.ndarray, components: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    coordinates, width = members.view.forward(numbers), numbers.shape[1]
    for rows, columns in by_gap_count(np.isnan(numbers), lambda count: (count + 1) * max(width, 1) * 2):
        own = components[rows]
        dof, centres = members.dof[own], members.centres[own]
        if columns.shape[1] == width:
            roots, distances = members.roots[own], np.zeros(len(rows))
        else:
            given = condition(centres, members.precisions[own], coordinates[rows, None], columns[:, None])
            centres, roots, distances = given.means[:, 0], given.roots[:, 0], given.distances[:, 0]
        stretch = np.sqrt((dof + distances) / rng.chisquare(dof + width - columns.shape[1]))
        offsets = np.einsum("rij,rj->ri", roots, rng.standard_normal(columns.shape) * stretch[:, None])
        numbers[rows[:, None], columns] = members.view.backward(centres + offsets, columns)
    return numbers
