"""The usual delimited block at full speed: no quotes, full rows, and plainly written numbers.

With its text blanked out, such a block is a JSON array, which orjson reads several times as fast
as Python can split it into cells.
"""

import contextlib
import functools
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from stream_dre.readers.batch import Floats
from stream_dre.readers.numbers import plain_numbers
from stream_dre.readers.table import Table

Offsets = NDArray[np.intp]

_LINE_FEED, _SPACE, _COMMA = b"\n ,"
# Below this many bytes, the fixed cost of the arrays is more than they save.
_SMALLEST_BLOCK = 4096


@dataclass
class _Cells:
    """Cell n of the block lies between the offsets bounds[n] and bounds[n + 1]."""

    block: bytes
    bounds: Offsets
    is_text: list[bool]
    numbers: Floats
    columns: dict[int, list[str]] = field(default_factory=dict, init=False)

    @functools.cached_property
    def text(self) -> str:
        return self.block.decode()


class _PlainTable(Table):
    cells: _Cells

    def _spans(self, index: int, rows: int | None = None) -> tuple[Offsets, Offsets]:
        bounds, width = self.cells.bounds, len(self.names)
        return bounds[index:-1:width][:rows] + 1, bounds[index + 1 :: width][:rows]

    def column(self, index: int, rows: int | None = None) -> list[Any]:
        if rows is None and index in self.cells.columns:
            return self.cells.columns[index]
        starts, ends = self._spans(index, rows)
        text = self.cells.text
        cells = [text[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
        return self.cells.columns.setdefault(index, cells) if rows is None else cells

    def head(self, rows: int) -> Table:
        bounds = self.cells.bounds[: rows * len(self.names) + 1]
        cells = replace(self.cells, bounds=bounds, numbers=self.cells.numbers[:rows])
        return _PlainTable(self.names, cells, self.lines[:rows])

    def may_have_text(self, index: int) -> bool:
        return self.cells.is_text[index]

    def time_column(self, index: int) -> Any:
        if not self.cells.is_text[index]:
            return self.cells.numbers[:, self.cells.is_text[:index].count(False)].copy()
        starts, ends = self._spans(index)
        lengths = ends - starts
        if not 0 < lengths.min() == lengths.max():
            return self.column(index)
        return _windows(self.cells.block, int(lengths[0]))[starts]

    def numbers(self, wanted: Sequence[bool], decimal_comma: bool) -> Floats:
        is_text, is_wanted = np.array(self.cells.is_text), np.array(wanted)
        if decimal_comma and b"." in self.cells.block:
            return Table.head(self, len(self)).numbers(wanted, decimal_comma)
        if (is_text != is_wanted).all():
            return self.cells.numbers.copy()
        # Each text column takes the place of a neighbour's copy.
        sources = (np.cumsum(~is_text) - 1)[is_wanted]
        values = self.cells.numbers.take(sources, axis=1, mode="clip")
        for index in np.flatnonzero(is_text & is_wanted).tolist():
            values[:, sum(wanted[:index])] = plain_numbers(self.column(index))
        return values


def plain_table(block: bytes, separator: str, names: tuple[str, ...], first: int) -> Table | None:
    """The block's rows, the first of which is on line `first`. None unless all are plain."""
    if len(block) < _SMALLEST_BLOCK or b'"' in block or b"#" in block or not block.isascii():
        return None
    if separator != "," and b"," in block:
        return None
    width = len(names)
    cells = block[: block.index(b"\n")].decode().split(separator)
    is_nan = np.isnan(plain_numbers(cells)).tolist()
    is_text = [
        nan and cell not in ("", "NaN", "nan") for cell, nan in zip(cells, is_nan, strict=True)
    ]
    if len(is_text) != width or all(is_text):
        return None
    # One byte ahead of the block takes the array's bracket.
    text = np.empty(len(block) + 1, np.uint8)
    text[0], text[1:] = _LINE_FEED, np.frombuffer(block, np.uint8)
    is_line_end = text == _LINE_FEED
    bounds = np.flatnonzero(is_line_end | (text == ord(separator)))
    rows = int(np.count_nonzero(is_line_end)) - 1
    if len(bounds) != rows * width + 1 or not is_line_end[bounds[::width]].all():
        return None
    numbers = _numbers(text, bounds, is_text, separator)
    if numbers is None:
        return None
    bounds -= 1
    return _PlainTable(names, _Cells(block, bounds, is_text, numbers), range(first, first + rows))


def _numbers(text: Any, bounds: Offsets, is_text: list[bool], separator: str) -> Floats | None:
    """The columns that are not text, or None if one has a cell that is neither plain nor empty."""
    width = len(is_text)
    text[bounds[:: width if separator == "," else 1]] = _COMMA
    # Each cell that is no number is blanked out together with the comma before it.
    sizes = np.diff(bounds).reshape(-1, width)
    is_empty = None
    if sizes.min() == 1:
        if np.diff(bounds[::width]).min() == width:
            return None  # An empty row is no row.
        text[bounds[:-1][sizes.ravel() == 1]] = _SPACE
        is_empty = sizes[:, ~np.array(is_text)] == 1
    for index in np.flatnonzero(is_text).tolist():
        starts, own = bounds[index:-1:width], sizes[:, index]
        if own.min() == own.max():
            _windows(text, int(own[0]))[starts] = b" " * own[0]
        else:
            for size in np.unique(own).tolist():
                _windows(text, size)[starts[own == size]] = b" " * size
    first_comma = int(np.argmax(text[: bounds[width] + 1] == _COMMA))
    text[first_comma], text[-1] = b"[]"
    shape = len(sizes), is_text.count(False)
    count = shape[0] * shape[1] - (0 if is_empty is None else int(is_empty.sum()))
    if (values := _json_array(text, count)) is None:
        return None
    if is_empty is None:
        return values.reshape(shape)
    numbers = np.full(shape, np.nan)
    numbers[~is_empty] = values
    return numbers


def _json_array(text: Any, count: int) -> Floats | None:
    with contextlib.suppress(orjson.JSONDecodeError, struct.error):
        return np.frombuffer(struct.Struct(f"{count}d").pack(*orjson.loads(text.data)))
    with contextlib.suppress(ValueError, TypeError):
        nulls = text.tobytes().replace(b"NaN", b"null").replace(b"nan", b"null")
        return (
            None if b"[" in nulls[nulls.index(b"[") + 1 :] else np.array(orjson.loads(nulls), float)
        )
    return None


def _windows(data: Any, size: int) -> Any:
    """A view of the `size` bytes from each offset on."""
    return np.ndarray(len(data) - size + 1, f"S{size}", data, strides=(1,))
