"""A stream's whole history in bounded memory, gathered from its reports."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.incidents import Incident
from stream_dre.report.batch import Report
from stream_dre.report.chart import MAX_PANELS, Chart, Envelope, Panel
from stream_dre.report.words import Clock

_BUCKETS = 2048


class Trace:
    """Keeps the lowest and highest value in each run of rows, and lengthens the runs as it fills.

    >>> from stream_dre import Monitor
    >>> values, trace = np.random.default_rng(0).normal(size=(5000, 1)), Trace()
    >>> trace.add(Monitor().update_many(values, ("flow",)))
    >>> line = trace.chart().panels[0].line
    >>> len(line.highs), bool(line.highs.max() == values.max())
    (1250, True)
    """

    def __init__(self, reports: Iterable[Report] = ()) -> None:
        self.rows = 0
        self.channels: dict[Hashable, None] = {}
        self.incidents: dict[int, Incident] = {}
        self._first_row = 0
        self._target: Hashable | None = None
        self.units: Mapping[Hashable, str] = {}
        self._columns: dict[tuple[str, Hashable], int] = {}
        self._marks: dict[tuple[str, Hashable], set[int]] = defaultdict(set)
        self._stride = 1
        self._lows = self._highs = np.empty((0, 0))
        for report in reports:
            self.add(report)

    @property
    def omission(self) -> str:
        """Words for the end of a title, if the chart leaves channels out."""
        count = len(self.channels)
        return f" (the {MAX_PANELS} of {count} channels with most events)" * (count > MAX_PANELS)

    def add(self, report: Report) -> None:
        """Take in the report of the stream's next batch."""
        if not len(report.times):
            return
        if not self.rows:
            self._first_row = report.first_row
        self._target, self.units = report.target, report.units
        self.channels |= dict.fromkeys(report.channels)
        self.incidents |= {incident.number: incident for incident in report.incidents}
        self._merge(_envelopes(report), len(report.times))
        for event in report.events:
            if event.kind in ("change", "outlier"):
                for name in event.channels[: 1 if event.kind == "outlier" else None]:
                    bucket = (event.row - self._first_row) // self._stride
                    self._marks[event.kind, name].add(bucket)

    def chart(
        self, clock: Clock | None = None, thresholds: Mapping[str, float] | None = None
    ) -> Chart:
        """The leading channels and the incident score.

        `thresholds` of "change" and "outlier" add those scores, and mark their events.
        """
        if not self.rows:
            raise ValueError("there are no rows to draw")
        named = Counter(name for each in self.incidents.values() for name in each.channels[:3])
        weights = {
            name: (named[name], *(len(self._marks[kind, name]) for kind in ("change", "outlier")))
            for name in self.channels
        }
        leading = set(heapq.nlargest(MAX_PANELS, weights, key=weights.__getitem__))
        kinds = list(thresholds or ())
        panels = [self._channel(name, kinds) for name in self.channels if name in leading]
        if self._target is not None:
            labels, interval, prediction = map(self._envelope, ("label", "interval", "prediction"))
            panels.append(Panel(self._target, labels, interval, prediction=prediction))
        for kind, threshold in {"incident": 1.0, **(thresholds or {})}.items():
            highs = self._envelope(kind).highs
            panels.append(Panel(f"{kind} score", Envelope(highs, highs), threshold=threshold))
        rows = self._first_row + self._stride * np.arange(len(self._lows), dtype=float)
        incidents = list(self.incidents.values())
        return Chart(rows, self._envelope("time").lows, panels, incidents, clock or Clock())

    def _channel(self, name: Hashable, kinds: Sequence[str]) -> Panel:
        marks = {
            f"{kind}s": [self._first_row + self._stride * at for at in self._marks[kind, name]]
            for kind in kinds
        }
        line, band = self._envelope("reading", name), self._envelope("band", name)
        return Panel(name, line, band, self.units.get(name, ""), **marks)  # type: ignore[arg-type]

    def _envelope(self, kind: str, name: Hashable = None) -> Envelope:
        column = self._columns[kind, name]
        return Envelope(self._lows[:, column], self._highs[:, column])

    def _merge(self, envelopes: dict[tuple[str, Hashable], Envelope], count: int) -> None:
        columns = [self._columns.setdefault(key, len(self._columns)) for key in envelopes]
        stride, old = self._stride, len(self._lows)
        while self.rows + count > stride * _BUCKETS:
            stride *= 2
        buckets = np.append(self._stride * np.arange(old), self.rows + np.arange(count)) // stride
        starts = np.flatnonzero(np.diff(buckets, prepend=-1))

        def merged(kept: Floats, side: int, extreme: np.ufunc) -> Floats:
            table = np.full((old + count, len(self._columns)), np.nan, order="F")
            table[:old, : kept.shape[1]] = kept
            for column, envelope in zip(columns, envelopes.values(), strict=True):
                table[old:, column] = envelope[side]
            return extreme.reduceat(table, starts)

        self._lows, self._highs = merged(self._lows, 0, np.fmin), merged(self._highs, 1, np.fmax)
        if stride > self._stride:
            for key, marked in self._marks.items():
                self._marks[key] = {bucket * self._stride // stride for bucket in marked}
        self.rows, self._stride = self.rows + count, stride


def _envelopes(report: Report) -> dict[tuple[str, Hashable], Envelope]:
    lines: dict[str, Floats | None] = {
        "time": report.times,
        "incident": report.incident_scores,
        "change": report.change_scores,
        "outlier": report.outlier_scores,
        "label": report.labels,
        "prediction": report.predictions,
    }
    found: dict[tuple[str, Hashable], Envelope] = {
        (kind, None): Envelope(line, line) for kind, line in lines.items() if line is not None
    }
    if report.prediction_low is not None and report.prediction_high is not None:
        found["interval", None] = Envelope(report.prediction_low, report.prediction_high)
    tables = report.values.T, report.low.T, report.high.T
    for name, values, low, high in zip(report.channels, *tables, strict=True):
        found["reading", name], found["band", name] = Envelope(values, values), Envelope(low, high)
    return found
