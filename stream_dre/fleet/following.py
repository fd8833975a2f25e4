"""What the grouping needs to know of a stream's incidents."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import fields
from datetime import datetime
from typing import Any

import numpy as np

from stream_dre._times import known, to_seconds
from stream_dre.incidents import Incident
from stream_dre.incidents.kernels.spans import GROSS
from stream_dre.incidents.kernels.state import SEVERITY_LIMIT
from stream_dre.report.batch import Report
from stream_dre.report.events import TIME_FIELDS, Event

_ROWS_AFTER_A_PAGE = 2 ** np.arange(24)
_FIELDS = {field.name for field in fields(Event)} - {"readings"}


def incident_events(report: Report) -> list[Event]:
    """A report's pages and ends, and reminders of the incidents that go on.

    A stream does not page twice for the same evidence, so an incident that was under the budget at
    first would never page. Reminders come 1, 2, 4 and so on rows after its page, where it would
    still page, and at the report's end if it has come to break a rule. Their rarity is None for a
    rule or a lasting severe fault, and otherwise 0, since only their time tells anything.
    """
    events = [event for event in report.events if event.incident]
    events += (each for incident in report.incidents for each in _reminders(report, incident))
    return sorted(events, key=lambda event: event.row)


def _reminders(report: Report, incident: Incident) -> Iterator[Event]:
    rows = incident.row + _ROWS_AFTER_A_PAGE
    stop = report.first_row + len(report.times)
    stop = min(stop, incident.resolved_row or stop)
    columns = [i for i, channel in enumerate(report.channels) if channel in incident.channels]
    for row in rows[(report.first_row <= rows) & (rows < stop)].tolist():
        at = row - report.first_row
        if not report.incident_scores[at] >= 1:
            continue
        value, low, high = (a[at, columns] for a in (report.values, report.low, report.high))
        with np.errstate(all="ignore"):
            distances = np.fmax(np.maximum(value - high, low - value) / (high - low), 0.0)
        # A range without width would make any distance infinite.
        severity = min(math.hypot(*distances), incident.severity)
        time = known(report.times[at])
        seconds = (time or 0.0) - (incident.time or np.inf)
        is_lasting = row - incident.row + 1 >= GROSS.most_rows or seconds >= GROSS.seconds
        rarity = None if severity >= SEVERITY_LIMIT and is_lasting else 0.0
        yield _reminder(incident, row, time, severity, rarity)
    if incident.rarity is None and stop > max(report.first_row, incident.row + 1):
        time = known(report.times[stop - 1 - report.first_row])
        if time is not None or incident.time is None:
            yield _reminder(incident, stop - 1, time, 0.0, None)


def _reminder(
    incident: Incident, row: int, time: float | None, severity: float, rarity: float | None
) -> Event:
    """Unlike a page, it has no sentence."""
    return Event(
        "incident", row, time, 0.0, (), incident=incident.number, severity=severity, rarity=rarity
    )


def event_of(record: Mapping[str, Any]) -> Event:
    """An event from its fields, as `scan --json`, the sidecar and Spark give them.

    >>> event_of({"event": "resolved", "incident": 1, "row": 9, "time": "1970-01-01T00:01Z"}).time
    60.0
    """
    given = {"kind": record["event"], "score": 0.0, "channels": ()}
    given |= {name: record[name] for name in record.keys() & _FIELDS}
    for name in given.keys() & TIME_FIELDS:
        time = given[name]
        given[name] = known(to_seconds(datetime.fromisoformat(time) if type(time) is str else time))
    return Event(**given)
