"""Records that are applied together, and what came of them."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from stream_dre.monitor import Event, Monitor
from stream_dre.report.events import page_event
from stream_dre.sidecar.storage.record import Record


class News(NamedTuple):
    """An event for the situations, the seconds between its stream's rows, and when those came."""

    stream: str
    event: Event
    step: float
    arrived: float

    @classmethod
    def of_open_incidents(cls, stream: str, monitor: Monitor) -> Iterator["News"]:
        """For a stream that comes from disk. With its last words, each alert stays the same one."""
        alerts = {alert.number: alert for alert in monitor.tally.alerts}
        for incident in monitor.open_incidents:
            alert = alerts[incident.number]
            page = replace(page_event(incident), channels=(alert.channel,), summary=alert.summary)
            yield cls(stream, page, monitor.step, alert.raised_at)

    @classmethod
    def of_end(cls, stream: str, incident: int, now: float) -> "News":
        """For an incident that is no longer watched."""
        return cls(stream, Event("resolved", 0, None, 0.0, (), incident=incident), 0.0, now)


@dataclass(slots=True, eq=False)
class Job:
    records: list[Record] = field(default_factory=list)
    streams: set[str] = field(default_factory=set)
    rows: int = 0

    events: list[dict[str, Any]] = field(default_factory=list)
    news: list[News] = field(default_factory=list)
    # Rows that a monitor turned away, by reason, and cells for which it had no room.
    unwatched: Counter[str] = field(default_factory=Counter)
    left_out: int = 0
    # Why a command failed.
    error: Exception | None = None
    # Until the job ends, a checkpoint of these streams would lack part of it, or outrun its events.
    partly_applied: set[str] = field(default_factory=set)

    steps: Iterator[None] | None = None
    # How many earlier jobs hold its streams, and the later jobs that wait for it.
    blockers: int = 0
    followers: list["Job"] = field(default_factory=list)
    waiters: list[asyncio.Future[Any]] = field(default_factory=list)
