"""The change detector that users call."""

from collections.abc import Hashable
from dataclasses import asdict
from typing import Any

import numpy as np
from river import base

from stream_dre._stream import Row, State, StreamEstimator, check_choice, check_number
from stream_dre.change.attribution import channel_scores, explain_alarm
from stream_dre.change.engine import Engine
from stream_dre.change.events import Change, ChangeBatch
from stream_dre.change.kernels.state import FIRST_FIT

_WARNING_SCORE = 0.7
_SETTLING_ROWS = 30


class ChangeDetector(StreamEstimator, base.DriftAndWarningDetector, base.Transformer):
    """Finds lasting changes in a stream of one or many channels.

    The score is the divergence of recent rows from a reference, as estimated by their density
    ratio, over the level at which it alarms. See docs/changes.md.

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
        The length of the stream's cycle in rows. Cycles of up to 0.4 windows are found without it.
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
        period: float | None = None,
        window: int = 2048,
    ) -> None:
        check_choice("method", method, ("ulsif", "kliep"))
        check_number("false_alarm_interval", false_alarm_interval, 100, 1e12)
        check_choice("reference", reference, ("sliding", "fixed"))
        if period is not None:
            check_number("period", period, 2, 1_000_000)
        check_number("window", window, 256, 1 << 23, whole=True)
        super().__init__()
        self.method = method
        self.false_alarm_interval = false_alarm_interval
        self.reference = reference
        self.period = period
        self.window = window
        self.last_change: Change | None = None
        self._empty_rows = 0
        self._engine: Engine | None = None

    @property
    def rows(self) -> int:
        """How many rows it has been given."""
        return int(self._engine.stream["rows"][0]) if self._engine else self._empty_rows

    @property
    def score(self) -> float:
        """The latest divergence over its alarm level. Quiet streams stay near 0.3; 1 alarms."""
        return float(self._engine.stream["score"][0]) if self._engine else 0.0

    @property
    def warming_up(self) -> bool:
        """True while no channel has a reference, so that no change can be found."""
        return not (self._engine and self._engine.stream["watching"][0])

    @property
    def warning_detected(self) -> bool:
        """Whether evidence is building toward an alarm."""
        if self._drift_detected or not self._engine:
            return False
        return bool(self._engine.stream["unreported_score"][0] >= _WARNING_SCORE)

    @property
    def shares(self) -> dict[Hashable, float]:
        """Each channel's share of the present evidence."""
        if not self._engine:
            return {}
        strength = channel_scores(*self._engine.latest_scores()[:2]).astype(float) ** 2
        return dict(zip(self._index, (strength / (strength.sum() or 1)).tolist(), strict=True))

    def update(self, x: Row) -> None:
        """Take one row: a number, a sequence or a dict."""
        if self._read_row(x):
            self._drift_detected = self._step() > 0 and self._handle_alarm()
        else:
            self._empty_rows += 1

    def update_many(self, X: Any) -> ChangeBatch:
        """Take a 2-D array or a DataFrame, with the same result as `update` on each row."""
        rows = self._read_rows(X)
        result = ChangeBatch(np.zeros(len(rows)), [])
        if not self._engine:
            self._empty_rows += len(rows)
            return result
        done = 0
        while done < len(rows):
            taken = self._engine.run(rows[done:], result.scores[done:])
            self._drift_detected = taken > 0 and self._handle_alarm()
            if self._drift_detected and self.last_change:
                result.changes.append(self.last_change)
            done = done + taken if taken else len(rows)
        return result

    def skip(self, count: int) -> None:
        """Say that `count` rows went missing, so that cycles keep their phase."""
        check_number("count", count, 0, whole=True)
        if self._engine:
            self._engine.skip(count)

    def accept(self, X: Any = None) -> None:
        """Take the rows `X` as normal or, without them, whatever comes next.

        `X` replaces all that was learnt, and does not count toward `rows`.
        """
        if X is not None:
            if len(X) < FIRST_FIT:
                raise ValueError(f"a reference needs at least {FIRST_FIT} rows, not {len(X)}")
            rows = self._read_rows(X)
            if not self._engine:
                raise ValueError("the reference has no numeric column")
            self._engine.learn_reference(rows)
        elif self._engine:
            for number in range(self._width):
                self._engine.restart(number, 1)
            self._engine.stream[["watching", "score", "unreported_score"]] = 0
        self._drift_detected = False

    def learn_one(self, x: Row) -> None:
        """`update`, under the name that a pipeline calls."""
        self.update(x)

    def transform_one(self, x: Any) -> Any:
        """Pass the row on unchanged."""
        return x

    def _handle_alarm(self) -> bool:
        assert self._engine
        finding = explain_alarm(self._engine)
        self._engine.respond(finding.affected, finding.ticks)
        row = self.rows - 1
        started_at = max(row - finding.rows + 1, 0)
        # A channel that shows the last change late is not a second event.
        margin = max(_SETTLING_ROWS, finding.rows // 3)
        last = self.last_change
        if last and last.started_at - margin <= started_at <= last.detected_at + margin:
            return False
        names = self.channels
        channels = tuple(names[number] for number in finding.channels)
        self.last_change = Change(row, started_at, finding.size, channels, tuple(finding.shares))
        return True

    def _resize(self, width: int) -> None:
        engine = Engine(
            self._row,
            self.false_alarm_interval,
            self.window,
            self.period,
            kliep=self.method == "kliep",
            fixed=self.reference == "fixed",
        )
        engine.stream["rows"] = engine.channels["clock"] = self.rows
        if self._engine:
            engine.fill(self._engine.arrays())
        self._engine = engine
        self._step = engine.step

    def _dump(self) -> State:
        return super()._dump() | {
            "engine": self._engine.arrays() if self._engine else None,
            "empty_rows": self._empty_rows,
            "drift_detected": self._drift_detected,
            "last_change": asdict(self.last_change) if self.last_change else None,
        }

    def _load(self, state: State) -> None:
        super()._load(state)
        if self._engine:
            self._engine.fill(state["engine"])
        self._empty_rows = state["empty_rows"]
        self._drift_detected = state["drift_detected"]
        if change := state["last_change"]:
            sequences = {name: tuple(change[name]) for name in ("channels", "shares")}
            self.last_change = Change(**change | sequences)
