"""Sixteen float32 lanes as one numba value, for loops too short for the compiler to vectorise.

LLVM splits a vector into whatever registers the processor has. `+ - * /` and `abs` work lane by
lane, and a scalar operand stands for sixteen copies of itself. `<` and `>` give 1.0 or 0.0.
Each function's body is its meaning in NumPy, which runs when the JIT is off.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from stream_dre._numerics.jit import inline

LANES = 16
LANE_NUMBERS = np.arange(LANES, dtype=np.float32)

Vector = Any  # a numba value in a kernel, and an array outside

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_FUSED = ("contract",)
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="float32x16")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


class _Lanes(np.ndarray):
    """A vector outside a kernel: a value, which stays in single precision and is never mutated."""

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **_: Any) -> Vector:
        return splat(ufunc(*(np.asarray(each, np.float32) for each in inputs)))


def _ints(value: int) -> Any:
    return ir.Constant(_INTS, [value] * LANES)


def _shuffle(builder: Any, value: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.Constant(_INTS, lanes))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _vector:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * LANES)


def _compiled_as(emit: Callable[..., Any], result: Any = _vector) -> Callable[[Any], Any]:
    """In kernels, replace a function of vectors and scalars by the instructions of `emit`."""

    def register(function: Any) -> Any:
        typers = (lambda a: result, lambda a, b: result, lambda a, b, c: result)
        type_callable(function)(lambda _: typers[function.__code__.co_argcount - 1])
        lower_builtin(function, types.VarArg(types.Any))(_lowering(emit))
        return function

    return register


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *each) for each in operands))

    return lower


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, value: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v16f32")
        return builder.call(function, [value])

    return emit


def _choice(relation: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(relation, a, b), a, b)


def _comparison(relation: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(relation, a, b), _FLOATS)


def _reduction(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, value: Any) -> Any:
        for step in (8, 4, 2, 1):
            partner = _shuffle(builder, value, [lane ^ step for lane in range(LANES)])
            value = combine(builder, value, partner)
        return builder.extract_element(value, ir.IntType(32)(0))

    return emit


def _power_of_two(builder: Any, exponent: Any) -> Any:
    biased = builder.add(builder.fptosi(exponent, _INTS), _ints(_EXPONENT_BIAS))
    return builder.bitcast(builder.shl(biased, _ints(_MANTISSA_BITS)), _FLOATS)


def _exponent(builder: Any, value: Any) -> Any:
    biased = builder.lshr(builder.bitcast(value, _INTS), _ints(_MANTISSA_BITS))
    return builder.sitofp(builder.sub(biased, _ints(_EXPONENT_BIAS)), _FLOATS)


def _where(builder: Any, flag: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", flag, _FLOATS(None)), a, b)


def _shift_in(builder: Any, a: Any, first: Any) -> Any:
    return builder.shuffle_vector(a, first, ir.Constant(_INTS, [LANES, *range(LANES - 1)]))


@_compiled_as(lambda builder, a: a)
def splat(a: Vector) -> Vector:
    return np.full(LANES, a, np.float32).view(_Lanes)


@_compiled_as(_llvm("sqrt"))
def sqrt(a: Vector) -> Vector:
    return np.sqrt(splat(a))


@_compiled_as(_llvm("floor"))
def floor(a: Vector) -> Vector:
    return np.floor(splat(a))


@_compiled_as(_power_of_two)
def power_of_two(exponent: Vector) -> Vector:
    """Of whole numbers from -126 to 127."""
    return np.exp2(splat(exponent))


@_compiled_as(_exponent)
def _binary_exponent(a: Vector) -> Vector:
    return splat(np.frexp(np.asarray(a))[1] - 1)


@_compiled_as(_where)
def where(flag: Vector, a: Vector, b: Vector) -> Vector:
    """`a` in the lanes where `flag` is above zero, and `b` in the others."""
    return splat(np.where(np.asarray(flag) > 0, a, b))


@_compiled_as(_choice(">"))
def maximum(a: Vector, b: Vector) -> Vector:
    """The second operand where either is NaN."""
    return where(a > b, a, b)


@_compiled_as(_choice("<"))
def minimum(a: Vector, b: Vector) -> Vector:
    """The second operand where either is NaN."""
    return where(a < b, a, b)


@_compiled_as(_shift_in)
def shift_in(a: Vector, first: Vector) -> Vector:
    """Every lane moves up one, and `first` enters."""
    return splat([first, *a[:-1]])


@_compiled_as(_reduction(lambda builder, a, b: builder.fadd(a, b)), types.float32)
def lane_sum(a: Vector) -> Any:
    return np.asarray(a).sum()


@_compiled_as(_reduction(_choice(">")), types.float32)
def lane_max(a: Vector) -> Any:
    return np.asarray(a).max()


def load(array: Any, offset: int) -> Vector:
    """The sixteen values that start `offset` values into a C-ordered float32 array."""
    return splat(array.flat[offset : offset + LANES])


def store(array: Any, offset: int, value: Vector) -> None:
    """The reverse of `load`."""
    array.reshape(-1)[offset : offset + LANES] = value


def _holds_lanes(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(array.data, [offset]), _FLOATS.as_pointer())


@lower_builtin(load, types.Array, types.Integer)
def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_address(context, builder, signature, arguments), align=4, typ=_FLOATS)


@lower_builtin(store, types.Array, types.Integer, _VectorType)
def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)
    return context.get_dummy_value()


type_callable(load)(lambda _: lambda array, offset: _vector if _holds_lanes(array) else None)
type_callable(store)(lambda _: lambda array, at, value: types.void if _holds_lanes(array) else None)
type_callable(abs)(lambda _: lambda a: _vector if a == _vector else None)
lower_builtin(abs, _VectorType)(_lowering(_llvm("fabs")))


def _define(emit: Callable[..., Any], *operators: Any) -> None:
    for each in operators:
        type_callable(each)(lambda _: lambda a, b: _vector if _vector in (a, b) else None)
        for other in (types.Number, types.Boolean):
            lower_builtin(each, _VectorType, other)(_lowering(emit))
            lower_builtin(each, other, _VectorType)(_lowering(emit))
        lower_builtin(each, _VectorType, _VectorType)(_lowering(emit))


_define(lambda builder, a, b: builder.fadd(a, b, flags=_FUSED), operator.add, operator.iadd)
_define(lambda builder, a, b: builder.fsub(a, b, flags=_FUSED), operator.sub, operator.isub)
_define(lambda builder, a, b: builder.fmul(a, b, flags=_FUSED), operator.mul, operator.imul)
_define(lambda builder, a, b: builder.fdiv(a, b), operator.truediv, operator.itruediv)
_define(_comparison(">"), operator.gt)
_define(_comparison("<"), operator.lt)


@inline
def exp(x: Vector) -> Vector:
    """Good to a few parts in a million. The exponent is held between -80 and 80."""
    doublings = minimum(maximum(x, -80.0), 80.0) * 1.4426950408889634
    whole = floor(doublings + 0.5)
    r = (doublings - whole) * 0.6931471805599453
    series = 1.0 + r * (1.0 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120)))))
    return series * power_of_two(whole)


@inline
def log(x: Vector) -> Vector:
    """Of numbers from 1e-37 to 1e37, to float32's precision, by the series of artanh."""
    whole = _binary_exponent(x * 1.4142135623730951)
    near_one = x * power_of_two(0.0 - whole)
    t = (near_one - 1.0) / (near_one + 1.0)
    square = t * t
    series = 2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7)))
    return whole * 0.6931471805599453 + t * series


@inline
def first_lane_at(values: Vector, level: float) -> int:
    """The first lane that reaches `level`, or the last lane."""
    return int(-lane_max(where(values < level, 1.0 - LANES, 0.0 - load(LANE_NUMBERS, 0))))
