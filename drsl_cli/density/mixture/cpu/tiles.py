"""The two products that take most of EM's time on the CPU. Each keeps a tile of sums in registers.

A pack is LANES neighbouring rows, stored column by column, so that each row has one lane of a vector.
"""

import math
from typing import Any

import numpy as np

from drsl_cli.compute.jit import njit
from drsl_cli.compute.simd import (
    WIDE_REGISTERS,
    add_product,
    cell,
    fill,
    load,
    load_apart,
    multiply_add,
    prefetch,
    store,
)
from drsl_cli.compute.simd import multiply_add_each as add_each

LANES = 8 if WIDE_REGISTERS else 4
SQUARE = LANES * LANES
CHUNK = 64
"""The rows whose outer products are added together, so that they stay in the first cache."""

_READ_AHEAD = 512
COUNTING = np.arange(LANES, dtype=np.uint16)

_OPTIONS: Any = {"cache": True, "nogil": True, "error_model": "numpy"}
kernel: Any = njit(**_OPTIONS)
# A kernel's step allocates nothing. Counting references to its arrays would take as long as its work.
step: Any = njit(**_OPTIONS | {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True})


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


def moments_length(width: int) -> int:
    """Moments are stored as a padded vector, and then the upper squares of a symmetric matrix."""
    side = padded(width)
    return side + side * (side + LANES) // 2


@step
def unpack_moments(sums: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    width = len(first)
    at = -(-width // LANES) * LANES
    for column in range(width):
        first[column] = sums[column]
    for top in range(0, width, LANES):
        for left in range(top, width, LANES):
            for row in range(top, min(top + LANES, width)):
                for column in range(max(left, row), min(left + LANES, width)):
                    second[row, column] = second[column, row] = cell(
                        sums, at + (row - top) * LANES + column - left
                    )
            at += SQUARE


@step
def fill_packs(rows: np.ndarray, packs: np.ndarray) -> None:
    width = rows.shape[1]
    for pack in range(len(rows) // LANES):
        for column in range(width):
            at = (pack * width + column) * LANES
            prefetch(rows, at + _READ_AHEAD)
            for lane in range(LANES):
                packs[pack, column, lane] = cell(rows, (pack * LANES + lane) * width + column)


@step
def squared_distances(
    packs: np.ndarray, listed: np.ndarray, whitener: np.ndarray, centre: np.ndarray, result: np.ndarray
) -> None:
    """|whitener z - centre|^2 for the rows z of the listed packs, three packs by four terms at a time.

    `listed` is read, and `result` written, up to a multiple of three packs.
    """
    width, size = len(centre), len(centre) * LANES
    for place in range(0, len(listed), 3):
        starts = cell(listed, place) * size, cell(listed, place + 1) * size, cell(listed, place + 2) * size
        zero = fill(0.0, LANES)
        sums = zero, zero, zero
        for top in range(width % 4):
            a = add_each(cell(whitener, top * width), load_apart(packs, starts, 0, LANES), -cell(centre, top))
            for column in range(1, top + 1):
                z = load_apart(packs, starts, column * LANES, LANES)
                a = add_each(cell(whitener, top * width + column), z, a)
            sums = add_each(a, a, sums)
        for top in range(width % 4, width, 4):
            z, at = load_apart(packs, starts, 0, LANES), top * width
            a = add_each(cell(whitener, at), z, -cell(centre, top))
            b = add_each(cell(whitener, at + width), z, -cell(centre, top + 1))
            c = add_each(cell(whitener, at + 2 * width), z, -cell(centre, top + 2))
            d = add_each(cell(whitener, at + 3 * width), z, -cell(centre, top + 3))
            for column in range(1, top + 1):
                z, at = load_apart(packs, starts, column * LANES, LANES), top * width + column
                a = add_each(cell(whitener, at), z, a)
                b = add_each(cell(whitener, at + width), z, b)
                c = add_each(cell(whitener, at + 2 * width), z, c)
                d = add_each(cell(whitener, at + 3 * width), z, d)
            # The whitener is a triangle, so the next three columns reach ever fewer of the terms.
            z, at = load_apart(packs, starts, (top + 1) * LANES, LANES), (top + 1) * (width + 1)
            b = add_each(cell(whitener, at), z, b)
            c = add_each(cell(whitener, at + width), z, c)
            d = add_each(cell(whitener, at + 2 * width), z, d)
            z, at = load_apart(packs, starts, (top + 2) * LANES, LANES), at + width + 1
            c = add_each(cell(whitener, at), z, c)
            d = add_each(cell(whitener, at + width), z, d)
            z, at = load_apart(packs, starts, (top + 3) * LANES, LANES), at + width + 1
            d = add_each(cell(whitener, at), z, d)
            sums = add_each(d, d, add_each(c, c, add_each(b, b, add_each(a, a, sums))))
        store(result, place * LANES, sums[0])
        store(result, (place + 1) * LANES, sums[1])
        store(result, (place + 2) * LANES, sums[2])


@step
def add_outer_products(
    rows: np.ndarray, listed: np.ndarray, masses: np.ndarray, scratch: np.ndarray, sums: np.ndarray
) -> None:
    """Add mass * z and mass * z z' of the listed rows to the moments in `sums`. The masses are spent.

    A row is read on into the next, to a multiple of LANES, which spoils only the padding of the moments.
    `listed` is read to an even length, and `scratch` is room for CHUNK padded rows.
    """
    length, width, side = len(listed), rows.shape[1], len(scratch) // CHUNK
    squares = side // LANES
    for index in range(length):
        masses[index] = math.sqrt(masses[index])
    masses[length] = 0.0
    for start in range(0, length, CHUNK):
        count = min(CHUNK, length - start)
        for left in range(0, side, LANES):
            one, two = load(sums, left, LANES), fill(0.0, LANES)
            for index in range(0, count, 2):
                root, other = cell(masses, start + index), cell(masses, start + index + 1)
                scaled = root * load(rows, cell(listed, start + index) * width + left, LANES)
                next_scaled = other * load(rows, cell(listed, start + index + 1) * width + left, LANES)
                store(scratch, index * side + left, scaled)
                store(scratch, (index + 1) * side + left, next_scaled)
                one, two = multiply_add(root, scaled, one), multiply_add(other, next_scaled, two)
            store(sums, left, one + two)
        at = side
        for top in range(squares):
            column = top
            while column < squares:
                down, across = (scratch, top * LANES, COUNTING, 0, 1, side), (scratch, column * LANES, side)
                first, remaining = load(sums, at, SQUARE), squares - column
                if remaining == 1:
                    (first,) = add_product((first,), count, down, across)
                    done = 1
                elif remaining in (2, 4):  # A lone square has too few sums to keep the adders busy.
                    first, second = add_product((first, load(sums, at + SQUARE, SQUARE)), count, down, across)
                    store(sums, at + SQUARE, second)
                    done = 2
                else:
                    second, third = load(sums, at + SQUARE, SQUARE), load(sums, at + 2 * SQUARE, SQUARE)
                    first, second, third = add_product((first, second, third), count, down, across)
                    store(sums, at + SQUARE, second)
                    store(sums, at + 2 * SQUARE, third)
                    done = 3
                store(sums, at, first)
                column, at = column + done, at + done * SQUARE
