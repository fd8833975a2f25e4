"""The regressor that runs forgetting and importance weighting side by side."""

import math
from dataclasses import dataclass

from stream_dre.regression.error_estimate import estimate_error
from stream_dre.regression.kernels import state as layout
from stream_dre.regression.learner import HISTORY, WINDOW
from stream_dre.regression.weighting import WeightingRegressor

DIAGNOSES = ("neither", "inputs", "relation")

CLEARLY_BETTER = 0.7  # as a ratio of errors
MOVED = 0.3  # a Pearson divergence; steady inputs give about 0.1

SETTLED = 200  # scored labels before the relation can be said to have moved
WEIGH_EVERY = 128  # rows; more rarely than alone, since the local expert follows every row
MEMORIES = (3, 14, 64)  # of the lines, in labels for each feature
LONGEST_MEMORY = 4000  # labels; wide rows do without the longer lines

_BOTH = [layout.CORRECTED, layout.SLOWLY_CORRECTED]
_WEIGHTING = [layout.LOCAL, layout.LEVEL, layout.WEIGHTED]


def _forgetting(features: int) -> list[float]:
    memories = [each * features for each in MEMORIES]
    return [
        1 - 1 / memory for k, memory in enumerate(memories) if k == 0 or memory < LONGEST_MEMORY
    ]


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
    estimated_error_range: tuple[float, float] = (math.nan, math.nan)
    coverage: float = math.nan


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
    confidence_level
        The share of labels that prediction intervals should hold.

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

    def __init__(
        self,
        method: str = "ulsif",
        history: int = HISTORY,
        window: int = WINDOW,
        confidence_level: float = 0.9,
    ) -> None:
        super().__init__(
            method,
            history,
            window,
            confidence_level,
            answer=layout.MIXTURE,
            forgetting=_forgetting,
            weigh_every=WEIGH_EVERY,
        )

    @property
    def status(self) -> Status:
        """Each side's error and weight, and whether the inputs or the relation have moved."""
        model, mixture = self._learner.model, self._learner.model["mixture"]
        moved = "inputs" if model["weighting"]["divergence"] > MOVED else "neither"
        size, labels = self.effective_sample_size, int(self._learner.counts["learnt"])
        if not mixture["scored"]:
            return Status(effective_sample_size=size, labels=labels, diagnosis=moved)
        errors, unit = mixture["errors"].tolist(), float(model["target"]["scale"]) ** 2

        # Local models that discount age count as forgetting only where the discount pays.
        pays = min(errors[e] for e in _BOTH) < CLEARLY_BETTER * errors[layout.LOCAL]
        weighting = _WEIGHTING if pays else _WEIGHTING + _BOTH
        weighting_error = min(errors[e] for e in weighting)
        forgetting_error = min(errors[e] for e in range(layout.EXPERTS) if e not in weighting)
        share = (
            0.0 if mixture["taken_over"] else min(float(mixture["weights"][weighting].sum()), 1.0)
        )
        outdated = (
            forgetting_error < CLEARLY_BETTER * weighting_error and mixture["scored"] > SETTLED
        )
        estimate, low, high = estimate_error(self._learner)
        return Status(
            forgetting_error=forgetting_error * unit,
            weighting_error=weighting_error * unit,
            forgetting_weight=1 - share,
            weighting_weight=share,
            error=errors[layout.PREDICTION] * unit,
            estimated_error=estimate,
            estimated_error_range=(low, high),
            coverage=self.coverage,
            effective_sample_size=size,
            labels=labels,
            diagnosis="relation" if outdated else moved,
        )
