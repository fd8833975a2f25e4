"""From a table's cells to readings: spellings, units, and which columns are text."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress, islice
from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.readers.cells.decimals import Decimals
from stream_dre.readers.cells.memory import Column, StreamMemory
from stream_dre.readers.cells.names import tidy_name
from stream_dre.readers.cells.numbers import SWITCHES, is_blank, is_number, spelled_number
from stream_dre.readers.cells.table import Table
from stream_dre.readers.cells.units import conversion, is_known_unit, split_unit
from stream_dre.readers.limits import MAX_TEXT_LENGTH

Quantities = dict[str, tuple[float, str] | None]

# Of a column that may yet turn out numeric. Fewer numbers are kept than words, so that codes which
# are now and then all digits stay text, however long they are watched.
_WORDS_KEPT, _NUMBERS_KEPT = 16, 8


@dataclass(slots=True)
class Readings:
    """A table's channels and its text columns. `unread` has each channel's unreadable cells."""

    names: tuple[str, ...]
    values: Floats
    columns: list[Column]
    unread: dict[str, dict[int, Any]] = field(default_factory=dict)
    texts: dict[str, list[str | None]] = field(default_factory=dict)
    has_units: bool = False
    has_columns: bool = True


def read_values(
    table: Table, wanted: Sequence[bool], known: StreamMemory, decimals: Decimals
) -> Readings:
    """Read the wanted columns, and note in `known` what they show of themselves."""
    names = tuple(compress(table.names, wanted))
    decimal_comma, points_may_group = decimals.has_commas, decimals.points_may_group
    values = table.numbers(wanted, decimal_comma)
    found = Readings(names, values, list(map(known.__getitem__, names)), has_columns=bool(names))
    has_gaps = values.size and math.isnan(values.min())
    gaps: Any = np.isnan(values).any(axis=0).tolist() if has_gaps else [False] * len(names)
    for index, position in enumerate(compress(range(len(wanted)), wanted)):
        column = found.columns[index]
        if gaps[index] or points_may_group or column.words:
            _read_spelled_cells(found, index, table.column(position), decimals, decimal_comma)
        elif column.unit is None:
            column.unit = ""
    if decimals.marks is None and values.size:
        for column, size in zip(found.columns, np.fmax.reduce(values).tolist(), strict=True):
            column.largest = max(column.largest, size)
    numeric = [column.unit is not None for column in found.columns]
    if not all(numeric):
        found.names, found.values = tuple(compress(names, numeric)), values.compress(numeric, 1)
        found.columns = list(compress(found.columns, numeric))
    return found


def _read_spelled_cells(
    found: Readings, index: int, cells: list[Any], decimals: Decimals, decimal_comma: bool
) -> None:
    """Fill in the numbers of a column that are not plainly written, or else take it as text."""
    name, column, values = found.names[index], found.columns[index], found.values[:, index]
    rows = np.flatnonzero(np.isnan(values)).tolist()
    words = list(map(str, cells if len(rows) == len(cells) else map(cells.__getitem__, rows)))
    distinct = [word for word in dict.fromkeys(words) if not is_blank(word)]
    if column.unit is None and len(rows) == len(cells) and not any(map(is_number, distinct)):
        # The usual column of text, which needs none of the rest.
        _turns_out_numeric(column, dict.fromkeys(distinct, math.nan), values)
        _add_texts(found, name, words)
        return
    odd = dict(zip(rows, words, strict=True))
    mark = decimals.mark_of(name, column, cells) if distinct or decimals.points_may_group else None
    if mark == "," and not decimal_comma and decimals.separator is not None:
        grouped = {row: cell for row, cell in enumerate(cells) if "." in cell and row not in odd}
        values[list(grouped)] = np.nan
        odd, distinct = odd | grouped, distinct + list(dict.fromkeys(grouped.values()))
    quantities: Quantities = {word: spelled_number(word, mark) for word in distinct}
    odd = {row: word for row, word in odd.items() if word in quantities}
    unit = _unit_of(column, quantities, odd, values)
    found.has_units |= any(quantity and quantity[1] for quantity in quantities.values())
    numbers = {word: _in_unit(quantity, unit) for word, quantity in quantities.items()}
    values[list(odd)] = list(map(numbers.__getitem__, odd.values()))
    if column.unit is not None or _turns_out_numeric(column, numbers, values):
        column.unit = unit
        if unread := {row: word for row, word in odd.items() if math.isnan(numbers[word])}:
            found.unread[name] = unread
    else:
        _add_texts(found, name, list(map(str, cells)))


def _add_texts(found: Readings, name: str, words: list[str]) -> None:
    texts = {word: as_text(word) for word in set(words)}
    if any(texts.values()):
        found.texts[name] = list(map(texts.__getitem__, words))


def as_text(cell: str) -> str | None:
    """A cell as a category would have it, or None if it is blank."""
    return (
        None if is_blank(cell) else tidy_name(cell[: 2 * MAX_TEXT_LENGTH])[:MAX_TEXT_LENGTH] or None
    )


def _unit_of(column: Column, quantities: Quantities, odd: dict[int, str], values: Floats) -> str:
    """The column's unit so far, or else the first of the kind that most of its cells have."""
    units = {word: quantity[1] for word, quantity in quantities.items() if quantity}
    if column.unit or not any(units.values()):
        return column.unit or ""
    counts = Counter({"": int(np.count_nonzero(abs(values) > 0))})
    counts.update(units[word] for word in odd.values() if word in units)
    kinds: Counter[str] = Counter()
    for unit, count in counts.items():
        kinds[split_unit(unit)[1]] += count
    kind = kinds.most_common(1)[0][0]
    unit = next(unit for unit, count in counts.items() if count and split_unit(unit)[1] == kind)
    # Plain numbers may gain a unit, but "3 retries failed" is no more one of them than "ERR" is.
    return unit if column.unit is None or (kind and is_known_unit(unit)) else ""


def _in_unit(quantity: tuple[float, str] | None, unit: str) -> float:
    if quantity is None:
        return math.nan
    number, own = quantity
    ratio = conversion(own, unit) if own else (1, 1)
    return number * ratio[0] / ratio[1] if ratio else math.nan


def _turns_out_numeric(column: Column, numbers: dict[str, float], values: Floats) -> bool:
    """A sensor may say ERR for hours, but names and comments say more things than numbers."""
    words = column.words.union(word for word, number in numbers.items() if math.isnan(number))
    if words:
        # Beside "auto", "on" and "off" are words like any other.
        switches = [word for word in numbers if word.strip().lower() in SWITCHES]
        words = words.union(switches)
    seen = column.numbers.union(np.unique(values[~np.isnan(values)]).tolist())
    if seen and len(seen) >= len(words):
        column.words, column.numbers = frozenset(), frozenset()
        return True
    column.words = frozenset(word[:MAX_TEXT_LENGTH] for word in islice(words, _WORDS_KEPT))
    column.numbers = frozenset(islice(seen, _NUMBERS_KEPT))
    return False
