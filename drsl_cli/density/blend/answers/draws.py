"""Drawing a row's gaps from their exact joint distribution, given its observed cells."""

import numpy as np

from drsl_cli.density.blend.ensemble import Ensemble
from drsl_cli.density.blend.gaps import alike_rows
from drsl_cli.density.blend.labels import choose
from drsl_cli.density.blend.members import Members
from drsl_cli.monitor import Progress

_LABEL_CELLS_AT_ONCE = 2**20


def draw_components(
    ensemble: Ensemble, rows: np.ndarray, rng: np.random.Generator, progress: Progress
) -> np.ndarray:
    """A component (n,) for each row, by its posterior probability."""
    if len(rows) and np.array_equal(rows, np.broadcast_to(rows[0], rows.shape), equal_nan=True):
        shares = ensemble.overall(ensemble.read(rows[:1]).terms)[1][0]
        return rng.choice(len(shares), len(rows), p=shares)
    blocks = ensemble.ask(lambda reading: ensemble.overall(reading.terms)[1], rows, progress, "Drawing")
    # Each block's shares are dropped once it has chosen; the choices are made in order, on one thread.
    return np.concatenate([choose(shares, rng) for shares in blocks])


def draw_cells(
    ensemble: Ensemble, rows: np.ndarray, components: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The rows, completed from the given components. Numbers are those of the smooth density."""
    layout, result = ensemble.layout, rows.copy()
    for members, span in zip(ensemble.sets, ensemble.spans, strict=True):
        own = np.flatnonzero((components >= span.start) & (components < span.stop))
        cells = np.ix_(own, layout.numeric)
        result[cells] = _draw_numbers(members, rows[cells], components[own] - span.start, rng)
    for group, table in zip(layout.groups, ensemble.tables, strict=True):
        step = max(_LABEL_CELLS_AT_ONCE // group.states, 1)
        for start in range(0, len(rows), step):
            block = result[start : start + step]
            drawn = group.draw(group.codes(block), table.T[components[start : start + step]], rng)
            for column, codes in zip(group.columns, drawn.T, strict=True):
                gaps = np.isnan(block[:, column.position])
                block[gaps, column.position] = column.values(codes[gaps])
    return result


def _draw_numbers(
    members: Members, numbers: np.ndarray, components: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    gaps, width = np.isnan(numbers), numbers.shape[1]
    residuals = np.where(gaps, 0.0, members.view.forward(numbers) - members.centres[components])
    for rows, columns in alike_rows(gaps, max(width, 1) * 2):
        if not columns.size:
            continue
        own, each = components[rows], np.arange(len(rows))[:, None]
        if columns.shape[1] == width:
            stretch = np.sqrt(members.freedom[own] / rng.chisquare(members.freedom[own]))[:, None]
            offsets = np.einsum(
                "rij,rj->ri", members.roots[own], rng.standard_normal(columns.shape) * stretch
            )
            numbers[rows] = members.view.backward(members.centres[own] + offsets, columns)
            continue
        precisions = members.precisions[own]
        pulls = np.einsum("rij,rj->ri", precisions, residuals[rows])
        factors = np.linalg.cholesky(precisions[each[:, :, None], columns[:, :, None], columns[:, None, :]])
        whitened = np.linalg.solve(factors, pulls[each, columns, None])
        distances = (np.einsum("ri,ri->r", pulls, residuals[rows]) - (whitened**2).sum(axis=(1, 2))).clip(
            min=0
        )
        freedom = members.freedom[own]
        stretch = np.sqrt((freedom + distances) / rng.chisquare(freedom + width - columns.shape[1]))
        noise = rng.standard_normal(whitened.shape) * stretch[:, None, None]
        offsets = np.linalg.solve(factors.transpose(0, 2, 1), noise - whitened)[:, :, 0]
        drawn = members.centres[own[:, None], columns] + offsets
        numbers[rows[:, None], columns] = members.view.backward(drawn, columns)
    return numbers
