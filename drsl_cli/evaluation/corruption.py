"""Corrupted copies of the test rows: the paper's two, and three shifts that no method here was shaped for."""

import numpy as np

_AMPLITUDE = 0.2


def add_gaussian_noise(rows: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """N(0, 1) noise, clipped to 0.2 either way."""
    return rows + rng.standard_normal(rows.shape).clip(-_AMPLITUDE, _AMPLITUDE)


def jitter(rows: np.ndarray, fraction: float, rng: np.random.RandomState) -> np.ndarray:
    """In each row, a fraction of the columns (at least one) set to U(-0.2, 0.2)."""
    width = rows.shape[1]
    changed = max(int(fraction * width), 1)
    columns = np.array([rng.choice(width, changed, replace=False) for _ in rows])
    jittered = rows.copy()
    np.put_along_axis(jittered, columns, rng.uniform(-_AMPLITUDE, _AMPLITUDE, columns.shape), axis=1)
    return jittered


def shifted(rows: np.ndarray, rng: np.random.RandomState) -> dict[str, np.ndarray]:
    """Three shifts of standardised rows, by the name of their metric.

    heavy_tails: 0.1 times Student's t with 3 degrees of freedom is added to every cell.
    drift: one column reads half a standard deviation high; the columns take turns, row by row.
    subpopulation: the tenth of the rows that lie furthest in a random direction count ten times.
    """
    count, width = rows.shape
    furthest = np.argsort(rows @ rng.standard_normal(width))[-max(count // 10, 1) :]
    return {
        "heavy_tails": rows + 0.1 * rng.standard_t(3, rows.shape),
        "drift": rows + 0.5 * np.eye(width)[np.arange(count) % width],
        "subpopulation": np.concatenate([rows, np.repeat(rows[furthest], 9, axis=0)]),
    }
