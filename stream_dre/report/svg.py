"""A chart's panels as the coordinates of SVG that stretches to any width."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.report.chart import Chart, Envelope, Panel, zigzag
from stream_dre.report.ticks import number_ticks

# Paths lie in a square of this side, and all else is placed by percentages.
SIDE = 1000
_COLUMNS = 500
# More labels than this would touch on a phone.
_X_TICKS, _Y_TICKS = 5, 5
_PIXELS_A_DIGIT = 7.5
_ENDS = "start", "paged", "end"


def layout(chart: Chart) -> Iterator[dict[str, Any]]:
    """What the chart template needs for each panel."""
    for panel in chart.panels:
        yield _Frame(chart, panel).layout()


class _Frame:
    def __init__(self, chart: Chart, panel: Panel) -> None:
        self._chart, self._panel = chart, panel
        self._bottom, self._top = chart.limits(panel)

    def layout(self) -> dict[str, Any]:
        chart, panel = self._chart, self._panel
        y_ticks = number_ticks(self._bottom, self._top, _Y_TICKS)
        return {
            "panel": panel,
            "line": self._line(panel.line, as_dots=panel.prediction is not None),
            "band": panel.band and self._area(panel.band),
            "prediction": panel.prediction and self._line(panel.prediction),
            "threshold": panel.threshold and self._down(panel.threshold),
            "x_ticks": [(self._across(x), label) for x, label in chart.x_ticks(_X_TICKS)],
            "y_ticks": [(self._down(y), label) for y, label in y_ticks],
            "label_width": round(_PIXELS_A_DIGIT * (1 + max(len(text) for _, text in y_ticks))),
            "spans": [
                span._replace(**{end: self._across(getattr(span, end)) for end in _ENDS})
                for span in chart.spans(panel)
            ],
        }

    def _across(self, x: Any) -> Any:
        return np.round(100 * (x - self._chart.start) / (self._chart.end - self._chart.start), 2)

    def _down(self, y: Any) -> Any:
        height = self._top - self._bottom
        return np.round(100 * ((self._top - np.clip(y, self._bottom, self._top)) / height), 2)

    def _points(self, x: Floats, y: Floats) -> str:
        points = np.column_stack([self._across(x), self._down(y)]) * (SIDE / 100)
        return " ".join(map(str, points.round().astype(int).ravel().tolist()))

    def _line(self, line: Envelope, as_dots: bool = False) -> str:
        # The step of no length makes a dot of a reading that stands alone.
        stretches = self._chart.stretches(line, _COLUMNS, as_dots)
        return "".join(f"M{self._points(*zigzag(*stretch))}h0" for stretch in stretches)

    def _area(self, band: Envelope) -> str:
        return "".join(
            f"M{self._points(np.append(x, x[::-1]), np.append(highs, lows[::-1]))}z"
            for x, lows, highs in self._chart.stretches(band, _COLUMNS)
        )
