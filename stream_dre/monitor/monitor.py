"""The estimator that the command, the sidecar and Spark all run."""

import math
import threading
import time as wall
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from river import base

from stream_dre._kernels import timeline as verdicts
from stream_dre._kernels.jit import is_reading
from stream_dre._stream import (
    Floats,
    Row,
    State,
    StreamEstimator,
    _as_floats,
    _channel_order,
    check_number,
)
from stream_dre.change import Change, ChangeDetector
from stream_dre.monitor.events import Event, Report
from stream_dre.monitor.soft_sensor import SoftSensor
from stream_dre.monitor.status import describe
from stream_dre.monitor.tally import Tally
from stream_dre.monitor.timeline import Locator, Timeline
from stream_dre.monitor.times import all_to_seconds, known, to_seconds
from stream_dre.outliers import Outlier, OutlierDetector

# Up to this many rows, a loop is quicker than setting up a batch.
_FEW_ROWS = 6
_SKIPPED = (math.nan, math.nan, math.nan)
_REASON = {
    verdicts.EMPTY: "no_reading",
    verdicts.BEFORE_FIRST: "no_reading",
    verdicts.DUPLICATE: "duplicate",
    verdicts.LATE: "late",
    verdicts.LABEL_ONLY: "unmatched_label",
}


class Monitor(StreamEstimator, base.Transformer):
    """Watch one stream for changes and outliers, and predict its target if it has one.

    Copies of earlier rows, late rows and rows with no reading are counted in `tally.rejected` and
    not watched. Results do not depend on how rows are split into batches. In a river pipeline it
    passes rows on unchanged.

    Parameters
    ----------
    method, false_alarm_interval, reference, period
        As for `ChangeDetector`. The method is the `OutlierDetector`'s too.
    false_flag_rate
        As for `OutlierDetector`, whose default applies to None.
    target
        The column to predict from the others. A row that has a value there and the time of an
        earlier row is that row's label.
    label_wait
        How many unlabelled rows are kept for their labels.

    Examples
    --------
    >>> import numpy as np
    >>> rows = np.random.default_rng(0).normal(size=(3000, 2))
    >>> rows[2500:, 1] += 3
    >>> monitor = Monitor()
    >>> report = monitor.update_many(rows, channels=("flow", "pressure"))
    >>> [event.channels for event in report.events if event.kind == "change"]
    [('pressure',)]
    >>> monitor.update({"flow": None, "pressure": None}), monitor.tally.rejected
    ([], {'no_reading': 1})
    """

    def __init__(
        self,
        method: str = "ulsif",
        false_alarm_interval: int = 100_000,
        reference: str = "sliding",
        period: int | None = None,
        false_flag_rate: float | None = None,
        target: str | int | None = None,
        label_wait: int = 20_000,
    ) -> None:
        super().__init__()
        check_number("label_wait", label_wait, 1, 10_000_000, whole=True)
        if not isinstance(target, str | int | None):
            raise ValueError(f"target must be a column's name or position, not {target!r}")
        self.method = method
        self.false_alarm_interval = false_alarm_interval
        self.reference = reference
        self.period = period
        self.false_flag_rate = false_flag_rate
        self.target = target
        self.label_wait = label_wait

        self.change_detector = ChangeDetector(
            method=method,
            false_alarm_interval=false_alarm_interval,
            reference=reference,
            period=period,
        )
        rate = {} if false_flag_rate is None else {"false_flag_rate": false_flag_rate}
        self.outlier_detector = OutlierDetector(method=method, **rate)
        self.sensor = None if target is None else SoftSensor(label_wait)
        self.tally = Tally()
        self.timeline = Timeline()
        self._watched: tuple[Hashable, ...] = ()
        self._row = np.empty((1, 0))
        self._growing = threading.Lock()

    @property
    def channels(self) -> tuple[Hashable, ...]:
        """The columns that have had a reading, in the order in which the detectors number them."""
        return self._watched

    @property
    def rows(self) -> int:
        """How many rows were given, watched or not."""
        return self.timeline["rows"]

    @property
    def warming_up(self) -> bool:
        return self.change_detector.warming_up

    @property
    def regressor(self) -> Any:
        return self.sensor and self.sensor.regressor

    def update(self, x: Row, time: Any = None, now: float | None = None) -> list[Event]:
        """Watch one row, taken at `time`, and return its events.

        `now` is when it arrived, by default the present. Only the tally uses it.
        """
        events: list[Event] = []
        seconds = time if type(time) is float else to_seconds(time)
        self._update_one(x, seconds, wall.time() if now is None else now, events)
        return events

    def update_many(
        self,
        X: Any,
        channels: Sequence[Hashable] | None = None,
        times: Any = None,
        now: float | None = None,
    ) -> Report:
        """Watch a DataFrame, or an array whose columns `channels` may name."""
        now = wall.time() if now is None else now
        events: list[Event] = []
        if channels is not None:
            X = X if type(X) is np.ndarray and X.dtype.kind == "f" else _as_floats(X)
            if X.ndim != 2 or not X.shape[1] == len(channels) == len(set(channels)):
                raise ValueError(
                    f"channels must give one name, each different, to every column of a batch: "
                    f"its shape is {X.shape}, and the names are {tuple(channels)}"
                )
        if channels is not None and len(X) <= _FEW_ROWS:
            is_plain = type(times) is np.ndarray and times.shape == (len(X),)
            if not (is_plain and times.dtype.kind == "f"):
                times = all_to_seconds(times, len(X))
            figures: Any = [
                self._update_one(dict(zip(channels, row)), time, now, events)  # noqa: B905
                for row, time in zip(X.tolist(), times.tolist())  # noqa: B905
            ]
        else:
            if not hasattr(X, "columns"):
                X = _as_floats(X)
            times = all_to_seconds(times, len(X) if len(X.shape) else 0)
            rows = self._read_rows(X) if channels is None else self._read_named(X, channels)
            figures = np.full((len(rows), 3), np.nan)
            done = 0
            while done < len(rows):
                done += self._update_run(rows[done:], times[done:], now, events, figures[done:])
                if done < len(rows):
                    self._watch_new_channels(rows[done])
        return Report(events, figures, self.sensor is not None)

    def label(self, y: float, *, time: Any = None, row: int | None = None) -> bool:
        """Give an earlier row, named by its time or number, its label. False if none waits."""
        if self.sensor is None:
            raise ValueError("this monitor has no target, so it takes no labels")
        if (time is None) == (row is None):
            raise ValueError("name the label's row by either time= or row=")
        check_number("y", y, -1e99, 1e99)
        if row is None:
            joined = self.sensor.join_time(float(y), to_seconds(time), exactly=False)
        else:
            joined = self.sensor.join_row(float(y), row)
        if joined:
            self.tally.count_label(self.sensor.degraded, wall.time())
        else:
            self.reject("unmatched_label")
        return joined

    def reject(self, reason: str, count: int = 1, now: float | None = None) -> None:
        """Count input for this stream that never became a row."""
        check_number("count", count, 0, whole=True)
        if count:
            self.tally.count_rejected(reason, int(count), wall.time() if now is None else now)

    def blank(self, reason: str, count: int = 1) -> None:
        """Count cells that a reader took as missing, in rows that it kept."""
        check_number("count", count, 0, whole=True)
        self.tally.blanked[reason] = self.tally.blanked.get(reason, 0) + int(count)

    def accept(self) -> None:
        """Take the present as the new normal."""
        self.change_detector.accept()

    def status(self) -> dict[str, Any]:
        """The counts, scores and model errors, as JSON values. Any thread may ask."""
        with self._growing:
            return describe(self)

    def learn_one(self, x: dict[Any, Any]) -> None:
        self.update(x)

    def transform_one(self, x: dict[Any, Any]) -> dict[Any, Any]:
        return x

    def _update_one(
        self, x: Row, time: float, now: float, events: list[Event]
    ) -> tuple[float, float, float]:
        timeline, tally = self.timeline, self.tally
        if not self._read_row(x):
            self._resize(0)
        verdict = timeline.admit_one(time)
        if verdict is None:
            self._watch_new_channels(self._row[0])
            verdict = timeline.admit_one(time)
        if verdict:
            self._turn_away(verdict, self._row[0], time, now)
            if verdict != verdicts.EMPTY:
                return _SKIPPED

        readings, changes = timeline.readings, self.change_detector
        outlier = self.outlier_detector.update(readings)
        changes.update(readings)
        change_score, outlier_score = changes.score, self.outlier_detector.score
        if outlier is not None:
            events.append(self._outlier_event(outlier, timeline.locator(), now))
        if changes.drift_detected:
            change: Any = changes.last_change
            events.append(self._change_event(change, change_score, timeline.locator(), now))
        if verdict:
            return _SKIPPED

        tally.count_samples(1, now)
        if change_score > tally.change_peak:
            tally.change_peak = change_score
        if outlier_score > tally.outlier_peak:
            tally.outlier_peak = outlier_score
        if self.sensor is None:
            return change_score, outlier_score, math.nan
        prediction = self._predict(readings, self._row[0], self.rows - 1, time, now)
        return change_score, outlier_score, prediction

    def _update_run(
        self, rows: Floats, times: Floats, now: float, events: list[Event], figures: Floats
    ) -> int:
        """Watch rows until one brings a new channel, and return how many that were."""
        if not self._width:
            self._resize(0)
        first_row, first_position = self.rows, self.timeline["passed"]
        judged, passed, readings, locator = self.timeline.admit_many(rows, times)
        skipped = judged.nonzero()[0]
        if len(passed):
            changed = self.change_detector.update_many(readings)
            flagged = self.outlier_detector.update_many(readings)
            found = [self._outlier_event(outlier, locator, now) for outlier in flagged.outliers]
            for change in changed.changes:
                score = changed.scores[change.detected_at - first_position]
                found.append(self._change_event(change, score, locator, now))
            events += sorted(found, key=lambda event: event.row)
            figures[passed, 0], figures[passed, 1] = changed.scores, flagged.scores
            figures[skipped] = np.nan

        if len(skipped) < len(judged):
            tally = self.tally
            tally.count_samples(len(judged) - len(skipped), now)
            change_peak = float(np.fmax.reduce(figures[: len(judged), 0]))
            outlier_peak = float(np.fmax.reduce(figures[: len(judged), 1]))
            tally.change_peak = max(tally.change_peak, change_peak)
            tally.outlier_peak = max(tally.outlier_peak, outlier_peak)

        if self.sensor is None:
            for verdict, count in enumerate(np.bincount(judged[skipped]).tolist()):
                if count:
                    self.tally.count_rejected(_REASON[verdict], count, now)
        else:
            passed_rows = iter(readings)
            for i, (verdict, time) in enumerate(zip(judged.tolist(), times.tolist(), strict=False)):
                x: Any = next(passed_rows) if verdict <= verdicts.EMPTY else None
                if verdict:
                    self._turn_away(verdict, rows[i], time, now)
                else:
                    figures[i, 2] = self._predict(x, rows[i], first_row + i, time, now)
        return len(judged)

    def _label_in(self, cells: Floats) -> float:
        column = None if self.target is None else self._index.get(self.target)
        label = math.nan if column is None else float(cells[column])
        return label if is_reading(label) else math.nan

    def _predict(self, readings: Floats, cells: Floats, row: int, time: float, now: float) -> float:
        assert self.sensor is not None
        label = self._label_in(cells)
        prediction = self.sensor.update(readings, label, row, time)
        if label == label:
            self.tally.count_label(self.sensor.degraded, now)
        return prediction

    def _turn_away(self, verdict: int, cells: Floats, time: float, now: float) -> None:
        label = self._label_in(cells)
        exactly = verdict != verdicts.LABEL_ONLY
        if self.sensor and label == label and self.sensor.join_time(label, time, exactly):
            self.tally.count_label(self.sensor.degraded, now)
        else:
            self.tally.count_rejected(_REASON[verdict], 1, now)

    def _outlier_event(self, outlier: Outlier, locator: Locator, now: float) -> Event:
        self.tally.count_outlier(outlier.row, self.outlier_detector.false_flag_rate, now)
        row, time = locator.find(outlier.row, outlier.row)
        return Event("outlier", row, known(time), outlier.score, self._named(outlier.channels))

    def _change_event(self, change: Change, score: float, locator: Locator, now: float) -> Event:
        self.tally.count_change(now)
        row, time = locator.find(change.detected_at, change.detected_at)
        started_row, started_time = locator.find(change.started_at, change.detected_at)
        return Event(
            "change",
            row,
            known(time),
            float(score),
            self._named(change.channels),
            started_row,
            known(started_time),
            change.size,
            change.shares,
        )

    def _named(self, positions: Sequence[Any]) -> tuple[Hashable, ...]:
        return tuple(self._watched[position] for position in positions)

    def _read_named(self, X: Floats, names: Sequence[Hashable]) -> Floats:
        if list(names) == list(self._index):
            return _as_floats(X)
        self._expect_names(names, grow=True)
        rows = np.full((len(X), self._width), np.nan)
        rows[:, [self._index[name] for name in names]] = X
        return rows

    def _watch_new_channels(self, cells: Floats) -> None:
        taken = {*self._watched, self.target}
        named_cells = zip(self._index, cells.tolist(), strict=True)
        new = [name for name, value in named_cells if is_reading(value) and name not in taken]
        old_count = len(self._watched)
        with self._growing:
            self._watched += tuple(sorted(new, key=_channel_order))
            for estimator in (self.change_detector, self.outlier_detector, self.regressor):
                if estimator is not None:
                    estimator._numbered = True
                    estimator._add_channels(range(old_count, len(self._watched)))
        if self.sensor is not None:
            self.sensor.widen(len(self._watched))
        self._resize(self._width)

    def _resize(self, width: int) -> None:
        role_of: dict[Hashable, int] = {name: role for role, name in enumerate(self._watched)}
        if self.target is not None:
            role_of[self.target] = verdicts.TARGET
        roles = np.array([role_of.get(name, verdicts.UNSEEN) for name in self._index], np.int32)
        self.timeline.bind(roles, self._row)

    def _dump(self) -> State:
        return super()._dump() | {
            "watched": [self._index[name] for name in self._watched],
            "tally": self.tally.dump(),
            "timeline": self.timeline.dump(),
            "changes": self.change_detector._dump(),
            "outliers": self.outlier_detector._dump(),
            "sensor": self.sensor and self.sensor.dump(),
        }

    def _load(self, state: State) -> None:
        self._watched = tuple(state["channels"][column] for column in state["watched"])
        super()._load(state)
        self.tally = Tally.load(state["tally"])
        self.timeline.load(state["timeline"])
        self.change_detector._load(state["changes"])
        self.outlier_detector._load(state["outliers"])
        if self.sensor is not None:
            self.sensor.load(state["sensor"])
