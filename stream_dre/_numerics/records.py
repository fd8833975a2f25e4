"""Kernel state: one class gives a record both its layout and its type, and it is stored by name.

>>> class Level:
...     mean: float
...     recent: Annotated[Singles, 4]
>>> dtype_of(Level).names
('mean', 'recent')
"""

import functools
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Protocol, TypeVar, get_args, get_origin, get_type_hints, overload

import numpy as np
from numpy.typing import NDArray

from stream_dre._numerics.jit import Single

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Integers = NDArray[np.int64]
Bytes = NDArray[np.uint8]

_Record = TypeVar("_Record", covariant=True)

_CODES: dict[Any, str] = {float: "f8", Single: "f4", int: "i8", bool: "?"}
_CODES |= {Floats: "f8", Singles: "f4", Integers: "i8", Bytes: "u1"}


class Records(Protocol[_Record]):
    """A structured array, as a kernel sees it."""

    @overload
    def __getitem__(self, index: int, /) -> _Record: ...
    @overload
    def __getitem__(self, index: slice, /) -> "Records[_Record]": ...
    def __iter__(self) -> Iterator[_Record]: ...
    def __len__(self) -> int: ...


@functools.cache
def dtype_of(record: type, multiple_of: int = 8) -> np.dtype[Any]:
    """The layout of a class's annotations. `Annotated[Singles, 3, 4]` is an array in the record."""
    fields: list[Any] = []
    for name, kind in get_type_hints(record, include_extras=True).items():
        kind, *shape = get_args(kind) if get_origin(kind) is Annotated else (kind,)
        kind = get_args(kind)[0] if get_origin(kind) is Records else kind
        fields.append((name, _CODES.get(kind) or dtype_of(kind), tuple(shape)))
    if padding := -np.dtype(fields, align=True).itemsize % multiple_of:
        fields.append(("padding", "u1", (padding,)))
    return np.dtype(fields, align=True)


def widened(records: Any, width: int) -> Any:
    """A copy of the records, with zeroed ones after them up to `width`."""
    grown = np.zeros(width, records.dtype)
    grown.view(np.uint8)[: records.nbytes] = records.view(np.uint8)
    return grown


def joined(records: Any, more: Any) -> Any:
    """NumPy's own would leave stray memory between the fields, for a checkpoint to store."""
    both = widened(records, len(records) + len(more))
    both[len(records) :] = more
    return both


def restore(
    live: Mapping[str, Any], saved: Mapping[str, Any] | None, added: frozenset[str] = frozenset()
) -> bool:
    """Copy saved arrays into live ones, field by named field.

    If a name or a shape differs, the layout has changed: nothing is copied, the result is False,
    and the caller rebuilds its model from the readings that it stored. Only the `added` fields may
    be lacking, as they are in what an earlier release saved, and they then keep their live values.
    """
    if saved is None or live.keys() != saved.keys():
        return False
    if any(_layout(live[name], added) != _layout(saved[name], added) for name in live):
        return False
    for name, array in live.items():
        _copy(array, saved[name])
    return True


def restore_parts(live: Any, saved: Any) -> bool:
    """Copy each field whose layout is unchanged, at any depth. False if there was another."""
    if _layout(live) == _layout(saved):
        _copy(live, saved)
        return True
    for name in set(live.dtype.names or ()) & set(saved.dtype.names or ()):
        if live[name].shape == saved[name].shape:
            restore_parts(live[name], saved[name])
    return False


def _layout(array: Any, ignored: frozenset[str] = frozenset()) -> Any:
    return array.shape, _fields(array.dtype, ignored)


@functools.cache
def _fields(dtype: np.dtype[Any], ignored: frozenset[str]) -> Any:
    if not dtype.base.names:
        return dtype.shape, dtype.base.kind
    names = set(dtype.base.names) - {"padding"} - ignored
    return dtype.shape, frozenset((name, _fields(dtype.base[name], ignored)) for name in names)


def _copy(target: Any, source: Any) -> None:
    if target.dtype == source.dtype and target.dtype.names:
        whole = np.dtype((np.void, target.itemsize))  # NumPy would go field by field
        target, source = target.view(whole), source.view(whole)
    if not target.dtype.names:
        target[...] = source
        return
    for name in set(target.dtype.names) & set(source.dtype.names) - {"padding"}:
        _copy(target[name], source[name])
