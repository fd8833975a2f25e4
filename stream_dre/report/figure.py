"""A chart as a matplotlib figure."""

import io
import os
import warnings
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.report.chart import GREY, Chart, Curve, Panel
from stream_dre.report.ticks import number_ticks, time_ticks

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS = 1200
_STYLE: Any = {
    "font.size": 9,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
}
# Inches: above the first panel, between panels, and below the last.
_ABOVE, _BETWEEN, _BELOW = 0.95, 0.32, 0.55
_PAIR, _BELOW_A_PAIR = 1.6, 0.6
_LEFT, _RIGHT = 0.08, 0.97
_WIDTH_OF_A_NUMBER = 0.025
_X_TICKS = 9
_NO_GLYPH = "Glyph .* missing"


def draw(chart: Chart, title: str, path: str | os.PathLike[str] | None = None) -> "Figure":
    """The figure, also written to `path` in the format that its ending names."""
    import matplotlib
    from matplotlib.figure import Figure

    tall = sum(not panel.scale for panel in chart.panels)
    heights = [0.7 if panel.scale else max(0.9, 2.6 / tall) for panel in chart.panels]
    above = _ABOVE + len(chart.pairs) * (_PAIR + _BELOW_A_PAIR)
    height = above + sum(heights) + _BETWEEN * (len(heights) - 1) + _BELOW
    grid = {"left": _LEFT, "right": _RIGHT, "top": 1 - above / height, "bottom": _BELOW / height}
    grid["hspace"] = _BETWEEN / float(np.mean(heights))
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", _NO_GLYPH)
        figure = Figure(figsize=(11, height))
        column = figure.subplots(
            len(heights), sharex=True, squeeze=False, height_ratios=heights, gridspec_kw=grid
        )[:, 0]
        for axes, panel in zip(column, chart.panels, strict=True):
            _draw_panel(axes, chart, panel)
        _draw_x_axis(column[-1], chart)
        column[-1].set_xlabel(chart.caption, color=GREY)
        for number, pair in enumerate(chart.pairs):
            top = 1 - (_ABOVE + number * (_PAIR + _BELOW_A_PAIR)) / height
            place = grid | {"top": top, "bottom": top - _PAIR / height, "wspace": 0.12}
            for axes, half in zip(figure.subplots(1, 2, gridspec_kw=place), pair, strict=True):
                _draw_panel(axes, half, half.panels[0])
                _draw_x_axis(axes, half)
        figure.text(_LEFT, 1 - 0.3 / height, title, size=12, weight="bold")
        _add_legend(figure, column, 1 - 0.37 / height)
        if path is not None:
            figure.savefig(path, dpi=110)
    return figure


def png(chart: Chart, title: str) -> bytes:
    picture = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", _NO_GLYPH)
        draw(chart, title).savefig(picture, format="png")
    return picture.getvalue()


def _draw_x_axis(axes: Any, chart: Chart) -> None:
    if chart.is_timed:
        ticks = time_ticks(chart.start, chart.end, _X_TICKS, chart.clock)
    else:
        ticks = [t for t in number_ticks(chart.start, chart.end, _X_TICKS) if t[0] % 1 == 0]
    axes.set_xticks([x for x, _ in ticks], [label for _, label in ticks])
    axes.set_xlim(chart.start, chart.end)


def _draw_panel(axes: Any, chart: Chart, panel: Panel) -> None:
    bottom, top = panel.limits
    for curve in panel.curves:
        x, lows, highs = chart.points(curve, _COLUMNS)
        # A dot that is off the axis is shown at its edge.
        beyond = (top - bottom) * (curve.form != "dots" and not panel.scale)
        reach = bottom - beyond, top + beyond
        _draw_curve(axes, curve, x, lows.clip(*reach), highs.clip(*reach))
    for level in panel.levels:
        axes.axhline(level.y, color="black", linestyle="--", lw=0.8, label=level.label)
    _draw_marks(axes, chart, panel)
    ticks = number_ticks(bottom, top, 3 if panel.scale else 5)
    axes.set_yticks([y for y, _ in ticks], [label for _, label in ticks])
    axes.set_ylim(bottom, top)
    axes.text(0.003, 1.04, panel.title[:120], transform=axes.transAxes, weight="bold")


def _draw_curve(axes: Any, curve: Curve, x: Floats, lows: Floats, highs: Floats) -> None:
    style = {"color": curve.colour, "label": curve.label}
    if curve.form == "band":
        axes.fill_between(x, lows, highs, alpha=0.25, linewidth=0, **style)
        return
    # One line goes through the extremes of each column, in the direction that the values take.
    falling = np.diff(highs, prepend=highs[:1]) < 0
    y = np.column_stack([np.where(falling, highs, lows), np.where(falling, lows, highs)]).ravel()
    if curve.form == "dots":
        axes.plot(x.repeat(2), y, "o", markersize=2.5, clip_on=False, **style)
        return
    axes.plot(x.repeat(2), y, "--" if curve.form == "dashes" else "-", linewidth=0.8, **style)
    # A line cannot show a reading that has a gap on both sides.
    is_gap = np.isnan(np.pad(x, 1, constant_values=np.nan))
    alone = is_gap[:-2] & is_gap[2:]
    axes.plot(x[alone], highs[alone], ".", color=curve.colour, markersize=3)


def _draw_marks(axes: Any, chart: Chart, panel: Panel) -> None:
    full_height = {"transform": axes.get_xaxis_transform()}
    alike = defaultdict(list)
    for mark in panel.marks:
        alike[mark.label, mark.colour, mark.opacity].append((mark.start, mark.end - mark.start))
    for (label, colour, opacity), bars in alike.items():
        style = {"color": colour, "alpha": opacity, "label": label, **full_height}
        if any(length for _, length in bars):
            axes.broken_barh(bars, (0, 1), linewidth=0, **style)
        else:
            axes.vlines([start for start, _ in bars], 0, 1, linewidth=0.9, **style)
    free_from = chart.start
    for mark in panel.marks:
        if mark.text and mark.start >= free_from:
            axes.text(mark.start, 0.82, f" {mark.text}", color=mark.colour, **full_height)
            free_from = mark.start + _WIDTH_OF_A_NUMBER * (chart.end - chart.start)


def _add_legend(figure: Any, column: Any, top: float) -> None:
    keys: dict[str, Any] = {}
    for axes in column:
        handles, labels = axes.get_legend_handles_labels()
        keys |= dict(zip(labels, handles, strict=True))
    place = {"loc": "upper left", "bbox_to_anchor": (_LEFT - 0.01, top)}
    spacing = {"columnspacing": 1.0, "handlelength": 1.5, "handletextpad": 0.5}
    figure.legend(keys.values(), keys, ncols=len(keys), frameon=False, **place, **spacing)
