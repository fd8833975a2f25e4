"""Batch density-ratio estimators, and the two-sample tools built on them."""

from stream_dre.ratio.kliep import KLIEP
from stream_dre.ratio.ulsif import ULSIF

__all__ = ["KLIEP", "ULSIF"]
