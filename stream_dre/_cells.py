"""The cells of a row as users give them: numbers, text, arrays and nested dicts."""

import contextlib
import functools
import math
from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats

# The cells of one row that have no channel: text, and the numbers of sparse keys.
Extras = dict[Any, Any]

MAX_DEPTH = 16
MAX_TEXT = 64  # characters of a category that are kept
NARROW = 32  # channels; up to here, any number gets one
SIGHTINGS = 4  # a sparse key earns a channel with so many more other values than ones
VOCABULARY = 1024  # waiting keys; more are words or one-hot codes, and not sensors

_NESTED = (Mapping, list, tuple, np.ndarray)
_LARGEST_COUNT = 255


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


def as_floats(cells: Any) -> Floats:
    """An array of the cells' values, with NaN for whatever is not a number."""
    if isinstance(cells, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(cells), np.nan, as_floats(cells.data))
    array = np.asarray(cells, dtype=None if hasattr(cells, "dtype") else object)
    if array.dtype.kind in "fiub":
        return np.require(array, np.float64, ["C", "A", "W", "E"])
    if array.dtype.kind in "mMc":
        return np.full(array.shape, np.nan)
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        return array.astype(np.float64, order="C")
    if any(isinstance(cell, _NESTED) for cell in array.flat):
        raise ValueError("rows must be equally long and hold single values, not lists or dicts")
    return np.array([as_number(cell) for cell in array.flat], np.float64).reshape(array.shape)


def is_count(value: float) -> bool:
    """Whether a value could be a flag, or how often a word occurs."""
    return 0 <= value <= _LARGEST_COUNT and value == int(value)


def flatten(x: Mapping[Any, Any], depth: int = 0) -> dict[Any, Any]:
    """A row with a key for each cell of its arrays and nested dicts.

    >>> flatten({"motor": {"speed": 3, "phases": [1, 2]}})
    {'motor.speed': 3, 'motor.phases.0': 1, 'motor.phases.1': 2}
    """
    if depth > MAX_DEPTH:
        raise ValueError(f"a row is nested more than {MAX_DEPTH} deep")
    flat = {}
    for key, cell in x.items():
        if type(cell) is np.ndarray:
            cell = cell.tolist()
        if type(cell) is float or not isinstance(cell, _NESTED):
            flat[key] = cell
        elif isinstance(cell, Mapping):
            flat |= flatten({f"{key}.{inner}": value for inner, value in cell.items()}, depth + 1)
        else:
            cells = dict(zip(_numbered(str(key), len(cell)), cell, strict=True))
            flat |= cells if set(map(type, cell)) == {float} else flatten(cells, depth + 1)
    return flat


@functools.lru_cache(maxsize=16)
def _numbered(key: str, length: int) -> list[str]:
    return [f"{key}.{position}" for position in range(length)]


def split(x: Mapping[Any, Any]) -> tuple[dict[Any, float], Extras]:
    """A row's numbers, with NaN for a missing one, and its text."""
    numbers, texts = {}, {}
    for key, cell in flatten(x).items():
        if type(cell) is float:
            numbers[key] = cell
        elif (value := as_number(cell)) is not None:
            numbers[key] = value
        elif isinstance(cell, str) and cell.strip():
            texts[key] = cell[:MAX_TEXT]
    return numbers, texts


def split_frame(frame: Any) -> tuple[dict[Any, Floats], list[Extras | None] | None]:
    """A DataFrame's numbers by column, and each row's text if there is any."""
    names = list(frame.columns)
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"the column {repeated!r} appears more than once")
    columns: dict[Any, Floats] = {}
    texts: list[Any] = []
    for name in names:
        cells = np.asarray(frame[name])
        if cells.dtype.kind in "fiub":
            columns[name] = as_floats(cells)
        elif cells.dtype.kind in "OU":
            for row, cell in enumerate(cells.tolist()):
                numbers, text = split({name: cell})
                for key, value in numbers.items():
                    if value == value:
                        if key not in columns:
                            columns[key] = np.full(len(cells), np.nan)
                        columns[key][row] = value
                if text:
                    texts = texts or [None] * len(cells)
                    texts[row] = (texts[row] or {}) | text
    return columns, texts or None


def mostly_text(columns: Mapping[Any, Floats], texts: list[Extras | None]) -> set[Hashable]:
    """The columns with more different texts than numbers: identifiers that happen to be digits."""
    different = Counter(key for key, _ in {item for text in texts if text for item in text.items()})
    mixed = different.keys() & columns.keys()
    return {key for key in mixed if different[key] > np.isfinite(columns[key]).sum()}


def indicators(extras: Extras) -> dict[Any, float]:
    """Features for which absent means zero.

    >>> indicators({"country": "DE", "word": 3.0})
    {'country=DE': 1.0, 'word': 3.0}
    """
    return dict(
        (f"{key}={cell}", 1.0) if isinstance(cell, str) else (key, cell)
        for key, cell in extras.items()
    )


class Newcomers:
    """Tells new sensors, which get channels, from words and one-hot codes, which do not."""

    __slots__ = ("waiting",)

    def __init__(self) -> None:
        # Each key's other values less its ones. None once the keys proved a vocabulary.
        self.waiting: dict[Hashable, int] | None = {}

    @property
    def has_words(self) -> bool:
        """Whether many of the waiting keys are mostly 1, as word counts and one-hot codes are."""
        return self.waiting is None or sum(map((0).__gt__, self.waiting.values())) >= NARROW

    def admit(self, numbers: Mapping[Any, float], known: Collection[Hashable]) -> list[Hashable]:
        """The keys of this row that get a channel now."""
        new = [key for key in numbers if key not in known]
        is_dense = 2 * (len(numbers) - len(new)) >= len(known)
        if is_dense or len(known) + len(new) <= NARROW:
            return new
        if (waiting := self.waiting) is None:
            return []
        for key in new:
            waiting[key] = max(waiting.get(key, 0) + (-1 if numbers[key] == 1 else 1), -SIGHTINGS)
        # A sparse row leaves its zeros out, so a key that has one is a flag.
        earned = [key for key in new if waiting[key] >= SIGHTINGS or numbers[key] == 0]
        for key in earned:
            del waiting[key]
        if len(waiting) > VOCABULARY:
            self.waiting = None
        return earned

    def dump(self) -> list[Any] | None:
        if self.waiting is None:
            return None
        return sorted(map(list, self.waiting.items()), key=repr)

    def load(self, pairs: list[Any] | None) -> None:
        self.waiting = None if pairs is None else {as_key(key): count for key, count in pairs}


def as_key(name: Any) -> Hashable:
    """A name that has been through JSON, which makes lists of tuples."""
    return tuple(map(as_key, name)) if isinstance(name, list) else name
