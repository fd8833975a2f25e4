"""Makes one record of the one-row requests that many clients send at about the same time."""

import asyncio
import contextlib
import math
from typing import Any

from stream_dre.readers import Parsed, Row, stack
from stream_dre.sidecar.dispatcher import Dispatcher
from stream_dre.sidecar.storage.store import StorageError
from stream_dre.sidecar.streams.admission import NO_PLACE
from stream_dre.sidecar.web.answers import Refusal

# The longest that a row waits for those of the other clients, in seconds.
_PATIENCE = 0.005
# How many rows are remembered, to tell that a row is no copy.
_REMEMBERED = 1 << 16


class SingleRows:
    """A row that cannot be a copy will be accepted, so its answer need not wait for the monitor."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        # Each stream's rows after this time all came this way, and are in `_seen`.
        self._horizons: dict[str, float] = {}
        self._seen: dict[int, tuple[str, float]] = {}
        self._waiting: list[tuple[Row, str | None, asyncio.Future[None]]] = []
        # How many clients were last sending at once, and whether that many rows are waiting.
        self._clients = 1
        self._all_here = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def takes(self, row: Row, body: bytes) -> bool:
        """Whether the row is sure to be accepted. It is remembered either way."""
        stream, time = row.stream, row.time
        if (horizon := self._horizons.get(stream)) is None or time <= horizon:
            return False
        if time == time:
            if (digest := hash((stream, body))) in self._seen:
                return False
            self._seen[digest] = stream, time
            if len(self._seen) >= _REMEMBERED:
                self._forget()
        if all(map(math.isnan, row.values)) and not row.extras:
            return False
        dispatcher = self._dispatcher
        return stream in dispatcher.capacity.shares and not dispatcher.backlog.is_busy(stream)

    def note(self, stream: str, was_one_row: bool) -> None:
        """Rows have reached the stream's monitor by another way."""
        monitor = self._dispatcher.fleet.monitors.get(stream)
        # With a target, a row may be a label for which no row waits.
        if monitor and monitor.target is None and not (was_one_row and stream in self._horizons):
            newest = monitor.newest_time
            self._horizons[stream] = -math.inf if newest is None else newest
            if len(self._horizons) > 2 * len(self._dispatcher.fleet.monitors):
                self._forget()

    def add(self, row: Row, key: str | None) -> asyncio.Future[None]:
        """The future is done once the row, and the request's key, are safe."""
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((row, key, future))
        if self._task is None:
            self._task = asyncio.create_task(self._submit_all())
        elif len(self._waiting) >= self._clients:
            self._all_here.set()
        return future

    def _forget(self) -> None:
        horizons, monitors = self._horizons, self._dispatcher.fleet.monitors
        for stream, time in self._seen.values():
            horizons[stream] = max(horizons[stream], time)
        self._horizons = {name: time for name, time in horizons.items() if name in monitors}
        self._seen = {}

    async def _submit_all(self) -> None:
        while self._waiting:
            if len(self._waiting) < self._clients:
                self._all_here.clear()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_PATIENCE):
                        await self._all_here.wait()
            group, self._waiting = self._waiting, []
            await self._submit(*zip(*group, strict=True))
            self._clients = len(group) + len(self._waiting)
        self._task = None

    async def _submit(self, rows: Any, keys: Any, futures: Any) -> None:
        record = self._dispatcher.admission.record(Parsed(stack(rows)), None)
        if any(keys):
            record.receipts = {
                "http": {key: row.stream for key, row in zip(keys, rows, strict=True) if key}
            }
        failure = None
        try:
            await self._dispatcher.submit(record)
        except StorageError as error:
            failure = error
        # A stream may have left memory just now, and found no room to return.
        taken = record.streams() if record.rejected else None
        for row, future in zip(rows, futures, strict=True):
            if future.done():
                continue
            if failure:
                future.set_exception(StorageError(*failure.args))
            elif taken is not None and row.stream not in taken:
                future.set_exception(Refusal(429, None, NO_PLACE[record.rejected[0][1]]))
            else:
                future.set_result(None)
