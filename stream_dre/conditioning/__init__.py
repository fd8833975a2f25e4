"""What is done to each row once, for all detectors: rates, long memory and forecast."""

from stream_dre.conditioning.forecaster import Forecaster

__all__ = ["Forecaster"]
