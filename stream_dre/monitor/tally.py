"""A stream's counts, and when things last happened to it."""

import math
import time
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

REASONS = ("malformed", "too_large", "no_reading", "duplicate", "late", "unmatched_label")
BLANK_REASONS = ("missing_code", "not_a_number", "bad_time", "too_many_channels")

LEAST_SILENCE = 300.0
PAUSES_IN_SILENCE = 3
LONG_PAUSE = LEAST_SILENCE / PAUSES_IN_SILENCE

# A long pause adds to a stream's rhythm if it is like the one before, or ends a run of samples.
ALIKE_PAUSES = 1.25
RUN_SAMPLES = 30
MOST_RHYTHM = 3
ONE_OFF_SAMPLES = 2

BURST_ROWS = 100
BURST_OUTLIERS = 5

RESOLVED_ALERTS = 8


class Alert(NamedTuple):
    """A page: an incident as it was then. `resolved_at` is 0 while the incident is open."""

    number: int
    channel: str
    summary: str
    severity: float
    time: float | None
    raised_at: float
    resolved_at: float = 0.0
    worsened: int = 0  # how many pages the incident had had before


@dataclass(slots=True)
class Tally:
    """Fields that end in `_at` are arrival times in seconds since 1970, and 0 for never."""

    samples: int = 0
    changes: int = 0
    outliers: int = 0
    incidents: int = 0
    worsened: int = 0  # their further pages
    labels: int = 0
    rejected: dict[str, int] = field(default_factory=dict)
    blanked: dict[str, int] = field(default_factory=dict)
    last_sample_at: float = 0.0
    last_change_at: float = 0.0
    last_burst_at: float = 0.0
    last_rejection_at: float = 0.0
    last_degraded_at: float = 0.0
    # The pages of the open incidents and of the last few resolved ones. It is replaced whole, as
    # other threads read it.
    alerts: tuple[Alert, ...] = ()
    # Its source says that its newest row is from before the watch began. The next row undoes it.
    is_history: bool = False

    last_pause: float = 0.0
    usual_pause: float = 0.0
    resumed_at: float = 0.0
    resumed_sample: int = 0
    rhythm: int = 0
    crowding: float = 0.0
    last_outlier_row: int = 0

    # The highest scores since a collector last took them.
    change_peak: float = field(default=0.0, compare=False)
    outlier_peak: float = field(default=0.0, compare=False)
    incident_peak: float = field(default=0.0, compare=False)

    def count_samples(
        self,
        count: int,
        now: float,
        change_peak: float = 0.0,
        outlier_peak: float = 0.0,
        incident_peak: float = 0.0,
    ) -> None:
        if change_peak > self.change_peak:
            self.change_peak = change_peak
        if outlier_peak > self.outlier_peak:
            self.outlier_peak = outlier_peak
        if incident_peak > self.incident_peak:
            self.incident_peak = incident_peak
        if now - self.last_sample_at > LONG_PAUSE and self.samples:
            self._note_pause(now - self.last_sample_at, now)
        self.samples += count
        self.last_sample_at, self.is_history = now, False

    def count_change(self, now: float) -> None:
        self.changes += 1
        self.last_change_at = now

    def count_outlier(self, row: int, false_flag_rate: float, now: float) -> None:
        self.outliers += 1
        self.crowding = 1 + self.crowding * math.exp((self.last_outlier_row - row) / BURST_ROWS)
        self.last_outlier_row = row
        if self.crowding >= BURST_OUTLIERS * (1 + false_flag_rate * BURST_ROWS):
            self.last_burst_at = now

    def count_page(self, alert: Alert) -> None:
        earlier = sum(other.number == alert.number for other in self.alerts)
        self.incidents += not earlier
        self.worsened += earlier > 0
        self.alerts += (alert._replace(worsened=earlier),)

    def resolve(self, number: int, now: float) -> None:
        alerts = [a._replace(resolved_at=now) if a.number == number else a for a in self.alerts]
        resolved = sorted({(a.resolved_at, a.number) for a in alerts if a.resolved_at})
        dropped = {number for _, number in resolved[:-RESOLVED_ALERTS]}
        self.alerts = tuple(alert for alert in alerts if alert.number not in dropped)

    def count_label(self, degraded: bool, now: float) -> None:
        self.labels += 1
        if degraded:
            self.last_degraded_at = now

    def count_rejected(self, reason: str, count: int, now: float) -> None:
        self.rejected[reason] = self.rejected.get(reason, 0) + count
        self.last_rejection_at = now

    def count_blanked(self, reason: str, count: int) -> None:
        self.blanked[reason] = self.blanked.get(reason, 0) + count

    @property
    def silence_limit(self) -> float:
        """Seconds without a sample after which the stream is silent rather than slow.

        It is infinite for a one-off message, and for a sensor that speaks only when it moves.
        """
        is_running = self.samples - self.resumed_sample >= RUN_SAMPLES
        if self.samples <= ONE_OFF_SAMPLES or self.rhythm < 0 and not is_running:
            return math.inf
        if self.last_sample_at - self.resumed_at > self.usual_pause:
            return LEAST_SILENCE
        return max(LEAST_SILENCE, PAUSES_IN_SILENCE * self.usual_pause)

    @property
    def is_silent(self) -> bool:
        return self.samples > 0 and time.time() > self.last_sample_at + self.silence_limit

    def take_peaks(self) -> tuple[float, float, float]:
        peaks = self.change_peak, self.outlier_peak, self.incident_peak
        self.change_peak = self.outlier_peak = self.incident_peak = 0.0
        return peaks

    def dump(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in _SAVED}
        figures["alerts"] = [alert._asdict() for alert in self.alerts]
        return figures | {name: dict(sorted(figures[name].items())) for name in _BY_REASON}

    def load(self, figures: dict[str, Any]) -> None:
        for name in figures.keys() & _SAVED:
            setattr(self, name, dict(figures[name]) if name in _BY_REASON else figures[name])
        self.alerts = tuple(Alert(**alert) for alert in figures.get("alerts", ()))

    def _note_pause(self, pause: float, now: float) -> None:
        # One long pause is an outage. Two in succession are the stream's rhythm.
        in_succession = self.last_sample_at - self.resumed_at < min(pause, self.last_pause)
        self.usual_pause = min(pause, self.last_pause) if in_succession else 0.0
        alike = self.last_pause / ALIKE_PAUSES < pause < self.last_pause * ALIKE_PAUSES
        if self.samples - self.resumed_sample >= RUN_SAMPLES:
            self.rhythm = MOST_RHYTHM
        else:
            self.rhythm = max(-MOST_RHYTHM, min(self.rhythm + (1 if alike else -1), MOST_RHYTHM))
        self.last_pause, self.resumed_at, self.resumed_sample = pause, now, self.samples


_BY_REASON = ("rejected", "blanked")
_SAVED = [entry.name for entry in fields(Tally) if entry.compare]
