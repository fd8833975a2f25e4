"""Conditional distributions, estimated as the ratio of a joint density to a marginal."""

from stream_dre.conditional.classifier import ProbabilisticClassifier
from stream_dre.conditional.density import ConditionalDensity
from stream_dre.conditional.sharing import MultiTask, task_weights

__all__ = ["ConditionalDensity", "MultiTask", "ProbabilisticClassifier", "task_weights"]
