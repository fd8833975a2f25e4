"""Change detection with a stated rate of false alarms."""

from stream_dre.change.detector import ChangeDetector
from stream_dre.change.events import Change, ChangeBatch

__all__ = ["Change", "ChangeBatch", "ChangeDetector"]
