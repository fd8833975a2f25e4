"""A stream's counts, and when things last happened to it."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

REASONS = ("malformed", "too_large", "no_reading", "duplicate", "late", "unmatched_label")
BLANK_REASONS = ("missing_code", "not_a_number", "bad_time")

LEAST_SILENCE = 300.0
PAUSES_IN_SILENCE = 3
LONG_PAUSE = LEAST_SILENCE / PAUSES_IN_SILENCE

BURST_ROWS = 100
BURST_OUTLIERS = 5


@dataclass(slots=True)
class Tally:
    """Fields that end in `_at` are arrival times in seconds since 1970, and 0 for never."""

    samples: int = 0
    changes: int = 0
    outliers: int = 0
    labels: int = 0
    rejected: dict[str, int] = field(default_factory=dict)
    blanked: dict[str, int] = field(default_factory=dict)
    last_sample_at: float = 0.0
    last_change_at: float = 0.0
    last_burst_at: float = 0.0
    last_rejection_at: float = 0.0
    last_degraded_at: float = 0.0

    last_pause: float = 0.0
    usual_pause: float = 0.0
    resumed_at: float = 0.0
    crowding: float = 0.0
    last_outlier_row: int = 0

    # The highest scores since a collector last took them.
    change_peak: float = field(default=0.0, compare=False)
    outlier_peak: float = field(default=0.0, compare=False)

    def count_samples(
        self, count: int, now: float, change_peak: float = 0.0, outlier_peak: float = 0.0
    ) -> None:
        if change_peak > self.change_peak:
            self.change_peak = change_peak
        if outlier_peak > self.outlier_peak:
            self.outlier_peak = outlier_peak
        if now - self.last_sample_at > LONG_PAUSE and self.samples:
            self._note_pause(now - self.last_sample_at, now)
        self.samples += count
        self.last_sample_at = now

    def count_change(self, now: float) -> None:
        self.changes += 1
        self.last_change_at = now

    def count_outlier(self, row: int, false_flag_rate: float, now: float) -> None:
        self.outliers += 1
        self.crowding = 1 + self.crowding * math.exp((self.last_outlier_row - row) / BURST_ROWS)
        self.last_outlier_row = row
        if self.crowding >= BURST_OUTLIERS * (1 + false_flag_rate * BURST_ROWS):
            self.last_burst_at = now

    def count_label(self, degraded: bool, now: float) -> None:
        self.labels += 1
        if degraded:
            self.last_degraded_at = now

    def count_rejected(self, reason: str, count: int, now: float) -> None:
        self.rejected[reason] = self.rejected.get(reason, 0) + count
        self.last_rejection_at = now

    @property
    def silence_limit(self) -> float:
        """Seconds without a sample after which the stream is silent rather than slow."""
        if self.last_sample_at - self.resumed_at > self.usual_pause:
            return LEAST_SILENCE
        return max(LEAST_SILENCE, PAUSES_IN_SILENCE * self.usual_pause)

    def take_peaks(self) -> tuple[float, float]:
        peaks = self.change_peak, self.outlier_peak
        self.change_peak = self.outlier_peak = 0.0
        return peaks

    def dump(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in _SAVED}
        return figures | {name: dict(sorted(figures[name].items())) for name in _BY_REASON}

    def load(self, figures: dict[str, Any]) -> None:
        for name in _SAVED:
            setattr(self, name, dict(figures[name]) if name in _BY_REASON else figures[name])

    def _note_pause(self, pause: float, now: float) -> None:
        # One long pause is an outage. Two in succession are the stream's rhythm.
        in_succession = self.last_sample_at - self.resumed_at < min(pause, self.last_pause)
        self.usual_pause = min(pause, self.last_pause) if in_succession else 0.0
        self.last_pause, self.resumed_at = pause, now


_BY_REASON = ("rejected", "blanked")
_SAVED = [entry.name for entry in fields(Tally) if entry.compare]
