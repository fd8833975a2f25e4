"""One stream watched at each `page_interval` side by side, and the pages that each gave."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stream_dre._durations import Duration, duration_seconds
from stream_dre.incidents.settings import COMPARED_INTERVALS
from stream_dre.monitor import Event, Monitor, Report

_TIMES_KEPT = 100


@dataclass
class Page:
    """`until` is when its incident was resolved."""

    time: float
    until: float = math.inf


@dataclass
class Pages:
    """A stream's pages at each interval, and the times that its rows had."""

    at: dict[Duration, list[Page]]
    first: float = math.inf
    last: float = -math.inf
    early_times: list[float] = field(default_factory=list)

    @property
    def step(self) -> float:
        """The usual seconds between its rows."""
        steps = np.diff(np.unique(self.early_times))
        return float(np.median(steps)) if len(steps) else 0.0


def intervals_with(own: Duration) -> list[Duration]:
    """The intervals to compare, the shortest first."""
    by_length = {duration_seconds("page_interval", i): i for i in (*COMPARED_INTERVALS, own)}
    return [by_length[seconds] for seconds in sorted(by_length)]


class Trial:
    """Feeds a new monitor, and a copy of it for each other interval.

    They are whole monitors, since a soft sensor's pages depend on the interval too.
    """

    def __init__(self, monitor: Monitor, intervals: list[Duration]) -> None:
        self._own = monitor
        self._monitors = {
            each: monitor
            if each == monitor.page_interval
            else monitor.clone({"page_interval": each})
            for each in intervals
        }
        self._open: dict[Duration, dict[int | None, list[Page]]] = {each: {} for each in intervals}
        self.pages = Pages({each: [] for each in intervals})

    def update_many(self, *given: Any, **named: Any) -> Report:
        """As `Monitor.update_many`, with the report of the monitor that was given."""
        report = self._own.update_many(*given, **named)
        for interval, monitor in self._monitors.items():
            found = report if monitor is self._own else monitor.update_many(*given, **named)
            self._note(found, interval)
        pages, times = self.pages, report.times[np.isfinite(report.times)]
        pages.first = float(times.min(initial=pages.first))
        pages.last = float(times.max(initial=pages.last))
        pages.early_times += times[: _TIMES_KEPT - len(pages.early_times)].tolist()
        return report

    def _note(self, report: Report, interval: Duration) -> None:
        still_open = self._open[interval]
        for event in report.events:
            if event.kind == "resolved":
                for page in still_open.pop(event.incident, ()):
                    page.until = self._time_of(event, report)
            elif event.kind in ("incident", "worsened"):
                page = Page(self._time_of(event, report))
                self.pages.at[interval].append(page)
                still_open.setdefault(event.incident, []).append(page)

    def _time_of(self, event: Event, report: Report) -> float:
        """A row whose time could not be read is as late as the rows before it."""
        if event.time is not None:
            return event.time
        earlier = report.times[: event.row - report.first_row]
        return float(np.fmax.reduce(earlier, initial=self.pages.last))
