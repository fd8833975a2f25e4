"""From a group of MQTT messages to one record."""

import dataclasses
import functools
import math
import zlib
from collections.abc import Iterator

from paho.mqtt.client import MQTTMessage

from stream_dre.readers import Batch, Parsed, ReadOptions, Row, stack
from stream_dre.readers.batch import positions_of
from stream_dre.readers.cells.names import housekeeping, is_chosen, kind_of_name
from stream_dre.readers.formats.documents import Record as Cells
from stream_dre.readers.messages import value_in
from stream_dre.sidecar.dispatcher import Dispatcher
from stream_dre.sidecar.sources.mqtt.joining import Joiner
from stream_dre.sidecar.sources.mqtt.topics import Topics
from stream_dre.sidecar.storage.record import Record

# What devices say as they connect, and leave as their last will.
_PRESENCE = (b"online", b"offline")


class MessageRows:
    """Messages are read as request bodies are, and go to the streams that their topics name."""

    def __init__(self, dispatcher: Dispatcher, topics: Topics) -> None:
        self.joiner = Joiner(dispatcher.receipts.of("mqtt rows"))
        self._dispatcher = dispatcher
        self._admission = dispatcher.admission
        self._topics = topics
        self._route = functools.lru_cache(dispatcher.settings.max_streams)(self._route_of)

    def _route_of(self, topic: str) -> tuple[str, str | None, ReadOptions, bool]:
        """The stream, the channel, how to read, and whether a bare value there is a measurement."""
        stream, channel = self._topics.place(topic)
        options = self._admission.read_options(stream)
        name = channel or topic.rpartition("/")[2]
        # Whoever names that level in a filter, or names columns, means it.
        last_levels = [each.rpartition("/")[2] for each in self._topics.filters]
        is_asked_for = name in last_levels or bool(options.columns)
        is_upkeep = housekeeping((name,)) or kind_of_name(name) in ("time", "clock", "stamp")
        is_wanted = not channel or channel == options.target
        is_wanted = is_wanted or is_chosen(name, options.columns, options.exclude)
        return stream, channel, options, is_wanted and (is_asked_for or not is_upkeep)

    def record(self, messages: list[MQTTMessage], now: float) -> Record:
        receipts: dict[str, int] = {}
        record = Record(receipts={"mqtt": receipts})
        rows: list[Row | Batch] = []
        waiting: dict[str, list[bytes]] = {}
        values: list[tuple[str, Cells]] = []
        largest = self._dispatcher.settings.max_body
        for message in messages:
            try:
                topic, payload = message.topic, bytes(message.payload)
            except UnicodeDecodeError:
                record.rejected.append((None, "bad_name", 1))
                continue
            if message.qos:
                key = str(message.mid)
                receipts[key] = zlib.crc32(payload, zlib.crc32(topic.encode()))
                if message.dup and self._dispatcher.receipts.get("mqtt", key) == receipts[key]:
                    continue
            # A retained message is an old one, which each new subscription is sent again.
            if message.retain or not payload:
                continue
            stream, channel, options, is_measurement = self._route(topic)
            if not (is_measurement or payload.startswith((b"{", b"["))):
                continue
            if len(payload) > largest:
                record.rejected.append((stream, "too_large", 1))
            elif payload.strip().lower() not in _PRESENCE:
                # Rows that may be of a waiting stream must not overtake its earlier ones.
                if channel or (options.stream_column and stream not in waiting):
                    rows += self._read_waiting(waiting, record)
                if channel and (cells := value_in(payload, channel, options)) is not None:
                    values.append((stream, cells))
                else:
                    rows += self._join(values, now, record)
                    waiting.setdefault(stream, []).append(payload)
        rows += self._join(values, now, record)
        rows += self._read_waiting(waiting, record)
        rows += self.joiner.overdue(now)
        record.batches = self._admission.record(Parsed(stack(rows)), None).batches
        if unfinished := self.joiner.take_changes():
            record.receipts["mqtt rows"] = unfinished
        return record

    def _read_waiting(self, waiting: dict[str, list[bytes]], record: Record) -> Iterator[Batch]:
        """Read each stream's messages together, which is many times quicker than one by one."""
        for stream, payloads in waiting.items():
            options = self._admission.read_options(stream)
            for parsed in self._admission.reader.read_many(payloads, options, stream):
                self._count_faults(parsed, stream, record)
                for batch in parsed.batches:
                    yield dataclasses.replace(batch, streams=batch.streams or [stream] * len(batch))
        waiting.clear()

    def _join(
        self, values: list[tuple[str, Cells]], now: float, record: Record
    ) -> Iterator[Row | Batch]:
        """Read each channel's values together too, and join them in their order of arrival."""
        parts: dict[int, Row] = {}
        groups = positions_of([(stream, *cells) for stream, cells in values])
        for (stream, *_), places in groups.items():
            options = self._admission.read_options(stream)
            group = [values[place][1] for place in places]
            parsed = self._admission.reader.read_values(group, options, stream)
            self._count_faults(parsed, stream, record)
            rejected = parsed.rejected_lines
            kept = (place for line, place in enumerate(places, start=1) if line not in rejected)
            for batch in parsed.batches:
                if batch.streams is None:
                    parts.update(zip(kept, _rows_of(batch, stream), strict=False))
                else:
                    yield batch
        for place in sorted(parts):
            yield from self.joiner.add(parts[place], now)
        values.clear()

    def _count_faults(self, parsed: Parsed, stream: str, record: Record) -> None:
        if parsed.rejected or parsed.blanked:
            counted = self._admission.record(parsed, stream)
            record.rejected += counted.rejected
            record.blanked += counted.blanked


def _rows_of(batch: Batch, stream: str) -> Iterator[Row]:
    times = [math.nan] * len(batch) if batch.times is None else batch.times.tolist()
    extras = batch.extras or [None] * len(batch)
    for values, time, cells in zip(batch.values.tolist(), times, extras, strict=True):
        yield Row(stream, batch.names, values, time, cells, batch.units)
