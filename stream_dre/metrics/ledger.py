"""What a collector remembers between scrapes: totals that never fall, and held peaks."""

import operator
from collections import Counter
from collections.abc import Hashable, Mapping

from stream_dre.monitor import REASONS, Tally

HOLD_SECONDS = 60.0


class Entry:
    __slots__ = ("counts", "detailed", "earlier_peaks", "later_peaks", "rejected", "tally")

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        self.counts: tuple[int, ...] = (0, 0, 0)
        self.rejected: dict[str, int] = {}
        self.earlier_peaks = self.later_peaks = (0.0, 0.0)
        self.detailed = False

    @property
    def peaks(self) -> tuple[float, float]:
        earlier, later = self.earlier_peaks, self.later_peaks
        return max(earlier[0], later[0]), max(earlier[1], later[1])


class Ledger:
    def __init__(self) -> None:
        self.entries: dict[Hashable, Entry] = {}
        self.totals: tuple[int, ...] = (0, 0, 0)
        self.rejected = Counter(dict.fromkeys(REASONS, 0))
        self._turned_at = 0.0

    def update(self, tallies: Mapping[Hashable, Tally], now: float) -> None:
        # A peak outlives one turn, so that a second scraper or a person's curl cannot steal it.
        turn = abs(now - self._turned_at) >= HOLD_SECONDS
        if turn:
            self._turned_at = now
        for name in self.entries.keys() - tallies.keys():
            self._add_growth(self.entries.pop(name))
        for name, tally in tallies.items():
            entry = self.entries.get(name)
            if entry is not None and entry.tally is not tally:
                self._add_growth(entry)
                if not _continues(tally, entry):
                    entry = None
            if entry is None:
                entry = self.entries[name] = Entry(tally)
            entry.tally = tally
            self._add_growth(entry)
            change, outlier, _ = tally.take_peaks()
            if turn:
                entry.earlier_peaks, entry.later_peaks = entry.later_peaks, (change, outlier)
            else:
                held = entry.later_peaks
                entry.later_peaks = max(held[0], change), max(held[1], outlier)

    def _add_growth(self, entry: Entry) -> None:
        tally, totals, seen = entry.tally, self.totals, entry.counts
        entry.counts = samples, changes, outliers = tally.samples, tally.changes, tally.outliers
        self.totals = (
            totals[0] + samples - seen[0],
            totals[1] + changes - seen[1],
            totals[2] + outliers - seen[2],
        )
        if tally.rejected != entry.rejected:
            rejected = dict(tally.rejected)
            for reason, count in rejected.items():
                self.rejected[reason] += count - entry.rejected.get(reason, 0)
            entry.rejected = rejected


def _continues(tally: Tally, entry: Entry) -> bool:
    """Whether a new tally under an old name was restored from the old one, or starts afresh."""
    return all(map(operator.ge, (tally.samples, tally.changes, tally.outliers), entry.counts)) and (
        Counter(dict(tally.rejected)) >= Counter(entry.rejected)
    )
