"""Regressors that keep learning while their inputs, or the relation itself, move."""

from stream_dre.regression.adaptive import DIAGNOSES, AdaptiveRegressor, Status
from stream_dre.regression.forgetting import ForgettingRegressor
from stream_dre.regression.late_labels import (
    evaluate_with_late_labels,
    observe_one,
    predict_with_late_labels,
)
from stream_dre.regression.weighted import ImportanceWeightedRegressor
from stream_dre.regression.weighting import LabelRequest
from stream_dre.regression.wrapper import ImportanceWeighted

__all__ = [
    "DIAGNOSES",
    "AdaptiveRegressor",
    "ForgettingRegressor",
    "ImportanceWeighted",
    "ImportanceWeightedRegressor",
    "LabelRequest",
    "Status",
    "evaluate_with_late_labels",
    "observe_one",
    "predict_with_late_labels",
]
