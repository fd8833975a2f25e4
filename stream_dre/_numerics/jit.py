"""The one place where numba's options and its disk cache are set."""

import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np

from stream_dre._numerics.linking import INNER_PIPELINE, KernelPipeline
from stream_dre._numerics.uncompiled import uncompiled

Single = float | np.float32  # what a kernel returns to keep its caller in single precision

_FOLDER = Path(__file__).parent.parent
_KERNEL_IMPORT = re.compile(r"^from stream_dre([\w.]*) import (\([^)]*\)|.*)", re.M)

# No "nnan" or "ninf": kernels test for both. Without numba's runtime a kernel cannot allocate,
# which keeps memory constant and spares the reference counting on every array it passes on.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "reassoc", "arcp", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_INNER_OPTIONS = _OPTIONS | {"pipeline_class": INNER_PIPELINE}
_JIT_IS_OFF = numba.config.DISABLE_JIT  # type: ignore[attr-defined]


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


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and cache it on disk where a folder is writable."""
    if _JIT_IS_OFF:
        return uncompiled(function)
    # numba names the cache after the function, and would miss an edit in another file.
    function.__qualname__ += "_" + _fingerprint(Path(function.__code__.co_filename))
    try:
        return numba.njit(cache=True, pipeline_class=KernelPipeline, **_OPTIONS)(function)
    except RuntimeError:
        return numba.njit(pipeline_class=KernelPipeline, **_OPTIONS)(function)


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. Python calls run it uncompiled, for tests."""
    return numba.extending.register_jitable(**_INNER_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """Like `inner`, for a small function in a hot loop: it is always merged into its caller."""
    return numba.extending.register_jitable(forceinline=True, **_INNER_OPTIONS)(function)


_entry_points: dict[tuple[Any, ...], Callable[..., Any]] = {}


def bind(compiled: Any, *arguments: Any) -> functools.partial[Any]:
    """Fix a kernel's arguments, so that each call skips numba's look-up of their types."""
    if _JIT_IS_OFF:
        return functools.partial(compiled, *arguments)
    # numba takes most of a millisecond to type a record array, too long to spend on every stream.
    key = (compiled, *map(_kind, arguments))
    if key not in _entry_points:
        entry_point = compiled.compile(tuple(map(numba.typeof, arguments)))
        # river measures a model by following its references as far as a Python function. Without
        # one here it walks into the compiler, and fails on a dead weak reference.
        _entry_points[key] = lambda *values: entry_point(*values)
    return functools.partial(_entry_points[key], *arguments)


def _kind(argument: Any) -> Any:
    if isinstance(argument, np.ndarray):
        flags = argument.flags
        return argument.dtype, argument.ndim, flags.c_contiguous, flags.writeable
    return type(argument) if isinstance(argument, int | float | None) else numba.typeof(argument)


@inline
def is_reading(value: float) -> bool:
    """False for NaN, the infinities, and numbers so large that sums of squares would overflow."""
    return abs(value) < 1e100
