"""A stream's readings, incidents and scores as the panels of a chart."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from stream_dre._durations import DAY
from stream_dre._numerics.records import Floats
from stream_dre.conditioning.kernels.clock import UNTIMED_STEP
from stream_dre.incidents import Incident, TimeLeft
from stream_dre.report.chart import (
    BAND,
    GREY,
    INCIDENT,
    MAINTENANCE,
    OUTLIER,
    READING,
    Chart,
    Curve,
    Form,
    Level,
    Mark,
    Panel,
    gaps,
)
from stream_dre.report.picture import Picture
from stream_dre.report.shapes import side_by_side
from stream_dre.report.stretches import Stretches
from stream_dre.report.words import Clock, is_date

if TYPE_CHECKING:
    from stream_dre.performance.tracker import History

MAX_PANELS = 10

# The share of the axis from which a gap is marked.
_WIDE_GAP = 0.004
# A longer pause that takes up nearly all of the axis comes from a wrong date.
_LONGEST_PAUSE = 365 * DAY
_SHORTEST_TIME_AXIS = 2.0  # seconds, since its ticks are whole ones
_CLIMB_POINTS, _LONGEST_PROJECTION = 200, 2.0  # the second in times the time left


class Panels:
    """They share one axis: time if the rows' times can serve as one, and else the row."""

    def __init__(
        self,
        stretches: Stretches,
        incidents: Iterable[Incident],
        units: Mapping[Hashable, str],
        clock: Clock,
    ) -> None:
        self._stretches, self._units, self._clock = stretches, units, clock
        self.x = stretches.rows
        self._ends = np.append(self.x[1:] - 1, self.x[-1])
        timed = np.isfinite(stretches.times)
        self.is_timed = _is_time_axis(stretches.times[timed])
        if self.is_timed:
            every = np.arange(len(stretches))
            self.x = np.interp(every, every[timed], np.maximum.accumulate(stretches.times[timed]))
            self._ends = np.fmax(self.x, stretches.ends)
        self._incidents = [
            (incident, *span) for incident in incidents if (span := self._span(incident))
        ]
        self._shared_marks = [*self._gaps(), *self._maintenance()]

    def chart(self, panels: list[Panel], start: float = math.nan, end: float = math.nan) -> Chart:
        """`start` and `end` are times, so an axis of rows takes no notice of them."""
        span = (start, end) if self.is_timed else ()
        return Chart(panels, self._clock, self.is_timed, *span)

    def channel(
        self, name: Hashable, outliers: Sequence[int] = (), changes: Sequence[int] = ()
    ) -> Panel:
        """Its readings over their band. Events are given by their rows."""
        readings = self.curve("reading", ("reading", name))
        curves = [self.curve("usual range", ("band", name), BAND, "band"), readings]
        if outliers:
            curves.append(self._outliers(readings, outliers))
        marks = [Mark("change", x, x) for x in np.interp(changes, self._stretches.rows, self.x)]
        unit, title = self._units.get(name, ""), str(name)
        title += f" ({unit})" if unit and unit not in title.split() else ""
        return Panel(title, curves, marks=[*self._marks(name), *marks])

    def with_climb(self, panel: Panel, left: TimeLeft) -> Panel:
        """The panel with its line drawn on to the limit, within the earliest and the latest."""
        ahead = np.linspace(0, min(left.latest, _LONGEST_PROJECTION * left.seconds), _CLIMB_POINTS)
        x = self._ends[-1] + ahead / (1.0 if self.is_timed else UNTIMED_STEP)
        fastest, likely, slowest = (
            np.interp(ahead, [0, seconds], [left.level, left.limit])
            for seconds in (left.earliest, left.seconds, left.latest)
        )
        lows, highs = np.sort([slowest, fastest], axis=0)
        curves = [
            Curve("likely climb", x, lows, highs, GREY, "band"),
            Curve.line("projection", x, likely, READING, "dashes"),
        ]
        return replace(panel, curves=[*panel.curves, *curves], levels=[Level("limit", left.limit)])

    def model(self, target: Hashable) -> Panel:
        curves = [
            self.curve("prediction interval", ("interval", None), BAND, "band"),
            self.curve("prediction", ("prediction", None), BAND),
            self.curve("label", ("label", None), READING, "dots"),
        ]
        title = f"{target}: labels over the prediction and its 90% interval"
        return Panel(title, curves, marks=list(self._marks(target)))

    def quality(self, history: "History") -> Panel:
        """A user's own model, at those of its reviews that are on the axis."""
        rows = self._stretches.rows
        shown = (history.rows >= rows[0]) & (history.rows <= 2 * rows[-1] - rows[-2:][0])
        x = np.interp(history.rows[shown], rows, self.x)
        curves = [
            Curve("90% interval", x, history.low[shown], history.high[shown], BAND, "band"),
            Curve.line("reference", x, history.reference[shown], GREY, "dashes"),
            Curve.line("estimated", x, history.estimated[shown], BAND),
            Curve.line("measured", x, history.measured[shown], READING, "dots"),
        ]
        return Panel(f"the model's {history.metric}", curves, marks=list(self._marks(None)))

    def score(self, kind: str = "incident", threshold: float = 1.0) -> Panel:
        curve = self.curve("score", (kind, None), GREY)
        highest = np.fmax.reduce(curve.highs, initial=0.0)
        top = 1.05 * float(np.clip(highest, 1.3 * threshold, 4 * threshold))
        curves = [curve._replace(lows=curve.highs)]
        marks = list(self._marks(None))
        return Panel(f"{kind} score", curves, [Level("threshold", threshold)], marks, (0.0, top))

    def curve(
        self,
        label: str,
        key: tuple[str, Hashable],
        colour: str = READING,
        form: Form = "line",
    ) -> Curve:
        return Curve(label, self.x, *self._stretches.envelope(*key), colour, form, self._ends)

    def _marks(self, name: Hashable) -> Iterator[Mark]:
        """An incident is faint in the panels of the channels that it does not name."""
        yield from self._shared_marks
        for incident, start, paged, end in self._incidents:
            leads = name is None or name in incident.channels
            text = str(incident.number) * leads
            yield Mark("incident", start, end, INCIDENT, not leads, text)
            if leads and paged >= self.x[0]:
                yield Mark("paged", paged, paged, INCIDENT)

    def _span(self, incident: Incident) -> tuple[float, float, float] | None:
        """Where it began, paged and ended, if any of it is on the axis."""
        rows = incident.started_row, incident.row, incident.ended_row
        times = incident.started_time, incident.time, incident.ended_time
        start, paged, end = map(self._place, rows, times)
        end = end if incident.how else math.inf
        first, last = float(self.x[0]), float(self._ends[-1])
        if end < first or start > last:
            return None
        return max(start, first), paged, min(max(end, start), last)

    def _place(self, row: int | None, time: float | None) -> float:
        if self.is_timed and time is not None and is_date(time):
            return time
        return float(np.interp(row or 0, self._stretches.rows, self.x, left=-math.inf))

    def _gaps(self) -> Iterator[Mark]:
        if self.is_timed:
            shortest = _WIDE_GAP * (self._ends[-1] - self.x[0])
            for at in np.flatnonzero(gaps(self.x, self._ends, shortest)):
                yield Mark("no rows", self._ends[at], self.x[at + 1])

    def _maintenance(self) -> Iterator[Mark]:
        is_on = self._stretches.envelope("maintenance").highs > 0
        edges = np.flatnonzero(np.diff(is_on, prepend=False, append=False))
        for first, stop in edges.reshape(-1, 2):
            yield Mark("maintenance", self.x[first], self._ends[stop - 1], MAINTENANCE)

    def _outliers(self, readings: Curve, rows: Sequence[int]) -> Curve:
        """Each is drawn at the extreme of its stretch that is further from the others."""
        at = np.unique(np.searchsorted(self._stretches.rows, rows, side="right") - 1)
        lows, highs = readings.lows[at], readings.highs[at]
        middle = np.nanmedian(readings.highs)
        y = np.where(highs - middle > middle - lows, highs, lows)
        return Curve.line("outlier", self.x[at], y, OUTLIER, "dots")


def chart_of(
    picture: Picture | None,
    incidents: Sequence[Incident],
    units: Mapping[Hashable, str],
    clock: Clock,
) -> Chart | None:
    """The chart of one of a monitor's pictures, or None if there is nothing to draw."""
    if picture is None or not picture.values.size:
        return None
    panels = Panels(Stretches.of_picture(picture), incidents, units, clock)
    chart = panels.chart([panels.channel(name) for name in picture.channels])
    if picture.shapes:
        chart.pairs = [side_by_side(picture.shapes, incidents[0], units)]
    return chart


def _is_time_axis(times: Floats) -> bool:
    if len(times) < 2 or not (is_date(times.min()) and is_date(times.max())):
        return False
    # A clock that was set back, a stray date, or one time for many rows would bunch them up.
    length, steps = np.ptp(times), np.diff(times)
    setback = (np.maximum.accumulate(times) - times).max()
    has_stray = len(times) >= 20 and steps.max() > max(0.9 * length, _LONGEST_PAUSE)
    is_bunched = setback >= length / 10 or has_stray or np.mean(steps == 0) >= 0.75
    return bool(length >= _SHORTEST_TIME_AXIS and not is_bunched)
