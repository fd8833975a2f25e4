"""Which incidents should alert now: live ones at once, and those in old history never."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from stream_dre.metrics.detail import ALERT_SECONDS
from stream_dre.metrics.ledger import HOLD_SECONDS, Entry
from stream_dre.monitor import Alert

# A row that arrives within this many seconds of its own time is live.
LIVE_SECONDS = 300.0
# Any other may be history, whose next rows will end the incident. It is given so long to do that.
HISTORY_SECONDS = 20.0

_LONGEST_SUMMARY = 500
# An incident can lie within its usual range, and a severity of 0 would end its alert.
_LEAST_SEVERITY = 0.01


class Page(NamedTuple):
    """An alert under a stream's labels. It stands for `streams`, which are still out."""

    stream: Any
    alert: Alert
    url: str
    streams: Sequence[Any] = ()

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> "Page":
        return cls(fields[0], Alert(*fields[1]), *fields[2:])


@dataclass(frozen=True)
class Paging:
    link: Callable[[Any, int], str] | None
    catching_up: Callable[[Any], bool] | None

    def own_pages(self, name: Hashable, alerts: Iterable[Alert]) -> list[Page]:
        """Those of a stream that pages by itself."""
        link = self.link or (lambda *_: "")
        return [Page(name, alert, link(name, alert.number), [name]) for alert in alerts]

    def is_replaying(self, name: Hashable, entry: Entry, now: float) -> bool:
        is_gaining = now - entry.gained_at < HISTORY_SECONDS
        return is_gaining or bool(self.catching_up and self.catching_up(name))

    def levels(
        self, pages: Iterable[Page], entries: Mapping[Hashable, Entry], now: float
    ) -> Iterator[tuple[Page, float]]:
        """The pages to export, and their severities. A 0 ends an alert.

        An absent sample ends none, so that an alert lasts through a restart.
        """
        for page in pages:
            watched = (name for name in page.streams if name in entries)
            is_replaying = all(self.is_replaying(name, entries[name], now) for name in watched)
            if (level := _level(page.alert, is_replaying, now)) is not None:
                yield page, level


def labels_of_page(page: Page) -> tuple[str, ...]:
    """They never change. To Prometheus an empty label is no label."""
    alert = page.alert
    numbers = str(alert.number), str(alert.worsened or "")
    return *numbers, alert.channel, alert.summary[:_LONGEST_SUMMARY], page.url


def note_lag(entry: Entry, newest_time: float | None) -> None:
    """Note when a stream with incidents last gained on the present, as only a replay does."""
    tally = entry.tally
    if newest_time is None or (latest := tally.alerts[-1]).time is None:
        return
    lag = tally.last_sample_at - newest_time
    if lag < min(entry.lag, latest.raised_at - latest.time) - LIVE_SECONDS:
        entry.lag, entry.gained_at = lag, tally.last_sample_at


def is_live(alert: Alert) -> bool:
    if alert.time is None:
        return alert.resolved_at != alert.raised_at
    return abs(alert.raised_at - alert.time) < LIVE_SECONDS


def was_history(alert: Alert) -> bool:
    """Whether it ended before it could alert."""
    return not is_live(alert) and 0 < alert.resolved_at < alert.raised_at + HISTORY_SECONDS


def _level(alert: Alert, is_replaying: bool, now: float) -> float | None:
    ended, severity = alert.resolved_at, max(_LEAST_SEVERITY, alert.severity)
    if not is_live(alert) and (ended or now) - alert.raised_at < HISTORY_SECONDS:
        return None
    if not ended:
        return severity if is_live(alert) or not is_replaying else None
    # A short incident must not fall between two scrapes.
    if is_live(alert) and now - alert.raised_at < HOLD_SECONDS:
        return severity
    return 0.0 if now - ended < ALERT_SECONDS else None
