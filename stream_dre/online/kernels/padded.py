"""Products of float64 rows that are padded to whole multiples of eight values.

The compiler's own loops over rows this short spend most of their time on overlap checks and
remainders. These work on eight values at a time, and have neither.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from stream_dre._numerics.jit import intrinsic

GROUP = 8

_VALUES = ir.VectorType(ir.DoubleType(), GROUP)
_LANES = ir.VectorType(ir.IntType(32), GROUP)
_FUSED = ("contract",)


def _for_each_group(
    context: Any, builder: Any, rows: list[Any], size: Any, body: Callable[..., None]
) -> None:
    starts = [context.make_array(kind)(context, builder, row).data for kind, row in rows]
    with cgutils.for_range_slice(builder, size.type(0), size, size.type(GROUP)) as (offset, _):
        body(*(builder.bitcast(builder.gep(at, [offset]), _VALUES.as_pointer()) for at in starts))


def _load(builder: Any, address: Any) -> Any:
    return builder.load(address, align=8, typ=_VALUES)


def _is_row(kind: Any) -> bool:
    return isinstance(kind, types.Array) and kind.dtype == types.float64 and kind.layout == "C"


@intrinsic
def dot(typing: Any, a: Any, b: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total = cgutils.alloca_once_value(builder, _VALUES(None))

        def add(left: Any, right: Any) -> None:
            product = builder.fmul(_load(builder, left), _load(builder, right), flags=_FUSED)
            builder.store(builder.fadd(builder.load(total), product, flags=_FUSED), total)

        rows = [(a, arguments[0]), (b, arguments[1])]
        _for_each_group(context, builder, rows, arguments[2], add)
        sums = builder.load(total)
        for step in (4, 2, 1):
            partners = _LANES([lane ^ step for lane in range(GROUP)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return (types.float64(a, b, types.intp), generate) if _is_row(a) and _is_row(b) else None


@intrinsic
def add_scaled(typing: Any, target: Any, factor: Any, source: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VALUES(None), arguments[1], ir.IntType(32)(0))
        factors = builder.shuffle_vector(first, first, _LANES(None))

        def add(to: Any, origin: Any) -> None:
            product = builder.fmul(factors, _load(builder, origin), flags=_FUSED)
            builder.store(builder.fadd(_load(builder, to), product, flags=_FUSED), to, align=8)

        rows = [(target, arguments[0]), (source, arguments[2])]
        _for_each_group(context, builder, rows, arguments[3], add)

    if _is_row(target) and _is_row(source):
        return types.void(target, types.float64, source, types.intp), generate
    return None
