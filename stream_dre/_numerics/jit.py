"""The one place where numba's options and its disk cache are set."""

import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from types import MethodType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import is_jitted, register_jitable

from stream_dre._numerics.uncompiled import uncompiled

Single = float | np.float32  # what a kernel returns to keep its caller in single precision

_FOLDER = Path(__file__).parent.parent
_KERNEL_IMPORT = re.compile(r"^from stream_dre([\w.]*) import (\([^)]*\)|.*)", re.M)

# No "nnan" or "ninf": kernels test for both. Without numba's runtime a kernel cannot allocate,
# which keeps memory constant and spares the reference counting on every array it passes on.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "reassoc", "arcp", "nsz"},
    "error_model": "numpy",
    "_nrt": False,  # numba documents it under `register_jitable`
}


@functools.cache
def _sources(path: Path) -> frozenset[Path]:
    """The file, and every kernel file that it imports, directly or not."""
    found = {path}
    for package, names in _KERNEL_IMPORT.findall(path.read_text(encoding="utf-8")):
        origin = _FOLDER.joinpath(*package.split("."))
        for module in [origin, *(origin / name for name in re.findall(r"\w+", names))]:
            if module.with_suffix(".py").is_file():
                found |= _sources(module.with_suffix(".py"))
    return frozenset(found)


@functools.cache
def _fingerprint(path: Path) -> str:
    text = b"".join(source.read_bytes() for source in sorted(_sources(path)))
    return hashlib.sha256(text).hexdigest()[:12]


def can_cache(function: Callable[..., Any]) -> bool:
    """Whether numba finds a writable folder for the function's machine code."""
    try:
        numba.njit(cache=True)(function)
    except RuntimeError:
        return False
    return True


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and cache it on disk where a folder is writable."""
    # numba names the cache after the function, and would miss an edit in another file.
    function.__qualname__ += "_" + _fingerprint(Path(function.__code__.co_filename))
    compiled = numba.njit(cache=can_cache(function), **_OPTIONS)(function)
    return compiled if is_jitted(compiled) else uncompiled(function)


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. Python calls run it uncompiled, for tests."""
    # Left unset, the option would pass from an `inline` caller to all that lies below it.
    return register_jitable(forceinline=False, **_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """Like `inner`, for a small function in a hot loop: it is always merged into its caller."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def spliced(function: Callable[..., Any]) -> Any:
    """Like `inner`, for a short function that calls long ones: it is compiled only in its caller.

    numba optimises each function anew with all that it calls, so every level of calls costs
    seconds of a first run. Splicing a long function, or one with many callers, costs more still.
    """
    return numba.njit(inline="always", **_OPTIONS)(function)


class _Calls(NamedTuple):
    """Python functions, at which river stops when it measures a model by following references.

    Without them it walks into the compiler, and fails on a dead weak reference.
    """

    by_tuple: Callable[[tuple[Any, ...]], Any]
    by_arguments: Callable[..., Any]


_calls: dict[tuple[Any, ...], _Calls] = {}


def bind(compiled: Any, *arguments: Any) -> Callable[[], Any]:
    """Fix a kernel's arguments, so that each call skips numba's look-up of their types."""
    # Smaller and quicker than a partial, which would copy the arguments at each call.
    return MethodType(_calls_for(compiled, arguments).by_tuple, arguments)


def typed(compiled: Any, *examples: Any) -> Callable[..., Any]:
    """Fix only the types. Every call must give arguments of the same kinds as these."""
    return _calls_for(compiled, examples).by_arguments


def _calls_for(compiled: Any, arguments: tuple[Any, ...]) -> _Calls:
    # numba takes most of a millisecond to type a record array, too long to spend on every stream.
    key = (compiled, *map(_kind, arguments))
    if key not in _calls:
        call = compiled
        if is_jitted(compiled):
            signature = tuple(map(numba.typeof, arguments))
            compiled.compile(signature)
            call = compiled.get_overload(signature)
        _calls[key] = _Calls(lambda values: call(*values), lambda *values: call(*values))
    return _calls[key]


def _kind(argument: Any) -> Any:
    if isinstance(argument, np.ndarray):
        flags = argument.flags
        return argument.dtype, argument.ndim, flags.c_contiguous, flags.writeable
    return type(argument) if isinstance(argument, int | float | None) else numba.typeof(argument)


@inline
def is_reading(value: float) -> bool:
    """False for NaN, the infinities, and numbers so large that sums of squares would overflow."""
    return abs(value) < 1e100
