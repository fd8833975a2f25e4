"""Take rows past the timeline, through the detectors and the regressor, and into the tally."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from stream_dre._numerics.jit import is_reading
from stream_dre._stream import Floats, StreamEstimator
from stream_dre._times import known
from stream_dre.change import Change, ChangeDetector
from stream_dre.monitor.events import Event
from stream_dre.monitor.kernels import timeline as core
from stream_dre.monitor.soft_sensor import SoftSensor
from stream_dre.monitor.tally import Tally
from stream_dre.monitor.timeline import Locator, Timeline
from stream_dre.outliers import Outlier, OutlierDetector

_SKIPPED = (math.nan, math.nan, math.nan)
_REASON = {
    core.EMPTY: "no_reading",
    core.BEFORE_FIRST: "no_reading",
    core.DUPLICATE: "duplicate",
    core.LATE: "late",
    core.LABEL_ONLY: "unmatched_label",
}


class Watcher:
    """`one` and `run` return the change scores, the outlier scores and the predictions."""

    def __init__(
        self, changes: ChangeDetector, outliers: OutlierDetector, sensor: SoftSensor | None
    ) -> None:
        self.changes, self.outliers, self.sensor = changes, outliers, sensor
        self.timeline = Timeline()
        self.tally = Tally()
        self.channels: tuple[Hashable, ...] = ()
        self.target_column: int | None = None

    def add_channels(self, names: Sequence[Hashable]) -> None:
        positions = range(len(self.channels), len(self.channels) + len(names))
        self.channels += tuple(names)
        estimators: list[StreamEstimator] = [self.changes, self.outliers]
        if self.sensor is not None:
            self.sensor.widen(len(self.channels))
            estimators.append(self.sensor.regressor)
        for estimator in estimators:
            estimator._numbered = True
            estimator._add_channels(positions)

    def pass_missed_rows(self) -> bool:
        """Tell the detectors of the gap that the timeline stopped at. False if it was no gap."""
        if missed := self.timeline["missed"]:
            self.changes.skip(missed)
            self.outliers.skip(missed)
        return missed > 0

    def one(self, time: float, now: float, events: list[Event]) -> tuple[float, ...] | None:
        """Watch the row that the timeline is bound to, unless the timeline stops before it."""
        timeline, tally, changes = self.timeline, self.tally, self.changes
        verdict = timeline.admit_one(time)
        if verdict is None:
            return None
        if verdict:
            self._turn_away(verdict, timeline.cells, time, now)
            if verdict != core.EMPTY:
                return _SKIPPED

        outlier = self.outliers.update(timeline.readings)
        changes.update(timeline.readings)
        change_score, outlier_score = changes.score, self.outliers.score
        if outlier is not None:
            events.append(self._outlier_event(outlier, timeline.locator(), now))
        if changes.drift_detected:
            change: Any = changes.last_change
            events.append(self._change_event(change, change_score, timeline.locator(), now))
        if verdict:
            return _SKIPPED

        tally.count_samples(1, now, change_score, outlier_score)
        if self.sensor is None:
            return change_score, outlier_score, math.nan
        row = timeline["rows"] - 1
        prediction = self._predict(timeline.readings, timeline.cells, row, time, now)
        return change_score, outlier_score, prediction

    def run(self, rows: Floats, times: Floats, now: float, events: list[Event]) -> tuple[Any, ...]:
        """Watch rows for as long as the timeline does not stop."""
        verdicts, readings, locator = self.timeline.admit_many(rows, times)
        samples = len(verdicts) - int(np.count_nonzero(verdicts))
        change_scores, outlier_scores = self._detect(readings, locator, now, events)
        if samples < len(verdicts):
            change_scores = _spread(change_scores, verdicts)
            outlier_scores = _spread(outlier_scores, verdicts)
        if samples:
            peaks = core.highest(change_scores), core.highest(outlier_scores)
            self.tally.count_samples(samples, now, *peaks)

        if self.sensor is not None:
            predictions = self._predict_run(verdicts, readings, rows, times, now)
            return change_scores, outlier_scores, predictions
        if samples < len(verdicts):
            for verdict, count in enumerate(np.bincount(verdicts).tolist()):
                if verdict and count:
                    self.tally.count_rejected(_REASON[verdict], count, now)
        return change_scores, outlier_scores, ()

    def _detect(
        self, readings: Floats, locator: Locator, now: float, events: list[Event]
    ) -> tuple[Floats, Floats]:
        if not len(readings):
            return np.empty(0), np.empty(0)
        changed, flagged = self.changes.update_many(readings), self.outliers.update_many(readings)
        if changed.changes or flagged.outliers:
            first_position = self.timeline["passed"] - len(readings)
            found = [self._outlier_event(outlier, locator, now) for outlier in flagged.outliers]
            for change in changed.changes:
                score = float(changed.scores[change.detected_at - first_position])
                found.append(self._change_event(change, score, locator, now))
            events += sorted(found, key=lambda event: event.row)
        return changed.scores, flagged.scores

    def _predict_run(
        self, verdicts: Any, readings: Floats, rows: Floats, times: Floats, now: float
    ) -> Floats:
        predictions = np.full(len(verdicts), np.nan)
        first_row, passed = self.timeline["rows"] - len(verdicts), iter(readings)
        for i, verdict in enumerate(verdicts.tolist()):
            x: Any = next(passed) if verdict <= core.EMPTY else None
            if verdict:
                self._turn_away(verdict, rows[i], times[i], now)
            else:
                predictions[i] = self._predict(x, rows[i], first_row + i, times[i], now)
        return predictions

    def _predict(self, readings: Floats, cells: Floats, row: int, time: float, now: float) -> float:
        assert self.sensor is not None
        label = self._label_in(cells)
        prediction = self.sensor.update(readings, label, row, time)
        if label == label:
            self.tally.count_label(self.sensor.degraded, now)
        return prediction

    def _turn_away(self, verdict: int, cells: Floats, time: float, now: float) -> None:
        label, exactly = self._label_in(cells), verdict != core.LABEL_ONLY
        if self.sensor and label == label and self.sensor.join_time(label, time, exactly):
            self.tally.count_label(self.sensor.degraded, now)
        else:
            self.tally.count_rejected(_REASON[verdict], 1, now)

    def _label_in(self, cells: Floats) -> float:
        label = math.nan if self.target_column is None else float(cells[self.target_column])
        return label if is_reading(label) else math.nan

    def _outlier_event(self, outlier: Outlier, locator: Locator, now: float) -> Event:
        self.tally.count_outlier(outlier.row, self.outliers.false_flag_rate, now)
        row, time = locator.find(outlier.row, outlier.row)
        return Event("outlier", row, known(time), outlier.score, self._named(outlier.channels))

    def _change_event(self, change: Change, score: float, locator: Locator, now: float) -> Event:
        self.tally.count_change(now)
        row, time = locator.find(change.detected_at, change.detected_at)
        started_row, started_time = locator.find(change.started_at, change.detected_at)
        found = row, known(time), score, self._named(change.channels)
        return Event("change", *found, started_row, known(started_time), change.size, change.shares)

    def _named(self, positions: Sequence[Any]) -> tuple[Hashable, ...]:
        return tuple(self.channels[position] for position in positions)


def _spread(scores: Floats, verdicts: Any) -> Floats:
    """The scores of the rows that passed, placed among all rows."""
    spread = np.full(len(verdicts), np.nan)
    spread[verdicts <= core.EMPTY] = scores
    spread[verdicts == core.EMPTY] = np.nan
    return spread
