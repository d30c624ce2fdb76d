"""Vectors of 64 floats for numba, one lane a row.

Written with loops over rows, the search keeps its running maxima in memory and is several times slower.
LLVM splits these vectors into whatever registers the processor has. A tile is a float32 (any, LANES) array.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

LANES = 64

intrinsic: Any = extending.intrinsic
"""Untyped, because numba's stubs keep the first parameter, which callers do not pass."""

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)


class _Lanes(types.Type):
    pass


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _Lanes) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_LANES = _Lanes("lanes")
_TILE = types.Array(types.float32, 2, "C")


def _elementwise(emit: Callable[..., Any], *operands: Any) -> tuple[Any, Any]:
    """An operation on lanes, in which a number stands for the same value in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(value if kind == _LANES else _spread(builder, value) for value, kind in pairs))

    return _LANES(*(kind if kind == _LANES else types.float32 for kind in operands)), generate


def _spread(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), number, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))


def _address(context: Any, builder: Any, tile: Any, row: Any) -> Any:
    start = context.make_array(_TILE)(context, builder, tile).data
    return builder.bitcast(builder.gep(start, [builder.mul(row, row.type(LANES))]), _VECTOR.as_pointer())


@intrinsic
def load(typing: Any, tile: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, *values), align=4, typ=_VECTOR)

    return _LANES(_TILE, types.intp), generate


@intrinsic
def store(typing: Any, tile: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, *values[:2]), align=4)

    return types.void(_TILE, types.intp, _LANES), generate


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{LANES}f32")
        return builder.call(reduce, [ir.FloatType()(0), *values], fastmath=("reassoc",))

    return types.float32(_LANES), generate


@intrinsic
def spread(typing: Any, number: Any) -> Any:
    return _elementwise(lambda builder, lanes: lanes, number)


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""
    fused = ("contract",)
    return _elementwise(lambda ops, a, b, c: ops.fadd(ops.fmul(a, b, flags=fused), c, flags=fused), a, b, c)


@intrinsic
def if_equal(typing: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
    return _elementwise(
        lambda ops, a, b, *arms: ops.select(ops.fcmp_ordered("==", a, b), *arms), a, b, yes, no
    )


@intrinsic
def if_greater(typing: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
    return _elementwise(
        lambda ops, a, b, *arms: ops.select(ops.fcmp_ordered(">", a, b), *arms), a, b, yes, no
    )
