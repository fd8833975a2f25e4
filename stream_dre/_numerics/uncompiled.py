"""Run kernels as plain Python, with NUMBA_DISABLE_JIT=1, for tests and debuggers."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np


class _Fields:
    """A structured array or one record of it, with fields as attributes, as numba shows them."""

    def __init__(self, array: np.ndarray) -> None:
        self.__dict__["_array"] = array

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, index: int | slice) -> "_Fields":
        return _Fields(self._array[index, ...])

    def __setitem__(self, index: int, record: "_Fields") -> None:
        self._array[index] = record._array

    def __getattr__(self, name: str) -> Any:
        field = self._array[name]
        return _Fields(field) if field.dtype.names else field[()]

    def __setattr__(self, name: str, value: Any) -> None:
        self._array[name] = value


def uncompiled(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(*(_Fields(a) if _is_structured(a) else a for a in arguments))

    return call


def _is_structured(argument: Any) -> bool:
    return isinstance(argument, np.ndarray) and argument.dtype.names is not None
