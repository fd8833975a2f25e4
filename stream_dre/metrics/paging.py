"""Which incidents should alert now: live ones at once, and those in old history never."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from stream_dre.metrics.detail import ALERT_SECONDS, Sample
from stream_dre.metrics.ledger import HOLD_SECONDS, Entry
from stream_dre.monitor import Alert

# A row that arrives within this many seconds of its own time is live.
LIVE_SECONDS = 300.0
# Any other may be history, whose next rows will end the incident. It is given so long to do that.
HISTORY_SECONDS = 20.0

_LONGEST_SUMMARY = 500
# An incident can lie within its usual range, and a severity of 0 would end its alert.
_LEAST_SEVERITY = 0.01


@dataclass(frozen=True)
class Paging:
    link: Callable[[Any, int], str] | None
    catching_up: Callable[[Any], bool] | None

    def severities(
        self, name: Hashable, entry: Entry | None, withdrawn: Iterable[Alert], now: float
    ) -> list[Sample]:
        """One sample for each page of an incident, whose labels never change. A 0 ends its alert.

        An absent sample ends none, so that an alert lasts through a restart.
        """
        levels = {_identity(alert): 0.0 for alert in withdrawn}
        if entry is not None:
            is_replaying = now - entry.gained_at < HISTORY_SECONDS or bool(
                self.catching_up and self.catching_up(name)
            )
            for alert in entry.tally.alerts:
                if (level := _level(alert, is_replaying, now)) is not None:
                    levels[_identity(alert)] = level
        link = self.link or (lambda *_: "")
        return [
            (
                "incident_severity",
                level,
                str(number),
                worsened,
                channel,
                summary,
                link(name, number),
            )
            for (number, worsened, channel, summary), level in levels.items()
        ]


def note_lag(entry: Entry, newest_time: float | None) -> None:
    """Note when a stream with incidents last gained on the present, as only a replay does."""
    tally = entry.tally
    if newest_time is None or (latest := tally.alerts[-1]).time is None:
        return
    lag = tally.last_sample_at - newest_time
    if lag < min(entry.lag, latest.raised_at - latest.time) - LIVE_SECONDS:
        entry.lag, entry.gained_at = lag, tally.last_sample_at


def _identity(alert: Alert) -> tuple[int, str, str, str]:
    # To Prometheus an empty label is no label, so a first page has none.
    worsened = str(alert.worsened or "")
    return alert.number, worsened, alert.channel, alert.summary[:_LONGEST_SUMMARY]


def _level(alert: Alert, is_replaying: bool, now: float) -> float | None:
    ended, severity = alert.resolved_at, max(_LEAST_SEVERITY, alert.severity)
    if alert.time is None:
        is_live = ended != alert.raised_at
    else:
        is_live = abs(alert.raised_at - alert.time) < LIVE_SECONDS
    if not is_live and (ended or now) - alert.raised_at < HISTORY_SECONDS:
        return None
    if not ended:
        return severity if is_live or not is_replaying else None
    # A short incident must not fall between two scrapes.
    if is_live and now - alert.raised_at < HOLD_SECONDS:
        return severity
    return 0.0 if now - ended < ALERT_SECONDS else None
