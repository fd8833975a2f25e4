"""Tags that differ only in how they were typed, such as flow and FLOW."""

import unicodedata
from collections.abc import Callable

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.readers.limits import NAMES_REMEMBERED


class Spellings:
    """Notices a second spelling of a stream's name, and either joins it to the first or says so."""

    def __init__(self) -> None:
        self._first_spelling: dict[str, str] = {}
        self._stream_of: dict[str, str] = {}
        self._latest_time: dict[str, float] = {}

    def join(
        self, streams: list[str], times: Floats | None, note: Callable[[str], None]
    ) -> list[str]:
        """Each row's stream. Without `times` no spellings are joined, and `note` says so."""
        if len(self._stream_of) > NAMES_REMEMBERED:
            self._first_spelling, self._stream_of, self._latest_time = {}, {}, {}
        for name in [name for name in dict.fromkeys(streams) if name not in self._stream_of]:
            first = self._first_spelling.setdefault(_folded(name), name)
            self._stream_of[name] = name
            if first == name:
                continue
            if times is not None and self._make_one_series(first, name, streams, times):
                self._stream_of[name] = first
                note(f"{name!r} was read as another spelling of {first!r}.")
            else:
                note(f"{name!r} and {first!r} are spelt almost alike, but are watched apart.")
        joined = [self._stream_of.get(name, name) for name in streams]
        if times is not None:
            self._latest_time.update(zip(joined, times.tolist(), strict=True))
        return joined

    def _make_one_series(self, first: str, other: str, streams: list[str], times: Floats) -> bool:
        """Two sensors, such as CO and Co, would share their times or go over them again."""
        earlier = [self._latest_time[first]] if first in self._latest_time else []
        steps = np.diff([*earlier, *times[[name in (first, other) for name in streams]]])
        return bool((steps > 0).all() or (steps < 0).all())


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")
