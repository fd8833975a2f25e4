"""The work behind `scan` and `demo`."""

from stream_dre.cli.scanning.job import Job
from stream_dre.cli.scanning.runs import scan_all, stream_of

__all__ = ["Job", "scan_all", "stream_of"]
