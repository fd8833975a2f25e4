"""Input checks shared by the batch tools."""

from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array, column_or_1d

from stream_dre._numerics.records import Floats
from stream_dre._stream import check_number

Names = tuple[Hashable, ...] | None

MAX_CLASSES = 200
MOST_WHOLE_LABELS = 10  # more distinct whole numbers than this are counts or readings
LARGEST_VALUE = 1e150  # beyond this, squares overflow
SMALLEST_SETTING = 1e-100  # below this, a width's square underflows in a kernel


class Table(NamedTuple):
    """Checked rows, and the names of their columns if they came as a DataFrame."""

    rows: Floats
    names: Names


def read_table(
    name: str, data: Any, *, least: int = 1, gaps: bool = False, flat: bool = True
) -> Table:
    """`data` as a 2-D array of at least `least` rows. Errors call it `name`.

    Values must be finite, unless `gaps` is set. A 1-D input is one column if `flat` is set.
    """
    names = column_names(name, data)
    parts = {f"column {n!r} of {name}": data[n] for n in names} if names else {name: data}
    columns = [_as_floats(n, own, least, flat or bool(names)) for n, own in parts.items()]
    rows = np.hstack(columns) if names else columns[0]
    if not gaps:
        check_range(name, rows, names)
    return Table(rows, names)


def column_names(name: str, data: Any) -> Names:
    names = tuple(data.columns) if hasattr(data, "columns") else None
    if names is not None and len(set(names)) < len(names):
        repeated = next(column for column in names if names.count(column) > 1)
        raise ValueError(f"{name} has the column {repeated!r} more than once")
    return names


def check_range(name: str, rows: Floats, names: Names) -> None:
    if not -LARGEST_VALUE < rows.min() <= rows.max() < LARGEST_VALUE:
        row, position = np.argwhere(~(np.abs(rows) < LARGEST_VALUE))[0]
        value = rows[row, position]
        column = names[position] if names else int(position)
        raise ValueError(
            f"{name} has {'NaN' if np.isnan(value) else value} in row {row}, column {column!r}: "
            f"values must be finite and smaller than {LARGEST_VALUE:g}"
        )


def is_missing(cell: Any) -> bool:
    """None, NaN, and pandas's own marks, which are told by name so as not to need pandas."""
    return not isinstance(cell, str) and str(cell) in ("None", "nan", "<NA>", "NaT")


def as_array(name: str, data: Any, least: int, flat: bool = True) -> NDArray[Any]:
    """A 2-D array: of floats if every cell is a number, and otherwise of objects."""
    if np.ma.is_masked(data):
        data = np.where(data.mask, np.array(None), data.data)
    try:
        array = check_array(
            data, dtype=None, ensure_2d=not flat, ensure_all_finite=False, ensure_min_samples=least
        )
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} cannot be read as a table: {error}") from None
    if array.dtype.kind in "mM":
        raise ValueError(f"{name} must hold real numbers, not times")
    try:
        array = array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        array = np.asarray(data, object)
    return array.reshape(len(array), -1)


def _as_floats(name: str, data: Any, least: int, flat: bool) -> Floats:
    array = as_array(name, data, least, flat)
    if array.dtype.kind == "O":
        array = np.where(np.vectorize(is_missing)(array), np.nan, array)
    try:
        return array.astype(np.float64, copy=False)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None


def column_order(
    name: str, count: int, given: Names, other: str, width: int, names: Names
) -> list[int]:
    """Where a table has the columns of `other`. Named columns may come in any order."""
    if names is not None and given is not None:
        position = {column: index for index, column in enumerate(given)}
        order = [position.pop(column, -1) for column in names]
        if position or -1 in order:
            missing = [column for column, index in zip(names, order, strict=True) if index < 0]
            fault = f"lacks {missing}" if missing else f"also has {list(position)}"
            raise ValueError(f"{name} must have the same columns as {other}, but {fault}")
        return order
    if count != width:
        raise ValueError(f"{name} has {count} columns, but {other} has {width}")
    return list(range(width))


def align(name: str, table: Table, other: str, width: int, names: Names) -> Floats:
    """The table's rows, with the columns of `other`."""
    return table.rows[:, column_order(name, table.rows.shape[1], table.names, other, width, names)]


def read_samples(
    *, least: int = 2, gaps: bool = False, **samples: Any
) -> tuple[Floats, Floats, Names]:
    """Two samples of the same columns, passed under the names that errors should use."""
    (first_name, first), (second_name, second) = (
        (name, read_table(name, data, least=least, gaps=gaps)) for name, data in samples.items()
    )
    aligned = align(second_name, second, first_name, first.rows.shape[1], first.names)
    return first.rows, aligned, first.names or second.names


def read_labels(name: str, data: Any) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The sorted classes of one column of labels, and each row's position among them."""
    labels = np.asarray(data)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1 or not len(labels):
        raise ValueError(f"{name} must be one label a row, not of shape {labels.shape}")
    if labels.dtype.kind in "fO":
        for label in set(labels.tolist()):
            if is_missing(label) or label in (np.inf, -np.inf):
                raise ValueError(f"{name} has a missing or infinite label: {label}")
    try:
        classes, codes = np.unique(labels, return_inverse=True)
    except TypeError:
        raise ValueError(f"{name} mixes labels of different types") from None
    check_limit(name, len(classes), MAX_CLASSES, "distinct labels")
    return classes, codes


def read_classes(y: Any) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """`read_labels` for a classifier's target."""
    labels = column_or_1d(y, warn=True)
    if labels.dtype.kind == "f" and (labels[np.isfinite(labels)] % 1).any():
        raise ValueError("y must be class labels, but it is continuous")
    return read_labels("y", labels)


def read_column(name: str, data: Any, X: Any) -> Floats:
    """One finite number for each row of `X`."""
    column = read_table(name, data).rows
    if column.shape[1] != 1:
        raise ValueError(f"{name} must be one number a row, not of shape {column.shape}")
    check_paired(**{"X": X, name: column})
    return column[:, 0]


def read_row_weights(name: str, data: Any, X: Any) -> Floats:
    """A weight for each row of `X`. None gives ones."""
    weights = np.ones(len(X)) if data is None else read_column(name, data, X)
    if weights.min() < 0 or not weights.any():
        raise ValueError(f"{name} must not be negative, nor all zero")
    return weights


def require_target(y: Any) -> None:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")


def holds_labels(data: Any) -> bool:
    """Whether a column names classes: text, booleans, categories, or a few whole numbers."""
    if str(getattr(data, "dtype", "")) == "category":
        return True
    values = np.asarray(data, dtype=None if hasattr(data, "dtype") else object)
    if values.ndim not in (1, 2) or not values.size or values.size != len(values):
        return False
    if values.dtype.kind == "O":
        if any(isinstance(value, str) for value in values.flat):
            return True
        if not all(isinstance(value, Integral) for value in values.flat):
            return False
    return values.dtype.kind in "bUS" or (
        values.dtype.kind in "iuO" and len(np.unique(values)) <= MOST_WHOLE_LABELS
    )


def check_paired(**tables: Any) -> None:
    """Refuse inputs that describe the same rows but differ in length."""
    (first_name, first), *others = tables.items()
    for name, table in others:
        if len(table) != len(first):
            raise ValueError(f"{first_name} has {len(first)} rows, but {name} has {len(table)}")


def check_limit(method: str, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise ValueError(f"{method} takes at most {limit:,} {what}, not {count:,}")


def candidates(name: str, given: Any, default: Sequence[float] | Floats) -> Floats:
    """The positive values to try for a setting, largest first: one, a list, or the default."""
    if given is None:
        given = default
    values = list(given) if np.ndim(given) == 1 and len(given) else [given]
    for value in values:
        check_number(name, value, SMALLEST_SETTING)
    return np.sort(np.array(values, np.float64))[::-1]
