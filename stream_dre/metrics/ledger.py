"""What a collector remembers between scrapes: totals that never fall, and held peaks."""

import math
import operator
from collections import Counter
from collections.abc import Hashable, Mapping

from stream_dre.metrics.detail import ALERT_SECONDS
from stream_dre.monitor import REASONS, Alert, Tally

# Prometheus's default interval between scrapes, and between evaluations of its rules.
HOLD_SECONDS = 60.0
TOTALS = "samples", "changes", "outliers", "incidents"

_counts = operator.attrgetter(*TOTALS)
_NO_COUNTS = (0,) * len(TOTALS)


class Entry:
    __slots__ = (
        "counts",
        "detailed",
        "earlier_peaks",
        "gained_at",
        "lag",
        "later_peaks",
        "rejected",
        "tally",
    )

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        self.counts: tuple[int, ...] = _NO_COUNTS
        self.rejected: dict[str, int] = {}
        self.earlier_peaks: tuple[float, ...] = (0.0, 0.0, 0.0)
        self.later_peaks: tuple[float, ...] = self.earlier_peaks
        self.detailed = False
        # How far its rows' times were behind their arrival, and when that last shrank.
        self.lag, self.gained_at = math.inf, 0.0

    @property
    def peaks(self) -> tuple[float, ...]:
        return tuple(map(max, self.earlier_peaks, self.later_peaks))


class Ledger:
    def __init__(self) -> None:
        self.entries: dict[Hashable, Entry] = {}
        self.totals: tuple[int, ...] = _NO_COUNTS
        self.rejected = Counter(dict.fromkeys(REASONS, 0))
        # Incidents that were open when their stream was dropped. Their alerts must end too.
        self.withdrawn: dict[Hashable, list[Alert]] = {}
        self._turned_at = 0.0

    def update(self, tallies: Mapping[Hashable, Tally], now: float) -> None:
        # A peak outlives one turn, so that a second scraper or a person's curl cannot steal it.
        turn = abs(now - self._turned_at) >= HOLD_SECONDS
        if turn:
            self._turned_at = now
            self.withdrawn = {
                name: alerts
                for name, alerts in self.withdrawn.items()
                if now - alerts[0].resolved_at < ALERT_SECONDS
            }
        for name in self.entries.keys() - tallies.keys():
            self._add_growth(self.entries[name])
            self._withdraw(name, now)
        for name, tally in tallies.items():
            entry = self.entries.get(name)
            if entry is not None and entry.tally is not tally:
                self._add_growth(entry)
                if not _continues(tally, entry):
                    self._withdraw(name, now)
                    entry = None
            if entry is None:
                entry = self.entries[name] = Entry(tally)
            entry.tally = tally
            self._add_growth(entry)
            peaks = tally.take_peaks()
            if turn:
                entry.earlier_peaks, entry.later_peaks = entry.later_peaks, peaks
            else:
                entry.later_peaks = tuple(map(max, entry.later_peaks, peaks))

    def _withdraw(self, name: Hashable, now: float) -> None:
        if alerts := self.entries.pop(name).tally.alerts:
            self.withdrawn[name] = [each._replace(resolved_at=now) for each in alerts]

    def _add_growth(self, entry: Entry) -> None:
        tally = entry.tally
        if (counts := _counts(tally)) != entry.counts:
            growth = map(operator.sub, counts, entry.counts)
            self.totals, entry.counts = tuple(map(operator.add, self.totals, growth)), counts
        if tally.rejected != entry.rejected:
            rejected = dict(tally.rejected)
            for reason, count in rejected.items():
                self.rejected[reason] += count - entry.rejected.get(reason, 0)
            entry.rejected = rejected


def _continues(tally: Tally, entry: Entry) -> bool:
    """Whether a new tally under an old name was restored from the old one, or starts afresh."""
    return all(map(operator.ge, _counts(tally), entry.counts)) and (
        Counter(dict(tally.rejected)) >= Counter(entry.rejected)
    )
