"""What is remembered of each column from one table or message to the next."""

from dataclasses import dataclass

from stream_dre.readers.cells.roles import Roles
from stream_dre.readers.cells.spellings import Spellings
from stream_dre.readers.options import ReadOptions

# Input may bring new streams and keys for ever. At about 200 bytes each, this many take 100 MB.
_MOST_COLUMNS = 500_000
# A stream, and a set of roles, take the room of about so many columns.
_COLUMNS_FOR_A_STREAM, _COLUMNS_FOR_ROLES = 2, 4


@dataclass(slots=True)
class Column:
    # None until the column has shown that it holds numbers.
    unit: str | None = None
    # Until then, some of its different cells that are numbers, and some that are not.
    numbers: frozenset[float] = frozenset()
    words: frozenset[str] = frozenset()
    # Its decimal mark, or else a cell like 1.234 that was taken to have one for lack of evidence.
    mark: str | None = None
    assumed: str | None = None
    largest: float = 0.0
    # The missing-value codes that its true readings have come close to.
    plausible_codes: tuple[float, ...] = ()
    has_readings: bool = False


class StreamMemory(dict[str, Column]):
    """One stream's columns by name, and the roles of the keys in its messages."""

    __slots__ = "_memory", "latest_step", "latest_time", "roles"

    def __init__(self, memory: "Memory") -> None:
        self._memory = memory
        self.roles: dict[tuple[ReadOptions, tuple[str, ...]], Roles] = {}
        self.latest_time = self.latest_step = 0.0  # kept only while clocks are being set back

    def keep_roles(self, options: ReadOptions, names: tuple[str, ...], roles: Roles) -> None:
        self._memory.size += len(names) + _COLUMNS_FOR_ROLES
        self.roles[options, names] = roles

    def __missing__(self, name: str) -> Column:
        self._memory.size += 1
        return self.setdefault(name, Column())


class Memory:
    """The columns of each stream. When it is full, all is learnt afresh."""

    def __init__(self) -> None:
        self.streams: dict[str | None, StreamMemory] = {}
        self.spellings = Spellings()
        self.size = 0

    def of(self, stream: str | None) -> StreamMemory:
        if self.size > _MOST_COLUMNS:
            self.streams, self.size = {}, 0
        if (columns := self.streams.get(stream)) is None:
            self.size += _COLUMNS_FOR_A_STREAM
            columns = self.streams[stream] = StreamMemory(self)
        return columns
