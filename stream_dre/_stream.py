"""What every streaming estimator shares: turning rows into numbers, and saving its state."""

import contextlib
import functools
import math
import operator
import pickle
import struct
from collections.abc import Collection, Hashable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Row = float | Sequence[Any] | Mapping[Any, Any] | NDArray[Any]
State = dict[str, Any]

MAX_CHANNELS = 4096


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_number(
    name: str, value: Any, low: float, high: float = math.inf, *, whole: bool = False
) -> None:
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and math.isfinite(value) and low <= value <= high):
        span = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a {'whole ' * whole}number {span}, not {value!r}")


def as_number(cell: Any) -> float | None:
    """A cell's value: NaN when it is missing, and None when it is not a number at all."""
    if cell is None:
        return math.nan
    try:
        return float(cell)
    except OverflowError:
        return math.nan
    except (TypeError, ValueError):
        return None


def _as_floats(cells: Any) -> Floats:
    """An array of the cells' values, with NaN for whatever is not a number."""
    if isinstance(cells, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(cells), np.nan, _as_floats(cells.data))
    array = np.asarray(cells, dtype=None if hasattr(cells, "dtype") else object)
    if array.dtype.kind in "fiub":
        return np.require(array, np.float64, ["C", "A", "W", "E"])
    if array.dtype.kind in "mMc":
        return np.full(array.shape, np.nan)
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        return array.astype(np.float64, order="C")
    if any(isinstance(cell, list | tuple | dict | np.ndarray) for cell in array.flat):
        raise ValueError("rows must be equally long and hold single values, not lists or dicts")
    return np.array([as_number(cell) for cell in array.flat], np.float64).reshape(array.shape)


def _channel_order(name: Hashable) -> tuple[bool, Any]:
    return (False, name) if isinstance(name, Integral) else (True, str(name))


class StreamEstimator:
    """Base of the streaming classes, beside one of river's.

    Channels are named by a dict's keys or a frame's columns, or numbered by position. Names that
    arrive together are sorted, so that results do not depend on the order of keys. A subclass
    implements `_resize`, and extends `_dump` and `_load`.
    """

    def __init__(self) -> None:
        super().__init__()
        self._index: dict[Hashable, int] = {}
        self._numbered = False
        self._width = 0

    @property
    def channels(self) -> tuple[Hashable, ...]:
        """The channels seen so far."""
        return tuple(self._index)

    def _resize(self, width: int) -> None:
        """Make room for `width` channels, keeping what is known of the earlier ones.

        `self._row`, of shape (1, width), is new by then, so this is the place to bind kernels.
        """
        raise NotImplementedError

    def _dump(self) -> State:
        """Everything learnt, as nested dicts and lists of JSON values and uncopied arrays."""
        return {"channels": list(self._index), "numbered": self._numbered}

    def _load(self, state: State) -> None:
        """Copy `_dump`'s result into a new estimator that has the same parameters."""
        self._numbered = state["numbered"]
        self._add_channels(state["channels"])

    @property
    def _raw_memory_usage(self) -> int:
        """For river, whose own count would follow the bound kernels into shared tables."""
        return len(pickle.dumps(self._dump()))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (type(self), self._parameters(), self._dump())

    def _parameters(self) -> dict[str, Any]:
        names = self._get_params()  # type: ignore[attr-defined]
        return {name: getattr(self, name) for name in names}

    def _add_channels(self, names: Sequence[Hashable]) -> None:
        if not names:
            return
        width = self._width + len(names)
        if width > MAX_CHANNELS:
            raise ValueError(f"a stream has at most {MAX_CHANNELS} channels; this makes {width}")
        self._index.update(zip(names, range(self._width, width), strict=True))
        self._width = width
        memory = bytearray(8 * width)
        self._row = np.frombuffer(memory).reshape(1, width)
        self._pack = functools.partial(struct.Struct(f"{width}d").pack_into, memory, 0)
        self._pick = operator.itemgetter(*self._index) if width > 1 else dict.values
        self._resize(width)

    def _expect_names(self, names: Collection[Hashable], grow: bool) -> None:
        new = [name for name in names if name not in self._index]
        if new and self._numbered:
            raise ValueError(f"this stream's channels are numbered, but a row names {new[0]!r}")
        if grow:
            self._add_channels(sorted(new, key=_channel_order))

    def _expect_positions(self, width: int, grow: bool) -> None:
        if not self._width:
            if not width:
                raise ValueError("a row needs at least one value")
            if grow:
                self._add_channels(range(width))
                self._numbered = True
        elif width != self._width:
            raise ValueError(f"this stream has {self._width} channels, but a row has {width}")
        elif width > 1 and list(self._index) != list(range(width)):
            raise ValueError("this stream's channels are named: pass dicts or a DataFrame")

    def _read_row(self, x: Any, grow: bool = True) -> bool:
        """Put a row in `self._row`, with NaN where it has no number.

        Returns False while the stream has no channel. With `grow=False` unknown names are ignored
        and nothing is learnt, as scoring and predicting require.
        """
        width = self._width
        try:
            if type(x) is dict:
                if len(x) == width and (width > 1 or x.keys() == self._index.keys()):
                    self._pack(*self._pick(x))
                    return True
            elif self._numbered:
                if isinstance(x, (float, int)):
                    self._pack(x)
                    return True
                if type(x) is list or type(x) is tuple:
                    self._pack(*x)
                    return True
                if type(x) is np.ndarray and x.shape == (width,) and x.dtype.kind == "f":
                    self._row[0] = x
                    return True
        except (KeyError, AttributeError, OverflowError, struct.error):
            pass
        return self._read_untidy_row(x, grow)

    def _read_untidy_row(self, x: Any, grow: bool) -> bool:
        if hasattr(x, "items"):
            cells = {
                key: value for key, cell in x.items() if (value := as_number(cell)) is not None
            }
            if not cells.keys() <= self._index.keys():
                self._expect_names(cells, grow)
            values: Any = [cells.get(name, math.nan) for name in self._index]
        elif x is None:
            values = [math.nan] * self._width
        else:
            values = _as_floats(x)
            if values.ndim > 1:
                raise ValueError(f"a row must be one-dimensional, not of shape {values.shape}")
            self._expect_positions(values.size, grow)
            values = values.ravel().tolist()
        if self._width:
            self._pack(*values)
        return self._width > 0

    def _read_rows(self, X: Any, grow: bool = True) -> Floats:
        """A batch as a C-ordered array with a column for each channel. It may be `X` itself."""
        if hasattr(X, "columns"):
            return self._read_frame(X, grow)
        rows = _as_floats(X)
        if rows.ndim not in (1, 2):
            raise ValueError(f"a batch must have shape (rows, channels), not {rows.shape}")
        if not len(rows):
            return np.empty((0, self._width))
        rows = rows.reshape(len(rows), -1)
        self._expect_positions(rows.shape[1], grow)
        return rows if self._width else rows[:, :0]

    def _read_frame(self, frame: Any, grow: bool) -> Floats:
        names = list(frame.columns)
        if len(set(names)) < len(names):
            repeated = next(name for name in names if names.count(name) > 1)
            raise ValueError(f"the column {repeated!r} appears more than once")
        columns = {}
        for name in names:
            cells = np.asarray(frame[name])
            values = _as_floats(cells)
            if cells.dtype.kind == "f" or not np.isnan(values).all():
                columns[name] = values
        self._expect_names(columns, grow)
        rows = np.empty((len(frame), self._width))
        for name, position in self._index.items():
            rows[:, position] = columns.get(name, np.nan)
        return rows


def _restore(cls: type[StreamEstimator], parameters: dict[str, Any], state: State) -> Any:
    estimator = cls(**parameters)
    estimator._load(state)
    return estimator
