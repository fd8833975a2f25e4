"""Input checks shared by the batch tools."""

from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_dre._stream import Floats, check_number

Names = tuple[Hashable, ...] | None

MAX_CLASSES = 200
LARGEST_VALUE = 1e150  # beyond this, squares overflow


class Table(NamedTuple):
    """Checked rows, and the names of their columns if they came as a DataFrame."""

    rows: Floats
    names: Names


def read_table(name: str, data: Any, *, least: int = 1, gaps: bool = False) -> Table:
    """`data` as a 2-D array of at least `least` rows. A 1-D input is one column.

    Errors call the input `name`. Values must be finite, unless `gaps` is set.
    """
    names = tuple(data.columns) if hasattr(data, "columns") else None
    if names is not None and len(set(names)) < len(names):
        repeated = next(column for column in names if names.count(column) > 1)
        raise ValueError(f"{name} has the column {repeated!r} more than once")
    if names is None:
        rows = _as_floats(name, data)
    else:
        rows = np.empty((len(data), len(names)))
        for position, column in enumerate(names):
            rows[:, position] = _as_floats(f"column {column!r} of {name}", data[column])
    if rows.ndim == 1:
        rows = rows[:, None]
    if rows.ndim != 2:
        raise ValueError(f"{name} must have shape (rows, columns), not {rows.shape}")
    if not rows.size:
        raise ValueError(f"{name} is empty: its shape is {rows.shape}")
    if len(rows) < least:
        raise ValueError(f"{name} needs at least {least} rows, but has {len(rows)}")
    if not gaps and not -LARGEST_VALUE < rows.min() <= rows.max() < LARGEST_VALUE:
        row, position = np.argwhere(~(np.abs(rows) < LARGEST_VALUE))[0]
        value = rows[row, position]
        column = names[position] if names else int(position)
        raise ValueError(
            f"{name} has {'NaN' if np.isnan(value) else value} in row {row}, column {column!r}: "
            f"values must be finite and smaller than {LARGEST_VALUE:g}"
        )
    return Table(rows, names)


def _as_floats(name: str, data: Any) -> Floats:
    if hasattr(data, "toarray"):
        raise ValueError(f"{name} is sparse: pass {name}.toarray()")
    try:
        array = np.asarray(data)
        if array.dtype.kind not in "cmM":
            return np.ma.filled(np.ma.asarray(data, dtype=np.float64), np.nan)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must hold numbers, in rows of equal length: {error}") from None
    raise ValueError(f"{name} must hold real numbers, not {array.dtype}")


def align(name: str, table: Table, other: str, width: int, names: Names) -> Floats:
    """The table's rows, with the columns of `other`. Named columns may come in any order."""
    if names is not None and table.names is not None and names != table.names:
        missing = [column for column in names if column not in table.names]
        extra = [column for column in table.names if column not in names]
        if missing or extra:
            fault = f"lacks {missing}" if missing else f"also has {extra}"
            raise ValueError(f"{name} must have the same columns as {other}, but {fault}")
        return table.rows[:, [table.names.index(column) for column in names]]
    if table.rows.shape[1] != width:
        raise ValueError(f"{name} has {table.rows.shape[1]} columns, but {other} has {width}")
    return table.rows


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
    absent = ("None", "nan", "<NA>", "NaT", "inf", "-inf")
    if labels.dtype.kind in "fO":
        for label in set(labels.tolist()):
            if not isinstance(label, str) and str(label) in absent:
                raise ValueError(f"{name} has a missing or infinite label: {label}")
    try:
        classes, codes = np.unique(labels, return_inverse=True)
    except TypeError:
        raise ValueError(f"{name} mixes labels of different types") from None
    check_limit(name, len(classes), MAX_CLASSES, "distinct labels")
    return classes, codes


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
        values.dtype.kind in "iuO" and len(np.unique(values)) <= 10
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
        check_number(name, value, 1e-100)
    return np.sort(np.array(values, np.float64))[::-1]
