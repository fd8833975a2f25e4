"""From parsed input to a record. All that depends on settings is decided here, before the log."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np

from stream_dre.monitor import Monitor
from stream_dre.readers import MAX_NAME_LENGTH, Batch, Parsed, ReadOptions
from stream_dre.readers.names import find
from stream_dre.sidecar.notices import notice
from stream_dre.sidecar.record import Record
from stream_dre.sidecar.settings import Settings

# Why input can fail to reach any stream.
REFUSALS = (
    "malformed",
    "too_large",
    "no_reading",
    "no_stream",
    "bad_name",
    "too_many_streams",
    "overloaded",
    "unauthorized",
    "storage",
)
_REASON = {
    "line_too_long": "too_large",
    "too_deep": "too_large",
    "too_many_channels": "too_large",
    "no_numbers": "no_reading",
}
BAD_NAME = f"a stream's name has 1 to {MAX_NAME_LENGTH} printable characters"


def is_stream_name(name: str) -> bool:
    return 0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()


class Admission:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.read_options = functools.lru_cache(2 * settings.max_streams)(self._read_options)
        self._kept = functools.lru_cache(2 * settings.max_streams)(self._kept_columns)
        self._has_own_columns = any(
            "columns" in table or "exclude" in table for table in settings.streams.values()
        )
        for name in [None, *settings.streams]:
            try:
                Monitor(**settings.of_stream(name, "detection"))
                self.read_options(name)
            except ValueError as error:
                raise ValueError(f'streams."{name}": {error}' if name else error) from None

    def _read_options(self, stream: str | None) -> ReadOptions:
        chosen = self._settings.of_stream(stream, "reading")
        target = self._settings.of_stream(stream, "detection").get("target")
        return ReadOptions(target=target, **chosen)

    def record(self, parsed: Parsed, stream: str | None) -> Record:
        """`stream` gets the rows that name no other, and is blamed for the bad lines."""
        record = Record(stream)
        rejected = Counter(parsed.rejected)
        for batch in parsed.batches:
            if batch.streams:
                record.batches += self._with_own_columns(batch)
            elif stream is None:
                rejected["no_stream"] += len(batch)
            elif len(batch):
                record.batches.append(batch)
        for reason, count in rejected.items():
            record.rejected.append((stream, _REASON.get(reason, reason), count))
        if parsed.blanked:
            owners = list(record.streams())
            owner = owners[0] if len(owners) == 1 else None
            record.blanked = [(owner, reason, n) for (reason, _), n in parsed.blanked.items()]
        if parsed.problems:
            if rejected["no_numbers"] and (columns := self.read_options(stream).columns):
                parsed.problems[0] += f" (columns is set to {', '.join(columns)})"
            notice("bad input", "stream %r: %s", stream, parsed.problems[0])
        return record

    def admit(self, record: Record, known: Collection[str], opening: set[str]) -> None:
        """Open the record's new streams, and turn the rows of those it cannot into refusals.

        `opening` gathers the new streams of records that are logged together.
        """
        record.max_channels = self._settings.max_channels
        refused = {}
        for name in [name for name in record.streams() if name not in known]:
            if not is_stream_name(name):
                refused[name] = "bad_name"
                notice("bad name", "stream %r refused: %s", name[:80], BAD_NAME)
            elif name in opening or len(known) + len(opening) < self._settings.max_streams:
                opening.add(name)
                record.opened[name] = self._settings.of_stream(name, "detection")
            else:
                refused[name] = "too_many_streams"
                notice("streams", "stream %r refused: max_streams is reached", name)
        if refused:
            reasons = Counter(refused[name] for name in record.drop_streams(refused))
            record.rejected += [(None, reason, count) for reason, count in reasons.items()]

    def _with_own_columns(self, batch: Batch) -> Iterator[Batch]:
        """Rows that name their stream were parsed before its choice of columns was known."""
        if not self._has_own_columns:
            yield batch
            return
        streams = batch.streams or []
        names_of = {name: self._kept(name, batch.names) for name in dict.fromkeys(streams)}
        for names in dict.fromkeys(names_of.values()):
            part = batch.take(np.flatnonzero([names_of[name] == names for name in streams]))
            values = part.values.take([batch.names.index(name) for name in names], axis=1)
            yield dataclasses.replace(part, names=names, values=values)

    def _kept_columns(self, stream: str, names: tuple[str, ...]) -> tuple[str, ...]:
        options = self.read_options(stream)
        wanted = {i for pattern in options.columns or ["*"] for i in find(pattern, names)}
        wanted -= {i for pattern in options.exclude for i in find(pattern, names)}
        return tuple(name for i, name in enumerate(names) if i in wanted or name == options.target)
