"""What the grouping needs to know of a stream's incidents."""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from datetime import datetime
from typing import Any

import numpy as np

from stream_dre._durations import MINUTE
from stream_dre._times import known, to_seconds
from stream_dre.incidents import Incident
from stream_dre.report.batch import Report
from stream_dre.report.events import TIME_FIELDS, Event

SEVERE = 3.0  # widths of the usual range
# As for one stream, a fault is lasting after ten minutes or five rows.
LASTING_SECONDS, _LASTING_ROWS = 10 * MINUTE, 5
_ROWS_AFTER_A_PAGE = 2 ** np.arange(24)
_FIELDS = {field.name for field in fields(Event)} - {"readings"}


def incident_events(report: Report) -> list[Event]:
    """A report's pages and ends, and reminders of the incidents that go on.

    A stream does not page twice for the same evidence, so an incident that was under the budget at
    first would never page. Its `incident` event is repeated 1, 2, 4 and so on rows later, where it
    would still page. If it is lasting and severe by then, the reminder has no rarity.
    """
    events = [event for event in report.events if event.incident]
    events += (each for incident in report.incidents for each in _reminders(report, incident))
    return sorted(events, key=lambda event: event.row)


def _reminders(report: Report, incident: Incident) -> Iterator[Event]:
    rows = incident.row + _ROWS_AFTER_A_PAGE
    stop = min(report.first_row + len(report.times), incident.resolved_row or np.inf)
    columns = [i for i, channel in enumerate(report.channels) if channel in incident.channels]
    for row in rows[(report.first_row <= rows) & (rows < stop)].tolist():
        at = row - report.first_row
        if not report.incident_scores[at] >= 1:
            continue
        value, low, high = (a[at, columns] for a in (report.values, report.low, report.high))
        beyond = np.maximum(value - high, low - value) > SEVERE * (high - low)
        is_severe = incident.severity >= SEVERE and beyond.any()
        time = known(report.times[at])
        seconds = (time or 0.0) - (incident.time or np.inf)
        is_lasting = row - incident.row + 1 >= _LASTING_ROWS or seconds >= LASTING_SECONDS
        rarity = None if is_severe and is_lasting else 0.0
        yield Event("incident", row, time, 0.0, (), incident=incident.number, rarity=rarity)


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
