"""Raw cells in rows and columns: what each format hands to the interpreter."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, cycle
from typing import Any

from stream_dre.readers.batch import Floats
from stream_dre.readers.numbers import plain_numbers


@dataclass(slots=True)
class Table:
    """`cells` lists the rows one after another, and `lines` says where each came from."""

    names: tuple[str, ...]
    cells: Any
    lines: Sequence[int]
    streams: list[str] | None = None
    has_header: bool = True

    def __len__(self) -> int:
        return len(self.lines)

    def column(self, index: int, rows: int | None = None) -> list[Any]:
        """A column's cells, or the first `rows` of them."""
        width = len(self.names)
        return self.cells[index : None if rows is None else rows * width : width]

    def first_row(self) -> list[Any]:
        return self.cells[: len(self.names)]

    def numbers(self, wanted: Sequence[bool], decimal_comma: bool) -> Floats:
        """The wanted columns as an array, with NaN for all but plainly written numbers."""
        cells = self.cells if all(wanted) else list(compress(self.cells, cycle(wanted)))
        return plain_numbers(cells, decimal_comma).reshape(len(self), -1)
