"""Regressors that keep learning while their inputs, or the relation itself, move."""

from stream_dre.regression.adaptive import DIAGNOSES, AdaptiveRegressor, Status

__all__ = ["DIAGNOSES", "AdaptiveRegressor", "Status"]
