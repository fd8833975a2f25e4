"""Dependence between variables, measured by the ratio of their joint density to its marginals."""

from stream_dre.information.causal import CausalResult, causal_direction
from stream_dre.information.components import IndependentComponents
from stream_dre.information.feature_selection import FeatureSelector
from stream_dre.information.independence import IndependenceResult, independence_test
from stream_dre.information.least_squares import squared_mutual_information
from stream_dre.information.likelihood import mutual_information
from stream_dre.information.reduction import SufficientReduction

__all__ = [
    "CausalResult",
    "FeatureSelector",
    "IndependenceResult",
    "IndependentComponents",
    "SufficientReduction",
    "causal_direction",
    "independence_test",
    "mutual_information",
    "squared_mutual_information",
]
