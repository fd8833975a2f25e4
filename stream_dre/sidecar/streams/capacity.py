"""The memory budget: which streams are let into memory, and how far they may widen."""

import contextlib
import functools
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from stream_dre.monitor import Monitor
from stream_dre.sidecar.storage.record import Record

# Python, the libraries and the compiled kernels.
_PROGRAM_BYTES = 256 << 20
# The default is rounded to this, so that it is the same at each start.
_BUDGET_STEP_BYTES = 64 << 20


class Share(NamedTuple):
    """What a stream will take once the rows that were let in are watched."""

    columns: frozenset[str]
    nbytes: int
    has_target: bool

    def widened(self, columns: frozenset[str], max_channels: int) -> "Share":
        if len(self.columns) >= max_channels or columns <= self.columns:
            return self
        columns = _shared(self.columns | columns)
        needed = Monitor.nbytes_for(min(len(columns), max_channels), self.has_target)
        return Share(columns, max(self.nbytes, needed), self.has_target)


class Capacity:
    """It is asked before a record is logged, so a replay needs none of this."""

    def __init__(self, max_memory: int, max_streams: int) -> None:
        self.max_memory = max_memory
        self.shares: dict[str, Share] = {}
        self.used = 0
        # About how many bytes each stream that is on disk will take when it returns.
        self.stored: dict[str, int] = {}
        self._max_streams = max_streams
        self._undo: list[tuple[str, Share | None]] | None = None

    @property
    def has_all_streams(self) -> bool:
        return len(self.shares) >= self._max_streams

    def has_room(self, nbytes: int) -> bool:
        return self.used + nbytes <= self.max_memory

    def first_share(self, name: str, has_target: bool) -> Share:
        nbytes = max(self.stored.get(name, 0), Monitor.nbytes_for(1, has_target))
        return Share(frozenset(), nbytes, has_target)

    def reserve(self, name: str, share: Share) -> bool:
        """Give a stream this share, if the budget allows it."""
        before = self.shares.get(name)
        growth = share.nbytes - (before.nbytes if before else 0)
        if growth > 0 and not self.has_room(growth):
            return False
        self.assign(name, share)
        return True

    def assign(self, name: str, share: Share | None) -> None:
        before = self.shares.pop(name, None)
        if self._undo is not None:
            self._undo.append((name, before))
        self.used -= before.nbytes if before else 0
        if share:
            self.shares[name] = share
            self.used += share.nbytes

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Take back what was assigned within, if it ends with an error."""
        self._undo = []
        try:
            yield
        except BaseException:
            for name, share in self._undo[::-1]:
                self.assign(name, share)
            raise
        finally:
            self._undo = None


def share_of(monitor: Monitor) -> Share:
    columns, has_target = frozenset(map(str, monitor.channels)), monitor.target is not None
    nbytes = max(monitor.nbytes, Monitor.nbytes_for(len(columns), has_target))
    return Share(_shared(columns), nbytes, has_target)


def columns_by_stream(record: Record) -> dict[str, frozenset[str]]:
    """The names under which each stream gets numbers."""
    found: dict[str, frozenset[str]] = {}
    more: defaultdict[str, set[str]] = defaultdict(set)
    for batch in record.batches:
        names = _as_set(batch.names)
        for stream in record.streams_in(batch):
            if found.setdefault(stream, names) is not names:
                more[stream] |= names
        if not batch.extras:
            continue
        for stream, cells in zip(record.streams_of(batch), batch.extras, strict=True):
            for key, cell in cells.items() if cells else ():
                if type(cell) is not str:
                    more[stream].add(key)
    return found | {stream: found[stream] | names for stream, names in more.items()}


@functools.lru_cache(maxsize=256)
def _shared(columns: frozenset[str]) -> frozenset[str]:
    """One copy for all the streams that have the same columns."""
    return columns


_as_set = functools.lru_cache(maxsize=256)(frozenset[str])


def default_max_memory() -> int:
    """Half of what the machine, the container and the process's own limits leave.

    The other half is for the input in hand.
    """
    room = min([psutil.virtual_memory().total, *_cgroup_limits()]) - _PROGRAM_BYTES
    if sys.platform == "linux":
        process = psutil.Process()
        if (address_space := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room = min(room, address_space - process.memory_info().vms - _PROGRAM_BYTES)
    return max(room // 2 // _BUDGET_STEP_BYTES, 1) * _BUDGET_STEP_BYTES


def _cgroup_limits(root: Path = Path("/")) -> Iterator[int]:
    """The limits of this process's control group and of those above it, in both versions."""
    groups = root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers in ("", "memory"):
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            for group in [Path(path), *Path(path).parents]:
                with contextlib.suppress(OSError, ValueError):
                    yield int((root / f"sys/fs/cgroup/{controllers}{group}/{name}").read_text())
