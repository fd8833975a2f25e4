"""A batch as `Monitor.update_many` takes it."""

import reprlib
import zlib
from collections.abc import Collection, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from stream_dre._cells import Extras, split, split_frame
from stream_dre._numerics.records import Floats, Integers
from stream_dre._stream import MAX_CHANNELS


class Table(NamedTuple):
    """Row i is its numbers under `names`, and the cells of `extras[i]`. It may have a key."""

    names: tuple[Hashable, ...]
    rows: Floats
    extras: Sequence[Extras | None] | None
    keys: list[int] | None = None

    def row(self, index: int) -> dict[Any, Any]:
        cells = dict(zip(self.names, self.rows[index].tolist(), strict=True))
        return cells | extras if self.extras and (extras := self.extras[index]) else cells

    def texts(
        self, start: int, stop: int, channels: Collection[Hashable]
    ) -> tuple[list[Extras], Integers]:
        """The text of these rows and its digests, up to the first row with numbers beside it."""
        assert self.extras
        # Readers give equal rows one dict.
        read: dict[int, tuple[Extras, int]] = {id(None): ({}, 0)}
        found = []
        for extras in self.extras[start:stop]:
            if (entry := read.get(id(extras))) is None:
                numbers, text = split(extras or {})
                if numbers:
                    break
                text = {key: cell for key, cell in text.items() if key not in channels}
                entry = read[id(extras)] = text, digest_of(text)
            found.append(entry)
        return [text for text, _ in found], np.array([digest for _, digest in found], np.int64)


def table_of_frame(frame: Any) -> Table:
    columns, texts = split_frame(frame)
    rows = np.empty((len(frame), len(columns)))
    for place, column in enumerate(columns.values()):
        rows[:, place] = column
    return Table(tuple(columns), rows, texts)


def check_names(names: tuple[Hashable, ...]) -> None:
    if len(set(names)) < len(names):
        shown = reprlib.repr(names)
        raise ValueError(f"channels must give each column one name, each different, not {shown}")
    if len(names) > MAX_CHANNELS:
        raise ValueError(f"a stream has at most {MAX_CHANNELS} channels; these are {len(names)}")


def digest_of(extras: Extras) -> int:
    """As the timeline's kernel takes it: 0 for no cells, and negative if all are text."""
    if not extras:
        return 0
    digest = 1 + sum(zlib.crc32(repr(item).encode()) for item in extras.items()) % 2**31
    return digest if float in map(type, extras.values()) else -digest


def with_key(digest: Any, key: Any) -> Any:
    """Rows with different keys are no copies. A label that comes alone must keep its digest."""
    return (1 + (abs(digest) + key) % 2**31) * (2 * (digest > 0) - 1)
