"""Flags single rows that do not belong with the rest of the stream."""

from stream_dre.outliers.detector import Outlier, OutlierBatch, OutlierDetector

__all__ = ["Outlier", "OutlierBatch", "OutlierDetector"]
