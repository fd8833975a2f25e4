"""Turns what the detectors find into events, and counts and draws it."""

from collections.abc import Hashable, Iterable, Sequence

from stream_dre._times import known
from stream_dre.change import Change
from stream_dre.incidents import Notice
from stream_dre.monitor.pictures import Pictures
from stream_dre.monitor.tally import Alert, Tally
from stream_dre.monitor.timeline import Locator
from stream_dre.outliers import Outlier
from stream_dre.report.batch import Report
from stream_dre.report.events import Event, closing_event, page_event


class Announcer:
    """`now` is when the rows arrived, and `locator` finds the detectors' positions among them."""

    def __init__(self, tally: Tally, pictures: Pictures) -> None:
        self._tally, self._pictures = tally, pictures

    def incidents(
        self,
        notices: Iterable[Notice],
        channels: Sequence[Hashable],
        position: int,
        locator: Locator,
        now: float,
        report: Report | None,
    ) -> list[Event]:
        events = []
        for kind, incident in notices:
            if report and kind != "worsened":  # whose row is not the incident's
                report._incidents[incident.number] = incident
            if kind == "resolved":
                self._tally.resolve(incident.number, now)
                self._pictures.close(incident.number, position)
                events.append(closing_event(incident))
                continue
            page = str(incident.channels[0]), incident.summary, incident.severity, incident.time
            self._tally.count_page(Alert(incident.number, *page, now))
            columns = {name: channels.index(name) for name in incident.channels if name in channels}
            age = incident.row - incident.started_row
            if columns:  # a soft sensor's bias is in no channel
                self._pictures.open(incident.number, columns, age, position, locator)
            events.append(page_event(incident, kind))
        return events

    def outlier(self, outlier: Outlier, flag_rate: float, locator: Locator, now: float) -> Event:
        self._tally.count_outlier(outlier.row, flag_rate, now)
        row, time = locator.find(outlier.row, outlier.row)
        return Event("outlier", row, known(time), outlier.score, outlier.channels)

    def change(self, change: Change, score: float, locator: Locator, now: float) -> Event:
        self._tally.count_change(now)
        row, time = locator.find(change.detected_at, change.detected_at)
        started_row, started_time = locator.find(change.started_at, change.detected_at)
        found = row, known(time), score, change.channels, started_row, known(started_time)
        return Event("change", *found, change.size, change.shares, summary=change.summary)
