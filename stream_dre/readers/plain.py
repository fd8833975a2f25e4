"""The usual delimited block at full speed: ASCII, no quotes, and full rows.

Its numbers come straight from the bytes, and a cell becomes a string only if it is asked for.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
import orjson

from stream_dre.readers.batch import Floats
from stream_dre.readers.cells.numbers import plain_numbers
from stream_dre.readers.cells.table import Table

_LINE_FEED = ord("\n")
# A line that starts with one of these may be a comment, or be blank.
_DOUBTFUL_STARTS = np.isin(np.arange(128), list(b"#/` \t\x1a"))
# Less than this is split in a millisecond, which is no reason to load the compiler.
SMALLEST_BLOCK = 1 << 15


@dataclass
class _Cells:
    """Cell n of the block lies between the offsets bounds[n] and bounds[n + 1]."""

    block: bytes
    separator: str
    mark: str
    bounds: Any
    numbers: Floats
    has_text: list[bool]
    columns: dict[int, list[str]] = field(default_factory=dict, init=False)

    @functools.cached_property
    def text(self) -> str:
        return self.block.decode()


class _PlainTable(Table):
    cells: _Cells

    def _spans(self, index: int, rows: int | None = None) -> tuple[Any, Any]:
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
        block, numbers = self.cells.block[: bounds[-1] + 1], self.cells.numbers[:rows]
        cells = replace(self.cells, block=block, bounds=bounds, numbers=numbers)
        return _PlainTable(self.names, cells, self.lines[:rows])

    def may_have_text(self, index: int) -> bool:
        return self.cells.has_text[index]

    def time_column(self, index: int) -> Any:
        if not self.cells.has_text[index]:
            return self.cells.numbers[:, index].copy()
        starts, ends = self._spans(index)
        lengths, block = ends - starts, self.cells.block
        if not 0 < (size := int(lengths.min())) == lengths.max():
            return self.column(index)
        return np.ndarray(len(block) - size + 1, f"S{size}", block, strides=(1,))[starts]

    def numbers(self, wanted: Sequence[bool], decimal_comma: bool) -> Floats:
        cells, mark = self.cells, "," if decimal_comma else "."
        if mark == cells.separator:
            return Table.head(self, len(self)).numbers(wanted, decimal_comma)
        if mark != cells.mark:
            self.cells = cells = _scan(cells.block, cells.separator, mark, len(self.names))
        values = cells.numbers.compress(wanted, axis=1)
        for place, index in enumerate(compress(range(len(wanted)), wanted)):
            if cells.has_text[index]:
                values[:, place] = plain_numbers(self.column(index), decimal_comma)
        return values


def plain_table(block: bytes, separator: str, names: tuple[str, ...], first: int) -> Table | None:
    """The block's rows, the first of which is on line `first`. None unless all are plain."""
    if len(block) < SMALLEST_BLOCK or b'"' in block or not block.isascii():
        return None
    width, codes = len(names), np.frombuffer(block, np.uint8)
    cells = _scan(block, separator, "," if separator != "," and b"," in block else ".", width)
    if not len(cells.numbers):
        return None
    line_ends = cells.bounds[::width]
    is_full = (codes[line_ends[1:]] == _LINE_FEED).all() and np.diff(line_ends).min() > width
    if not is_full or _DOUBTFUL_STARTS[codes[line_ends[:-1] + 1]].any():
        return None
    return _PlainTable(names, cells, range(first, first + len(cells.numbers)))


def _scan(block: bytes, separator: str, mark: str, width: int) -> _Cells:
    """The block's cells. There are none if it has too many or too few for its lines."""
    from stream_dre.readers.kernels import cells as kernel

    codes = np.frombuffer(block, np.uint8)
    rows = int(np.count_nonzero(codes == _LINE_FEED))
    separators = 0 if separator == "\n" else np.count_nonzero(codes == ord(separator))
    count = rows * width if separators == rows * (width - 1) else 0
    bounds, digits = np.empty(count + 1, np.int32), np.empty(count, np.int64)
    kinds, copies = np.empty(count, np.uint8), np.empty(len(block) + 1, np.uint8)
    bounds[0], copies[0] = -1, ord("[")
    size = kernel.scan_cells(
        codes, ord(separator), ord(mark), bounds[1:], digits, kinds, copies[1:]
    )
    numbers = kernel.quotients(digits, kinds)
    if size:
        copies[size] = ord("]")
        try:
            numbers[kinds == kernel.LONG] = orjson.loads(copies[: size + 1].data)
        except orjson.JSONDecodeError:  # Such as 007e1 and 1e999, which JSON forbids.
            kinds[kinds == kernel.LONG] = kernel.TEXT
    has_text = np.zeros(width, bool)
    has_text[np.flatnonzero(kinds == kernel.TEXT) % width] = True
    return _Cells(block, separator, mark, bounds, numbers.reshape(-1, width), has_text.tolist())
