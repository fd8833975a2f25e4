"""What a regressor can tell from the importances of its history."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stream_dre._stream import check_choice, check_number
from stream_dre.regression._history import HistoryRegressor, Plan
from stream_dre.regression.kernels import state as layout

METHODS = ("ulsif", "kliep")
ERROR_MEMORY = 150


@dataclass(frozen=True)
class LabelRequest:
    """A recent input that is worth a label."""

    row: int  # counts the inputs seen, from 0
    x: dict[Hashable, float]
    gain: float  # the share of the variance of predictions that its label would remove


class WeightingRegressor(HistoryRegressor):
    def __init__(self, method: str, history: int, window: int) -> None:
        check_choice("method", method, METHODS)
        check_number("history", history, 32, 1_000_000, whole=True)
        check_number("window", window, 8, 100_000, whole=True)
        super().__init__()
        self.method = method
        self.history = history
        self.window = window

    def _weighting_plan(self, **models: Any) -> Plan:
        return Plan(method=self.method, history=self.history, window=self.window, **models)

    @property
    def effective_sample_size(self) -> float:
        """How many equally weighted rows the history is worth for the recent inputs."""
        return float(self._core("effective_size"))

    @property
    def estimated_error(self) -> float:
        """The mean squared error to expect on the recent inputs, before their labels come.

        It is an importance-weighted mean of errors on held-out labels, so it assumes that the
        relation holds and that the history has rows like the recent ones. It is NaN at first.
        """
        if self._model is None:
            return math.nan
        if validated := float(self._core("validated_error")):
            return validated if validated < math.inf else math.nan
        labelled = self._labelled()
        entries, weights = self._model.entries[labelled], self._model.table[layout.IMPORTANCE]
        return expected_loss(entries["error"], weights[labelled], entries["stamp"])

    def worth_labelling(self, count: int = 5) -> list[LabelRequest]:
        """Of the last `window` inputs that have no label, those whose labels would teach most.

        Each is chosen, after those before it, to cut the variance of the predictions at the
        recent inputs most.
        """
        from stream_dre.shift.pool import reduce_variance

        check_number("count", count, 0, whole=True)
        if not self._core("observed"):
            return []
        model = self._model
        recent = model.entries[: min(self._core("observed"), self.window)]
        unlabelled = np.flatnonzero(np.isnan(recent["label"]))
        features = model.table[layout.FEATURES :][: model.plan["size"][0]].T.astype(np.float64)
        present, known = features[: len(recent)], features[self._labelled()]
        if self._core("labels") < 2:  # the features have no scale yet
            present = _standardised(model.rows[: len(recent), : layout.MAX_COORDINATES])
            known = present[:0]
        chosen, gains = reduce_variance(present[unlabelled], present, known, count, ridge=0.1)
        return [
            LabelRequest(
                int(recent["stamp"][i]),
                dict(zip(self.channels, model.rows[i].tolist(), strict=False)),
                float(gain),
            )
            for i, gain in zip(unlabelled[chosen], gains, strict=True)
        ]


def expected_loss(losses: Any, weights: Any, stamps: Any) -> float:
    """The weighted mean of the losses that are known, or NaN."""
    newest_first = np.argsort(-stamps)
    losses = losses[newest_first]
    weights = weights[newest_first].astype(np.float64) * np.isfinite(losses)
    if not weights.any():
        return math.nan
    # Older losses were an older model's, so the newest few hundred rows' worth count most.
    weights *= weights.sum() / (weights @ weights)
    weights *= np.exp(-np.cumsum(weights) / ERROR_MEMORY)
    return float(np.average(np.nan_to_num(losses), weights=weights))


def _standardised(rows: Any) -> Any:
    rows = np.ma.masked_invalid(rows)
    scores = ((rows - rows.mean(axis=0)) / rows.std(axis=0)).filled(0.0)
    return np.column_stack([np.ones(len(rows)), scores])
