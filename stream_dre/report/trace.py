"""A stream's whole history in bounded memory, gathered from its reports."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from stream_dre.incidents import Incident, TimeLeft
from stream_dre.report.batch import Report
from stream_dre.report.chart import Chart
from stream_dre.report.panels import MAX_PANELS, Panels
from stream_dre.report.picture import Shapes
from stream_dre.report.shapes import side_by_side
from stream_dre.report.stretches import END, Stretches
from stream_dre.report.words import Clock

if TYPE_CHECKING:
    from stream_dre.performance.tracker import History

_BUCKETS = 2048
_MOST_SHAPES = 3  # of the worst incidents


def gravity(incident: Incident) -> tuple[bool, float]:
    """By this, the worst incident is the most severe of those that are still open."""
    return incident.how is None, incident.severity


class Trace:
    """Keeps the lowest and highest value in each run of rows, and lengthens the runs as it fills.

    >>> from stream_dre import Monitor
    >>> values, trace = np.random.default_rng(0).normal(size=(5000, 1)), Trace()
    >>> trace.add(Monitor().update_many(values, ("flow",)))
    >>> highs = trace.stretches.envelope("reading", "flow").highs
    >>> len(highs), bool(highs.max() == values.max())
    (1250, True)
    """

    stretches: Stretches

    def __init__(self, reports: Iterable[Report] = ()) -> None:
        self.rows = 0
        self.channels: dict[Hashable, None] = {}
        self.incidents: dict[int, Incident] = {}
        self._shapes: dict[int, Shapes] = {}
        self._first_row = 0
        self._target: Hashable | None = None
        self.units: Mapping[Hashable, str] = {}
        self.time_left: Mapping[Hashable, TimeLeft] = {}  # at the last row
        self.quality: History | None = None  # of a user's own model
        self._marks: dict[tuple[str, Hashable], set[int]] = defaultdict(set)
        self._stride = 1
        for report in reports:
            self.add(report)

    @property
    def omission(self) -> str:
        """Words for the end of a title, if the chart leaves channels out."""
        count = len(self.channels)
        return f" (the {MAX_PANELS} of {count} channels with the worst events)" * (
            count > MAX_PANELS
        )

    def add(self, report: Report) -> None:
        """Take in the report of the stream's next batch."""
        if not len(report.times):
            return
        if not self.rows:
            self._first_row = report.first_row
        self._target, self.units = report.target, report.units
        self.channels |= dict.fromkeys(report.channels)
        self.incidents |= {incident.number: incident for incident in report.incidents}
        shapes = self._shapes | report._shapes
        numbers = sorted(shapes.keys() & self.incidents.keys())
        worst = heapq.nlargest(_MOST_SHAPES, numbers, key=lambda n: gravity(self.incidents[n]))
        self._shapes = {number: shapes[number] for number in sorted(worst)}
        self._merge(report)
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
        panels = Panels(
            _showing_gaps(self.stretches), self.incidents.values(), self.units, clock or Clock()
        )
        shown = []
        for name in self._leading():
            events = {f"{kind}s": self._rows(kind, name) for kind in thresholds or ()}
            panel, left = panels.channel(name, **events), self.time_left.get(name)
            shown.append(panels.with_climb(panel, left) if left else panel)
        if self._target is not None:
            shown.append(panels.model(self._target))
        if self.quality and self.quality.metric:
            shown.append(panels.quality(self.quality))
        shown += (panels.score(*each) for each in {"incident": 1.0, **(thresholds or {})}.items())
        pairs = [side_by_side(s, self.incidents[n], self.units) for n, s in self._shapes.items()]
        return replace(panels.chart(shown), pairs=pairs)

    def _leading(self) -> list[Hashable]:
        """Those that lead the worst incidents, then those with most events, in their own order."""
        by_gravity = sorted(self.incidents.values(), key=gravity)
        leads = {each.channels[0]: gravity(each) for each in by_gravity if each.channels}
        named = Counter(name for each in by_gravity for name in each.channels[:3])

        def weight(name: Hashable) -> tuple[float, ...]:
            events = (len(self._marks[kind, name]) for kind in ("change", "outlier"))
            return *leads.get(name, (False, -1.0)), named[name], *events

        leading = set(heapq.nlargest(MAX_PANELS, self.channels, key=weight))
        return [name for name in self.channels if name in leading]

    def _rows(self, kind: str, name: Hashable) -> list[int]:
        return [self._first_row + self._stride * bucket for bucket in self._marks[kind, name]]

    def _merge(self, report: Report) -> None:
        whole = Stretches.of(
            report,
            incident=report.incident_scores,
            change=report.change_scores,
            outlier=report.outlier_scores,
        )
        if self.rows:
            whole = Stretches.joined([self.stretches, whole])
        self.rows, stride = self.rows + len(report.times), self._stride
        while self.rows > stride * _BUCKETS:
            stride *= 2
        buckets = (whole.rows - self._first_row) // stride
        self.stretches = whole.merged(np.flatnonzero(np.diff(buckets, prepend=-1)))
        if stride > self._stride:
            for key, marked in self._marks.items():
                self._marks[key] = {bucket * self._stride // stride for bucket in marked}
        self._stride = stride


def _showing_gaps(stretches: Stretches) -> Stretches:
    """A run of rows may have a gap within it, so none is taken to last longer than most do."""
    places, lengths = stretches.places.copy(), np.nan_to_num(stretches.ends - stretches.times)
    places[:, END] = stretches.times + np.minimum(lengths, np.quantile(lengths, 0.9))
    return replace(stretches, places=places)
