"""The estimator that the command, the sidecar and Spark all run."""

import time as wall
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from river import base

from stream_dre._durations import Duration
from stream_dre._stream import Row, check_number
from stream_dre._times import all_to_seconds, known, time_index, to_seconds, zone_name
from stream_dre.change import ChangeDetector
from stream_dre.incidents import (
    DEFAULT_PAGE_INTERVAL,
    Band,
    Incident,
    IncidentDetector,
    Learnt,
    TimeLeft,
)
from stream_dre.incidents.detector import ADJUSTABLE as _OF_INCIDENTS
from stream_dre.incidents.events import Acceptance, Latest
from stream_dre.incidents.settings import DEFAULT_WARN_BEFORE, Baseline, baseline_text
from stream_dre.monitor import memory
from stream_dre.monitor.batches import Table, digest_of
from stream_dre.monitor.channels import roles_of
from stream_dre.monitor.columns import Columns
from stream_dre.monitor.intake import Intake, check_columns
from stream_dre.monitor.matching import NO_KEY, key_of
from stream_dre.monitor.pipeline import Pipeline
from stream_dre.monitor.soft_sensor import SoftSensor
from stream_dre.monitor.status import describe
from stream_dre.outliers import OutlierDetector
from stream_dre.report.batch import Report
from stream_dre.report.events import Event
from stream_dre.report.picture import Picture

if TYPE_CHECKING:
    from stream_dre.performance.tracker import History

ADJUSTABLE = ("false_alarm_interval", "false_flag_rate", *_OF_INCIDENTS)

FEW_ROWS = 3  # up to here, a loop is quicker than setting up a batch
PIECE_CELLS = 1 << 14  # a piece's arrays stay in the processor's cache from one step to the next
PIECE_AFTER_STOP = 16  # rows; a row that needed care of its own is often followed by more


class Monitor(Columns, base.Transformer):
    """Watch one stream for incidents, changes and outliers, and predict its target if it has one.

    Every row is watched, but for copies of earlier rows. Results do not depend on how rows are
    split into batches. In a river pipeline it passes rows on unchanged.

    Parameters
    ----------
    method
        "ulsif" or "kliep", for changes and outliers.
    false_alarm_interval
        The mean number of rows between changes on a stream that does not change, or more.
    reference
        "sliding" or "fixed", as for `ChangeDetector`.
    period
        The length of a cycle, in rows or as a duration such as "1d". Days and weeks need none.
    false_flag_rate
        As for `OutlierDetector`, whose default applies to None.
    target
        The column of labels. Without a `prediction`, it is predicted from the others. A row that
        has a value there and the `key`, or else the time, of an earlier row is that row's label.
    label_wait
        How many unlabelled rows are kept for their labels.
    page_interval
        About how long an ordinary stream should go between pages, as a duration.
    rules
        For chosen channels, a dict with any of "low", "high", "direction" ("up" or "down"),
        "least_size", "for" (a duration), "only_while" (a channel), "ignore" and "kind" ("gauge",
        "counter", "angle" or "waveform").
    maintenance
        When nothing is learnt or paged: texts such as "02:00-02:30", "Sun 22:00-04:00" or
        "2027-01-05T08:00/2027-01-05T12:00".
    timezone
        The IANA name of the zone of the stream's days and of `maintenance`. By default, that of
        a DataFrame's index, or UTC.
    inputs
        Channels that are causes, such as the weather. They explain the others, and page only if
        their sensor dies or they reach a limit.
    baseline
        The healthy period: a duration or a number of rows from the start, or dates such as
        "2027-01-01/2027-02-01". After it, normal moves only when a person accepts.
    warn_before
        How long before a climbing channel reaches its limit it pages, as a duration. 0 is never.
    prediction
        The column of your own model's prediction of `target`: a score, a class or a number. For
        a score for each class, a dict or a list there, or a pattern such as "p_*". Features then
        page only when the model's quality falls.
    key
        The column that identifies a row, by which its late label is joined.
    performance_window
        How many of the latest rows `performance` is about.

    Attributes
    ----------
    tally
        The counts of rows, events and rejections.
    max_channels
        Beyond it, a new channel takes the place of one that has stopped, or is left out.

    Examples
    --------
    >>> import numpy as np
    >>> rows = np.random.default_rng(0).normal([30, 60], 0.5, size=(3000, 2))
    >>> rows[2500:, 1] += 35
    >>> monitor = Monitor()
    >>> report = monitor.update_many(rows, ("flow", "bearing"), times=np.arange(3000))
    >>> [event.channels for event in report.events if event.kind == "incident"]
    [('bearing',)]
    >>> monitor.update({"flow": None, "bearing": None}), monitor.tally.rejected
    ([], {'no_reading': 1})
    """

    def __init__(
        self,
        method: str = "ulsif",
        false_alarm_interval: int = 100_000,
        reference: str = "sliding",
        period: Duration | None = None,
        false_flag_rate: float | None = None,
        target: str | int | None = None,
        label_wait: int = 20_000,
        page_interval: Duration = DEFAULT_PAGE_INTERVAL,
        rules: Mapping[Any, Mapping[str, Any]] | None = None,
        maintenance: Sequence[str] = (),
        timezone: str | None = None,
        inputs: Sequence[Hashable] = (),
        baseline: Baseline | None = None,
        warn_before: Duration | None = DEFAULT_WARN_BEFORE,
        prediction: str | int | None = None,
        key: str | None = None,
        performance_window: int = 1000,
    ) -> None:
        check_number("label_wait", label_wait, 1, 10_000_000, whole=True)
        check_number("performance_window", performance_window, 100, 1_000_000, whole=True)
        check_columns(target, prediction, key)
        self.method = method
        self.false_alarm_interval = false_alarm_interval
        self.reference = reference
        self.period = period
        self.false_flag_rate = false_flag_rate
        self.target = target
        self.label_wait = label_wait
        self.page_interval = page_interval
        self.rules = rules
        self.timezone = timezone
        self.baseline = baseline_text(baseline) if isinstance(baseline, tuple | list) else baseline
        self.warn_before = warn_before
        self.prediction, self.key, self.performance_window = prediction, key, performance_window

        self.change_detector = ChangeDetector(method, false_alarm_interval, reference, period)
        rate = {} if false_flag_rate is None else {"false_flag_rate": false_flag_rate}
        self.outlier_detector = OutlierDetector(method=method, **rate)
        self._incidents = IncidentDetector(
            page_interval, rules, maintenance, timezone, period, inputs, self.baseline, warn_before
        )
        # river takes a tuple for a class and its parameters.
        self.maintenance, self.inputs = list(maintenance), list(inputs)
        sensor = None if target is None or prediction is not None else SoftSensor(label_wait)
        self.regressor = sensor.regressor if sensor else None
        detectors = self._incidents, self.change_detector, self.outlier_detector
        super().__init__(Pipeline(*detectors, sensor, target))
        self.tally = self._pipeline.tally
        if prediction is not None:
            self._pipeline.watch_model(target, prediction, performance_window, label_wait)
        labels = self._pipeline.labels
        self._intake = labels and Intake(target, key, labels.read_text)

    def update(self, x: Row, time: Any = None, now: float | None = None) -> list[Event]:
        """Watch one row, taken at `time`, and return its events.

        `now` is when it arrived, by default the present. Only the tally uses it.
        """
        seconds = time if type(time) is float else to_seconds(time)
        x, key = self._intake.row(x) if self._intake else (x, NO_KEY)
        return self._watch_row(x, key, seconds, wall.time() if now is None else now, None)

    def update_many(
        self,
        X: Any,
        channels: Sequence[Hashable] | None = None,
        times: Any = None,
        now: float | None = None,
        extras: Sequence[dict[Any, Any] | None] | None = None,
    ) -> Report:
        """Watch a DataFrame, or an array whose columns `channels` may name.

        `times` default to a DatetimeIndex. `extras` has, for each row, a dict of the cells that
        are in no column, such as text and sparse keys, or None.
        """
        times = time_index(X) if times is None else times
        if self._intake:
            table = self._intake.table(X, channels, partial(self._as_table, extras=extras))
        else:
            table = self._as_table(X, channels, extras)
        report = Report(self.rows, all_to_seconds(times, len(table.rows)).copy())
        if self.timezone is None and (zone := zone_name(times)) not in (None, "UTC"):
            self.configure(timezone=zone)
        self._watch_table(table, wall.time() if now is None else now, report)
        if self.tally.alerts:
            report._incidents |= {incident.number: incident for incident in self.open_incidents}
        report.channels, report.units = self.channels, self.units
        report.timezone, report.target = self.timezone, self.target if self.regressor else None
        return report

    def learn_one(self, x: dict[Any, Any]) -> None:
        """`update`, under the name that a pipeline calls."""
        self.update(x)

    def transform_one(self, x: dict[Any, Any]) -> dict[Any, Any]:
        """Pass the row on unchanged."""
        return x

    def label(self, y: Any, *, time: Any = None, row: int | None = None, key: Any = None) -> bool:
        """Give an earlier row, named by its time, number or key, its label. False if none waits."""
        if (labels := self._pipeline.labels) is None:
            raise ValueError("this monitor has no target, so it takes no labels")
        if sum(each is not None for each in (time, row, key)) != 1:
            raise ValueError("name the label's row by either time= or row= or key=")
        if key is not None and self.key is None:
            raise ValueError("this monitor has no key: name that column, as in Monitor(key='id')")
        if self._pipeline.model and isinstance(y, str | bool | np.bool_) and str(y).strip():
            y = labels.read_text(str(y))
        check_number("y", y, -1e99, 1e99)
        joined = labels.join(float(y), wall.time(), row=row, key=key_of(key), time=to_seconds(time))
        if not joined:
            self.reject("unmatched_label")
        return joined

    def awaits(self, key: Any) -> bool:
        """Whether a row with this key waits for its label."""
        return self._pipeline.labels is not None and key_of(key) in self._pipeline.labels.keys

    def performance(self) -> dict[str, dict[str, float | None]]:
        """Each metric of the `prediction`: on the reference, and over the latest rows.

        "estimated" needs no labels, and lies from "low" to "high" nine times in ten. "measured"
        is from the labels that came during the window. What is unknown is None, and before there
        is a reference the dict is empty: `status()["performance"]["no_estimate"]` says why.
        """
        if (model := self._pipeline.model) is None:
            raise ValueError("this monitor has no prediction: name the column of your model's")
        return {name: dict(figures) for name, figures in model.describe()["metrics"].items()}

    def performance_history(self) -> "History | None":
        """Accuracy or MAE at the latest 256 reviews, two to a window. None without a prediction."""
        return self._pipeline.model.history() if self._pipeline.model else None

    def reject(self, reason: str, count: int = 1, now: float | None = None) -> None:
        """Count input for this stream that never became a row."""
        check_number("count", count, 0, whole=True)
        if count:
            self.tally.count_rejected(reason, int(count), wall.time() if now is None else now)

    def blank(self, reason: str, count: int = 1) -> None:
        """Count cells that a reader took as missing, in rows that it kept."""
        check_number("count", count, 0, whole=True)
        self.tally.count_blanked(reason, int(count))

    def mark(self, number: int, verdict: str, now: float | None = None) -> list[Event]:
        """Call an incident "normal", so that its like pages no more, or "real", never to be learnt.

        Returns the events that this causes.
        """
        return self._pipeline.announce(
            self._incidents.mark(number, verdict), wall.time() if now is None else now
        )

    def accept(self, now: float | None = None) -> list[Event]:
        """Take the present as the new normal. Returns the ends of the open incidents."""
        self.change_detector.accept()
        self.outlier_detector.accept()
        if labels := self._pipeline.labels:
            labels.accept()
        if waveforms := self._pipeline.waveforms:
            waveforms.accept()
        return self._pipeline.announce(
            self._incidents.accept(), wall.time() if now is None else now
        )

    def maintain(self, duration: Duration, start: Any = None) -> None:
        """Learn nothing and page nobody for this long, from `start` or from the next row's time."""
        self._incidents.maintain(duration, known(to_seconds(start)))

    def end_maintenance(self) -> None:
        """End what `maintain` began."""
        self._incidents.end_maintenance()

    def configure(self, **settings: Any) -> None:
        """Change settings, and lose nothing learnt.

        They are `page_interval`, `false_alarm_interval`, `false_flag_rate`, `rules`,
        `maintenance`, `timezone`, `inputs`, `baseline` and `warn_before`. A new `baseline` counts
        from the next row.
        """
        if fixed := sorted(settings.keys() - ADJUSTABLE):
            raise ValueError(f"{fixed[0]} cannot be changed; these can: {', '.join(ADJUSTABLE)}")
        wanted = Monitor(**self._parameters() | settings)  # which checks them all first
        self.change_detector.configure(wanted.false_alarm_interval)
        self.outlier_detector.configure(wanted.outlier_detector.false_flag_rate)
        self._incidents.configure(**{name: getattr(wanted, name) for name in _OF_INCIDENTS})
        self._pipeline.bind_outliers()
        if model := self._pipeline.model:
            model.name_channels(self.channels)
        self._pipeline.find_waveforms()
        vars(self).update({name: getattr(wanted, name) for name in settings})

    @property
    def rows(self) -> int:
        """How many rows were given, watched or not."""
        return self._pipeline.timeline.rows

    @property
    def newest_time(self) -> float | None:
        """The highest time of any row, in seconds since 1970."""
        return known(self._pipeline.timeline.highest_time)

    @property
    def stream_time(self) -> float | None:
        """Where the stream's clock stands. It follows the stamps, but no lone wrong one."""
        return known(self._pipeline.timeline.clock["time"])

    @property
    def step(self) -> float:
        """The usual seconds between rows."""
        return float(self._pipeline.timeline.clock["step"])

    @property
    def warming_up(self) -> bool:
        """True while no change can be found yet."""
        return self.change_detector.warming_up

    @property
    def incidents(self) -> Sequence[Incident]:
        """The recent incidents, open or resolved."""
        return self._incidents.incidents

    @property
    def open_incidents(self) -> Sequence[Incident]:
        """The incidents that still go on."""
        return self._incidents.open_incidents

    @property
    def incident_score(self) -> float:
        """The latest row's score. 1 pages."""
        return self._pipeline.incident_score

    @property
    def in_maintenance(self) -> bool:
        """Whether the latest row fell in maintenance, declared or scheduled."""
        return self._incidents.in_maintenance

    @property
    def degraded(self) -> bool:
        """Whether the target's predictions have stayed much worse than usual."""
        return bool(self._pipeline.sensor and self._pipeline.sensor.degraded)

    @property
    def learnt(self) -> Learnt:
        """The seconds of history in the long memory, and how full that is, from 0 to 1."""
        return self._incidents.learnt

    @property
    def units(self) -> dict[Any, str]:
        """Channels' units, for the incidents' sentences. Fill it or replace it."""
        return self._incidents.units

    @units.setter
    def units(self, units: Mapping[Any, str]) -> None:
        self._incidents.units = dict(units)

    @property
    def nbytes(self) -> int:
        """About how much memory it holds."""
        return memory.object_bytes(self._pipeline.capacity) + self._pipeline.nbytes

    @staticmethod
    def nbytes_for(width: int, target: bool = False) -> int:
        """About how much memory a new monitor of so many channels would hold."""
        return memory.estimate(width, target)

    def bands(self) -> dict[Hashable, Band]:
        """Each channel's latest value, what was expected, and its usual range."""
        with self._growing:
            bands = self._incidents.bands()
            return {name: bands[name] for name in self.channels if name in bands}

    def time_left(self) -> dict[Hashable, TimeLeft]:
        """For each channel that climbs towards a limit of its rule, when it will get there."""
        with self._growing:
            return self._incidents.time_left()

    def latest(self, channel: Hashable) -> Latest:
        """How long before the latest row a channel was last read, and its total if it counts."""
        return self._incidents.latest(channel)

    def acceptances(self, number: int) -> list[Acceptance]:
        """What marking an incident "normal" would accept, for each of its channels."""
        return self._incidents.acceptances(number)

    def pages_at(self) -> dict[str, int]:
        """About how many pages other values of `page_interval` would have given."""
        opened = self._incidents.pages_at()
        return {interval: pages + self.tally.worsened for interval, pages in opened.items()}

    def trace(self) -> Picture:
        """The latest 64 rows of all channels, over their usual ranges."""
        pipeline = self._pipeline
        with self._growing:
            return pipeline.pictures.trace(self.channels, *pipeline.timeline.present())

    def picture(self, number: int) -> Picture | None:
        """An incident's leading channels from before its start, or None if none is kept."""
        incident, sensor = self._incidents.find(number), self._pipeline.sensor
        if sensor and incident and incident.channels == (self.target,):
            return sensor.bias_trace.picture(incident)
        if (waveforms := self._pipeline.waveforms) and (picture := waveforms.pictures.get(number)):
            return picture
        return self._pipeline.pictures.picture(number, *self._pipeline.timeline.present())

    def status(self) -> dict[str, Any]:
        """The counts, scores, open incidents and model errors as JSON. Any thread may ask."""
        with self._growing:
            return describe(self._pipeline, self.target, self.left_out)

    def _watch_row(
        self, x: Row, key: int, time: float, now: float, report: Report | None
    ) -> list[Event]:
        self._read_row(x)
        if not self._pipeline.capacity:
            self._resize(self._width, least_capacity=1 if self._extras else 0)
        if extras := self._extras:
            return self._pipeline.one(time, extras, digest_of(extras), key, now, report)
        return self._pipeline.one(time, extras, 0, key, now, report)

    def _watch_table(self, table: Table, now: float, report: Report) -> None:
        """Plain rows go in pieces, and the others one by one, as dicts."""
        pipeline, done, size = self._pipeline, 0, len(table.rows)
        piece = size
        while done < size:
            if size - done > FEW_ROWS and pipeline.takes_batches:
                piece = min(piece, max(PIECE_CELLS // pipeline.capacity, PIECE_AFTER_STOP))
                stop = int(min(done + piece, size, done + pipeline.rows_to_news))
                done = self._watch_piece(table, done, stop, now, report)
                piece = 2 * piece if done == stop else PIECE_AFTER_STOP
                if done == stop:
                    continue
            row, key = table.row(done), table.keys[done] if table.keys else NO_KEY
            report.events += self._watch_row(row, key, report.times.item(done), now, report)
            done += 1

    def _watch_piece(self, table: Table, start: int, stop: int, now: float, report: Report) -> int:
        """Returns the row at which it stopped."""
        if table.names != self._batch_names:
            self._batch_names = table.names
            self._batch_roles = roles_of(table.names, self.channels, self.target)
        texts, digests = None, np.zeros(stop - start, np.int64)
        if table.extras:
            texts, digests = table.texts(start, stop, self._index)
        if not len(digests):
            return start
        rows = slice(start, start + len(digests))
        given = self._batch_roles, table.rows[rows], report.times[rows], digests
        return start + self._pipeline.many(
            *given, texts, table.keys and table.keys[rows], now, report
        )
