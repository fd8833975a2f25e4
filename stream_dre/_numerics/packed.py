"""Four signed 16-bit numbers in one integer, the first in its lowest bits, compared all at once.

Each function's body is its meaning in Python, which runs when the JIT is off.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

from stream_dre._numerics.jit import inline

PARTS, LOWEST, HIGHEST = 4, -(1 << 15), (1 << 15) - 1
_BITS, _MASK = 16, 0xFFFF


@inline
def pack(a: int, b: int, c: int, d: int) -> int:
    return a & _MASK | (b & _MASK) << _BITS | (c & _MASK) << 2 * _BITS | d << 3 * _BITS


@inline
def part(word: int, place: int) -> int:
    return (((word >> _BITS * place) & _MASK) ^ -LOWEST) + LOWEST


def _compiled_as_choice(relation: str) -> Callable[[Any], Any]:
    def lower(context: Any, builder: Any, signature: Any, words: Any) -> Any:
        a, b = (builder.bitcast(word, ir.VectorType(ir.IntType(_BITS), PARTS)) for word in words)
        chosen = builder.select(builder.icmp_signed(relation, a, b), a, b)
        return builder.bitcast(chosen, words[0].type)

    def register(function: Any) -> Any:
        type_callable(function)(lambda _: lambda a, b: types.int64)
        lower_builtin(function, types.int64, types.int64)(lower)
        return function

    return register


@_compiled_as_choice(">")
def larger(a: int, b: int) -> int:
    return pack(*(max(part(int(a), i), part(int(b), i)) for i in range(PARTS)))


@_compiled_as_choice("<")
def smaller(a: int, b: int) -> int:
    return pack(*(min(part(int(a), i), part(int(b), i)) for i in range(PARTS)))
