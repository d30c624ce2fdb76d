"""The members of a blend, from blunt to sharp."""

from typing import NamedTuple

_ROWS_PER_COMPONENT = 12
_USUAL_SIZE = 64
_ROWS_PER_LARGE_COMPONENT = 50
_LARGE_SCATTER_NUMBERS = 30_000
"""Beyond the usual size, a member's scatter matrices hold at most so many numbers, which bounds its time."""
_SCATTER_NUMBERS = 600_000


class Rung(NamedTuple):
    size: int
    freedom: float
    floor: float
    """Added to the diagonal of each scatter matrix."""
    label_rows: float = 1.0
    """Imaginary rows of a label's marginal in each table."""
    shrinkage: float = 1.0
    """Each scatter gets this times d / 2 + 2 imaginary rows of its member's pooled scatter."""


LADDER = (
    Rung(1, 3, 0.1),
    Rung(1, 4, 0.01),
    Rung(2, 5, 0.01),
    Rung(3, 5, 0.001),
    Rung(4, 6, 0.03),
    Rung(8, 8, 0.001),
    Rung(16, 10, 1e-4),
    Rung(32, 15, 1e-4),
    Rung(64, 15, 1e-4),
    Rung(128, 15, 1e-4),
    Rung(256, 15, 1e-4),
)


def rungs_for(rows: float, width: int, most: int | None) -> list[Rung]:
    """For so many rows of so many numeric columns."""
    if most is None:
        numbers = max(width, 1) ** 2
        large = min(rows // _ROWS_PER_LARGE_COMPONENT, _LARGE_SCATTER_NUMBERS // numbers, 128)
        most = int(max(large, min(_USUAL_SIZE, _SCATTER_NUMBERS // numbers)))
    return [rung for rung in LADDER if rung.size <= max(min(most, rows / _ROWS_PER_COMPONENT), 1)]
