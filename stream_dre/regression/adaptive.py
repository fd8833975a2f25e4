"""The regressor that runs forgetting and importance weighting side by side."""

import math
from dataclasses import dataclass

from stream_dre.regression._history import HISTORY, WINDOW, Plan
from stream_dre.regression._weighting import WeightingRegressor
from stream_dre.regression.kernels import state as layout

DIAGNOSES = ("neither", "inputs", "relation")

CLEARLY_BETTER = 0.7  # as a ratio of errors
MOVED = 0.3  # a Pearson divergence; steady inputs give about 0.1

_SHORT_LEVEL, _SHORT_KERNEL = layout.FORGETTING, layout.FORGETTING + 2
_LONG_LEVEL, _LONG_KERNEL = _SHORT_LEVEL + 3, _SHORT_KERNEL + 3
_FORGETTING = [layout.LAST_LABEL, _SHORT_LEVEL, _SHORT_KERNEL]
_BOTH = [layout.CORRECTED, layout.LOCAL_RECENT]
# Unweighted fits of the whole history are the flattening of 0.
_WEIGHTING = [layout.LOCAL, _LONG_LEVEL, _LONG_KERNEL, *range(layout.WEIGHTED, layout.WEIGHTED + 4)]


@dataclass(frozen=True)
class Status:
    """How an `AdaptiveRegressor` is doing.

    Errors are mean squares over about the last hundred labels, and NaN until there are some.
    A side's error is that of its best model.
    """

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
    """Mixes forgetting and importance-weighted models by their errors on labels as they arrive.

    It needs no scaler and no tuning. Give it each input with `observe_one` when the input comes,
    and the same input with `learn_one` when its label does: every model is then judged by what
    it predicted at the time.

    Parameters
    ----------
    method
        "ulsif" or "kliep", which estimates the density ratio.
    history
        The labelled rows kept. Half are the newest, and half a sample that reaches further back.
    window
        The number of recent inputs that stand for the present.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(1500, 2))
    >>> y = X[:, 0] + rng.normal(0, 0.1, 1500)
    >>> model = AdaptiveRegressor()
    >>> predictions = model.update_many(X[:1200], y[:1200])
    >>> model.status.diagnosis
    'neither'
    >>> predictions = model.update_many(X[1200:], -y[1200:])
    >>> model.status.diagnosis
    'relation'
    >>> round(model.predict_one([1.0, 0.0]))
    -1
    """

    def __init__(self, method: str = "ulsif", history: int = HISTORY, window: int = WINDOW) -> None:
        super().__init__(method, history, window)

    def _plan(self, width: int) -> Plan:
        # A line needs a few labels for each coefficient. Wide rows do without the longest memories.
        memories = [m * (width + 1) for m in (3, 9, 27, 81) if m == 3 or m * width < 4000]
        # The last line stands in for those, so that experts keep their places as channels come.
        lines = [layout.LINES + min(k, len(memories) - 1) for k in range(layout.MAX_LINES)]
        return self._weighting_plan(
            experts=lines + _FORGETTING + _BOTH + _WEIGHTING,
            kernels=True,
            keeps=(0.995, 1.0),
            line_keeps=[1 - 1 / memory for memory in memories],
            flattenings=(0.5, 1.0),
            mixes=True,
            trusted=(layout.LOCAL, _LONG_KERNEL),
        )

    @property
    def status(self) -> Status:
        """Each side's error and weight, and whether the inputs or the relation have moved."""
        moved = "inputs" if self._core("divergence") > MOVED else "neither"
        size, labels = self.effective_sample_size, int(self._core("labels"))
        if not self._core("scored"):
            return Status(effective_sample_size=size, labels=labels, diagnosis=moved)
        experts = self._model.plan["candidate_of"][0, : self._model.plan["experts"][0]].tolist()
        *errors, error = self._core("errors")[: len(experts) + 1].tolist()
        error_of = dict(zip(experts, errors, strict=True))

        # Local models that discount age count as forgetting only where the discount pays.
        pays = min(error_of[e] for e in _BOTH) < CLEARLY_BETTER * error_of[layout.LOCAL]
        weighting = _WEIGHTING if pays else _WEIGHTING + _BOTH
        weighting_error = min(error_of[e] for e in weighting)
        forgetting_error = min(error_of[e] for e in experts if e not in weighting)
        weights = zip(experts, self._core("weights").tolist(), strict=False)
        share = min(sum(weight for e, weight in weights if e in weighting), 1.0)
        if self._core("taken_over"):
            share = 0.0
        outdated = (
            forgetting_error < CLEARLY_BETTER * weighting_error and self._core("scored") > 200
        )
        return Status(
            forgetting_error=forgetting_error,
            weighting_error=weighting_error,
            forgetting_weight=1 - share,
            weighting_weight=share,
            error=error,
            estimated_error=self.estimated_error,
            effective_sample_size=size,
            labels=labels,
            diagnosis="relation" if outdated else moved,
        )
