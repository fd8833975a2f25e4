"""The change detector that users call."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict
from datetime import timedelta
from typing import Any

import numpy as np
from river import base

from stream_dre._cells import Extras, as_key
from stream_dre._durations import duration_seconds
from stream_dre._numerics.records import Floats, Integers
from stream_dre._stream import Row, State, StreamEstimator, check_choice, check_number
from stream_dre._times import all_to_seconds
from stream_dre.change.events import Change, ChangeBatch
from stream_dre.change.frequencies import Finding, Frequencies
from stream_dre.change.grid import LONGEST_PERIOD, SHORTEST_PERIOD, TimeGrid
from stream_dre.change.model import NONE_MISSED, ChangeModel
from stream_dre.conditioning import Forecaster
from stream_dre.conditioning.kernels.forecast.state import FIRST_FIT

_WARNING_SCORE = 0.7
_SETTLING_ROWS = 30


class ChangeDetector(StreamEstimator, base.DriftAndWarningDetector, base.Transformer):
    """Finds lasting changes in a stream of one or many channels.

    The score is the divergence of recent rows from a reference, as estimated by their density
    ratio, over the level at which it alarms. It also watches how often each category, sparse key
    and missing reading occurs. See docs/changes.md.

    Parameters
    ----------
    method
        "ulsif" for the Pearson divergence, or "kliep" for the Kullback-Leibler divergence.
    false_alarm_interval
        The mean number of rows between alarms on a stream that does not change, or more.
    reference
        "sliding" follows the stream, and starts afresh after each change. "fixed" keeps the first
        `window` rows, or the rows given to `accept`, and so sees slow drift too.
    period
        The length of the stream's cycle: a number of rows, or a duration such as "1d", for which
        rows need their times. Cycles of up to 0.4 windows are found without it.
    window
        Rows in the reference. With a `period`, it is at least six of them.

    Examples
    --------
    >>> import numpy as np
    >>> rows = np.random.default_rng(0).normal(size=(1500, 3))
    >>> rows[1000:, 2] += 2
    >>> [change] = ChangeDetector().update_many(rows).changes
    >>> change.channels, abs(change.started_at - 1000) < 5
    ((2,), True)
    """

    threshold = 1.0

    def __init__(
        self,
        method: str = "ulsif",
        false_alarm_interval: float = 100_000,
        reference: str = "sliding",
        period: float | str | timedelta | None = None,
        window: int = 2048,
    ) -> None:
        check_choice("method", method, ("ulsif", "kliep"))
        check_choice("reference", reference, ("sliding", "fixed"))
        check_number("window", window, 256, 1 << 23, whole=True)
        self._grid: TimeGrid | None = None
        self._period_rows: float | None = None
        if isinstance(period, str | timedelta):
            self._grid = TimeGrid(duration_seconds("period", period))
        elif period is not None:
            check_number("period", period, SHORTEST_PERIOD, LONGEST_PERIOD)
            self._period_rows = period
        super().__init__()
        self._model: ChangeModel | None = None
        self._frequencies = Frequencies(window, reference == "fixed")
        self._frequency_score = 0.0  # of the last change, if it was one of theirs
        self.configure(false_alarm_interval)
        self.method = method
        self.reference = reference
        self.period = period
        self.window = window
        self.last_change: Change | None = None
        self._drift_detected = False
        self._empty_rows = 0
        self._finds_rates = True  # a Monitor has turned its counters into rates already
        self._gives_residuals = False  # a Monitor passes them on to its outlier detector

    @property
    def rows(self) -> int:
        """How many rows it has been given."""
        return self._model.rows.item() if self._model else self._empty_rows

    @property
    def score(self) -> float:
        """The latest divergence over its alarm level. Quiet streams stay near 0.3; 1 alarms."""
        if self._drift_detected and self._frequency_score:
            return self._frequency_score
        return self._model.score[0] if self._model else 0.0

    @property
    def warming_up(self) -> bool:
        """True while no channel has a reference, so that no change can be found."""
        return not (self._model and self._model.watched.item() or self._frequencies.is_watching)

    @property
    def drift_detected(self) -> bool:
        """Whether the latest row raised an alarm."""
        return self._drift_detected

    @property
    def warning_detected(self) -> bool:
        """Whether evidence is building toward an alarm.

        A lone channel of two values is read as a model's errors. river replaces a model at an
        alarm that has no warning, so a fall warns on the row of its alarm, and only there.
        """
        if not self._model or self._model.unreported_score.item() < _WARNING_SCORE:
            return False
        return self._drift_detected == self._model.errors_are_falling()

    @property
    def shares(self) -> dict[Hashable, float]:
        """Each channel's share of the present evidence."""
        if not self._model:
            return {}
        strength = self._model.strengths() ** 2
        return dict(zip(self._index, (strength / (strength.sum() or 1)).tolist(), strict=True))

    @property
    def left_out(self) -> dict[Hashable, str]:
        """Text columns that are not watched, and why: "identifier" or "too_many_channels"."""
        return self._frequencies.left_out

    @property
    def nbytes(self) -> int:
        """The memory that its arrays take."""
        return self._frequencies.nbytes + (self._model.nbytes if self._model else 0)

    def update(self, x: Row, time: Any = None) -> None:
        """Take one row: a number, a sequence or a dict. A `period` in time needs its `time`."""
        if not self._read_row(x):
            self._empty_rows += 1
            finding = self._frequencies.update(self._extras, ())
            self._drift_detected = bool(finding and self._take_finding(finding))
        elif self._grid:
            missed = self._place(None if time is None else [time], 1)
            self._watch(self._row, self._residuals, missed, [self._extras])
        else:
            self._watch_one(self._extras)

    def update_many(self, X: Any, times: Any = None) -> ChangeBatch:
        """Take a 2-D array or a DataFrame, with the same result as `update` on each row."""
        rows = self._read_rows(X)
        if not self._model:
            return self._watch(rows, rows, extras=self._batch_extras)
        return self._watch(rows, self._residuals, self._place(times, len(rows)), self._batch_extras)

    def skip(self, count: int) -> None:
        """Say that `count` rows went missing, so that cycles keep their phase."""
        check_number("count", count, 0, whole=True)
        if self._model:
            self._model.skip(count)

    def accept(self, X: Any = None) -> None:
        """Take the rows `X` as normal or, without them, whatever comes next.

        `X` replaces all that was learnt, and does not count toward `rows`. The next row need not
        follow on from its last.
        """
        if X is not None:
            if len(X) < FIRST_FIT:
                raise ValueError(f"a reference needs at least {FIRST_FIT} rows, not {len(X)}")
            rows = self._read_rows(X)
            if self._model:
                self._model.learn_reference(rows)
            elif not self._batch_extras:
                raise ValueError("the reference has no numeric column, and no text")
        elif self._model:
            self._model.start_afresh()
        self._frequencies.restart()
        if X is not None:
            self._frequencies.update_many(rows, self._batch_extras, self._index)
        self._drift_detected = False

    def configure(self, false_alarm_interval: float) -> None:
        """Change the rate of false alarms, and keep all that was learnt."""
        check_number("false_alarm_interval", false_alarm_interval, 100, 1e12)
        self.false_alarm_interval = false_alarm_interval
        self._frequencies.configure(false_alarm_interval)
        if self._model:
            self._bind()

    def recent_readings(self) -> Floats:
        """Up to a window of the latest readings, as rows by channels, with NaN for none."""
        return self._forecaster.recent() if self._model else np.empty((0, 0))

    def learn_one(self, x: Row) -> None:
        """`update`, under the name that a pipeline calls."""
        self.update(x)

    def transform_one(self, x: Any) -> Any:
        """Pass the row on unchanged."""
        return x

    def _watch_one(self, extras: Extras) -> None:
        self._drift_detected = self._step() > 0 and self._take_alarm()
        if finding := self._frequencies.update(extras, self._index, self._whole_rows[0] > 1):
            self._drift_detected = self._drift_detected or self._take_finding(finding)

    def _watch(
        self,
        rows: Floats,
        residuals: Floats,
        missed: Integers = NONE_MISSED,
        extras: Sequence[Extras | None] | None = None,
    ) -> ChangeBatch:
        """Take checked rows, after so many `missed` before each, and write their residuals."""
        result, done, first = ChangeBatch(np.zeros(len(rows)), []), 0, self.rows
        findings = self._frequencies.update_many(rows, extras, self._index)
        while done < len(rows):
            stop = next((row + 1 for row in findings if row >= done), len(rows))
            taken = 0
            if self._model:
                taken = self._model.run(rows[:stop], missed, result.scores, residuals, done)
            else:
                self._empty_rows = first + stop
            self._drift_detected = taken > 0 and self._take_alarm()
            done = taken or stop
            if (finding := findings.get(done - 1)) and not self._drift_detected:
                self._drift_detected = self._take_finding(finding)
                result.scores[done - 1] = self.score
            if self._drift_detected and self.last_change:
                result.changes.append(self.last_change)
        return result

    def _place(self, times: Any, count: int) -> Integers:
        if not (self._grid and count):
            return NONE_MISSED
        if times is None:
            raise ValueError(f"with period={self.period!r}, a duration, each row needs its time")
        missed = self._grid.place(all_to_seconds(times, count))
        if self._grid.period_rows and not self._period_rows:
            self._set_period(self._grid.period_rows)
        return missed

    def _set_period(self, rows: float) -> None:
        if SHORTEST_PERIOD <= rows <= LONGEST_PERIOD and rows != self._period_rows:
            self._period_rows = rows
            if self._model:
                self._forecaster.set_period(rows)
                self._bind()

    def _clear(self, position: int) -> None:
        assert self._model
        self._model.clear(position)
        self._frequencies.gaps.clear(position)

    def _admit(self, numbers: Mapping[Any, float]) -> None:
        super()._admit(self._frequencies.outside_text(numbers))

    def _rename(self, names: Mapping[Hashable, Hashable]) -> None:
        super()._rename(names)
        self._frequencies.release(list(names.values()))

    def _take_alarm(self) -> bool:
        """Whether the latest row raised a new change."""
        assert self._model
        finding = self._model.take_alarm()
        if finding is None or (start := self._start_of_new_change(finding.rows)) is None:
            return False
        names, (numbers, shares) = self.channels, self._model.moved()
        channels = tuple(names[number] for number in numbers)
        self.last_change = Change(self.rows - 1, start, finding.size, channels, shares)
        self._frequency_score = 0.0
        return True

    def _take_finding(self, finding: Finding) -> bool:
        if (start := self._start_of_new_change(finding.rows)) is None:
            return False
        self.last_change = Change(self.rows - 1, start, *finding[2:])
        self._frequency_score = finding.score
        return True

    def _start_of_new_change(self, rows: int) -> int | None:
        """None if it is the last change, which some channel shows late."""
        start, last = max(self.rows - rows, 0), self.last_change
        if last and self._width == 1 and start > last.detected_at and rows < FIRST_FIT:
            return start  # there is no other channel to be late
        margin = max(_SETTLING_ROWS, rows // 3)
        is_old = last and last.started_at - margin <= start <= last.detected_at + margin
        return None if is_old else start

    def _resize(self, width: int) -> None:
        if not self._model:
            self._forecaster = Forecaster(self.window, smooths=self._gives_residuals)
            if self._period_rows:
                self._forecaster.set_period(self._period_rows)
            is_kliep, is_fixed = self.method == "kliep", self.reference == "fixed"
            self._model = ChangeModel(self._forecaster, is_kliep, is_fixed, self._finds_rates)
            self._model.rows[0] = self._empty_rows
            self._whole_rows = self._model.whole_rows
        self._model.widen(width)
        self._frequencies.widen(self._row, self._index)
        self._residuals = np.full((1, width), np.nan)
        self._bind()

    def _bind(self) -> None:
        assert self._model
        self._step = self._model.bind(self.false_alarm_interval, self._row, self._residuals)

    def _dump(self) -> State:
        return super()._dump() | {
            "model": self._model.dump() if self._model else None,
            "rows": self.rows,
            "finds_rates": self._finds_rates,
            "period_rows": self._period_rows,
            "grid": asdict(self._grid) if self._grid else None,
            "frequencies": self._frequencies.dump(),
            "frequency_score": self._frequency_score,
            "drift_detected": self._drift_detected,
            "last_change": asdict(self.last_change) if self.last_change else None,
        }

    def _load(self, state: State) -> None:
        self._empty_rows = state["rows"]
        self._finds_rates &= state["finds_rates"]
        self._period_rows = state["period_rows"] or self._period_rows
        self._grid = TimeGrid(**state["grid"]) if state["grid"] else self._grid
        super()._load(state)
        if self._model:
            self._model.load(state["model"])
        if "frequencies" in state:
            self._frequencies.load(state["frequencies"])
            self._frequency_score = state["frequency_score"]
        self._drift_detected = state["drift_detected"]
        if change := state["last_change"]:
            sequences = {name: as_key(list(change[name])) for name in ("channels", "shares")}
            self.last_change = Change(**change | sequences)
