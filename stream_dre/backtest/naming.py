"""Which streams a ticket means by the names in it."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from stream_dre.metrics.labels import labels_of
from stream_dre.readers.cells.names import tidy_name


class StreamIndex:
    """Finds streams by their name, a part of its path, a label's value, or a pattern.

    >>> index = StreamIndex(["pump/flow", 'load{instance="db1:9100"}', "web-1", "web-2"])
    >>> index.find(["Pump, db1"]), index.find(["web-*"]), index.find(["mail"])
    ([0, 1], [2, 3], [])
    """

    def __init__(self, streams: Sequence[str]) -> None:
        self._called: dict[str, set[int]] = defaultdict(set)
        for position, stream in enumerate(streams):
            _, *values = labels_of(stream).values()
            parts = [*values, *(re.sub(r":\d+$", "", value) for value in values)]
            for name in stream, *(parts or stream.split("/")):
                self._called[tidy_name(name).casefold()].add(position)

    def find(self, cells: Iterable[str]) -> list[int]:
        """The positions of the streams that any of these cells names, alone or in a list."""
        found: set[int] = set()
        for cell in map(str.casefold, cells):
            for name in [cell] if cell in self._called else map(str.strip, re.split("[,;]", cell)):
                for match in fnmatch.filter(self._called, name) if "*" in name else [name]:
                    found.update(self._called.get(match, ()))
        return sorted(found)
