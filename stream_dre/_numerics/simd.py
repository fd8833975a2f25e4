"""Sixteen float32 lanes as one numba value, for loops too short for the compiler to vectorise.

LLVM splits a vector into whatever registers the processor has. `+ - * /` and `abs` work lane by
lane, and a scalar operand stands for sixteen copies of itself. A comparison gives 1.0 or 0.0.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from stream_dre._numerics.jit import inline, intrinsic

LANES = 16
LANE_NUMBERS = np.arange(LANES, dtype=np.float32)

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_FUSED = ("contract",)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="float32x16")


_vector = _VectorType()
Vector = Any


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _shuffle(builder: Any, value: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.Constant(_INTS, lanes))


def _operands(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    vectors = []
    for value, kind in zip(arguments, signature.args, strict=True):
        if kind != _vector:
            scalar = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
            value = _shuffle(builder, first, [0] * LANES)
        vectors.append(value)
    return vectors


def _lanewise(emit: Callable[..., Any], *kinds: Any, result: Any = _vector) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, *_operands(context, builder, signature, arguments))

    return result(*kinds), generate


def _unary(emit: Callable[..., Any], result: Any = _vector) -> Any:
    return intrinsic(lambda typing, a: _lanewise(emit, a, result=result))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, a, b: _lanewise(emit, a, b))


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, value: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v16f32")
        return builder.call(function, [value])

    return emit


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _reduction(combine: Callable[..., Any]) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        for step in (8, 4, 2, 1):
            partner = _shuffle(builder, value, [lane ^ step for lane in range(LANES)])
            value = combine(builder, value, partner)
        return builder.extract_element(value, ir.IntType(32)(0))

    return _unary(emit, types.float32)


def _comparison(relation: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(relation, a, b), _FLOATS)


def _power_of_two(builder: Any, exponent: Any) -> Any:
    biased = builder.add(builder.fptosi(exponent, _INTS), ir.Constant(_INTS, [127] * LANES))
    return builder.bitcast(builder.shl(biased, ir.Constant(_INTS, [23] * LANES)), _FLOATS)


def _where(builder: Any, flag: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", flag, _FLOATS(None)), a, b)


def _shift_in(builder: Any, a: Any, first: Any) -> Any:
    return builder.shuffle_vector(a, first, ir.Constant(_INTS, [LANES, *range(LANES - 1)]))


splat = _unary(lambda builder, a: a)
sqrt = _unary(_llvm("sqrt"))
floor = _unary(_llvm("floor"))
power_of_two = _unary(_power_of_two)  # of whole numbers from -126 to 127
maximum = _binary(_larger)  # the second operand where either is NaN
minimum = _binary(_smaller)
shift_in = _binary(_shift_in)  # every lane moves up one, and the second operand enters
lane_sum = _reduction(lambda builder, a, b: builder.fadd(a, b))
lane_max = _reduction(_larger)
where = intrinsic(lambda typing, flag, a, b: _lanewise(_where, flag, a, b))
_absolute = _unary(_llvm("fabs"))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(array.data, [offset]), _FLOATS.as_pointer())


def _holds_lanes(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """The sixteen values that start `offset` values into a C-ordered float32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4, typ=_FLOATS)

    return (_vector(array, offset), generate) if _holds_lanes(array) else None


@intrinsic
def store(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    if _holds_lanes(array) and value == _vector:
        return types.void(array, offset, value), generate
    return None


def _define(emit: Callable[..., Any], *operators: Any) -> None:
    operation = _binary(emit)

    def select(a: Any, b: Any) -> Any:
        return (lambda a, b: operation(a, b)) if _vector in (a, b) else None

    for python_operator in operators:
        overload(python_operator, jit_options={"forceinline": True}, strict=False)(select)


_define(lambda builder, a, b: builder.fadd(a, b, flags=_FUSED), operator.add, operator.iadd)
_define(lambda builder, a, b: builder.fsub(a, b, flags=_FUSED), operator.sub, operator.isub)
_define(lambda builder, a, b: builder.fmul(a, b, flags=_FUSED), operator.mul, operator.imul)
_define(lambda builder, a, b: builder.fdiv(a, b), operator.truediv, operator.itruediv)
_define(_comparison(">"), operator.gt)
_define(_comparison("<"), operator.lt)


@overload(abs, jit_options={"forceinline": True}, strict=False)
def _abs(a: Any) -> Any:
    return (lambda a: _absolute(a)) if a == _vector else None


@inline
def exp(x: Vector) -> Vector:
    """Good to a few parts in a million. The exponent is held between -80 and 80."""
    doublings = minimum(maximum(x, -80.0), 80.0) * 1.4426950408889634
    whole = floor(doublings + 0.5)
    r = (doublings - whole) * 0.6931471805599453
    series = 1.0 + r * (1.0 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120)))))
    return series * power_of_two(whole)


@inline
def first_lane_at(values: Vector, level: float) -> int:
    """The first lane that reaches `level`, or the last lane."""
    return int(-lane_max(where(values < level, 1.0 - LANES, 0.0 - load(LANE_NUMBERS, 0))))
