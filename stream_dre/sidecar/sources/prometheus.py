"""Prometheus as a source: its history first, and then each step as it comes."""

import contextlib
import logging
import time

from stream_dre._durations import duration_seconds, duration_text
from stream_dre.metrics.paging import LIVE_SECONDS
from stream_dre.readers import InputError
from stream_dre.readers.prometheus.client import Refused, Server, Unavailable
from stream_dre.readers.prometheus.history import Cursor, cursors
from stream_dre.readers.prometheus.queries import Query
from stream_dre.sidecar.dispatcher import Dispatcher
from stream_dre.sidecar.notices import notice
from stream_dre.sidecar.settings import Settings
from stream_dre.sidecar.settings.groups import Querying
from stream_dre.sidecar.sources.source import Source

log = logging.getLogger(__name__)

_SOURCE, _BEGAN = "prometheus", "prometheus began"
_IDLE_SECONDS = 0.2
_LONGEST_PAUSE = 30.0  # between tries; from one second, it doubles with each failure


def connect(settings: Settings) -> tuple[Server, list[Query]]:
    """The server and the queries that the settings name. Nothing is asked yet."""
    server = Server(
        settings.prometheus or "",
        token=settings.prometheus_token,
        username=settings.prometheus_username,
        password=settings.prometheus_password,
        headers=settings.prometheus_header or (),
        ca=settings.prometheus_ca,
        cert=settings.prometheus_cert,
        key=settings.prometheus_key,
        timeout=duration_seconds("prometheus_timeout", settings.prometheus_timeout),
    )
    shared = {key: getattr(settings, key) for key in Querying.model_fields}
    tables = [{"query": query} for query in settings.query]
    tables += (table.given() for table in settings.queries)
    return server, [Query.of(**(shared | table)) for table in tables]


class Poller(Source):
    """Each cursor's position is stored with the rows that led to it, or not at all."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__(dispatcher)
        self._server, queries = connect(dispatcher.settings)
        self._cursors = cursors(self._server, queries)
        self._newest: dict[str, float] = {}
        # For a cursor that is failing: when to try again, and the pause before that.
        self._failing: dict[Cursor, tuple[float, float]] = {}
        # For a cursor that is reading history: the streams that it has fed meanwhile.
        self._backfilling: dict[Cursor, set[str]] = {}
        # For each cursor: the present when it first read. What had ended by then is history.
        self._began: dict[Cursor, float] = {}
        self._has_ever_read = False

    def figures(self) -> dict[str, float]:
        lag = max(cursor.end - cursor.position for cursor in self._cursors)
        return {
            "prometheus_connected": self._has_ever_read and not self._failing,
            "prometheus_lag_seconds": max(lag, 0),
        }

    def is_catching_up(self, stream: str) -> bool:
        monitor = self.dispatcher.fleet.monitors.get(stream)
        if monitor and monitor.tally.is_history:
            return True
        return any(stream in streams for streams in list(self._backfilling.values()))

    def read(self) -> None:
        self._resume()
        with contextlib.closing(self._server):
            while not self.stopping.is_set():
                due = [cursor for cursor in self._cursors if self._is_due(cursor)]
                if not due:
                    self._forget_old_streams()
                    self.stopping.wait(_IDLE_SECONDS)
                for cursor in sorted(due, key=lambda cursor: cursor.position):
                    if not self.stopping.is_set():
                        self._poll(cursor)

    def _resume(self) -> None:
        # A stream may know more than its cursor does: from a scan, or from a query since changed.
        for name, monitor in self.dispatcher.fleet.monitors.copy().items():
            if monitor.newest_time is not None:
                self._newest[name] = monitor.newest_time
        for cursor in self._cursors:
            if (position := self.dispatcher.receipts.get(_SOURCE, cursor.key)) is not None:
                cursor.resume(position)
                self._began[cursor] = self.dispatcher.receipts.get(_BEGAN, cursor.key) or position
                self._has_ever_read = True
        behind = max(cursor.end - cursor.position for cursor in self._cursors)
        log.info("reading %s from %s back", self._server.name, duration_text(max(behind, 0)))

    def _is_due(self, cursor: Cursor) -> bool:
        retry_at, _ = self._failing.get(cursor, (0, 0))
        return cursor.position < cursor.end and time.monotonic() >= retry_at

    def _poll(self, cursor: Cursor) -> None:
        try:
            parsed, warnings = cursor.read(self._newest)
        except (InputError, Unavailable) as error:
            # A mistake in new settings should be seen at once. Later, other sources must go on.
            if isinstance(error, Refused) and not self._has_ever_read:
                raise
            pause = min(2 * self._failing.get(cursor, (0, 0.5))[1], _LONGEST_PAUSE)
            self._failing[cursor] = time.monotonic() + pause, pause
            notice("prometheus", "%s; trying again", error)
            return
        self._has_ever_read = True
        if self._failing.pop(cursor, None):
            log.info("reading %s again", self._server.name)
        for warning in warnings:
            notice("prometheus warning", "%s", warning)
        record = self.dispatcher.admission.record(parsed, None)
        began = self._began.setdefault(cursor, cursor.end)
        record.receipts = {_SOURCE: {cursor.key: cursor.position}, _BEGAN: {cursor.key: began}}
        # Each stream's next row undoes this, so it stays only on those that ended in the history.
        old = [name for name in record.streams() if self._newest[name] < began - LIVE_SECONDS]
        record.commands = [(name, "history") for name in old]
        is_behind = cursor.end - cursor.position > _LONGEST_PAUSE + cursor.step
        if is_behind:
            self._backfilling.setdefault(cursor, set()).update(record.streams())
        self.deliver(record)
        if not is_behind:
            self._backfilling.pop(cursor, None)

    def _forget_old_streams(self) -> None:
        """Series come and go for ever, and one that every cursor has passed needs no guard."""
        if len(self._newest) > 2 * len(self.dispatcher.fleet.monitors):
            oldest = min(cursor.position for cursor in self._cursors)
            self._newest = {name: last for name, last in self._newest.items() if last > oldest}
