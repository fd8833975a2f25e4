"""Reading queries forward through time, a window at a time, with no gap and no copy."""

import contextlib
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre._times import iso_utc
from stream_dre.readers.batch import InputError, Parsed
from stream_dre.readers.options import ReadOptions
from stream_dre.readers.prometheus.answers import Series, series_name
from stream_dre.readers.prometheus.client import (
    Answer,
    Refused,
    Server,
    TimedOut,
    TooMuch,
    Unavailable,
)
from stream_dre.readers.prometheus.queries import Query, digest, to_rows

MOST_POINTS = 11_000  # Prometheus's limit for one series in one answer
_CELLS = 250_000  # in a window: about 6 MB of JSON
_LEAST_POINTS = 16  # a window this short that cannot be evaluated is skipped, and said to be
# A sample bears the time at which its scrape began, and shows when that has ended. This is
# Prometheus's default scrape_timeout.
_SETTLING_SECONDS = 10.0
_NOTES_KEPT = 5
# How long a partial answer's range is read again. One store that stays down must not stop the watch
# of all others, so the sidecar goes on before their streams would count as silent.
_PATIENCE, _SCAN_PATIENCE, _SCAN_PAUSE = 240.0, 10.0, 1.0


class Partial(Unavailable):
    """The answer lacks some store's series, and may have them later."""


class Cursor:
    """Queries that are read together, and `position`, the last time that has been read.

    Times are whole multiples of the step, so that every run reads the same ones.
    """

    def __init__(self, server: Server, queries: Sequence[Query], patience: float) -> None:
        self._server, self._queries, self._patience = server, queries, patience
        self._partial_since: float | None = None
        self.step = queries[0].step
        self.key = digest(
            repr(sorted((q.query, q.step, q.group_by, q.name or "") for q in queries))
        )
        self._firsts = [self.step * ((self.end - q.since) // self.step) for q in queries]
        self.position = min(self._firsts)
        self._series = 0
        self._expressions: set[Query] = set()  # known not to be plain selectors
        self._points = MOST_POINTS - 1  # one more is read before each window

    @property
    def end(self) -> float:
        """The latest time that can be read yet."""
        settled = self._server.now() - min(_SETTLING_SECONDS, 2 * self.step)
        return self.step * (settled // self.step)

    def resume(self, position: float) -> None:
        """Go on from where an earlier run stopped, however long ago."""
        self.position, self._firsts = position, [position] * len(self._queries)

    def read(self, newest: dict[str, float]) -> tuple[Parsed, list[str]]:
        """The next window's rows, and warnings. After an error, the same window is read again."""
        self._series = self._series or 1 + sum(len(each.series) for each in self._present())
        while True:
            points = min(self._points, max(_CELLS // self._series, 1))
            end = min(self.position + points * self.step, self.end)
            if end <= self.position:
                return Parsed(), []
            points = round((end - self.position) / self.step)
            try:
                found, warnings, skipped = self._fetch(end, may_skip=points <= _LEAST_POINTS)
                break
            except TooMuch:
                if points == 1:
                    raise
                self._points = math.ceil(points / 4)
        self._points = min(math.ceil(1.25 * self._points), MOST_POINTS - 1)
        self._series = max(self._series, len(found))
        parsed, clashes = to_rows(found, newest)
        if skipped:
            parsed.rejected["malformed"] = points
        self.position = end
        return parsed, warnings + clashes

    def _present(self) -> Iterator[Answer]:
        """The latest time's answers. The oldest windows may be empty, and say nothing of it."""
        for query in self._queries:
            try:
                yield self._server.query_range(query.query, self.end, self.end, self.step)
            except TimedOut:
                raise
            except TooMuch:
                continue  # the windows will show at which times it fails

    def _wait_for_stores(self, warning: str) -> None:
        """Raise an error that has a partial window read again, until patience runs out."""
        if all(each.is_partial and not each.series for each in self._present()):
            # With nothing to watch meanwhile, waiting costs nothing, however long it takes.
            self._partial_since = None
            raise Unavailable(f"{self._server.name} has no series now. {warning}")
        if self._partial_since is None:
            self._partial_since = time.monotonic()
        if time.monotonic() - self._partial_since < self._patience:
            raise Partial(f"{self._server.name} answered in part. {warning}")

    def _fetch(
        self, end: float, may_skip: bool
    ) -> tuple[list[tuple[Query, Series]], list[str], bool]:
        found, warnings, skipped, partial = [], [], False, []
        for query, first in zip(self._queries, self._firsts, strict=True):
            if first >= end:
                continue
            try:
                answer = self._server.query_range(query.query, self.position, end, self.step)
                series, own = list(self._new_points(query, answer.series, end)), answer.warnings
                partial += own * answer.is_partial
            except TooMuch as error:
                if isinstance(error, TimedOut) or not may_skip:
                    raise
                series, own, skipped = [], [f"some times are skipped: {error}"], True
            found += [(query, each) for each in series]
            warnings += own
        if partial:
            self._wait_for_stores(partial[0])
            warnings.append("some answers stayed partial, so rows may be missing")
        else:
            self._partial_since = None
        return found, warnings, skipped

    def _new_points(self, query: Query, found: list[Series], end: float) -> Iterator[Series]:
        """Leave out the time before the window, and points that only repeat an earlier sample.

        Prometheus repeats a series' last sample for five minutes, as when it has been down or
        scrapes less often than the step. A counter would seem to stop, and then to leap.
        """
        repeats = [np.diff(series.values, prepend=np.nan) == 0 for series in found]
        is_stored = any("__name__" in series.labels for series in found)
        sampled = self._sampled(query, end) if is_stored and any(map(np.any, repeats)) else None
        for (labels, times, values), repeated in zip(found, repeats, strict=True):
            kept = (times > self.position) & (times <= end)
            if sampled is not None:
                kept &= ~repeated | np.isin(times, sampled.get(series_name(labels), []))
            yield Series(labels, times[kept], values[kept])

    def _sampled(self, query: Query, end: float) -> dict[str, Floats] | None:
        """The steps in which each series has a sample, if the query is a plain selector."""
        if query in self._expressions:
            return None
        # A millisecond short, since Prometheus 2 counts both ends of a range.
        fresh = f"last_over_time({query.query}[{1000 * self.step - 1:.0f}ms])"
        try:
            found, _, is_partial = self._server.query_range(fresh, self.position, end, self.step)
        except Refused:
            self._expressions.add(query)
            return None
        return None if is_partial else {series_name(each.labels): each.times for each in found}


def cursors(server: Server, queries: Sequence[Query], patience: float = _PATIENCE) -> list[Cursor]:
    """Queries that group by the same labels fill the same rows, so they share a cursor."""
    groups = defaultdict(list)
    for query in dict.fromkeys(queries):
        groups[query.group_by or query].append(query)
    for group in groups.values():
        if len({query.step for query in group}) > 1:
            raise ValueError(f"queries grouped by {', '.join(group[0].group_by)} need one step")
    return [Cursor(server, group, patience) for group in groups.values()]


@dataclass
class _Channels:
    """What a scan's summary asks of a file's `Interpreter`."""

    names: dict[str, None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    options = ReadOptions()
    zoned, doubtful_date, has_sparse_keys = True, None, False


class History:
    """What Prometheus holds of some queries, as a `FileReader` gives a file. Iterate once."""

    waiting = newest_first = shuffled = False
    unread = ()

    def __init__(self, server: Server, queries: Sequence[Query]) -> None:
        self._server, self._cursors = server, cursors(server, queries, _SCAN_PATIENCE)
        self.name = server.name
        self.interpreter = _Channels()
        self.account = Parsed()
        self.progress = 0.0

    def __iter__(self) -> Iterator[Parsed]:
        newest: dict[str, float] = {}
        seen = self.interpreter
        ends = {cursor: cursor.end for cursor in self._cursors}
        start = min(cursor.position for cursor in ends)
        with contextlib.closing(self._server):
            while behind := [c for c, end in ends.items() if c.position < min(end, c.end)]:
                cursor = min(behind, key=lambda cursor: cursor.position)
                try:
                    parsed, warnings = cursor.read(newest)
                except Partial:
                    time.sleep(_SCAN_PAUSE)
                    continue
                self.account.add_account(parsed)
                seen.names.update((name, None) for batch in parsed.batches for name in batch.names)
                seen.notes = list(dict.fromkeys(seen.notes + warnings))[:_NOTES_KEPT]
                self.progress = min((cursor.position - start) / (ends[cursor] - start), 1.0)
                yield parsed
        if not newest:
            absent = f"{self.name} has no series for the query since {iso_utc(start)}"
            raise InputError("; ".join([absent, *seen.notes]))
