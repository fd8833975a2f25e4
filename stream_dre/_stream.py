"""What every streaming estimator shares: turning rows into numbers, and saving its state."""

import functools
import inspect
import math
import operator
import struct
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_dre._cells import Extras, Newcomers, as_floats, as_key, mostly_text, split, split_frame
from stream_dre._numerics.jit import is_reading
from stream_dre._numerics.records import Floats

Row = float | Sequence[Any] | Mapping[Any, Any] | NDArray[Any]
State = dict[str, Any]

MAX_CHANNELS = 4096

_NO_EXTRAS: Extras = {}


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


@functools.lru_cache(maxsize=256)
def _packer(width: int) -> Callable[..., None]:
    return struct.Struct(f"{width}d").pack_into


@functools.cache
def _parameter_names(cls: Any) -> tuple[str, ...]:
    return tuple(inspect.signature(cls).parameters)


def channel_order(name: Hashable) -> tuple[bool, Any]:
    return (False, name) if isinstance(name, Integral) else (True, str(name))


class StreamEstimator:
    """Base of the streaming classes, beside one of river's.

    Channels are named by a dict's keys or a frame's columns, or numbered by position. Names that
    arrive together are sorted, so that results do not depend on the order of keys. A subclass
    implements `_resize`, and extends `_dump` and `_load`. Reading leaves the cells that have no
    channel, text and sparse keys, in `_extras` for a row and in `_batch_extras` for a batch.
    """

    _extras = _NO_EXTRAS
    _batch_extras: list[Extras | None] | None = None

    def __init__(self) -> None:
        super().__init__()
        self._index: dict[Hashable, int] = {}
        self._numbered = False
        self._width = 0
        self._newcomers = Newcomers()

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
        waiting = self._newcomers.dump()
        return {"channels": list(self._index), "numbered": self._numbered, "waiting_keys": waiting}

    def _load(self, state: State) -> None:
        """Copy `_dump`'s result into a new estimator that has the same parameters."""
        self._numbered = state["numbered"]
        self._newcomers.load(state.get("waiting_keys", []))
        self._add_channels([as_key(name) for name in state["channels"]])

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (type(self), self._parameters(), self._dump())

    def _parameters(self) -> dict[str, Any]:
        cls: Any = type(self)
        return {name: getattr(self, name) for name in _parameter_names(cls)}

    def _add_channels(self, names: Sequence[Hashable]) -> None:
        if not names:
            return
        width = self._width + len(names)
        if width > MAX_CHANNELS:
            raise ValueError(f"a stream has at most {MAX_CHANNELS} channels; this makes {width}")
        self._index.update(zip(names, range(self._width, width), strict=True))
        self._width = width
        memory = bytearray(8 * width)
        self._row = np.ndarray((1, width), buffer=memory)
        self._pack = functools.partial(_packer(width), memory, 0)
        self._pick = operator.itemgetter(*self._index) if width > 1 else dict.values
        self._resize(width)

    def _rename(self, names: Mapping[Hashable, Hashable]) -> None:
        """Give some channels new names, old to new, leaving them in their places."""
        channels = list(self._index)
        for old, new in names.items():
            channels[self._index[old]] = new
        self._index = dict(zip(channels, range(self._width), strict=True))
        self._pick = operator.itemgetter(*self._index) if self._width > 1 else dict.values

    def _admit(self, numbers: Mapping[Any, float]) -> None:
        """Give channels to those new keys of a row that should have one."""
        self._add_channels(sorted(self._newcomers.admit(numbers, self._index), key=channel_order))

    def _expect_names(self, names: Collection[Hashable], grow: bool) -> None:
        new = [name for name in names if name not in self._index]
        if new and self._numbered:
            raise ValueError(f"this stream's channels are numbered, but a row names {new[0]!r}")
        if grow:
            self._add_channels(sorted(new, key=channel_order))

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
        self._extras = _NO_EXTRAS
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
        except (KeyError, AttributeError, OverflowError, TypeError, struct.error):
            pass
        return self._read_untidy_row(x, grow)

    def _read_untidy_row(self, x: Any, grow: bool) -> bool:
        if hasattr(x, "items"):
            self._read_cells(*split(x), grow)
        elif x is not None:
            values = as_floats(x)
            if values.ndim > 1:
                raise ValueError(f"a row must be one-dimensional, not of shape {values.shape}")
            self._expect_positions(values.size, grow)
            if self._width:
                self._row[0] = values
        elif self._width:
            self._row.fill(math.nan)
        return self._width > 0

    def _read_cells(self, numbers: dict[Any, float], texts: Extras, grow: bool) -> None:
        index = self._index
        if not numbers.keys() <= index.keys():
            self._expect_names(numbers, grow=False)
            if grow:
                self._admit(numbers)
                index = self._index
            for key in [key for key in numbers if key not in index]:
                if is_reading(value := numbers.pop(key)):
                    texts[key] = value
        # Text where a number belongs is a missing reading, and no category.
        self._extras = {key: cell for key, cell in texts.items() if key not in index}
        if len(numbers) == self._width > 0:
            self._pack(*self._pick(numbers))
        elif self._width:
            self._row.fill(math.nan)
            cells = self._row[0].data
            for key, value in numbers.items():
                cells[index[key]] = value

    def _read_rows(self, X: Any, grow: bool = True) -> Floats:
        """A batch as a C-ordered array with a column for each channel. It may be `X` itself."""
        self._batch_extras = None
        if hasattr(X, "columns"):
            return self._read_frame(X, grow)
        rows = as_floats(X)
        if rows.ndim not in (1, 2):
            raise ValueError(f"a batch must have shape (rows, channels), not {rows.shape}")
        if not len(rows):
            return np.empty((0, self._width))
        rows = rows.reshape(len(rows), -1)
        self._expect_positions(rows.shape[1], grow)
        return rows if self._width else rows[:, :0]

    def _read_frame(self, frame: Any, grow: bool) -> Floats:
        columns, texts = split_frame(frame)
        for name in mostly_text(columns, texts or []) - self._index.keys():
            del columns[name]
        self._expect_names(columns, grow)
        if texts:
            self._batch_extras = [
                text and {key: cell for key, cell in text.items() if key not in self._index}
                for text in texts
            ]
        rows = np.empty((len(frame), self._width))
        for name, position in self._index.items():
            rows[:, position] = columns.get(name, np.nan)
        return rows


def _restore(cls: type[StreamEstimator], parameters: dict[str, Any], state: State) -> Any:
    estimator = cls(**parameters)
    estimator._load(state)
    return estimator
