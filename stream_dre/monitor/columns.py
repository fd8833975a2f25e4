"""How the columns of a monitor's rows and batches get their channels."""

import reprlib
import threading
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from stream_dre._cells import NARROW, Extras, as_floats, as_key
from stream_dre._numerics.jit import is_reading
from stream_dre._stream import MAX_CHANNELS, State, StreamEstimator, channel_order
from stream_dre._times import is_plain
from stream_dre.monitor import channels as slots
from stream_dre.monitor.batches import Table, check_names, table_of_frame
from stream_dre.monitor.pipeline import Pipeline

LISTED_NAMES = 32


class Columns(StreamEstimator):
    """The columns of `_index` are the channels and the target."""

    target: Any
    max_channels = MAX_CHANNELS
    _has_words = False

    def __init__(self, pipeline: Pipeline) -> None:
        super().__init__()
        self._pipeline = pipeline
        self._row = np.empty((1, 0))
        self._refused: list[Hashable] = []
        self._batch_names: tuple[Hashable, ...] | None = None
        self._growing = threading.Lock()

    @property
    def channels(self) -> tuple[Hashable, ...]:
        """The columns that are watched by their values."""
        return self._pipeline.channels

    @property
    def left_out(self) -> dict[Hashable, str]:
        """Columns that are not watched, and why: "identifier" or "too_many_channels"."""
        refused = {name: "too_many_channels" for name in self._refused if name not in self._index}
        return self._pipeline.changes.left_out | refused

    def _as_table(
        self, X: Any, names: Sequence[Hashable] | None, extras: Sequence[Extras | None] | None
    ) -> Table:
        if names is not None:
            table = Table(tuple(names), X if is_plain(X, 2) else as_floats(X), extras)
            if table.rows.shape[1:] != (len(names),):
                raise ValueError(
                    f"channels must give one name to every column of a batch: its shape is "
                    f"{table.rows.shape}, and the {len(names):,} names are {reprlib.repr(names)}"
                )
        elif hasattr(X, "columns"):
            if extras is not None:
                raise ValueError("a DataFrame holds its own text: extras go with an array")
            table = table_of_frame(X)
        else:
            rows = self._read_rows(X)
            table = Table(tuple(self._index), rows, extras)
        if extras is not None and len(extras) != len(table.rows):
            raise ValueError(f"extras must have {len(table.rows)} entries, one for each row")
        if table.names != self._batch_names:
            check_names(table.names)
            self._expect_names(table.names, grow=False)
        return table

    def _admit(self, numbers: Mapping[Any, float]) -> None:
        numbers = self._pipeline.changes._frequencies.outside_text(numbers)
        readings = {name: value for name, value in numbers.items() if is_reading(value)}
        if self.target in readings and self.target not in self._index:
            self._add_channels([self.target])
        readings.pop(self.target, None)
        limit = min(self.max_channels, MAX_CHANNELS - (self.target is not None))
        if room := max(0, limit - len(self.channels)):
            new = self._newcomers.admit(readings, self._index if self.channels else ())
        else:
            new = [name for name in readings if name not in self._index]
        if not self._has_words and self._newcomers.has_words:
            self._find_words()
        new.sort(key=channel_order)
        if new and len(self.channels) >= NARROW:
            new = self._replace_stopped(new, readings, slots.STOPPED_FOR_GOOD)
        if refused := self._replace_stopped(new[room:], readings, slots.STOPPED_AT_THE_LIMIT):
            self._pipeline.tally.count_blanked("too_many_channels", len(refused))
            self._refused = list(dict.fromkeys(self._refused + refused))[:LISTED_NAMES]
        self._add_channels(new[:room])

    def _find_words(self) -> None:
        """The first few words got channels, before it showed that the stream has words."""
        self._has_words, pipeline = True, self._pipeline
        recent = pipeline.pictures.trace(self.channels, *pipeline.timeline.present()).values
        for place in slots.words_among(recent):
            pipeline.clear(place)
            pipeline.timeline.slots["is_word"][place] = True

    def _replace_stopped(
        self, names: list[Hashable], readings: Mapping[Any, float], seconds: float
    ) -> list[Hashable]:
        """Give these names the places of stopped channels. Returns those that got none."""
        channels, pipeline = self.channels, self._pipeline
        places = slots.stopped(pipeline.timeline, len(channels), seconds) if names else []
        places = [place for place in places if channels[place] not in readings][: len(names)]
        if renamed := {channels[place]: name for place, name in zip(places, names, strict=False)}:
            with self._growing:
                self._rename(renamed)
                pipeline.channels = tuple(renamed.get(name, name) for name in channels)
                for place in places:
                    pipeline.clear(place)
            self._resize(self._width)
        return names[len(places) :]

    def _resize(self, width: int, least_capacity: int = 0) -> None:
        pipeline = self._pipeline
        taken = {*pipeline.channels, self.target}
        names = (*pipeline.channels, *(name for name in self._index if name not in taken))
        capacity = slots.capacity_for(len(names), pipeline.capacity, self.max_channels)
        roles = slots.roles_of(tuple(self._index), names, self.target)
        with self._growing:
            pipeline.arrange(names, max(capacity, least_capacity), roles, self._row)
        self._batch_names = None

    def _dump(self) -> State:
        pipeline = self._pipeline
        layout = {
            "watched": [self._index[name] for name in pipeline.channels],
            "capacity": pipeline.capacity,
            "refused": self._refused,
            "has_words": self._has_words,
        }
        return super()._dump() | layout | pipeline.dump()

    def _load(self, state: State) -> None:
        pipeline = self._pipeline
        names = tuple(as_key(state["channels"][column]) for column in state["watched"])
        pipeline.channels, pipeline.capacity = names, state["capacity"]
        self._refused = [as_key(name) for name in state["refused"]]
        self._has_words = state.get("has_words", False)
        pipeline.load(state)
        super()._load(state)
        if not self._width:
            self._resize(0)
