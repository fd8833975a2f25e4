"""The regressor that runs forgetting and importance weighting side by side."""

import math
from dataclasses import dataclass

import numpy as np

from stream_dre._kernels.regression import state as layout
from stream_dre.regression._history import HISTORY, WINDOW, Plan
from stream_dre.regression._weighting import WeightingRegressor

DIAGNOSES = ("neither", "inputs", "relation")


@dataclass(frozen=True)
class Status:
    """How an `AdaptiveRegressor` is doing. Errors are mean squares, and NaN until known."""

    forgetting_error: float = math.nan
    weighting_error: float = math.nan
    forgetting_weight: float = 0.5
    weighting_weight: float = 0.5
    error: float = math.nan
    estimated_error: float = math.nan
    effective_sample_size: float = 0.0
    labels: int = 0
    diagnosis: str = "neither"


class AdaptiveRegressor(WeightingRegressor):
    """Mixes forgetting and importance-weighted models by their errors on labels as they arrive."""

    def __init__(self, method: str = "ulsif", history: int = HISTORY, window: int = WINDOW) -> None:
        super().__init__(method, history, window)

    def _plan(self, width: int) -> Plan:
        return self._weighting_plan(
            experts=[
                *range(9),
                layout.LOCAL_RECENT,
                layout.LOCAL,
                *range(layout.WEIGHTED, layout.WEIGHTED + 4),
            ],
            kernels=True,
            keeps=(0.97, 0.996, 0.9995),
            line_keeps=(0.9995, 1 - 1 / (4 * width)),
            flattenings=(0.5, 1.0),
            mixes=True,
        )

    @property
    def status(self) -> Status:
        """Each side's error and weight, and what has moved."""
        if not self._core("scored"):
            return Status(labels=int(self._core("labels")))
        count = self._model.plan["experts"][0]
        weighting = self._model.plan["candidate_of"][0, :count] >= layout.LOCAL
        errors, weights = self._core("errors")[:count], self._core("weights")[:count]
        share = float(weights[weighting].sum() / weights.sum())
        forgetting_error, weighting_error = np.min(errors[~weighting]), np.min(errors[weighting])
        moved = "inputs" if self._core("divergence") > 0.3 else "neither"
        return Status(
            forgetting_error=float(forgetting_error),
            weighting_error=float(weighting_error),
            forgetting_weight=1 - share,
            weighting_weight=share,
            error=float(self._core("error")),
            estimated_error=self.estimated_error,
            effective_sample_size=float(self._core("effective_size")),
            labels=int(self._core("labels")),
            diagnosis="relation" if weighting_error > 1.5 * forgetting_error else moved,
        )
