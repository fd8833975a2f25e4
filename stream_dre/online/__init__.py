"""Density ratios of a stream's latest rows over a reference, kept up row by row."""

from stream_dre.online.kliep import OnlineKLIEP
from stream_dre.online.ulsif import OnlineULSIF
from stream_dre.online.windows import Solution

__all__ = ["OnlineKLIEP", "OnlineULSIF", "Solution"]
