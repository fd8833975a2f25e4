"""One stream's detectors and regressor together."""

from stream_dre.monitor.events import Event, Report
from stream_dre.monitor.monitor import Monitor
from stream_dre.monitor.tally import BLANK_REASONS, REASONS, Tally

__all__ = ["BLANK_REASONS", "REASONS", "Event", "Monitor", "Report", "Tally"]
