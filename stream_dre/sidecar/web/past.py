"""What a stream's history shows: any range of it, and what surrounded an incident."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np

from stream_dre._durations import DAY, HOUR
from stream_dre._numerics.records import Floats, Integers
from stream_dre.incidents import Band, Incident, TimeLeft
from stream_dre.monitor import Monitor
from stream_dre.report.chart import GREY, Chart, gaps
from stream_dre.report.panels import MAX_PANELS, Panels, chart_of
from stream_dre.report.stretches import Stretches
from stream_dre.report.words import Clock, is_date
from stream_dre.sidecar.history.rows import present
from stream_dre.sidecar.pictures import climbing_gauges, units_of

_EARLIER_DAYS = 7
_AROUND = 3 * HOUR
_BEFORE_A_CLIMB = 3  # times the time left
# A channel has moved if it left its usual range by this share of the range's width.
_MOVED = 0.25
# Rows without a label before labels can be said to have stopped.
_UNLABELLED_ROWS = 30


class Past:
    """Where no history is kept, it has the last rows that the monitor holds itself."""

    def __init__(self, monitor: Monitor, history: Stretches | None) -> None:
        self._monitor, self.clock = monitor, Clock(monitor.timezone)
        self.present = present(monitor)
        self.is_kept = history is not None
        self._whole = history or Stretches.of_picture(monitor.trace())
        self.start = float(self._whole.times[0]) if history else self.present
        self.incidents = list(map(self._dated, monitor.incidents))

    def chart(self, channels: Sequence[Hashable], start: float, end: float) -> Chart | None:
        """These channels, the model and the score. None if no row is of that time."""
        if not (panels := self._panels(channels, start, end)):
            return None
        shown = [panels.channel(name) for name in channels]
        if self.is_kept and self._monitor.regressor is not None:
            shown.append(panels.model(self._monitor.target))
        if self.is_kept and (history := self._monitor.performance_history()) and history.metric:
            shown.append(panels.quality(history))
        shown += [panels.score()] if self.is_kept else []
        return panels.chart(shown, *((start, end) if self.is_kept else ())) if shown else None

    def close_up(self, incident: Incident) -> Chart | None:
        """The monitor's picture of it, drawn from the history while that is about as fine."""
        if (picture := self._monitor.picture(incident.number)) is None:
            return None
        if len(picture.times) and not is_date(picture.times[-1]):
            picture = picture._replace(times=self._arrivals(picture.rows))
        chart = chart_of(picture, [incident], units_of(self._monitor, picture.channels), self.clock)
        if (
            chart
            and chart.is_timed
            and self.is_kept
            and not picture.shapes
            and self._monitor.target not in picture.channels
        ):
            inside = self._inside(chart.start, chart.end)
            if 2 * len(inside) >= len(picture.rows) and self.start <= chart.start:
                return self.readings(picture.channels, chart.start, chart.end)
        return chart

    def earlier_days(self, incident: Incident) -> Chart | None:
        """Its leading channel over itself at the same hours of the days before."""
        if not (span := self.around(incident)) or incident.channels[0] not in self._whole.channels:
            return None
        name, (start, end) = incident.channels[0], span
        end, earlier = min(end, start + DAY), []
        for days in range(_EARLIER_DAYS, 0, -1):
            then = self.clock.local(start) - timedelta(days=days)
            shift = start - then.timestamp()
            if (old := self._panels([name], start - shift, end - shift)) and old.is_timed:
                curve = old.curve(f"{then:%a} {then.day}", ("reading", name), GREY)
                earlier.append(curve._replace(x=curve.x + shift, ends=curve.reach + shift))
        if not (earlier and (panels := self._panels([name], start, end)) and panels.is_timed):
            return None
        panel = panels.channel(name)
        return panels.chart([replace(panel, curves=[*earlier, panel.curves[-1]])], start, end)

    def readings(self, channels: Sequence[Hashable], start: float, end: float) -> Chart | None:
        """These channels alone."""
        if not (channels and (panels := self._panels(channels, start, end))):
            return None
        return panels.chart([panels.channel(name) for name in channels], start, end)

    def quality(self) -> Chart | None:
        """The quality of the user's own model, through all that is kept."""
        history, panels = (
            self._monitor.performance_history(),
            self._panels((), self.start, self.present),
        )
        if not (self.is_kept and history and history.metric and panels):
            return None
        return panels.chart([panels.quality(history)], self.start, self.present)

    def climbs(self, lefts: Mapping[Hashable, TimeLeft]) -> Chart | None:
        """Their way so far, and on to their limits."""
        gauges = [name for name in climbing_gauges(self._monitor) if name in lefts][:MAX_PANELS]
        start = self.present - _BEFORE_A_CLIMB * max((lefts[n].seconds for n in gauges), default=0)
        if not (gauges and (panels := self._panels(gauges, start, self.present))):
            return None
        shown = []
        for name in gauges:
            panel = panels.channel(name)
            shown.append(panels.with_climb(replace(panel, curves=panel.curves[-1:]), lefts[name]))
        return panels.chart(shown)

    def moved(self, incident: Incident) -> dict[Hashable, Band]:
        """The channels that left their ranges during an incident, each at its furthest."""
        during = self._whole.take(self._inside(*self._span(incident)))
        names = during.channels if len(during) else []
        readings, bands = (
            during.with_keys(tuple((kind, name) for name in names)).extremes.astype(float)
            for kind in ("reading", "band")
        )
        with np.errstate(all="ignore"):
            beyond = (readings - bands) * [[-1], [1]] / np.diff(bands, axis=1)
        beyond = np.nan_to_num(beyond, nan=0.0).reshape(2 * len(during), len(names))
        furthest, found = beyond.max(axis=0, initial=0), {}
        for column in np.argsort(-furthest)[: np.count_nonzero(furthest > _MOVED)]:
            at, side = divmod(beyond[:, column].argmax(), 2)
            found[names[column]] = Band(readings[at, side, column], math.nan, *bands[at, :, column])
        return found

    def around(self, incident: Incident) -> tuple[float, float] | None:
        """The hours around an incident, if the history reaches back to it."""
        start, end = self._span(incident)
        return (start - _AROUND, end + _AROUND) if self.is_kept and end >= self.start else None

    @property
    def unlabelled_seconds(self) -> float:
        """For how long rows have had no label, if that is much longer than usual. Otherwise 0."""
        labelled = np.isfinite(self._whole.envelope("label").highs)
        times, ends = self._whole.times[labelled], self._whole.ends[labelled]
        since = float(ends[-1]) if len(ends) else self.start
        if not self.is_kept or np.count_nonzero(self._whole.times > since) < _UNLABELLED_ROWS:
            return 0.0
        is_gap = gaps(np.append(times, self.present), np.append(ends, self.present), 0.0)
        return self.present - since if len(ends) < 2 or is_gap[-1] else 0.0

    def _span(self, incident: Incident) -> tuple[float, float]:
        """NaN if it has no date."""
        start, end = incident.started_time, incident.ended_time if incident.how else self.present
        if start is None or end is None or not is_date(start):
            return math.nan, math.nan
        return start, end

    def _inside(self, start: float, end: float) -> Integers:
        return np.flatnonzero((self._whole.ends >= start) & (self._whole.times <= end))

    def _panels(self, channels: Iterable[Hashable], start: float, end: float) -> Panels | None:
        whole, first, stop = self._whole, 0, len(self._whole)
        if self.is_kept:
            inside = self._inside(start, end)
            # With a neighbour on each side, lines and gaps reach the chart's edges.
            first, stop = (max(inside[0] - 1, 0), inside[-1] + 2) if len(inside) else (0, 0)
        if not stop:
            return None
        units = units_of(self._monitor, channels)
        shown = whole.take(np.arange(len(whole))[first:stop])
        for name in channels:
            if units.get(name) != self._monitor.units.get(name) and name in whole.channels:
                totals = _leading_totals(whole.envelope("reading", name).highs)
                columns = [whole.keys.index((kind, name)) for kind in ("reading", "band")]
                shown.extremes[: max(totals - first, 0), :, columns] = np.nan
        return Panels(shown, self.incidents, units, self.clock)

    def _dated(self, incident: Incident) -> Incident:
        """An incident in rows that have no dates is given those of their arrival."""
        if is_date(incident.time):
            return incident
        rows = incident.started_row, incident.row, incident.ended_row or incident.row
        started, paged, ended = self._arrivals(rows).tolist()
        if math.isnan(started):
            return incident
        ended_time = ended if incident.how else None
        return replace(incident, started_time=started, time=paged, ended_time=ended_time)

    def _arrivals(self, rows: Iterable[int]) -> Floats:
        """NaN for rows from before the history."""
        times = np.append(np.nan, self._whole.times if self.is_kept else [])
        kept = self._whole.rows if self.is_kept else np.empty(0)
        return times[np.searchsorted(kept, list(rows), side="right")]


def _leading_totals(highs: Floats) -> int:
    """How many of a counter's first readings are totals, from before it was known to be one.

    They rise, and then fall to rates that never come near them.
    """
    known = np.flatnonzero(np.isfinite(highs))
    falls = known[:-1][np.diff(highs[known]) < 0]
    if len(falls) and highs[falls[0]] > 2 * np.nanmax(highs[falls[0] + 1 :]):
        return int(falls[0]) + 1
    return 0
