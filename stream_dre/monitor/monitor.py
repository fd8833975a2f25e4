"""The estimator that the command, the sidecar and Spark all run."""

import threading
import time as wall
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from river import base

from stream_dre._cells import as_floats
from stream_dre._numerics.jit import is_reading
from stream_dre._stream import (
    Floats,
    Row,
    State,
    StreamEstimator,
    _channel_order,
    check_number,
)
from stream_dre._times import all_to_seconds, is_plain, to_seconds
from stream_dre.change import ChangeDetector
from stream_dre.monitor.events import Event, Report
from stream_dre.monitor.kernels.timeline import TARGET, UNSEEN
from stream_dre.monitor.soft_sensor import SoftSensor
from stream_dre.monitor.status import describe
from stream_dre.monitor.watcher import Watcher
from stream_dre.outliers import OutlierDetector

# Up to this many rows, a loop is quicker than setting up a batch.
_FEW_ROWS = 3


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
        sensor = None if target is None else SoftSensor(label_wait)
        self.regressor = sensor.regressor if sensor else None
        self._watcher = Watcher(self.change_detector, self.outlier_detector, sensor)
        self.tally = self._watcher.tally
        self._columns: tuple[Hashable, ...] = ()
        self._row = np.empty((1, 0))
        self._growing = threading.Lock()

    @property
    def channels(self) -> tuple[Hashable, ...]:
        """The columns that have had a reading, in the order in which the detectors number them."""
        return self._watcher.channels

    @property
    def rows(self) -> int:
        """How many rows were given, watched or not."""
        return self._watcher.timeline["rows"]

    @property
    def warming_up(self) -> bool:
        return self.change_detector.warming_up

    def update(self, x: Row, time: Any = None, now: float | None = None) -> list[Event]:
        """Watch one row, taken at `time`, and return its events.

        `now` is when it arrived, by default the present. Only the tally uses it.
        """
        events: list[Event] = []
        seconds = time if type(time) is float else to_seconds(time)
        now = wall.time() if now is None else now
        if not self._read_row(x):
            self._resize(0)
        while self._watcher.one(seconds, now, events) is None:
            self._prepare_for(self._row[0])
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
        if not (is_plain(X, 2) or hasattr(X, "columns")):
            X = as_floats(X)
        seconds = all_to_seconds(times, len(X) if X.shape else 0)
        if channels is None:
            rows = self._read_rows(X)
        elif type(channels) is tuple and channels == self._columns and is_plain(X, 2, self._width):
            rows = X
        else:
            rows = self._read_named(as_floats(X), channels)
        if not self._width:
            self._resize(0)

        watcher, done, pieces = self._watcher, 0, []
        events: list[Event] = []
        piece: Any
        while done < len(rows):
            if len(rows) <= _FEW_ROWS:
                self._row[0] = rows[done]
                piece = watcher.one(seconds.item(done), now, events)
                done += (finished := piece is not None)
            else:
                piece = watcher.run(rows[done:], seconds[done:], now, events)
                done += len(piece[0])
                finished = done == len(rows)
            if piece is not None:
                pieces.append(piece)
            if not finished:
                self._prepare_for(rows[done])
        return Report(events, pieces, self.target is not None)

    def label(self, y: float, *, time: Any = None, row: int | None = None) -> bool:
        """Give an earlier row, named by its time or number, its label. False if none waits."""
        if (sensor := self._watcher.sensor) is None:
            raise ValueError("this monitor has no target, so it takes no labels")
        if (time is None) == (row is None):
            raise ValueError("name the label's row by either time= or row=")
        check_number("y", y, -1e99, 1e99)
        if row is None:
            joined = sensor.join_time(float(y), to_seconds(time), exactly=False)
        else:
            joined = sensor.join_row(float(y), row)
        if joined:
            self.tally.count_label(sensor.degraded, wall.time())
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
        self.outlier_detector.accept()

    def status(self) -> dict[str, Any]:
        """The counts, scores and model errors, as JSON values. Any thread may ask."""
        with self._growing:
            return describe(self._watcher, self.target)

    def learn_one(self, x: dict[Any, Any]) -> None:
        self.update(x)

    def transform_one(self, x: dict[Any, Any]) -> dict[Any, Any]:
        return x

    def _read_named(self, X: Floats, names: Sequence[Hashable]) -> Floats:
        if X.ndim != 2 or not X.shape[1] == len(names) == len(set(names)):
            raise ValueError(
                f"channels must give one name, each different, to every column of a batch: "
                f"its shape is {X.shape}, and the names are {tuple(names)}"
            )
        self._expect_names(names, grow=False)
        # Columns keep the order they came in, so that the next such batch needs no copy.
        self._add_channels([name for name in names if name not in self._index])
        if tuple(names) == self._columns:
            return X
        rows = np.full((len(X), self._width), np.nan)
        rows[:, [self._index[name] for name in names]] = X
        return rows

    def _prepare_for(self, cells: Floats) -> None:
        """Do what the timeline stopped for: a row that follows a gap, or brings new channels."""
        if self._watcher.pass_missed_rows():
            return
        taken = {*self.channels, self.target}
        named_cells = zip(self._columns, cells.tolist(), strict=True)
        new = [name for name, value in named_cells if is_reading(value) and name not in taken]
        with self._growing:
            self._watcher.add_channels(sorted(new, key=_channel_order))
        self._resize(self._width)

    def _resize(self, width: int) -> None:
        self._columns = tuple(self._index)
        role_of: dict[Hashable, int] = {name: role for role, name in enumerate(self.channels)}
        if self.target is not None:
            role_of[self.target] = TARGET
            self._watcher.target_column = self._index.get(self.target)
        roles = np.array([role_of.get(name, UNSEEN) for name in self._columns], np.int32)
        self._watcher.timeline.bind(roles, self._row)

    def _dump(self) -> State:
        watcher = self._watcher
        return super()._dump() | {
            "watched": [self._index[name] for name in self.channels],
            "tally": self.tally.dump(),
            "timeline": watcher.timeline.dump(),
            "changes": self.change_detector._dump(),
            "outliers": self.outlier_detector._dump(),
            "sensor": watcher.sensor and watcher.sensor.dump(),
        }

    def _load(self, state: State) -> None:
        watcher = self._watcher
        watcher.channels = tuple(state["channels"][column] for column in state["watched"])
        super()._load(state)
        self.tally.load(state["tally"])
        watcher.timeline.load(state["timeline"])
        self.change_detector._load(state["changes"])
        self.outlier_detector._load(state["outliers"])
        if watcher.sensor is not None:
            watcher.sensor.load(state["sensor"])
