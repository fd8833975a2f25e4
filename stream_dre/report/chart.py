"""What a picture shows, whether it is then drawn as SVG in a page or by matplotlib."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.incidents import Incident
from stream_dre.report.picture import Picture
from stream_dre.report.ticks import Ticks, number_ticks, time_ticks
from stream_dre.report.words import Clock, is_date

MAX_PANELS = 10
READING, BAND, INCIDENT, OUTLIER, CHANGE = "#2f7ed8", "#3aa675", "#e5484d", "#e08600", "#8b8d98"

# A pause this many times the usual one breaks a line.
_PAUSES_IN_A_GAP = 5
# Readings that reach this many times further than the bulk do would flatten it, and are cut off.
_WILD = 20
_LARGEST = 1e300


class Envelope(NamedTuple):
    """The lowest and the highest value at each of a chart's rows."""

    lows: Floats
    highs: Floats


@dataclass(frozen=True)
class Panel:
    """A channel over its band, or a score under its threshold. Events are given by their rows."""

    name: Hashable
    line: Envelope
    band: Envelope | None = None
    unit: str = ""
    threshold: float | None = None
    prediction: Envelope | None = None
    outliers: Sequence[int] = ()
    changes: Sequence[int] = ()

    @property
    def title(self) -> str:
        name = str(self.name)
        if self.prediction is not None:
            return f"{name}: labels over the prediction and its 90% interval"
        return f"{name} ({self.unit})" if self.unit and self.unit not in name.split() else name


class Span(NamedTuple):
    """An incident along the x axis. It `leads` in the panels of the channels that it names."""

    number: int
    start: float
    paged: float
    end: float
    leads: bool


@dataclass
class Chart:
    """Panels over one axis: time if the rows' times can serve as one, and else the row."""

    rows: Floats
    times: Floats
    panels: list[Panel]
    incidents: Sequence[Incident] = ()
    clock: Clock = field(default_factory=Clock)

    def __post_init__(self) -> None:
        self.x = self.rows
        timed = np.isfinite(self.times)
        times = self.times[timed]
        self.is_timed = _is_time_axis(times)
        if self.is_timed:
            self.x = np.interp(self.x, self.x[timed], np.maximum.accumulate(times))
        self.start = float(self.x[0])
        self.end = max(float(self.x[-1]), self.start + 1)

    @property
    def caption(self) -> str:
        """The chart's first and last moment."""
        if not self.is_timed:
            return f"Rows {self.rows[0]:,.0f} to {self.rows[-1]:,.0f}"
        return f"{self.clock.moment(0, self.start)} to {self.clock.moment(0, self.end)}"

    def x_ticks(self, most: int) -> Ticks:
        if self.is_timed:
            return time_ticks(self.start, self.end, most, self.clock)
        return [tick for tick in number_ticks(self.start, self.end, most) if tick[0] % 1 == 0]

    def x_of(self, rows: Sequence[float]) -> Floats:
        return np.interp(rows, self.rows, self.x)

    def spans(self, panel: Panel) -> Iterator[Span]:
        for each in self.incidents:
            last = np.inf if each.resolved_row is None else each.resolved_row
            if last >= self.rows[0] and each.started_row <= self.rows[-1]:
                start, paged, end = self.x_of([each.started_row, each.row, last]).tolist()
                paged = paged if each.row >= self.rows[0] else np.nan
                leads = panel.name in each.channels or panel.threshold is not None
                yield Span(each.number, start, paged, end, leads)

    def limits(self, panel: Panel) -> tuple[float, float]:
        """The ends of the y axis. They hold every reading of an incident, however wild."""
        values = np.stack(panel.line)
        known = values[np.abs(values) < _LARGEST]
        if panel.threshold is not None:
            highest = np.clip(known.max(initial=0), 1.3 * panel.threshold, 4 * panel.threshold)
            return 0.0, 1.05 * float(highest)
        edges = np.concatenate(panel.band or [[]])
        edges = edges[np.abs(edges) < _LARGEST]
        if not len(known):
            known = edges if len(edges) else np.zeros(1)
        bulk = np.quantile(known, [0.005, 0.995])
        if 0 < np.ptp(bulk) < np.ptp(known) / _WILD:
            during = np.zeros(len(self.x), bool)
            for span in self.spans(panel):
                during |= (span.start <= self.x) & (self.x <= span.end) & span.leads
            known = np.append(bulk, values[during & (np.abs(values) < _LARGEST)])
        if len(edges):
            known = np.append(known, np.quantile(edges, [0.1, 0.9]))
        low, high = float(known.min()), float(known.max())
        size = max(abs(low), abs(high))
        margin = 0.08 * (high - low) if high - low > 1e-12 * size else 0.1 * size
        margin = margin if margin > 1 / _LARGEST else 1.0
        return low - margin, high + margin

    def stretches(
        self, envelope: Envelope, columns: int, as_dots: bool = False
    ) -> Iterator[tuple[Floats, ...]]:
        """The x, lows and highs between one gap and the next, thinned to so many columns."""
        known = np.isfinite(envelope.lows) & np.isfinite(envelope.highs)
        x, lows, highs = self.x[known], envelope.lows[known], envelope.highs[known]
        if not len(x):
            return
        width, pauses = (self.end - self.start) / columns, np.diff(x, prepend=x[0])
        after_gap = pauses > max(_PAUSES_IN_A_GAP * np.quantile(pauses, 0.9), 2 * width)
        starts = np.flatnonzero(after_gap | (np.diff((x - self.start) // width, prepend=-1) > 0))
        thinned = x[starts], np.minimum.reduceat(lows, starts), np.maximum.reduceat(highs, starts)
        cuts = np.flatnonzero(after_gap[starts][1:] | as_dots) + 1
        yield from zip(*(np.split(values, cuts) for values in thinned), strict=True)

    def outlier_points(self, panel: Panel) -> tuple[Floats, Floats]:
        at = np.searchsorted(self.rows, panel.outliers, side="right") - 1
        lows, highs = panel.line.lows[at], panel.line.highs[at]
        middle = sum(self.limits(panel)) / 2
        return self.x[at], np.where(highs - middle > middle - lows, highs, lows)


def chart_of(
    picture: Picture | None,
    incidents: Sequence[Incident],
    units: Mapping[Hashable, str],
    clock: Clock,
    channels: Sequence[Hashable] | None = None,
) -> Chart | None:
    """The chart of one of a monitor's pictures, or None if there is nothing to draw."""
    if picture is None or not picture.values.size:
        return None
    columns = zip(picture.channels, picture.values.T, picture.low.T, picture.high.T, strict=True)
    panels = [
        Panel(name, Envelope(values, values), Envelope(low, high), units.get(name, ""))
        for name, values, low, high in columns
        if channels is None or name in channels
    ]
    return Chart(picture.rows.astype(float), picture.times, panels, incidents, clock)


def zigzag(x: Floats, lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
    """One line through the extremes of each column, in the direction that the values take."""
    falling = np.diff(highs, prepend=highs[0]) < 0
    pairs = np.column_stack([np.where(falling, highs, lows), np.where(falling, lows, highs)])
    kept = np.column_stack([np.ones(len(x), bool), lows != highs])
    return x.repeat(2)[kept.ravel()], pairs[kept]


def _is_time_axis(times: Floats) -> bool:
    if len(times) < 2 or not (is_date(times.min()) and is_date(times.max())):
        return False
    # A clock that was set back, or one stray date, would squeeze most rows into a corner.
    length = np.ptp(times)
    setback = (np.maximum.accumulate(times) - times).max()
    return bool(setback < length / 10 and (len(times) < 20 or np.diff(times).max() < 0.9 * length))
