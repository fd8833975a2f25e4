"""From a table's cells to readings: spellings, units, text columns and missing-value codes."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import chain, compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_dre.readers.batch import Floats, InputError, Parsed
from stream_dre.readers.numbers import decimal_marks, is_blank, spelled_number
from stream_dre.readers.options import MISSING_CODES, ReadOptions
from stream_dre.readers.table import Table

Flags = NDArray[np.bool_]

_CELLS_SEEN = 600
_NEAR_CODE = 0.05


class ValueReader:
    """Turns cells into readings, and remembers which columns have shown themselves numeric."""

    def __init__(self, options: ReadOptions) -> None:
        self.units: dict[str, str] = {}
        self.text_columns: set[str] = set()
        self._decimal = options.decimal
        self._all_text = False
        self._stated_codes = options.missing is not None
        self._codes = MISSING_CODES if options.missing is None else options.missing
        self._reached_codes: set[tuple[str, float]] = set()

    def expect_text(self, table: Table, wanted: Sequence[bool], separator: str) -> None:
        """Learn the decimal mark of a delimited file from its first rows."""
        self._all_text = True
        if self._decimal is None:
            columns = list(compress(range(len(wanted)), wanted))
            rows = max(3, _CELLS_SEEN // max(1, len(columns)))
            cells = list(chain.from_iterable(table.column(index, rows) for index in columns))
            if "," not in "".join(cells):
                cells = [cell for cell in cells if "." in cell][:20]
            marks, doubtful = decimal_marks(cells)
            if doubtful and not marks and separator != ";":
                raise InputError(
                    f"{doubtful.strip()!r} could have a decimal comma or a thousands separator; "
                    "give the decimal mark with --decimal"
                )
            self._decimal = marks or ("," if doubtful else None)

    def read(self, table: Table, wanted: Sequence[bool]) -> tuple[Floats, dict[int, list[int]]]:
        """The wanted columns' values, and for each of them the rows that hold text instead."""
        values = table.numbers(wanted, self._all_text and self._decimal == ",")
        texts = {}
        if values.size and math.isnan(values.min()):
            positions = list(compress(range(len(wanted)), wanted))
            for column in np.flatnonzero(np.isnan(values).any(axis=0)).tolist():
                name, cells = table.names[positions[column]], table.column(positions[column])
                if rows := self._respell(name, cells, values[:, column]):
                    texts[column] = rows
        return values, texts

    def _respell(self, name: str, cells: list[Any], values: Floats) -> list[int]:
        """Fill in the numbers that are not plainly written, and return the rows with none."""
        rows = [r for r in np.flatnonzero(np.isnan(values)).tolist() if cells[r] not in ("", None)]
        words = [str(cells[row]) for row in rows]
        numbers = {
            word: spelled_number(word, self._decimal) for word in set(words) if not is_blank(word)
        }
        if not numbers:
            return []
        units = Counter(number[1] for word in words if (number := numbers.get(word)))
        units[""] += len(values) - int(np.isnan(values).sum())
        unit = self.units.get(name, units.most_common(1)[0][0])
        unread = []
        for row, word in zip(rows, words, strict=True):
            if word in numbers:
                number = numbers[word]
                if number and number[1] in (unit, ""):
                    values[row] = number[0]
                else:
                    unread.append(row)
        if name not in self.units:
            # A sensor may say "ERR" for hours; names and comments say many different things.
            count = len(values) - int(np.isnan(values).sum())
            if count and count >= len({str(cells[row]) for row in unread}):
                self.units[name] = unit
            else:
                self.text_columns.add(name)
                values[:] = np.nan
        return unread

    def numeric(self, names: Sequence[str], values: Floats) -> list[bool]:
        """Which columns hold a number now, or did before."""
        if not all(map(self.units.__contains__, names)):
            for name in compress(names, (values == values).any(axis=0).tolist()):
                self.units.setdefault(name, "")
        return [name in self.units for name in names]

    def blank_codes(self, names: Sequence[str], values: Floats, out: Parsed) -> None:
        """Turn missing-value codes and infinities into NaN, and count them."""
        highest = max(self._codes, default=-1e300)
        suspect = (values <= highest + _NEAR_CODE * abs(highest)) | (values == math.inf)
        if not suspect.any():
            return
        for column in np.flatnonzero(suspect.any(axis=0)).tolist():
            readings = values[:, column]
            faults = [("not_a_number", np.isinf(readings))]
            faults += [
                ("missing_code", self._coded(names[column], readings, c)) for c in self._codes
            ]
            for reason, rows in faults:
                if count := int(np.count_nonzero(rows)):
                    readings[rows] = np.nan
                    out.blanked[reason, names[column]] += count

    def _coded(self, name: str, readings: Floats, code: float) -> Flags:
        """Where the code stands for a missing value: until true readings have come close to it."""
        if (name, code) in self._reached_codes:
            return np.zeros(len(readings), bool)
        coded: Flags = readings == code
        if not self._stated_codes:
            near = np.flatnonzero(np.abs(readings - code) < _NEAR_CODE * abs(code))
            near = near[~np.isin(readings[near], self._codes)] if near.size else near
            if near.size:
                self._reached_codes.add((name, code))
                coded[near[0] :] = False
        return coded
