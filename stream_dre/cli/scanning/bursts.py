"""Keeping outliers from burying the changes in text that people read."""

from collections.abc import Iterator
from dataclasses import dataclass

from stream_dre.cli.scanning.job import Record

_ROWS_WITHIN_A_BURST = 20
_ALWAYS_LISTED = 20
_OUTLIERS_IN_A_BURST = 4


@dataclass
class _Burst:
    first: Record
    last_row: int
    count: int = 0
    listed: bool = False


class Bursts:
    """Gives a run of outliers two lines. Past the first few, mild and lone ones are only counted.

    Clean data has those at the false-flag rate, which is a thousand lines in a million rows.
    """

    def __init__(self, threshold: float) -> None:
        self.unlisted = 0
        self._strong_score = 2 * threshold
        self._listed = 0
        self._open: dict[str | None, _Burst] = {}

    def thin(self, record: Record) -> Iterator[Record]:
        """What to show now, given the next record."""
        stream = record.get("stream")
        if record["event"] == "outlier":
            yield from self._add(stream, record)
            return
        if record["event"] != "prediction":
            for ended in list(self._open) if record["event"] == "summary" else [stream]:
                yield from self._end(ended)
        yield record

    def _add(self, stream: str | None, outlier: Record) -> Iterator[Record]:
        burst = self._open.get(stream)
        if burst is None or outlier["row"] - burst.last_row > _ROWS_WITHIN_A_BURST:
            yield from self._end(stream)
            burst = self._open[stream] = _Burst(outlier, outlier["row"])
        burst.last_row, burst.count = outlier["row"], burst.count + 1
        stands_out = burst.count >= _OUTLIERS_IN_A_BURST or outlier["score"] >= self._strong_score
        if not burst.listed and (stands_out or self._listed < _ALWAYS_LISTED):
            burst.listed = True
            self._listed += 1
            yield burst.first

    def _end(self, stream: str | None) -> Iterator[Record]:
        burst = self._open.pop(stream, None)
        if burst and not burst.listed:
            self.unlisted += burst.count
        elif burst and burst.count > 1:
            more = {"event": "more outliers", "count": burst.count - 1, "row": burst.last_row}
            yield more | {"stream": stream}
