"""The things whose frequency is watched: missing readings, a column's values, and sparse keys."""

import functools
import zlib
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from stream_dre._cells import as_key
from stream_dre._numerics.jit import bind, typed
from stream_dre._numerics.records import Floats, dtype_of, restore, widened
from stream_dre._stream import State
from stream_dre.change.kernels.frequencies import BLOCK, NOT_STARTED, WAITING, Item, Test, advance

MOST_VALUES = 256  # of one column; enough for countries
IDENTIFIER_RUNS = 6  # runs of one value, after which a column may look like an identifier
IDENTIFIER_SHARE = 0.9  # of its runs that bring a new value
BUCKETS = 1024  # that sparse keys are hashed to
EPOCH = 2 * BLOCK  # rows
EPOCH_KEYS = 2048
# Whether a key recurs depends on one epoch's luck, which about doubles the variance.
RECURRENCE_DISPERSION = 2.0

_EMPTY_BLOCK = np.empty((BLOCK, 0))


class Occurrences:
    """Items that are tested together. `masks` has the rows of this block in which each occurred."""

    lasting_blocks = 2
    pooled = True
    dispersion = 1.0

    def __init__(self, reference_rows: int, fixed: bool, size: int = 0) -> None:
        self.test = np.array(
            [(0, 0, reference_rows, fixed, self.pooled, self.lasting_blocks)], dtype_of(Test)
        )
        self.items = np.zeros(size, dtype_of(Item))
        self.items["age"] = WAITING
        self.masks: dict[int, int] = {}

    def mark(self, place: int, bit: int) -> None:
        self.masks[place] = self.masks.get(place, 0) | bit

    def close_block(self, level: float) -> bool:
        """Test the block that has just been filled. True if something has changed."""
        self._store_masks()
        self.test["level"] = level * self.dispersion
        return bind(advance, self.items, self.test, _EMPTY_BLOCK)() > 0

    def restart(self, places: Any = slice(None)) -> None:
        """Learn these items anew, keeping only how much they come in runs."""
        self._store_masks()
        old = self.items[places]
        fresh = np.zeros(len(old), old.dtype)
        fresh["age"] = np.minimum(old["age"], WAITING)
        fresh["earlier_onsets"], fresh["past_expected"] = old["onsets"], old["expected"]
        self.items[places] = fresh

    def dump(self) -> State:
        self._store_masks()
        return {"items": self.items}

    def load(self, state: State) -> None:
        self.items = np.zeros(len(state["items"]), dtype_of(Item))
        self.items["age"] = WAITING
        restore({"items": self.items}, {"items": state["items"]})

    def _store_masks(self) -> None:
        if self.masks:
            self.items["mask"][list(self.masks)] |= list(self.masks.values())
            self.masks = {}


class Gaps(Occurrences):
    """An item for each channel, from its first reading on. The kernel marks them itself."""

    lasting_blocks = 4  # a dropout of under 70 rows is no change
    pooled = False
    row = np.empty((1, 0))

    @functools.cached_property
    def step(self) -> Callable[[], int]:
        """Takes the values in `row`, as `run` takes a batch: up to an alarm."""
        return bind(advance, self.items, self.test, self.row)

    @functools.cached_property
    def _advance(self) -> Callable[..., int]:
        return typed(advance, self.items, self.test, self.row)

    def widen(self, row: Floats) -> None:
        known = len(self.items)
        self.items = widened(self.items, row.shape[1])
        self.items["age"][known:] = NOT_STARTED
        self.row = row
        vars(self).pop("step", None)

    def run(self, rows: Floats) -> int:
        return self._advance(self.items, self.test, rows)

    def load(self, state: State) -> None:
        restore({"items": self.items}, {"items": state["items"]})

    def clear(self, place: int) -> None:
        self.items[place] = 0
        self.items["age"][place] = NOT_STARTED


class Categories(Occurrences):
    """An item for each value of a text column."""

    def __init__(self, reference_rows: int, fixed: bool) -> None:
        super().__init__(reference_rows, fixed, 1)
        self.values: dict[str, int] = {}
        self._latest, self._runs = "", 0

    @property
    def is_identifier(self) -> bool:
        """Whether its values hardly ever come again."""
        if len(self.values) == MOST_VALUES:
            return self._runs < 2 * MOST_VALUES
        return IDENTIFIER_RUNS <= self._runs <= len(self.values) / IDENTIFIER_SHARE

    @property
    def is_surely_identifier(self) -> bool:
        return len(self.values) == MOST_VALUES and self.is_identifier

    def count(self, value: str, bit: int) -> None:
        values = self.values
        if len(values) < MOST_VALUES:
            self._runs += value != self._latest
            self._latest = value
            if value not in values:
                values[value] = len(values)
                # The last item is that of a value yet to come: it has a past in which it never was.
                self.items = widened(self.items, len(values) + 1)
                self.items[-1] = self.items[-2]
        if (place := values.get(value)) is not None:
            self.masks[place] = self.masks.get(place, 0) | bit

    def dump(self) -> State:
        figures = {"values": list(self.values), "latest": self._latest, "runs": self._runs}
        return super().dump() | figures

    def load(self, state: State) -> None:
        super().load(state)
        self.values = {value: place for place, value in enumerate(state["values"])}
        self._latest, self._runs = state["latest"], state["runs"]


class SparseKeys(Occurrences):
    """An item for each bucket of hashed keys, named after the key that most of its rows had."""

    def __init__(self, reference_rows: int, fixed: bool) -> None:
        super().__init__(reference_rows, fixed, BUCKETS)
        self.names: list[Hashable] = [""] * BUCKETS
        self._votes = bytearray(BUCKETS)

    def count(self, key: Hashable, code: int, bit: int) -> None:
        place = code % BUCKETS
        self.masks[place] = self.masks.get(place, 0) | bit
        # Boyer and Moore's majority vote, with a cap, so that a new leader soon takes over.
        if self.names[place] == key:
            self._votes[place] += self._votes[place] < 4
        elif self._votes[place]:
            self._votes[place] -= 1
        else:
            self.names[place], self._votes[place] = key, 1

    def dump(self) -> State:
        return super().dump() | {"names": self.names, "votes": np.frombuffer(self._votes, np.uint8)}

    def load(self, state: State) -> None:
        super().load(state)
        self.names = [as_key(name) for name in state["names"]]
        self._votes = bytearray(state["votes"])


class KeyRecurrence(Occurrences):
    """Whether one of a row's sparse keys occurred in the last epoch, and in the one before.

    It shows a change that is spread over too many keys for any one of them to tell.
    """

    pooled = False
    dispersion = RECURRENCE_DISPERSION
    _epochs: list[set[int]]  # the present one first
    _rows: int

    def __init__(self, reference_rows: int, fixed: bool) -> None:
        super().__init__(reference_rows, fixed, 2)
        self.restart()

    def count(self, codes: list[int], bit: int) -> None:
        # The choice must not depend on the order of the keys, nor always favour the same ones.
        chosen = sorted(codes)[sum(codes) % len(codes)]
        for place, epoch in enumerate(self._epochs[1:]):
            if chosen in epoch:
                self.mark(place, bit)
        if len(self._epochs[0]) < EPOCH_KEYS:
            self._epochs[0].update(codes)

    def close_block(self, level: float) -> bool:
        alarm = super().close_block(level)
        self._rows += BLOCK
        if self._rows % EPOCH == 0:
            self._epochs = [set(), *self._epochs[:2]]
        if self._rows == 3 * EPOCH:  # the first epoch began part way
            self.items["age"] = 0
        return alarm

    def restart(self, places: Any = slice(None)) -> None:
        super().restart()
        self.items["age"] = NOT_STARTED
        self._epochs = [set(), set(), set()]
        self._rows = 0

    def dump(self) -> State:
        epochs = [np.array(sorted(epoch), np.uint32) for epoch in self._epochs]
        return super().dump() | {"epochs": epochs, "rows": self._rows}

    def load(self, state: State) -> None:
        super().load(state)
        self._epochs, self._rows = [set(codes.tolist()) for codes in state["epochs"]], state["rows"]


def codes_of(keys: Iterable[Hashable]) -> list[int]:
    """Hashes that are the same in every process."""
    return [zlib.crc32(repr(key).encode()) for key in keys]
