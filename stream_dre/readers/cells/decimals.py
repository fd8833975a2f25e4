"""Whether the mark in 1,234 or 1.234 is a decimal mark, or groups the thousands."""

from collections.abc import Callable, Sequence
from itertools import chain, compress
from typing import Any

from stream_dre.readers.batch import InputError
from stream_dre.readers.cells.memory import Column
from stream_dre.readers.cells.numbers import Marks, marks_in
from stream_dre.readers.cells.table import Table

_CELLS_SEEN = 600
# Fewer whole numbers than this, far below the rest, may be a logger's error codes.
_MANY_WHOLE_NUMBERS = 10


class Decimals:
    """Settles each column's mark: by the option, or its own cells, or the other columns'.

    `separator` is that of a delimited input, all of whose cells are text. `note` tells the user.
    """

    def __init__(self, stated: str | None, note: Callable[[str], None]) -> None:
        self.marks = self._stated = stated
        self.separator: str | None = None
        self._note = note

    @property
    def has_commas(self) -> bool:
        return self.marks == "," and self.separator is not None

    @property
    def points_may_group(self) -> bool:
        """Semicolons come from countries where a point groups the thousands."""
        return self.marks is None and self.separator == ";"

    def learn(self, table: Table, wanted: Sequence[bool]) -> None:
        """Look for proof in the first rows of a delimited input."""
        if self.marks is None and self.separator is not None:
            rows = max(3, _CELLS_SEEN // max(1, sum(wanted)))
            columns = (table.column(index, rows) for index in compress(range(len(wanted)), wanted))
            cells = list(chain.from_iterable(columns))
            if "," not in "".join(cells):
                cells = [cell for cell in cells if "." in cell][:: 1 + len(cells) // 40]
            self.marks = marks_in(cells).proved or None

    def mark_of(self, name: str, column: Column, cells: list[Any]) -> str | None:
        """The decimal marks of a column with these latest cells, or None if nothing shows them."""
        if self._stated or column.mark:
            return self._stated or column.mark
        text = "".join(map(str, cells))
        if not (column.assumed or "," in text or "." in text):
            return self.marks
        found = marks_in(cells)
        if found.proved and self.separator is not None:
            self.marks = self.marks or found.proved
        if found.proved or self.marks:
            column.mark = found.proved or self.marks
            return column.mark
        example = column.assumed or next(iter(found.doubtful), None)
        if example is None or (self.separator != ";" and "." in example):
            example = next((cell for cell in found.doubtful if "," in cell), None)
        return example and self._settle(name, column, found, example)

    def _settle(self, name: str, column: Column, found: Marks, example: str) -> str | None:
        mark, other = ",." if "," in example else ".,"
        grouped = _follows_hundreds(found, 0.0 if column.assumed else column.largest)
        if grouped and not column.assumed:
            self._note(
                f"In {name!r}, {example} was read as {example.replace(mark, '')}, since the column "
                "also has whole hundreds; --decimal says otherwise."
            )
            column.mark = other
            return other
        if self.separator == ";" and not grouped:
            column.assumed = example
            return mark
        if self.separator is None:
            return None
        kind = "comma" if mark == "," else "point"
        raise InputError(
            f"in {name!r}, {example!r} could have a decimal {kind} or a thousands separator; "
            "give the decimal mark with --decimal"
        )


def _follows_hundreds(found: Marks, largest_before: float) -> bool:
    """Nobody who writes three decimals in every other cell writes 900 with none."""
    hundreds = [number for number in found.whole if 100 <= number < 1000]
    if largest_before >= 100 or len(hundreds) >= _MANY_WHOLE_NUMBERS:
        return True
    thousands = (float(cell.replace(",", "").replace(".", "")) for cell in found.doubtful)
    return min(thousands, default=1e6) <= 10 * max(hundreds, default=0)
