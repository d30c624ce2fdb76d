"""Small float32 matrix products that use the processor's widest registers.

A BLAS call costs too much at these sizes, and MKL runs at half speed on AMD's AVX-512. Nothing here checks
bounds: a matrix that is read or written a register at a time has contiguous rows, padded to `ALIGNMENT`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from drsl_cli.compute.jit import njit
from drsl_cli.compute.simd import WIDE_REGISTERS, broadcast, intrinsic

LANES = 16 if WIDE_REGISTERS else 8
TILE_ROWS = 8 if WIDE_REGISTERS else 6
"""Two registers of sums for each row, and the operands, must fit in AVX-512's 32 or AVX2's 16."""
BLOCK = 256
"""Rows and inner indices go in blocks of this size, so that the operands stay in cache."""

MATRIX = types.float32[:, :]
_REGISTER = ir.VectorType(ir.FloatType(), LANES)

# Kernels allocate nothing, so they need no reference counts (_nrt), which would slow every slice.
kernel: Any = partial(
    njit,
    cache=True,
    nogil=True,
    error_model="numpy",
    fastmath={"contract"},
    no_cfunc_wrapper=True,
    _nrt=False,
)


class _Matrix:
    """Emits the LLVM instructions that read and write one matrix."""

    def __init__(self, context: Any, builder: ir.IRBuilder, value: ir.Value) -> None:
        self._context, self._builder = context, builder
        self._array = context.make_array(MATRIX)(context, builder, value)
        self.rows, self.columns = cgutils.unpack_tuple(builder, self._array.shape)

    def _cell(self, row: ir.Value, column: ir.Value) -> ir.Value:
        return cgutils.get_item_pointer(self._context, self._builder, MATRIX, self._array, [row, column])

    def _register(self, row: ir.Value, column: ir.Value, offset: int) -> ir.Value:
        first = self._builder.bitcast(self._cell(row, column), _REGISTER.as_pointer())
        return self._builder.gep(first, [row.type(offset)])

    def load(self, row: ir.Value, column: ir.Value, offset: int = 0) -> ir.Value:
        return self._builder.load(self._register(row, column, offset), align=4)

    def store(self, value: ir.Value, row: ir.Value, column: ir.Value, offset: int = 0) -> None:
        self._builder.store(value, self._register(row, column, offset), align=4)

    def broadcast(self, row: ir.Value, column: ir.Value) -> ir.Value:
        return broadcast(self._builder, self._builder.load(self._cell(row, column)), LANES)


def _tile(registers: int) -> Callable[..., None]:
    """A kernel for TILE_ROWS rows and `registers` registers of `out`, whose sums never leave registers."""

    def emit(context: Any, builder: ir.IRBuilder, _: Any, arguments: list[ir.Value]) -> None:
        left, right, out = (_Matrix(context, builder, value) for value in arguments[:3])
        top, column, start, stop = arguments[3:]
        # Past the end, the last row is computed again: the same values go to the same place.
        last = builder.sub(out.rows, top.type(1))
        rows = [builder.add(top, top.type(offset)) for offset in range(TILE_ROWS)]
        rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
        sums = [
            (row, offset, cgutils.alloca_once_value(builder, _REGISTER(None)))
            for row in rows
            for offset in range(registers)
        ]
        with builder.if_then(cgutils.is_not_null(builder, start)):
            for row, offset, total in sums:
                builder.store(out.load(row, column, offset), total)
        with cgutils.for_range(builder, stop, start=start) as loop:
            factors = [right.load(loop.index, column, offset) for offset in range(registers)]
            for row, offset, total in sums:
                product = builder.fmul(left.broadcast(row, loop.index), factors[offset], flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for row, offset, total in sums:
            out.store(builder.load(total), row, column, offset)

    @intrinsic
    def tile(_: Any, left: Any, right: Any, out: Any, top: Any, column: Any, start: Any, stop: Any) -> Any:
        return types.void(MATRIX, MATRIX, MATRIX, *[types.intp] * 4), emit

    return tile


_narrow_tile, _wide_tile = _tile(1), _tile(2)


@kernel(types.void(MATRIX, MATRIX, MATRIX))
def multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """out = left @ right, over as many inner indices as `left` has columns. `left` may have any strides."""
    rows, columns = out.shape
    for first_row in range(0, rows, BLOCK):
        last_row = min(first_row + BLOCK, rows)
        for start in range(0, left.shape[1], BLOCK):
            stop = min(start + BLOCK, left.shape[1])
            wide_columns = columns - columns % (2 * LANES)
            for column in range(0, wide_columns, 2 * LANES):
                for top in range(first_row, last_row, TILE_ROWS):
                    _wide_tile(left, right, out, top, column, start, stop)
            for column in range(wide_columns, columns, LANES):
                for top in range(first_row, last_row, TILE_ROWS):
                    _narrow_tile(left, right, out, top, column, start, stop)


@intrinsic
def _transpose_square(_: Any, source: Any, out: Any, top: Any, column: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, _: Any, arguments: list[ir.Value]) -> None:
        source, out = (_Matrix(context, builder, value) for value in arguments[:2])
        top, column = arguments[2:]
        rows = [source.load(builder.add(top, top.type(lane)), column) for lane in range(LANES)]
        # Interleaving the upper rows with the lower ones, log2(LANES) times, transposes a square.
        half = LANES // 2
        zipped = [lane + side for lane in range(LANES) for side in (0, LANES)]
        masks = [ir.VectorType(ir.IntType(32), LANES)(lanes) for lanes in (zipped[:LANES], zipped[LANES:])]
        for _ in range(half.bit_length()):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(upper, lower, mask) for upper, lower in pairs for mask in masks]
        for lane, row in enumerate(rows):
            out.store(row, builder.add(column, top.type(lane)), top)

    return types.void(MATRIX, MATRIX, types.intp, types.intp), emit


@kernel(types.void(MATRIX, MATRIX))
def transpose(source: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` from the top left of `source`."""
    for top in range(0, out.shape[1], LANES):
        for column in range(0, out.shape[0], LANES):
            _transpose_square(source, out, top, column)
