"""Explicit SIMD vectors for numba, whose own vectoriser does not keep a tile of sums in registers.

LLVM splits a vector into as many of the machine's registers as it needs, so the kernels run on any CPU.
Where an operation takes vectors, a number stands for the same value in every lane.
numba's cache watches only a kernel's own file: delete the `__pycache__` folders after changing this one.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils

WIDE_REGISTERS = bool(binding.get_host_cpu_features().get("avx512f"))

# numba's own annotation keeps the typing context among the arguments, which callers never pass.
intrinsic: Any = extending.intrinsic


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
        return builder.load(_address(context, builder, array, values[0], values[1], vector), align=4)

    return vector(array, types.intp, lanes), generate


@intrinsic
def store(typing_context: Any, array: Any, offset: Any, vector: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, values[0], values[1], vector), align=4)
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


@intrinsic
def multiply_add(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""

    def emit(builder: Any, a: Any, b: Any, c: Any) -> Any:
        return builder.fadd(builder.fmul(a, b, flags=("contract",)), c, flags=("contract",))

    return _lanewise(_vector_among(a, b, c), emit, a, b, c)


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
