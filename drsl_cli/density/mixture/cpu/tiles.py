"""The two products that take most of EM's time on the CPU, over any list of a block's rows.

Each keeps up to three squares of LANES x LANES sums in registers: 12 of AVX2's 16, or 24 of AVX-512's 32.
`block` (rows, side) is padded to a multiple of LANES columns, and `listed` is read to a multiple of LANES.
A row's distance does not depend on its place in the list.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from drsl_cli.simd import (
    WIDE_REGISTERS,
    add_product,
    fill,
    load,
    multiply_add,
    row_totals,
    store,
)

LANES = 8 if WIDE_REGISTERS else 4
SQUARE = LANES * LANES
PANEL = 3 * LANES
CHUNK = 64
"""The rows that are worked on together, so that they stay in the first cache."""

_COUNTING = np.arange(LANES, dtype=np.uint16)

_OPTIONS: Any = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc"}}
kernel: Any = njit(**_OPTIONS)
# A kernel's step allocates nothing. Counting references to its arrays would take as long as its work.
step: Any = njit(**_OPTIONS | {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True})


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


@step
def squared_distances(
    block: np.ndarray, listed: np.ndarray, panels: np.ndarray, scratch: np.ndarray, result: np.ndarray
) -> None:
    """result[i] = |whitener z - centre|^2 for the i-th listed row z.

    `panels` (P, LANES + d, PANEL) come from `fill_panels`. `scratch` is room for CHUNK vectors.
    """
    width, side = panels.shape[1] - LANES, block.shape[1]
    for start in range(0, len(listed), CHUNK):
        stop = min(start + CHUNK, len(listed))
        for number in range(len(panels)):
            # A triangle's last columns reach only two of the squares, and then one.
            panel, end = panels[number], width - number * PANEL
            two, one = max(end - 2 * LANES, 0), max(end - LANES, 0)
            at_two, at_one = (LANES + two) * PANEL + LANES, (LANES + one) * PANEL + 2 * LANES
            for first in range(start, stop, LANES):
                low, middle, high = add_product(
                    (load(panel, 0, SQUARE), load(panel, SQUARE, SQUARE), load(panel, 2 * SQUARE, SQUARE)),
                    two,
                    (block, 0, listed, first, side, 1),
                    (panel, LANES * PANEL, PANEL),
                )
                place = (first - start) * LANES
                sums = multiply_add(low, low, load(scratch, place, SQUARE) if number else fill(0.0, SQUARE))
                middle, high = add_product(
                    (middle, high), one - two, (block, two, listed, first, side, 1), (panel, at_two, PANEL)
                )
                sums = multiply_add(middle, middle, sums)
                (high,) = add_product(
                    (high,), end - one, (block, one, listed, first, side, 1), (panel, at_one, PANEL)
                )
                store(scratch, place, multiply_add(high, high, sums))
        for first in range(start, stop, LANES):
            store(result, first, row_totals(load(scratch, (first - start) * LANES, SQUARE)))


@kernel
def fill_panels(whiteners: np.ndarray, centres: np.ndarray, panels: np.ndarray) -> None:
    """Lay out each whitener's rows as columns of zeroed `panels`, PANEL at a time from the last.

    A panel begins with the three squares that the sums start from, whose every row is minus the centre.
    """
    width = centres.shape[1]
    for component in range(len(centres)):
        for row in range(width):
            number, back = divmod(width - 1 - row, PANEL)
            panel, place = panels[component, number].reshape(-1), PANEL - 1 - back
            for copy in range(LANES):
                panel[place // LANES * SQUARE + copy * LANES + place % LANES] = -centres[component, row]
            for column in range(row + 1):
                panel[(LANES + column) * PANEL + place] = whiteners[component, row, column]


@step
def add_outer_products(
    block: np.ndarray, listed: np.ndarray, masses: np.ndarray, scratch: np.ndarray, sums: np.ndarray
) -> None:
    """Add mass * z z' and mass * z of the listed rows to `sums`. The masses are spent.

    `sums` has a (side, side) matrix square by square, of which only the upper ones are written, and then a
    vector. `scratch` is room for CHUNK rows.
    """
    length, side = len(listed), block.shape[1]
    squares, first = side // LANES, sums[side * side :]
    for index in range(length):
        masses[index] = math.sqrt(masses[index])
    store(masses, length, fill(0.0, 4))
    for start in range(0, length, CHUNK):
        count = min(CHUNK, length - start)
        for index in range(0, count, 4):
            at = start + index
            roots = masses[at], masses[at + 1], masses[at + 2], masses[at + 3]
            sources = listed[at] * side, listed[at + 1] * side, listed[at + 2] * side, listed[at + 3] * side
            for left in range(0, side, LANES):
                total = load(first, left, LANES)
                for row in range(4):
                    scaled = multiply_add(roots[row], load(block, sources[row] + left, LANES), -0.0)
                    store(scratch, (index + row) * side + left, scaled)
                    total = multiply_add(roots[row], scaled, total)
                store(first, left, total)
        for top in range(squares):
            column = top
            while column < squares:
                at, remaining = (top * squares + column) * SQUARE, squares - column
                rows, columns = (scratch, top * LANES, _COUNTING, 0, 1, side), (scratch, column * LANES, side)
                one = load(sums, at, SQUARE)
                if remaining == 1:
                    (one,) = add_product((one,), count, rows, columns)
                    column += 1
                elif remaining in (2, 4):  # A lone square has too few sums to keep the adders busy.
                    one, two = add_product((one, load(sums, at + SQUARE, SQUARE)), count, rows, columns)
                    store(sums, at + SQUARE, two)
                    column += 2
                else:
                    two, three = load(sums, at + SQUARE, SQUARE), load(sums, at + 2 * SQUARE, SQUARE)
                    one, two, three = add_product((one, two, three), count, rows, columns)
                    store(sums, at + SQUARE, two)
                    store(sums, at + 2 * SQUARE, three)
                    column += 3
                store(sums, at, one)
