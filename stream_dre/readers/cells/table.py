"""Raw cells in rows and columns: what each format hands to the interpreter."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any

from stream_dre._numerics.records import Floats
from stream_dre.readers.cells.numbers import plain_numbers


@dataclass(slots=True)
class Table:
    """`cells` lists the rows one after another, and `lines` says where each came from.

    `sparse` has, for each row, the cells whose keys are too rare for a column.
    """

    names: tuple[str, ...]
    cells: Any
    lines: Sequence[int]
    streams: list[str] | None = None
    has_header: bool = True
    is_records: bool = False
    sparse: list[dict[str, Any]] | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def column(self, index: int, rows: int | None = None) -> list[Any]:
        """A column's cells, or the first `rows` of them."""
        width = len(self.names)
        return self.cells[index : None if rows is None else rows * width : width]

    def head(self, rows: int) -> "Table":
        columns = (self.column(index, rows) for index in range(len(self.names)))
        cells = list(chain.from_iterable(zip(*columns, strict=True)))
        return Table(self.names, cells, self.lines[:rows], self.streams and self.streams[:rows])

    def numbers(self, wanted: Sequence[bool], decimal_comma: bool) -> Floats:
        """The wanted columns as an array, with NaN for all but plainly written numbers."""
        numbers = plain_numbers(self.cells, decimal_comma).reshape(len(self), len(self.names))
        return numbers.compress(wanted, axis=1)

    def split(self, wanted: Sequence[bool], groups: Iterable[list[int]]) -> Iterator["Table"]:
        """A table of the wanted columns for each group of rows."""
        names = tuple(compress(self.names, wanted))
        columns = map(self.column, compress(range(len(wanted)), wanted))
        rows = list(zip(*columns, strict=True)) or [()] * len(self)
        for group in groups:
            cells = list(chain.from_iterable(map(rows.__getitem__, group)))
            sparse = self.sparse and list(map(self.sparse.__getitem__, group))
            yield Table(names, cells, list(map(self.lines.__getitem__, group)), sparse=sparse)
