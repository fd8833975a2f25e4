"""Small dense linear algebra, in place, for kernels that cannot allocate."""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from stream_dre._numerics.jit import Single, inner
from stream_dre._numerics.records import Floats, Singles

Row = Floats | Singles

_GROUP_BITS = 512
_FUSED = ("contract",)


def dot(a: Row, b: Row, size: int) -> float:
    """Of the first `size` values, summed in single precision if both rows are."""
    return float(a[:size] @ b[:size])


def add_scaled(target: Row, factor: Single, source: Row, size: int) -> None:
    target[:size] += factor * source[:size]


# The compiler's own loops over short rows spend most of their time on overlap checks and
# remainders, so in kernels both functions take whole groups of values, then the rest one by one.
def _in_groups(context: Any, builder: Any, rows: Any, size: Any, body: Callable[..., None]) -> None:
    """Call `body(a, b, address of a)` along two rows, with the values in the wider precision."""
    precision = max(kind.dtype for kind, _ in rows)
    arrays = [context.make_array(kind)(context, builder, row) for kind, row in rows]
    is_packed = all(kind.layout == "C" for kind, _ in rows)
    group = _GROUP_BITS // precision.bitwidth if is_packed else 1
    whole = builder.and_(size, size.type(-group))
    for start, stop, step in ((size.type(0), whole, group), (whole, size, 1)):
        with cgutils.for_range_slice(builder, start, stop, size.type(step)) as (index, _):
            values, addresses = [], []
            for (kind, _), array in zip(rows, arrays, strict=True):
                stored = ir.VectorType(context.get_value_type(kind.dtype), step)
                item = cgutils.get_item_pointer(context, builder, kind, array, [index])
                addresses.append(builder.bitcast(item, stored.as_pointer()))
                value = builder.load(addresses[-1], align=4, typ=stored)
                wider = ir.VectorType(context.get_value_type(precision), step)
                values.append(builder.fpext(value, wider))
            body(*values, addresses[0])


@lower_builtin(dot, types.Array, types.Array, types.Integer)
def _dot(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    totals = {}

    def add(a: Any, b: Any, _: Any) -> None:
        if a.type.count not in totals:
            totals[a.type.count] = cgutils.alloca_once(builder, a.type)
            with builder.goto_block(before):
                builder.store(a.type(None), totals[a.type.count])
        total, product = totals[a.type.count], builder.fmul(a, b, flags=_FUSED)
        builder.store(builder.fadd(builder.load(total), product, flags=_FUSED), total)

    before = builder.block
    rows = list(zip(signature.args[:2], arguments, strict=False))
    _in_groups(context, builder, rows, arguments[2], add)
    result = ir.DoubleType()(0)
    for count, total in totals.items():
        sums, numbers = builder.load(total), ir.VectorType(ir.IntType(32), count)
        while count := count // 2:
            partners = numbers([lane ^ count for lane in range(numbers.count)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        first = builder.extract_element(sums, ir.IntType(32)(0))
        result = builder.fadd(result, builder.fpext(first, ir.DoubleType()))
    return result


@lower_builtin(add_scaled, types.Array, types.Float, types.Array, types.Integer)
def _add_scaled(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    def add(target: Any, source: Any, address: Any) -> None:
        factor = builder.fptrunc(arguments[1], target.type.element)
        first = builder.insert_element(target.type(None), factor, ir.IntType(32)(0))
        zeros = ir.VectorType(ir.IntType(32), target.type.count)(None)
        product = builder.fmul(builder.shuffle_vector(first, first, zeros), source, flags=_FUSED)
        stored = ir.VectorType(context.get_value_type(signature.args[0].dtype), target.type.count)
        total = builder.fadd(target, product, flags=_FUSED)
        builder.store(builder.fptrunc(total, stored), address, align=4)

    rows = list(zip(signature.args[::2], arguments[::2], strict=True))
    _in_groups(context, builder, rows, arguments[3], add)
    return context.get_dummy_value()


def _are_rows(*kinds: Any) -> bool:
    return all(kind.ndim == 1 and isinstance(kind.dtype, types.Float) for kind in kinds)


@type_callable(dot)
def _type_dot(_: Any) -> Any:
    return lambda a, b, size: types.float64(a, b, types.intp) if _are_rows(a, b) else None


@type_callable(add_scaled)
def _type_add_scaled(_: Any) -> Any:
    def signature(target: Any, factor: Any, source: Any, size: Any) -> Any:
        if _are_rows(target, source):
            return types.void(target, types.float64, source, types.intp)

    return signature


@inner
def cholesky(matrix: Row, size: int) -> None:
    """Overwrite the lower triangle of a positive definite matrix with its Cholesky factor."""
    for j in range(size):
        row = matrix[j]
        # Rounding can take a nearly singular pivot below zero.
        row[j] = math.sqrt(max(row[j] - dot(row, row, j), 1e-14 * row[j], 1e-300))
        inverse = 1.0 / row[j]
        for i in range(j + 1, size):
            matrix[i, j] = (matrix[i, j] - dot(matrix[i], row, j)) * inverse


@inner
def cholesky_solve(factor: Row, size: int, vector: Row) -> None:
    """Overwrite the right-hand side with the solution."""
    for i in range(size):
        vector[i] = (vector[i] - dot(factor[i], vector, i)) / factor[i, i]
    for i in range(size - 1, -1, -1):
        vector[i] /= factor[i, i]
        add_scaled(vector, -vector[i], factor[i], i)
