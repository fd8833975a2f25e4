"""What a chart shows, whether a browser then draws it or matplotlib does.

A chart is panels over one axis, and a panel is curves, levels and marks. Each curve has its own
x, so one may reach beyond the others:

>>> hours = 1.8e9 + 3600 * np.arange(10.0)
>>> wear = Curve.line("reading", hours[:5], np.arange(5.0))
>>> ahead = Curve("likely", hours[4:], np.arange(4.0, 10), np.arange(4.0, 16, 2), BAND, "band")
>>> chart = Chart([Panel("wear", [ahead, wear], levels=[Level("limit", 12)])])
>>> chart.caption
'Fri 15 Jan 2027, 08:00:00 UTC to Fri 15 Jan 2027, 17:00:00 UTC'
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stream_dre._numerics.records import Floats
from stream_dre.report.words import Clock

READING, BAND, INCIDENT, OUTLIER, GREY = "#2f7ed8", "#3aa675", "#e5484d", "#e08600", "#8b8d98"
MAINTENANCE = "#8e4ec6"

Form = Literal["line", "dashes", "dots", "band"]

# A pause this many times the usual one is a gap.
_PAUSES_IN_A_GAP = 5
# Readings that reach this many times further than the bulk do would flatten it, and are cut off.
_WILD = 20
_LARGEST = 1e300


class Curve(NamedTuple):
    """The lowest and the highest value at each x, which ascends. NaN is no value.

    Where a point stands for a stretch of the axis, `ends` says how far that reaches.
    """

    label: str
    x: Floats
    lows: Floats
    highs: Floats
    colour: str = READING
    form: Form = "line"
    ends: Floats | None = None

    @classmethod
    def line(
        cls, label: str, x: Floats, y: Floats, colour: str = READING, form: Form = "line"
    ) -> Self:
        return cls(label, x, y, y, colour, form)

    @property
    def reach(self) -> Floats:
        return self.x if self.ends is None else self.ends


class Level(NamedTuple):
    """A horizontal line."""

    label: str
    y: float


class Mark(NamedTuple):
    """A shaded part of the axis, or a vertical line if it has no length, with `text` beside it."""

    label: str
    start: float
    end: float
    colour: str = GREY
    is_faint: bool = False
    text: str = ""

    @property
    def opacity(self) -> float:
        return (
            0.9 if self.start == self.end and not self.is_faint else 0.07 if self.is_faint else 0.2
        )


@dataclass(frozen=True)
class Panel:
    """Later curves are drawn over earlier ones. With a `scale`, its y axis is short and fixed."""

    title: str
    curves: Sequence[Curve]
    levels: Sequence[Level] = ()
    marks: Sequence[Mark] = ()
    scale: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None  # that it shares with another panel

    @property
    def limits(self) -> tuple[float, float]:
        """The ends of the y axis. They hold every reading of an incident, however wild."""
        if given := self.scale or self.y_range:
            return given
        known = np.concatenate([[level.y for level in self.levels], *map(self._held, self.curves)])
        low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
        size = max(abs(low), abs(high))
        margin = 0.08 * (high - low) if high - low > 1e-12 * size else 0.1 * size
        margin = margin if margin > 1 / _LARGEST else 1.0
        return low - margin, high + margin

    def _held(self, curve: Curve) -> Floats:
        """The values of a curve that the y axis must hold."""
        values = np.stack([curve.lows, curve.highs])
        is_known = np.abs(values) < _LARGEST
        # Outliers lie on a line that decides for itself.
        if not is_known.any() or curve.colour == OUTLIER:
            return np.empty(0)
        if curve.form == "band":
            return np.quantile(values[is_known], [0.1, 0.9])
        bulk = np.quantile(values[is_known], [0.005, 0.995])
        if not 0 < np.ptp(bulk) < np.ptp(values[is_known]) / _WILD:
            return values[is_known]
        during = np.zeros(len(curve.x), bool)
        for mark in self.marks:
            if mark.colour == INCIDENT and not mark.is_faint:
                during |= (mark.start <= curve.reach) & (curve.x <= mark.end)
        return np.append(bulk, values[during & is_known])


@dataclass
class Chart:
    """Its x is seconds since 1970 if it `is_timed`, and else rows. By default it shows them all.

    Each of `pairs` is two charts of one panel, which are drawn side by side above its own panels.
    """

    panels: list[Panel]
    clock: Clock = field(default_factory=Clock)
    is_timed: bool = True
    start: float = math.nan
    end: float = math.nan
    pairs: Sequence[tuple["Chart", "Chart"]] = ()

    def __post_init__(self) -> None:
        if math.isnan(self.start):
            curves = [curve for panel in self.panels for curve in panel.curves if len(curve.x)]
            self.start = min(float(curve.x[0]) for curve in curves)
            self.end = max(float(curve.reach[-1]) for curve in curves)
        self.end = self.end if self.end > self.start else self.start + 1

    @property
    def caption(self) -> str:
        """The chart's first and last moment."""
        if not self.is_timed:
            return f"Rows {self.start:,.0f} to {self.end:,.0f}"
        return f"{self.clock.moment(0, self.start)} to {self.clock.moment(0, self.end)}"

    def points(self, curve: Curve, columns: int) -> Floats:
        """Rows of x, lows and highs, thinned to so many columns, with NaN in each gap."""
        known = np.isfinite(curve.lows) & np.isfinite(curve.highs)
        x, lows, highs = curve.x[known], curve.lows[known], curve.highs[known]
        if not len(x):
            return np.empty((3, 0))
        width = (self.end - self.start) / columns
        after_gap = np.append(False, gaps(x, curve.reach[known], 2 * width))
        starts = np.flatnonzero(after_gap | (np.diff(x // width, prepend=-np.inf) > 0))
        thinned = x[starts], np.minimum.reduceat(lows, starts), np.maximum.reduceat(highs, starts)
        return np.insert(thinned, np.flatnonzero(after_gap[starts]), np.nan, axis=1)


def gaps(starts: Floats, ends: Floats, shortest: float) -> NDArray[np.bool_]:
    """For each stretch but the last, whether a gap follows it."""
    pauses = starts[1:] - ends[:-1]
    usual = np.quantile(pauses, 0.9, method="lower") if len(pauses) else 0.0
    return pauses > max(_PAUSES_IN_A_GAP * usual, shortest)
