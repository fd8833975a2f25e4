"""The picture of a scan: channels, scores, thresholds and events."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from stream_dre._stream import Floats
from stream_dre.monitor import Event, Report

MAX_PANELS = 10

_BUCKETS = 2048
_CHANGES_KEPT = 1000
_TIME, _CHANGE_SCORE, _OUTLIER_SCORE, _PREDICTION, _FIRST_CHANNEL = range(5)
_BLUE, _GREY, _RED, _ORANGE, _GREEN = "#1f5fa8", "#7d8896", "#c62828", "#e08600", "#7cc49a"


class Trace:
    """A stream's history in bounded memory: the lowest and highest value in each run of rows.

    >>> from stream_dre import Monitor
    >>> values, trace = np.random.default_rng(0).normal(size=(5000, 1)), Trace()
    >>> trace.add(("flow",), values, None, Monitor().update_many(values, ("flow",)))
    >>> rows, lows, highs = trace.envelope("flow")
    >>> len(rows), bool(highs.max() == values.max())
    (1250, True)
    """

    def __init__(self) -> None:
        self.rows = 0
        self.changes: list[Event] = []
        self._columns: dict[Hashable, int] = {}
        self._outliers: dict[Hashable, set[int]] = {}
        self._stride = 1
        self._lows = self._highs = np.empty((0, _FIRST_CHANNEL))

    def add(
        self, names: Sequence[Hashable], values: Floats, times: Floats | None, report: Report
    ) -> None:
        """Take in a batch and what a monitor reported of it."""
        columns = [self._columns.setdefault(n, _FIRST_CHANNEL + len(self._columns)) for n in names]
        table = np.full((len(values), _FIRST_CHANNEL + len(self._columns)), np.nan)
        table[:, columns] = np.where(np.abs(values) < 1e100, values, np.nan)
        table[:, _CHANGE_SCORE] = report.change_scores
        table[:, _OUTLIER_SCORE] = report.outlier_scores
        if times is not None:
            table[:, _TIME] = times
        if report.predictions is not None:
            table[:, _PREDICTION] = report.predictions
        stride = self._stride
        while self.rows + len(table) > stride * _BUCKETS:
            stride *= 2
        old_rows = np.arange(len(self._lows)) * self._stride
        buckets = np.concatenate([old_rows, self.rows + np.arange(len(table))]) // stride
        starts = np.flatnonzero(np.diff(buckets, prepend=-1))
        self._lows = np.fmin.reduceat(_stack(self._lows, table), starts)
        self._highs = np.fmax.reduceat(_stack(self._highs, table), starts)
        if stride > self._stride:
            for name, rows in self._outliers.items():
                self._outliers[name] = {row - row % stride for row in rows}
        self.rows, self._stride = self.rows + len(table), stride
        for event in report.events:
            if event.kind == "outlier":
                for name in event.channels[:1]:
                    self._outliers.setdefault(name, set()).add(event.row - event.row % stride)
            elif len(self.changes) < _CHANGES_KEPT:
                self.changes.append(event)

    def envelope(self, channel: Hashable) -> tuple[Floats, Floats, Floats]:
        """The first row of each run, and the channel's lowest and highest value in it."""
        return self._envelope(self._columns[channel])

    def _envelope(self, column: int) -> tuple[Floats, Floats, Floats]:
        rows = np.arange(len(self._lows), dtype=float) * self._stride
        return rows, self._lows[:, column], self._highs[:, column]

    def draw(
        self,
        path: str | os.PathLike[str],
        title: str,
        thresholds: tuple[float, float],
        format_time: Callable[[float], str] = str,
        target: Hashable | None = None,
    ) -> None:
        """Write the picture. `thresholds` are those of the change and the outlier score."""
        import matplotlib
        from matplotlib.figure import Figure

        shown = self._channels_to_show(target)
        if len(shown) < len(self._columns):
            title += f" (the {len(shown)} of {len(self._columns)} channels with most events)"
        style: Any = {"font.size": 9, "text.parse_math": False, "axes.xmargin": 0}
        style |= {"axes.spines.top": False, "axes.spines.right": False}
        with matplotlib.rc_context(style), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            heights = [max(0.9, 3 / len(shown))] * len(shown) + [1.3, 1.0]
            height = sum(heights) + 0.3 * len(heights) + 1.1
            figure = Figure(figsize=(12, height))
            grid = {"left": 0.09, "right": 0.95, "top": 1 - 0.9 / height, "bottom": 0.7 / height}
            grid["hspace"] = 0.3 / float(np.mean(heights))
            panels: Any = figure.subplots(
                len(heights), sharex=True, height_ratios=heights, gridspec_kw=grid
            )
            for panel, name in zip(panels, shown, strict=False):
                self._draw_channel(panel, name, name == target)
            self._draw_score(panels[-2], "change score", _CHANGE_SCORE, thresholds[0])
            self._draw_score(panels[-1], "outlier score", _OUTLIER_SCORE, thresholds[1])
            self._draw_changes(panels[-2], self.changes)
            self._label_rows(panels[-1], format_time)
            figure.text(0.09, 1 - 0.3 / height, title, size=12, weight="bold")
            _add_legend(figure, 1 - 0.35 / height, target in shown)
            figure.savefig(path, dpi=110)

    def _channels_to_show(self, target: Hashable | None) -> list[Hashable]:
        blame: Counter[Hashable] = Counter({name: len(r) for name, r in self._outliers.items()})
        for change in self.changes:
            for name, share in zip(change.channels, change.shares, strict=True):
                blame[name] += round(1e6 * share)
        ranked = sorted(self._columns, key=lambda name: (name != target, -blame[name]))
        return sorted(ranked[:MAX_PANELS], key=self._columns.__getitem__)

    def _draw_channel(self, panel: Any, name: Hashable, is_target: bool) -> None:
        rows, lows, highs = self.envelope(name)
        if is_target:
            _draw_envelope(panel, *self._envelope(_PREDICTION), _GREEN)
        _draw_envelope(panel, rows, lows, highs, _BLUE)
        _name_panel(panel, str(name))
        known = np.concatenate([lows, highs])
        known = known[known == known]
        if not len(known):
            return
        # One wild value must not flatten the rest of the line.
        low, high = np.quantile(known, [0.005, 0.995])
        if high > low and (np.ptp(known) > 50 * (high - low) or is_target):
            panel.set_ylim(low - 0.2 * (high - low), high + 0.2 * (high - low))
        marked = np.array(sorted(self._outliers.get(name, ())), int) // self._stride
        middle = np.median(known)
        farther = np.where(highs - middle > middle - lows, highs, lows)
        bottom, top = panel.get_ylim()
        points = rows[marked], farther[marked].clip(bottom, top)
        panel.plot(*points, "o", color=_ORANGE, markersize=3.5, clip_on=False, scaley=False)
        self._draw_changes(panel, [change for change in self.changes if name in change.channels])

    def _draw_score(self, panel: Any, name: str, column: int, threshold: float) -> None:
        rows, _, highs = self._envelope(column)
        highs = highs.clip(max=4 * threshold)
        top = np.fmax(1.3 * threshold, 1.05 * np.fmax.reduce(highs))
        _draw_envelope(panel, rows, highs, highs, _GREY)
        panel.axhline(threshold, color="black", linestyle="--", linewidth=0.8)
        panel.set_ylim(0, top)
        is_cut = top > 4 * threshold
        _name_panel(panel, name + f" (cut off at {4 * threshold:.3g})" * bool(is_cut))

    def _draw_changes(self, panel: Any, changes: Sequence[Event]) -> None:
        full_height = {"transform": panel.get_xaxis_transform(), "color": _RED}
        spans = [(c.started_row, c.row - (c.started_row or 0)) for c in changes]
        limits = panel.get_ylim()
        panel.broken_barh(spans, (0, 1), alpha=0.2, linewidth=0, **full_height)
        panel.vlines([change.row for change in changes], 0, 1, linewidth=1, **full_height)
        panel.set_ylim(limits)

    def _label_rows(self, panel: Any, format_time: Callable[[float], str]) -> None:
        times = self._lows[:, _TIME]

        def label(row: float, _: int) -> str:
            time = times[int(row) // self._stride] if 0 <= row < self.rows else np.nan
            words = format_time(time).split(" ", 1) if time == time else []
            return "\n".join([f"row {row:,.0f}", *words])

        # A tick on the first row of a run has that very row's time.
        ticks = panel.xaxis.get_major_locator()
        ticks.set_params(nbins=7, integer=True)
        rows = ticks.tick_values(0, max(1, self.rows - 1))
        rows -= 0 if np.isnan(times).all() else rows % self._stride
        panel.set_xticks(rows[(rows >= 0) & (rows < self.rows)])
        panel.xaxis.set_major_formatter(label)
        panel.set_xlim(0, max(1, self.rows - 1))


def _stack(old: Floats, new: Floats) -> Floats:
    widened = np.pad(old, ((0, 0), (0, new.shape[1] - old.shape[1])), constant_values=np.nan)
    return np.concatenate([widened, new])


def _draw_envelope(panel: Any, rows: Floats, lows: Floats, highs: Floats, colour: str) -> None:
    values = np.column_stack([lows, highs]).ravel()
    panel.plot(rows.repeat(2), values, color=colour, linewidth=0.7)
    # A line cannot show a reading that has a gap on both sides.
    gaps = np.pad(np.isnan(highs), 1, constant_values=True)
    alone = gaps[:-2] & gaps[2:]
    panel.plot(rows[alone], highs[alone], ".", color=colour, markersize=3)


def _name_panel(panel: Any, name: str) -> None:
    panel.text(0.005, 1.04, name[:100], transform=panel.transAxes, weight="bold")
    panel.locator_params(axis="y", nbins=4)
    panel.yaxis.set_major_formatter("{x:.10g}")


def _add_legend(figure: Any, top: float, has_target: bool) -> None:
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    keys = [
        Line2D([], [], color=_RED, label="change found"),
        Patch(color=_RED, alpha=0.2, linewidth=0, label="from its start"),
        Line2D([], [], color=_ORANGE, marker="o", markersize=4, linestyle="", label="outlier"),
        Line2D([], [], color="black", linestyle="--", linewidth=0.8, label="threshold"),
    ]
    if has_target:
        keys.append(Line2D([], [], color=_GREEN, label="prediction"))
    figure.legend(
        handles=keys, loc="upper right", bbox_to_anchor=(0.95, top), ncols=5, frameon=False
    )
