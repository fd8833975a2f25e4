"""Tables with categories and missing cells, as numbers.

Short of rare values the map is one to one, so it leaves a density ratio as it was.
"""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import OneHotEncoder

from stream_dre._cells import as_number
from stream_dre._numerics.records import Floats
from stream_dre.ratio.basis import Rows
from stream_dre.ratio.inputs import (
    Names,
    as_array,
    check_range,
    column_names,
    column_order,
    is_missing,
)

# The commonest values of a category get an indicator each, and all others share one. More would
# leave 100 kernels too few for each value.
MOST_LEVELS = 32


@dataclass(frozen=True)
class Numbers:
    """A column of numbers. With `has_gaps`, a second column says where `middle` stands in."""

    middle: float
    has_gaps: bool

    @property
    def indicators(self) -> list[bool]:
        return [False, True] if self.has_gaps else [False]

    def encode(self, values: Floats) -> Floats:
        gaps = np.isnan(values)
        filled = np.where(gaps, self.middle, values)
        return np.column_stack([filled, gaps]) if self.has_gaps else filled[:, None]


class Categories:
    """An indicator for each common value, of which a gap may be one, and one for the rare ones."""

    def __init__(self, cells: Rows) -> None:
        self._encoder = OneHotEncoder(
            min_frequency=2,
            max_categories=MOST_LEVELS + 1,
            handle_unknown="infrequent_if_exist",
            sparse_output=False,
        ).fit(_as_texts(cells))
        self.indicators = [True] * len(self._encoder.get_feature_names_out())

    def encode(self, cells: Rows) -> Floats:
        return self._encoder.transform(_as_texts(cells))


@dataclass(frozen=True)
class Encoding:
    """What each column of some samples holds."""

    columns: tuple[Numbers | Categories, ...]
    names: Names

    @property
    def indicators(self) -> NDArray[np.bool_]:
        """Which encoded columns are indicators."""
        return np.concatenate([column.indicators for column in self.columns])

    @property
    def sources(self) -> NDArray[np.intp]:
        """The column that each encoded column comes from."""
        return np.repeat(np.arange(len(self.columns)), [len(c.indicators) for c in self.columns])

    def encode(self, name: str, data: Any) -> Floats:
        """New rows of the same columns. Errors call them `name`."""
        cells, names = _split(name, data, least=1)
        order = column_order(
            name, len(cells), names, "the fitted data", len(self.columns), self.names
        )
        return self.join(self.read(name, [cells[i] for i in order]))

    def read(self, name: str, cells: list[Any]) -> list[Rows]:
        """Each column as floats with NaN in its gaps, or as objects with None in them."""
        labels = self.names or range(len(cells))
        return [
            _numbers(name, label, own) if isinstance(column, Numbers) else _objects(own)
            for label, column, own in zip(labels, self.columns, cells, strict=True)
        ]

    def join(self, cells: list[Rows]) -> Floats:
        pairs = zip(self.columns, cells, strict=True)
        return np.hstack([column.encode(own) for column, own in pairs])


def read_columns(*, least: int = 2, **samples: Any) -> tuple[list[Rows], list[Rows], Encoding]:
    """The columns of two samples, passed under the names that errors should use."""
    (first, (one, names)), (second, (other, other_names)) = (
        (name, _split(name, data, least)) for name, data in samples.items()
    )
    order = column_order(second, len(other), other_names, first, len(one), names)
    other = [other[i] for i in order]
    encoding = Encoding(tuple(map(_kind, one, other)), names or other_names)
    return encoding.read(first, one), encoding.read(second, other), encoding


def encode_samples(*, least: int = 2, **samples: Any) -> tuple[Floats, Floats, Encoding]:
    one, other, encoding = read_columns(least=least, **samples)
    return encoding.join(one), encoding.join(other), encoding


def _split(name: str, data: Any, least: int) -> tuple[list[Any], Names]:
    """A table's columns: floats where all cells are numbers, and otherwise as they came."""
    names = tuple(data) if isinstance(data, Mapping) else column_names(name, data)
    if not (names or _is_categorical(data)):
        return list(as_array(name, data, least).T), None
    given = {f"column {n!r} of {name}": data[n] for n in names} if names else {name: data}
    columns = [_column(label, own, least) for label, own in given.items()]
    if len(set(map(len, columns))) > 1:
        raise ValueError(f"the columns of {name} differ in length")
    return columns, names


def _column(name: str, data: Any, least: int) -> Any:
    """A categorical column keeps its dtype, which says that even its numbers are categories."""
    is_categorical = _is_categorical(data)
    table = as_array(name, np.asarray(data, object) if is_categorical else data, least)
    if table.shape[1] > 1:
        raise ValueError(f"{name} must be one value a row, not of shape {table.shape}")
    return data if is_categorical else table[:, 0]


def _is_categorical(column: Any) -> bool:
    return str(getattr(column, "dtype", "")).lower().startswith(("categor", "enum"))


def _objects(column: Any) -> Rows:
    cells = np.asarray(column, object).tolist()
    return np.fromiter((None if is_missing(cell) else cell for cell in cells), object, len(cells))


def _as_texts(cells: Rows) -> Rows:
    """scikit-learn sorts a column's values, so they must be of one type."""
    return np.array([[_as_text(cell)] for cell in cells], object)


def _as_text(cell: Any) -> str:
    is_whole = isinstance(cell, int | float) and cell % 1 == 0  # 1.0 is the same category as 1
    return "" if cell is None else str(int(cell) if is_whole else cell)


def _kind(*parts: Any) -> Numbers | Categories:
    """A column is of numbers if most cells are, so that one stray word cannot hide them."""
    if all(getattr(part, "dtype", None) == np.float64 for part in parts):
        values = np.concatenate(parts)
    else:
        cells = np.concatenate([_objects(part) for part in parts])
        counts = Counter(cells.tolist())
        words = sum(count for cell, count in counts.items() if as_number(cell) is None)
        if any(map(_is_categorical, parts)) or 2 * words > len(cells) - counts[None]:
            return Categories(cells)
        values = np.array([as_number(cell) for cell in cells], np.float64)
    present = values[~np.isnan(values)]
    middle = np.quantile(present, 0.5, method="lower") if len(present) else 0.0
    return Numbers(float(middle), len(present) < len(values))


def _numbers(name: str, label: Hashable, column: Any) -> Floats:
    if getattr(column, "dtype", None) != np.float64:
        cells = _objects(column)
        column = [as_number(cell) for cell in cells]
        if None in column:
            row = column.index(None)
            raise ValueError(
                f"{name} has {cells[row]!r:.40} in row {row}, column {label!r}, among numbers: "
                "make that cell NaN, or give the column a categorical dtype"
            )
    values = np.asarray(column, np.float64)
    check_range(name, np.where(np.isnan(values), 0, values)[:, None], (label,))
    return values
