"""Explicit SIMD vectors for numba, whose own vectoriser does not keep a tile of sums in registers.

LLVM splits a vector into as many of the machine's registers as it needs, so the kernels run on any CPU.
Vectors take +, -, * and /. Among vectors, a number stands for the same value in every lane.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils, config

# NUMBA_CPU_FEATURES makes numba compile for another CPU than this one.
_FEATURES = getattr(config, "CPU_FEATURES", None)
WIDE_REGISTERS = "+avx512f" in (binding.get_host_cpu_features().flatten() if _FEATURES is None else _FEATURES)

# numba's own annotation keeps the typing context among the arguments, which callers never pass.
intrinsic: Any = extending.intrinsic


def aligned_zeros(*shape: int) -> np.ndarray:
    """A vector that straddles two cache lines takes two loads."""
    size = math.prod(shape)
    space = np.zeros(size + 8)
    skip = -(space.ctypes.data // 8) % 8
    return space[skip : skip + size].reshape(shape)


class Vector(types.Type):
    def __init__(self, dtype: types.Float, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"Vector({dtype}, {lanes})")


@extending.register_model(Vector)
class _VectorModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def broadcast(builder: ir.IRBuilder, value: ir.Value, lanes: int) -> ir.Value:
    """Emit a vector with the scalar `value` in every lane."""
    empty = ir.VectorType(value.type, lanes)(None)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), lanes)(None))


def _lanewise(vector: Vector, emit: Callable[..., ir.Value], *operands: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, operands, strict=True)
        spread = (
            value if kind == vector else broadcast(builder, value, vector.lanes) for value, kind in pairs
        )
        return emit(builder, *spread)

    return vector(*(kind if kind == vector else vector.dtype for kind in operands)), generate


def _vector_among(*operands: Any) -> Vector:
    return next(kind for kind in operands if isinstance(kind, Vector))


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, vector: Vector) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), context.get_value_type(vector).as_pointer())


@intrinsic(prefer_literal=True)
def fill(typing_context: Any, value: Any, lanes: Any) -> Any:
    """The float32 or float64 `value` in each of a constant number of lanes."""
    vector = Vector(value, lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return broadcast(builder, values[0], vector.lanes)

    return vector(value, lanes), generate


@intrinsic(prefer_literal=True)
def load(typing_context: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """`array.flat[offset : offset + lanes]` of a contiguous array, unchecked."""
    vector = Vector(array.dtype, lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values[0], values[1], vector), align=1)

    return vector(array, types.intp, lanes), generate


@intrinsic(prefer_literal=True)
def load_apart(typing_context: Any, array: Any, starts: Any, offset: Any, lanes: Any) -> Any:
    """A tuple of the vectors at `offset` from each of a tuple of starts."""
    vectors = types.UniTuple(Vector(array.dtype, lanes.literal_value), len(starts))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = [builder.add(start, values[2]) for start in cgutils.unpack_tuple(builder, values[1])]
        addresses = [_address(context, builder, array, values[0], place, vectors.dtype) for place in places]
        return context.make_tuple(builder, vectors, [builder.load(address, align=1) for address in addresses])

    return vectors(array, starts, types.intp, lanes), generate


@intrinsic
def cell(typing_context: Any, array: Any, offset: Any) -> Any:
    """`array.flat[offset]` of a contiguous array, with no test for a negative offset."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.load(builder.gep(data, [values[1]]))

    return array.dtype(array, types.intp), generate


@intrinsic
def prefetch(typing_context: Any, array: Any, offset: Any) -> Any:
    """Start to fetch `array.flat[offset]` into the second cache. It may lie beyond the array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, word = context.make_array(array)(context, builder, values[0]).data, ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        place = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        reading, second_cache, is_data = word(0), word(2), word(1)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [place, reading, second_cache, is_data])
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


@intrinsic
def store(typing_context: Any, array: Any, offset: Any, vector: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, values[0], values[1], vector), align=1)
        return context.get_dummy_value()

    return types.void(array, types.intp, Vector(array.dtype, vector.lanes)), generate


@intrinsic
def total(typing_context: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element, name = (
            values[0].type.element,
            f"llvm.vector.reduce.fadd.v{vector.lanes}f{vector.dtype.bitwidth}",
        )
        reduce = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(element, [element, values[0].type]), name
        )
        return builder.call(reduce, [element(0), *values], fastmath=("reassoc",))

    return vector.dtype(vector), generate


def _pick(builder: Any, one: Any, two: Any, lanes: range) -> Any:
    """Emit a vector of these lanes, which run through `one` and on through `two`."""
    return builder.shuffle_vector(one, two, ir.VectorType(ir.IntType(32), len(lanes))(list(lanes)))


def _rows_of(builder: Any, square: Any) -> list[Any]:
    side = math.isqrt(square.type.count)
    return [_pick(builder, square, square, range(row * side, (row + 1) * side)) for row in range(side)]


def _merged(rows: list[Any], merge: Callable[[Any, Any, range], Any]) -> Any:
    """Merge neighbours, given the lanes of both, until one vector is left."""
    while len(rows) > 1:
        both = range(2 * rows[0].type.count)
        rows = [merge(one, two, both) for one, two in zip(rows[::2], rows[1::2], strict=True)]
    return rows[0]


@intrinsic
def store_square(typing_context: Any, array: Any, offset: Any, pitch: Any, square: Any) -> Any:
    """Store the rows of a square, which is a vector of 16 or 64 lanes, `pitch` cells apart."""
    line = Vector(array.dtype, math.isqrt(square.lanes))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = values[1]
        for row in _rows_of(builder, values[3]):
            builder.store(row, _address(context, builder, array, values[0], place, line), align=1)
            place = builder.add(place, values[2])
        return context.get_dummy_value()

    return types.void(array, types.intp, types.intp, square), generate


def _extreme(comparison: str) -> Any:
    @intrinsic
    def reduce(typing_context: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            (rest,) = values
            while (count := rest.type.count) > 1:
                one, two = (_pick(builder, rest, rest, range(at, at + count // 2)) for at in (0, count // 2))
                rest = builder.select(builder.fcmp_ordered(comparison, one, two), one, two)
            return builder.extract_element(rest, ir.IntType(32)(0))

        return vector.dtype(vector), generate

    return reduce


# Of the lanes, whose number is a power of two and none of which is NaN.
least, greatest = _extreme("<"), _extreme(">")


@intrinsic
def add_product(typing_context: Any, squares: Any, depth: Any, left: Any, right: Any) -> Any:
    """A tuple of squares side by side, plus the matrix product A B, with every sum in a register throughout.

    `left` is (array, start, rows, first, pitch, stride), with unsigned `rows`, and `right` is (array, start,
    stride). For k below `depth`, in the flat arrays and unchecked,

        A[i, k] = array[start + rows[first + i] * pitch + k * stride]
        B[k, j] = array[start + k * stride + j]

    Written in numba, this loop is unrolled and reordered until its sums spill.
    """
    line = Vector(squares.dtype.dtype, math.isqrt(squares.dtype.lanes))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, a_start, chosen, first, pitch, a_stride = cgutils.unpack_tuple(builder, values[2])
        b, start, b_stride = cgutils.unpack_tuple(builder, values[3])
        a = builder.gep(context.make_array(left[0])(context, builder, a).data, [a_start])
        chosen = builder.gep(context.make_array(left[2])(context, builder, chosen).data, [first])
        numbers = (builder.load(cgutils.gep(builder, chosen, i)) for i in range(line.lanes))
        a_rows = [builder.gep(a, [builder.mul(builder.zext(row, pitch.type), pitch)]) for row in numbers]
        sums = [
            [cgutils.alloca_once_value(builder, row) for row in _rows_of(builder, square)]
            for square in cgutils.unpack_tuple(builder, values[0])
        ]
        with cgutils.for_range(builder, values[1]) as loop:
            at = builder.add(start, builder.mul(loop.index, b_stride))
            b_row = _address(context, builder, right[0], b, at, line)
            vectors = [builder.load(cgutils.gep(builder, b_row, j), align=1) for j in range(len(sums))]
            for i, a_row in enumerate(a_rows):
                cell = builder.load(builder.gep(a_row, [builder.mul(loop.index, a_stride)]))
                factor = broadcast(builder, cell, line.lanes)
                for vector, rows in zip(vectors, sums, strict=True):
                    builder.store(_multiply_add(builder, factor, vector, builder.load(rows[i])), rows[i])
            latch = builder.block
        _forbid_unrolling(builder.module, latch.terminator)
        joined = (_merged([builder.load(row) for row in rows], partial(_pick, builder)) for rows in sums)
        return context.make_tuple(builder, squares, list(joined))

    plain = (types.Tuple([types.unliteral(part) for part in operand]) for operand in (left, right))
    return squares(squares, types.intp, *plain), generate


def _forbid_unrolling(module: ir.Module, branch: ir.Instruction) -> None:
    """LLVM wants a loop's hints in a node whose first operand is the node itself."""
    hint = module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")])
    node = ir.MDValue(module, [hint], name=str(len(module.metadata)))
    node.operands = (node, hint)
    branch.set_metadata("llvm.loop", node)


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.fadd(builder.fmul(a, b, flags=("contract",)), c, flags=("contract",))


@intrinsic
def multiply_add(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""
    return _lanewise(_vector_among(a, b, c), _multiply_add, a, b, c)


@intrinsic
def multiply_add_each(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c for a tuple of vectors b. LLVM would split a vector of three registers into lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = (
            cgutils.unpack_tuple(builder, value)
            if kind == b
            else [broadcast(builder, value, b.dtype.lanes)] * len(b)
            for value, kind in zip(values, signature.args, strict=True)
        )
        return context.make_tuple(builder, b, list(map(partial(_multiply_add, builder), *operands)))

    return b(a, b, c), generate


def _define_operator(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    @extending.type_callable(operation)
    def type_operation(context: Any) -> Any:
        return lambda a, b: next((kind for kind in (a, b) if isinstance(kind, Vector)), None)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emit = getattr(ir.IRBuilder, instruction)
        return _lanewise(signature.return_type, emit, *signature.args)[1](context, builder, signature, values)

    for operands in ((Vector, Vector), (Vector, types.Float), (types.Float, Vector)):
        extending.lower_builtin(operation, *operands)(generate)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@intrinsic
def divide(typing_context: Any, a: Any, b: Any) -> Any:
    """a / b."""
    return _lanewise(_vector_among(a, b), ir.IRBuilder.fdiv, a, b)


def _selection(comparison: str) -> Any:
    @intrinsic
    def select(typing_context: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
        def emit(builder: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
            return builder.select(builder.fcmp_ordered(comparison, a, b), yes, no)

        return _lanewise(_vector_among(a, b, yes, no), emit, a, b, yes, no)

    return select


if_equal, if_greater = _selection("=="), _selection(">")
