"""A chart as a matplotlib figure."""

import os
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from stream_dre.report.chart import (
    BAND,
    CHANGE,
    INCIDENT,
    OUTLIER,
    READING,
    Chart,
    Envelope,
    Panel,
    zigzag,
)
from stream_dre.report.ticks import number_ticks

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS = 1200
_STYLE: Any = {
    "font.size": 9,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": CHANGE,
}
# Inches: above the first panel, between panels, and below the last.
_ABOVE, _BETWEEN, _BELOW = 0.95, 0.32, 0.55
_LEFT, _RIGHT = 0.08, 0.97
_WIDTH_OF_A_NUMBER = 0.025


def draw(chart: Chart, title: str, path: str | os.PathLike[str] | None = None) -> "Figure":
    """The figure, also written to `path` in the format that its ending names."""
    import matplotlib
    from matplotlib.figure import Figure

    channels = sum(panel.threshold is None for panel in chart.panels)
    heights = [
        max(0.9, 2.6 / channels) if panel.threshold is None else 0.7 for panel in chart.panels
    ]
    height = _ABOVE + sum(heights) + _BETWEEN * (len(heights) - 1) + _BELOW
    grid = {"left": _LEFT, "right": _RIGHT, "top": 1 - _ABOVE / height, "bottom": _BELOW / height}
    grid["hspace"] = _BETWEEN / float(np.mean(heights))
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(11, height))
        column = figure.subplots(
            len(heights), sharex=True, squeeze=False, height_ratios=heights, gridspec_kw=grid
        )[:, 0]
        for axes, panel in zip(column, chart.panels, strict=True):
            _draw_panel(axes, chart, panel)
        ticks = chart.x_ticks(9)
        column[-1].set_xticks([x for x, _ in ticks], [label for _, label in ticks])
        column[-1].set_xlim(chart.start, chart.end)
        column[-1].set_xlabel(chart.caption, color=CHANGE)
        figure.text(_LEFT, 1 - 0.3 / height, title, size=12, weight="bold")
        _add_legend(figure, column, 1 - 0.37 / height)
        if path is not None:
            figure.savefig(path, dpi=110)
    return figure


def _draw_panel(axes: Any, chart: Chart, panel: Panel) -> None:
    bottom, top = chart.limits(panel)
    reach = bottom - (top - bottom), top + (top - bottom)
    if panel.band is not None:
        label = "usual range" if panel.prediction is None else "prediction interval"
        for x, lows, highs in chart.stretches(panel.band, _COLUMNS):
            edges = lows.clip(*reach), highs.clip(*reach)
            axes.fill_between(x, *edges, color=BAND, alpha=0.25, linewidth=0, label=label)
    if panel.prediction is not None:
        _draw_line(axes, chart, panel.prediction, reach, color=BAND, label="prediction")
    if panel.threshold is None:
        _draw_line(
            axes,
            chart,
            panel.line,
            reach,
            panel.prediction is not None,
            color=READING,
            label="reading",
        )
    else:
        _draw_line(axes, chart, panel.line, (bottom, top), color=CHANGE)
        axes.axhline(panel.threshold, color="black", linestyle="--", lw=0.8, label="threshold")
    _draw_events(axes, chart, panel, (bottom, top))
    ticks = number_ticks(bottom, top, 5 if panel.threshold is None else 3)
    axes.set_yticks([y for y, _ in ticks], [label for _, label in ticks])
    axes.set_ylim(bottom, top)
    axes.text(0.003, 1.04, panel.title[:120], transform=axes.transAxes, weight="bold")


def _draw_line(
    axes: Any,
    chart: Chart,
    line: Envelope,
    reach: tuple[float, float],
    as_dots: bool = False,
    **style: Any,
) -> None:
    gap = np.full((2, 1), np.nan)
    stretches = [np.stack(zigzag(*stretch)) for stretch in chart.stretches(line, _COLUMNS, as_dots)]
    x, y = np.hstack([gap, *(part for stretch in stretches for part in (stretch, gap))])
    axes.plot(x, y.clip(*reach), linewidth=0.8, **style)
    # A line cannot show a reading that has a gap on both sides.
    x, y = np.hstack([gap, *(stretch for stretch in stretches if stretch.shape[1] == 1)])
    axes.plot(x, y.clip(*reach), ".", color=style["color"], markersize=3)


def _draw_events(axes: Any, chart: Chart, panel: Panel, limits: tuple[float, float]) -> None:
    full_height = {"transform": axes.get_xaxis_transform()}
    spans = list(chart.spans(panel))
    for leads, alpha in ((True, 0.18), (False, 0.06)):
        if bars := [(span.start, span.end - span.start) for span in spans if span.leads == leads]:
            style = {"color": INCIDENT, "alpha": alpha, "label": "incident" if leads else None}
            axes.broken_barh(bars, (0, 1), linewidth=0, **style, **full_height)
    if pages := [span.paged for span in spans if span.leads]:
        axes.vlines(pages, 0, 1, color=INCIDENT, linewidth=0.9, label="paged", **full_height)
    if panel.name == "incident score":
        free_from = chart.start
        for span in spans:
            if span.paged >= free_from:
                axes.text(span.paged, 0.8, f" {span.number}", color=INCIDENT, **full_height)
                free_from = span.paged + _WIDTH_OF_A_NUMBER * (chart.end - chart.start)
    if panel.changes:
        style = {"color": "black", "linewidth": 0.7, "linestyle": ":", "label": "change"}
        axes.vlines(chart.x_of(panel.changes), 0, 1, **style, **full_height)
    if panel.outliers:
        x, y = chart.outlier_points(panel)
        style = {"color": OUTLIER, "markersize": 3.5, "clip_on": False, "label": "outlier"}
        axes.plot(x, y.clip(*limits), "o", **style)


def _add_legend(figure: Any, column: Any, top: float) -> None:
    keys: dict[str, Any] = {}
    for axes in column:
        handles, labels = axes.get_legend_handles_labels()
        keys |= dict(zip(labels, handles, strict=True))
    place = {"loc": "upper left", "bbox_to_anchor": (_LEFT - 0.01, top)}
    figure.legend(keys.values(), keys, ncols=len(keys), frameon=False, **place)
