"""A row's way through one stream: timeline, incidents, changes, outliers and the soft sensor."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from stream_dre._cells import Extras, as_key
from stream_dre._numerics.jit import is_reading
from stream_dre._numerics.records import Floats, Integers
from stream_dre._stream import State
from stream_dre.change import Change, ChangeDetector
from stream_dre.conditioning.kernels.planes import FLIPPED, PLANES, VALUE, WATCHED
from stream_dre.incidents import IncidentDetector, Notice
from stream_dre.monitor.announcer import Announcer
from stream_dre.monitor.batches import with_key
from stream_dre.monitor.channels import with_spares
from stream_dre.monitor.kernels import timeline as verdict_of
from stream_dre.monitor.labels import REASON_OF_VERDICT, Labels, Run, labels_in
from stream_dre.monitor.pictures import Pictures
from stream_dre.monitor.sensor_labels import SensorLabels
from stream_dre.monitor.soft_sensor import SoftSensor
from stream_dre.monitor.tally import Tally
from stream_dre.monitor.timeline import Locator, Passed, Timeline
from stream_dre.outliers import OutlierDetector
from stream_dre.report.batch import CHANGE, INCIDENT, OUTLIER, Piece, Report
from stream_dre.report.events import Event

if TYPE_CHECKING:
    from stream_dre.monitor.model_labels import ModelLabels
    from stream_dre.monitor.waveforms import Waveforms


class Pipeline:
    """Each stage takes what the one before has worked out, and none does that work again.

    `one` and `many` run the same kernels, and give the same results. `one` only spares the arrays
    that a batch needs. Within a row, an incident's event comes last.
    """

    def __init__(
        self,
        incidents: IncidentDetector,
        changes: ChangeDetector,
        outliers: OutlierDetector,
        sensor: SoftSensor | None,
        target: Hashable,
    ) -> None:
        self.incidents, self.changes, self.outliers = incidents, changes, outliers
        changes._finds_rates, changes._gives_residuals = False, True
        self.timeline, self.tally, self.pictures = Timeline(), Tally(), Pictures()
        self.sensor = sensor
        self.labels: Labels | None = None
        if sensor:
            self.labels = SensorLabels(sensor, incidents, target, self.tally)
        self.model: ModelLabels | None = None
        self.waveforms: Waveforms | None = None
        self._announcer = Announcer(self.tally, self.pictures)
        self.channels: tuple[Hashable, ...] = ()
        self.capacity = 0

    @property
    def nbytes(self) -> int:
        parts = self.incidents, self.changes, self.outliers, self.timeline, self.pictures
        return sum(
            part.nbytes for part in (*parts, self.sensor, self.labels, self.waveforms) if part
        )

    @property
    def incident_score(self) -> float:
        return max(self.incidents.score, self.waveforms.score if self.waveforms else 0.0)

    @property
    def takes_batches(self) -> bool:
        """False before there is a channel, and while it learns how many rows a period has."""
        grid = self.changes._grid
        return self.capacity > 0 and (not grid or grid.period_rows > 0)

    @property
    def rows_to_news(self) -> float:
        """A batch ends here at the latest, so that incidents are numbered in their rows' order."""
        rows = self.labels.rows_to_news if self.labels else math.inf
        if self.waveforms:
            return min(rows, self.waveforms.rows_to_news(self.timeline.passed))
        return rows

    def watch_model(
        self, target: Hashable, prediction: str | int, window: int, label_wait: int
    ) -> None:
        """Give the labels to a user's own model, in the place of a soft sensor."""
        # Other monitors are spared the time that this takes to load.
        from stream_dre.monitor.model_labels import ModelLabels
        from stream_dre.performance.tracker import Tracker

        tracker = Tracker(prediction, window, label_wait)
        self.labels = self.model = ModelLabels(tracker, self.incidents, target, self.tally)

    def arrange(self, names: tuple[Hashable, ...], capacity: int, roles: Any, row: Floats) -> None:
        """Set the channels, and the buffer from which `one` takes its row."""
        self.channels, self.capacity = names, capacity
        self._row, self._roles = row, roles
        self.timeline.bind(capacity, roles, row)
        if not capacity:
            return
        all_names = with_spares(names, capacity)
        for estimator in (self.changes, self.outliers):
            pairs = zip(estimator.channels, all_names, strict=False)
            if renamed := {old: new for old, new in pairs if old != new}:
                estimator._rename(renamed)
            estimator._add_channels(all_names[estimator._width :])
        self.incidents.name_channels(all_names)
        if self.sensor:
            self.sensor.widen(capacity)
        if self.model:
            self.model.name_channels(names)
        self.find_waveforms()

        self._latest = latest = self.timeline.latest
        self._all_planes, self._score = np.empty((WATCHED + 1, 1, capacity)), np.empty(1)
        self._conditioned = self._all_planes[:PLANES]
        self._values = self._conditioned[VALUE]
        given = latest.readings, latest.stamps, latest.numbers
        self.incidents.bind(*given, self._all_planes, self._score)
        self.pictures.bind(self._conditioned)
        self.bind_outliers()

    def find_waveforms(self) -> None:
        """Call this again when the rules have changed."""
        if self.incidents.waveforms and not self.waveforms:
            self.waveforms = self._new_waveforms()
        if self.waveforms:
            self.waveforms.arrange(with_spares(self.channels, self.capacity))

    def bind_outliers(self) -> None:
        """Call this again when the outlier detector has been configured."""
        if self.capacity:
            residuals = self.changes._residuals
            self._outlier_step = self.outliers.bind_conditioned(self._conditioned, residuals)

    def clear(self, place: int) -> None:
        """Forget a channel, whose place goes to a new one. Its new name clears its incidents."""
        self.timeline.slots["is_word"][place] = False
        self._restart_detectors([place])
        if self.sensor:
            self.sensor.clear(place)
        self.pictures.clear(place)

    def one(
        self, time: float, extras: Extras, digest: int, key: int, now: float, report: Report | None
    ) -> list[Event]:
        """Watch the row in the buffer."""
        timeline, pictures, changes = self.timeline, self.pictures, self.changes
        position = timeline.passed
        if key and self.labels:
            label = labels_in(self._row, self._roles)[0]
            if self.labels.join(label, now, key=key):
                return self._settle_label(time, now, report)
            if label != label or digest or np.count_nonzero(is_reading(self._row)) > 1:
                digest = with_key(digest, key)
        verdict = timeline.admit_one(time, digest)
        if verdict == verdict_of.OLD_LABEL and self.labels:
            label = labels_in(self._row, self._roles)[0]
            if not key and self.labels.join(label, now, time=time, exactly=True):
                return self._settle_label(time, now, report)
            timeline.settle_label(False)
            verdict = timeline.admit_one(time, digest)
        if verdict > verdict_of.EMPTY:
            return self._settle_one(verdict, time, extras, key, now, report)

        notices = self.incidents.notices() if self.incidents.run_one() else ()
        if pictures.keep(self._conditioned, 0, 1, position):
            self._restart_detectors(np.flatnonzero(self._conditioned[FLIPPED]).tolist())
        changes._row[...] = self._values
        if self._latest.missed.item() or changes._grid:
            changes._watch(changes._row, changes._residuals, self._ticks(self._latest), [extras])
        else:
            changes._watch_one(extras)
        outlier = self._outlier_step()
        scores = changes.score, self.outliers.score, self._score.item()

        events = []
        if outlier or changes._drift_detected or notices or position >= pictures.due:
            locator, announcer = timeline.locator(), self._announcer
            if outlier:
                rate = self.outliers.false_flag_rate
                events.append(announcer.outlier(outlier, rate, locator, now))
            if changes._drift_detected and changes.last_change and self._tells(changes.last_change):
                events.append(announcer.change(changes.last_change, changes.score, locator, now))
            pictures.draw(self._conditioned, 1, position, locator)
            events += announcer.incidents(notices, self.channels, position, locator, now, report)
        if self.waveforms:
            events += self._watch_shapes(self._all_planes, self._latest, now, report)
            scores = scores[CHANGE], scores[OUTLIER], self.incident_score
        if not verdict:
            self.tally.count_samples(1, now, *scores)
        if verdict or self.labels:
            events += self._settle_one(verdict, time, extras, key, now, report)
        if report:
            shown = [[math.nan if verdict else score] for score in scores]
            report._pieces.append(Piece([timeline.rows - 1], shown, self._conditioned.copy()))
        return events

    def many(
        self,
        roles: Any,
        rows: Floats,
        times: Floats,
        digests: Integers,
        texts: list[Extras] | None,
        keys: list[int] | None,
        now: float,
        report: Report,
    ) -> int:
        """Watch rows up to the first that only `one` can take. Returns how many."""
        first_row = self.timeline.rows
        if keys and self.labels:
            size, digests = self.labels.screen(roles, rows, digests, keys)
            rows, times = rows[:size], times[:size]
        verdicts, passed, locator = self.timeline.admit_many(roles, rows, times, digests)
        samples = len(verdicts) - int(np.count_nonzero(verdicts))
        if len(passed.numbers):
            extras = texts and [texts[row - first_row] for row in passed.numbers.tolist()]
            scores = self._detect(passed, extras, locator, now, report)
            if samples < len(passed.numbers):
                scores[:, verdicts[passed.numbers - first_row] == verdict_of.EMPTY] = np.nan
            if samples:
                self.tally.count_samples(samples, now, *np.fmax.reduce(scores, 1).tolist())
        if self.labels:
            run = Run(first_row, labels_in(rows, roles), times.tolist(), passed.readings, texts)
            notices = self.labels.take(run, verdicts.tolist(), keys, now, report)
            report.events += self.announce(notices, now, report)
        elif samples < len(verdicts):
            for verdict, count in enumerate(np.bincount(verdicts).tolist()):
                if verdict and count:
                    self.tally.count_rejected(REASON_OF_VERDICT[verdict], count, now)
        return len(verdicts)

    def announce(
        self, notices: Iterable[Notice], now: float, report: Report | None = None
    ) -> list[Event]:
        """The events for what the latest row or an operator's call has caused."""
        present = self.timeline.present()
        return self._announcer.incidents(notices, self.channels, *present, now, report)

    def dump(self) -> State:
        return {
            "units": list(self.incidents.units.items()),
            "incidents": self.incidents.dump(),
            "changes": self.changes._dump(),
            "outliers": self.outliers._dump(),
            "tally": self.tally.dump(),
            "timeline": self.timeline.dump(),
            "pictures": self.pictures.dump(),
            "sensor": self.sensor and self.sensor.dump(),
            "labels": self.labels and self.labels.dump(),
            "waveforms": self.waveforms and self.waveforms.dump(),
        }

    def load(self, state: State) -> None:
        """Set `capacity` before, and call `arrange` afterwards."""
        self.incidents.units = {as_key(name): unit for name, unit in state["units"]}
        self.incidents.load(state["incidents"])
        self.changes._load(state["changes"])
        self.outliers._load(state["outliers"])
        self.tally.load(state["tally"])
        self.timeline.load(state["timeline"], self.capacity)
        self.pictures.load(state["pictures"], self.capacity)
        if self.sensor:
            self.sensor.load(state["sensor"])
        if self.labels:
            self.labels.load(state["labels"])
        if state["waveforms"]:
            self.waveforms = self._new_waveforms()
            self.waveforms.load(state["waveforms"])
        self._restart_detectors(state.get("turned_to_rates", ()))

    def _settle_one(
        self, verdict: int, time: float, extras: Extras, key: int, now: float, report: Report | None
    ) -> list[Event]:
        """Give the row to the labels' learner. Without one, it is a row that was not watched."""
        if not self.labels:
            self.tally.count_rejected(REASON_OF_VERDICT[verdict], 1, now)
            return []
        given = labels_in(self._row, self._roles), [time], self.timeline.latest.readings, [extras]
        run = Run(self.timeline.rows - 1, *given)
        notices = self.labels.take(run, [verdict], [key], now, report)
        return self.announce(notices, now, report) if notices else []

    def _settle_label(self, time: float, now: float, report: Report | None) -> list[Event]:
        """Count a row that was an earlier one's label."""
        assert self.labels
        self.timeline.settle_label(True)
        notices = self.labels.review(self.timeline.rows - 1, time)
        return self.announce(notices, now, report) if notices else []

    def _detect(
        self,
        passed: Passed,
        extras: Sequence[Extras] | None,
        locator: Locator,
        now: float,
        report: Report,
    ) -> Floats:
        """Report what the rows raise. Returns their scores."""
        size, announcer = len(passed.numbers), self._announcer
        first, scores = self.timeline.passed - size, np.empty((3, size))
        given = passed.readings, passed.stamps, passed.numbers
        all_planes, scores[INCIDENT], notices = self.incidents.run(*given)
        conditioned = all_planes[:PLANES]

        # A picture starts from the trace as it was at the page, so the trace goes notice by notice.
        pages, start, flipped = [], 0, False
        for notice in [*notices, None]:
            stop = int(passed.numbers.searchsorted(notice.row)) + 1 if notice else size
            flipped |= self.pictures.keep(conditioned, start, stop, first)
            if first + stop > self.pictures.due:
                self.pictures.draw(conditioned, stop, first, locator)
            if notice:
                place = first + stop - 1, locator
                pages += announcer.incidents([notice], self.channels, *place, now, report)
            start = stop

        # The other detectors start afresh on a channel from the row at which it changes its kind.
        flips = np.flatnonzero(conditioned[FLIPPED].any(axis=1)).tolist() if flipped else []
        ticks, rate, start = self._ticks(passed), self.outliers.false_flag_rate, 0
        outliers, changes = [], []
        for stop in [*flips, size]:
            part, residuals = slice(start, stop), np.empty((stop - start, self.capacity))
            texts = extras and extras[part]
            changed = self.changes._watch(conditioned[VALUE, part], residuals, ticks[part], texts)
            flagged = self.outliers.update_conditioned(conditioned, residuals, start)
            scores[CHANGE, part], scores[OUTLIER, part] = changed.scores, flagged.scores
            outliers += [announcer.outlier(each, rate, locator, now) for each in flagged.outliers]
            for change in filter(self._tells, changed.changes):
                score = scores.item(CHANGE, change.detected_at - first)
                changes.append(announcer.change(change, score, locator, now))
            if (start := stop) < size:
                self._restart_detectors(np.flatnonzero(conditioned[FLIPPED, start]).tolist())

        report.events += sorted(outliers + changes + pages, key=lambda event: event.row)
        if self.waveforms:
            scores[INCIDENT, :-1] = scores[INCIDENT, :-1].clip(min=self.waveforms.score)
            report.events += self._watch_shapes(all_planes, passed, now, report)
            scores[INCIDENT, -1] = self.incident_score
        report._pieces.append(Piece(passed.numbers, scores, conditioned))
        return scores

    def _tells(self, change: Change) -> bool:
        """A waveform's level changes in each of its cycles, which is no news."""
        return not (self.waveforms and self.waveforms.include(change.channels))

    def _new_waveforms(self) -> "Waveforms":
        # Other monitors are spared the time that this takes to load.
        from stream_dre.monitor.waveforms import Waveforms

        return Waveforms(self.incidents)

    def _watch_shapes(
        self, conditioned: Floats, passed: Passed, now: float, report: Report | None
    ) -> list[Event]:
        assert self.waveforms
        if not (notices := self.waveforms.take(conditioned, passed, self.timeline.passed)):
            return []
        for _, incident in notices:
            picture = self.waveforms.pictures.get(incident.number)
            if report and picture and picture.shapes:
                report._shapes[incident.number] = picture.shapes
        # No channel is named, since these incidents have pictures of their own.
        return self._announcer.incidents(notices, (), *self.timeline.present(), now, report)

    def _ticks(self, passed: Passed) -> Integers:
        """The rows that were missed before each, on the period's own grid if it has one."""
        if self.changes._grid:
            try:
                return self.changes._place(passed.clocks, len(passed.clocks))
            except ValueError:
                # At this pace the period is under two rows, or is left to the long memory.
                self.changes._grid = None
        return passed.missed

    def _restart_detectors(self, places: Iterable[int]) -> None:
        for place in places:
            self.changes._clear(place)
            self.outliers._clear(place)
