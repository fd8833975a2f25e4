"""Take rows past the timeline, through the detectors and the regressor, and into the tally."""

import math
import time as wall
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from stream_dre._cells import Extras
from stream_dre._numerics.records import Floats, Integers
from stream_dre._stream import State
from stream_dre._times import known
from stream_dre.change import Change
from stream_dre.incidents import Notice
from stream_dre.monitor.bias import BiasIncidents
from stream_dre.monitor.channels import with_spares
from stream_dre.monitor.detectors import Detectors
from stream_dre.monitor.events import Event, closing_event, page_event
from stream_dre.monitor.kernels import timeline as core
from stream_dre.monitor.labels import REASON_OF_VERDICT, Labels, labels_in
from stream_dre.monitor.pictures import Pictures
from stream_dre.monitor.report import CHANGE, Piece, Report
from stream_dre.monitor.soft_sensor import SoftSensor
from stream_dre.monitor.tally import Alert, Tally
from stream_dre.monitor.timeline import Locator, Passed, Timeline
from stream_dre.outliers import Outlier


class Watcher:
    """`one` and `many` give the same results. Within a row, an incident's event comes last."""

    def __init__(self, detectors: Detectors, sensor: SoftSensor | None, target: Hashable) -> None:
        self.detectors, self.sensor = detectors, sensor
        self.timeline, self.tally, self.pictures = Timeline(), Tally(), Pictures()
        self.labels: Labels | None = None
        if sensor:
            bias = BiasIncidents(sensor, detectors.incidents, target)
            self.labels = Labels(sensor, bias, self.tally)
        self.channels: tuple[Hashable, ...] = ()
        self.capacity = 0

    @property
    def nbytes(self) -> int:
        parts: list[Any] = [self.detectors, self.timeline, self.pictures, self.sensor]
        return sum(part.nbytes for part in parts if part)

    def arrange(self, names: tuple[Hashable, ...], capacity: int, roles: Any, row: Floats) -> None:
        """Set the channels, and the buffer from which `one` takes its row."""
        self.channels, self.capacity = names, capacity
        self._row, self._roles = row, roles
        self.timeline.bind(capacity, roles, row)
        if capacity:
            self.detectors.arrange(with_spares(names, capacity), self.timeline.latest)
            self.pictures.bind(self.detectors.conditioned)
            if self.sensor:
                self.sensor.widen(capacity)

    def clear(self, place: int) -> None:
        """Forget a channel, whose place goes to a new one."""
        self.timeline.slots["is_word"][place] = False
        self.detectors.clear(place)
        if self.sensor:
            self.sensor.clear(place)
        self.pictures.clear(place)

    def one(
        self, time: float, extras: Extras, digest: int, now: float, report: Report | None
    ) -> list[Event]:
        """Watch the row in the buffer."""
        timeline, detectors, pictures = self.timeline, self.detectors, self.pictures
        position = timeline.passed
        verdict = timeline.admit_one(time, digest)
        if verdict == core.OLD_LABEL and self.labels:
            joined = self.labels.join(labels_in(self._row, self._roles)[0], time, True, now)
            timeline.settle_label(joined)
            return [] if joined else self.one(time, extras, digest, now, report)
        if verdict > core.EMPTY:
            return self._settle_one(verdict, time, extras, now, report)

        notices = detectors.incidents.notices() if detectors.incidents.run_one() else ()
        flipped = pictures.keep(detectors.conditioned, 0, 1, position)
        outlier, change, scores = detectors.detect_one(extras, flipped)
        events = []
        if outlier or change or notices or position >= pictures.due:
            locator = timeline.locator()
            if outlier:
                events.append(self._outlier_event(outlier, locator, now))
            if change:
                events.append(self._change_event(change, scores[CHANGE], locator, now))
            pictures.draw(detectors.conditioned, 1, position, locator)
            events += self._announce(notices, position, locator, now, report)
        if not verdict:
            self.tally.count_samples(1, now, *scores)
        if verdict or self.labels:
            events += self._settle_one(verdict, time, extras, now, report)
        if report:
            shown = [[math.nan if verdict else score] for score in scores]
            report._pieces.append(Piece([timeline.rows - 1], shown, detectors.conditioned.copy()))
        return events

    def many(
        self,
        roles: Any,
        rows: Floats,
        times: Floats,
        digests: Integers,
        texts: list[Extras] | None,
        now: float,
        report: Report,
    ) -> int:
        """Watch rows up to the first that only `one` can take. Returns how many."""
        first_row = self.timeline.rows
        if self.labels:  # so that incidents are numbered in the order of their rows
            size = self.labels.bias.rows_to_news
            rows, times = rows[:size], times[:size]
        verdicts, passed, locator = self.timeline.admit_many(roles, rows, times, digests)
        samples = len(verdicts) - int(np.count_nonzero(verdicts))
        if len(passed.numbers):
            extras = texts and [texts[row - first_row] for row in passed.numbers.tolist()]
            piece = self._detect(passed, extras, locator, now, report)
            if samples < len(passed.numbers):
                piece.scores[:, verdicts[passed.numbers - first_row] == core.EMPTY] = np.nan  # type: ignore[call-overload]
            if samples:
                self.tally.count_samples(samples, now, *np.fmax.reduce(piece.scores, 1).tolist())
            report._pieces.append(piece)
        if self.labels:
            given = verdicts.tolist(), labels_in(rows[: len(verdicts)], roles), times.tolist()
            notices = self.labels.take(first_row, *given, passed.readings, texts, now, report)
            report.events += self.announce(notices, now, report)
        elif samples < len(verdicts):
            for verdict, count in enumerate(np.bincount(verdicts).tolist()):
                if verdict and count:
                    self.tally.count_rejected(REASON_OF_VERDICT[verdict], count, now)
        return len(verdicts)

    def announce(
        self, notices: Iterable[Notice], now: float | None, report: Report | None = None
    ) -> list[Event]:
        """The events for what the latest row or an operator's call has caused."""
        now = wall.time() if now is None else now
        return self._announce(notices, *self.timeline.present(), now, report)

    def dump(self) -> State:
        return self.detectors.dump() | {
            "tally": self.tally.dump(),
            "timeline": self.timeline.dump(),
            "pictures": self.pictures.dump(),
            "sensor": self.sensor and self.sensor.dump(),
        }

    def load(self, state: State) -> None:
        """Set `capacity` before, and call `arrange` afterwards."""
        self.tally.load(state["tally"])
        self.timeline.load(state["timeline"], self.capacity)
        self.pictures.load(state["pictures"], self.capacity)
        self.detectors.load(state)
        if self.sensor:
            self.sensor.load(state["sensor"])

    def _settle_one(
        self, verdict: int, time: float, extras: Extras, now: float, report: Report | None
    ) -> list[Event]:
        """Give the row to the soft sensor. Without one, it is a row that was not watched."""
        if not self.labels:
            self.tally.count_rejected(REASON_OF_VERDICT[verdict], 1, now)
            return []
        given = [verdict], labels_in(self._row, self._roles), [time], self.timeline.latest.readings
        notices = self.labels.take(self.timeline.rows - 1, *given, [extras], now, report)
        return self.announce(notices, now, report) if notices else []

    def _detect(
        self,
        passed: Passed,
        extras: Sequence[Extras] | None,
        locator: Locator,
        now: float,
        report: Report,
    ) -> Piece:
        size, detectors, pictures = len(passed.numbers), self.detectors, self.pictures
        first = self.timeline.passed - size
        conditioned, incident_scores, notices = detectors.incidents.run(
            passed.readings, passed.stamps, passed.numbers
        )
        # A picture starts from the trace as it was at the page, so the trace goes notice by notice.
        announced, done, flipped = [], 0, False
        for notice in [*notices, None]:
            stop = int(passed.numbers.searchsorted(_row_of(notice))) + 1 if notice else size
            flipped |= pictures.keep(conditioned, done, stop, first)
            if first + stop > pictures.due:
                pictures.draw(conditioned, stop, first, locator)
            if notice:
                announced += self._announce([notice], first + stop - 1, locator, now, report)
            done = stop

        scores = np.empty((3, size))
        outliers, changes = detectors.detect_many(conditioned, passed, extras, flipped, scores)
        scores[-1] = incident_scores
        found = [self._outlier_event(outlier, locator, now) for outlier in outliers]
        for change in changes:
            score = scores.item(CHANGE, change.detected_at - first)
            found.append(self._change_event(change, score, locator, now))
        report.events += sorted(found + announced, key=lambda event: event.row)
        return Piece(passed.numbers, scores, conditioned)

    def _announce(
        self,
        notices: Iterable[Notice],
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
                self.tally.resolve(incident.number, now)
                self.pictures.close(incident.number, position)
                events.append(closing_event(incident))
                continue
            page = str(incident.channels[0]), incident.summary, incident.severity, incident.time
            self.tally.count_page(Alert(incident.number, *page, now))
            columns = {n: self.channels.index(n) for n in incident.channels if n in self.channels}
            age = incident.row - incident.started_row
            if columns:  # a soft sensor's bias is in no channel
                self.pictures.open(incident.number, columns, age, position, locator)
            events.append(page_event(incident, kind))
        return events

    def _outlier_event(self, outlier: Outlier, locator: Locator, now: float) -> Event:
        self.tally.count_outlier(outlier.row, self.detectors.outliers.false_flag_rate, now)
        row, time = locator.find(outlier.row, outlier.row)
        return Event("outlier", row, known(time), outlier.score, outlier.channels)

    def _change_event(self, change: Change, score: float, locator: Locator, now: float) -> Event:
        self.tally.count_change(now)
        row, time = locator.find(change.detected_at, change.detected_at)
        started_row, started_time = locator.find(change.started_at, change.detected_at)
        found = row, known(time), score, change.channels, started_row, known(started_time)
        return Event("change", *found, change.size, change.shares, summary=change.summary)


def _row_of(notice: Notice) -> Any:
    return notice.incident.resolved_row if notice.kind == "resolved" else notice.incident.row
