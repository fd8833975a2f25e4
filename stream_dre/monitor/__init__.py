"""One stream's detectors and regressor together."""

from stream_dre.monitor.events import Event
from stream_dre.monitor.monitor import ADJUSTABLE, Monitor
from stream_dre.monitor.pictures import Picture
from stream_dre.monitor.report import Report
from stream_dre.monitor.tally import BLANK_REASONS, REASONS, Alert, Tally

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
