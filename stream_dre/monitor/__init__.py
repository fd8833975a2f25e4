"""One stream's detectors and regressor together."""

from stream_dre.monitor.monitor import ADJUSTABLE, Monitor
from stream_dre.monitor.tally import BLANK_REASONS, REASONS, Alert, Tally
from stream_dre.report.batch import Report
from stream_dre.report.events import Event
from stream_dre.report.picture import Picture

__all__ = [
    "ADJUSTABLE",
    "BLANK_REASONS",
    "REASONS",
    "Alert",
    "Event",
    "Monitor",
    "Picture",
    "Report",
    "Tally",
]
