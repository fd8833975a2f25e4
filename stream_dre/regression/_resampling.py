"""The labelled history of a wrapped model, and the weight of each of its rows."""

import math
from typing import Any

import numpy as np

from stream_dre._kernels.regression import state as layout
from stream_dre._stream import Floats, as_number
from stream_dre.regression._history import Plan
from stream_dre.regression._weighting import WeightingRegressor

WATCHED = 128  # features; a bag of words would otherwise add channels without end


class _Importances(WeightingRegressor):
    """Keeps and weighs a history, and fits no model to it."""

    def _plan(self, width: int) -> Plan:
        return self._weighting_plan()


class WeightedHistory:
    """Labelled rows as they were given, each known by a stamp that counts labels."""

    def __init__(self, method: str, history: int, window: int) -> None:
        self.importances = _Importances(method, history, window)
        self.rows: dict[int, tuple[Any, Any]] = {}

    @property
    def observed(self) -> int:
        return int(self.importances._core("observed"))

    def observe(self, x: Any) -> None:
        self.importances.observe_one(self._watched(x))

    def add(self, x: Any, row: tuple[Any, Any], target: float, loss: float) -> None:
        """Keep `row`. `target` is its label as a number, and `loss` the model's error on it."""
        importances = self.importances
        stamp = int(importances._core("labels"))
        importances.learn_one(self._watched(x), target)
        if importances._core("labels") <= stamp:
            return
        importances._model.entries["errors"][importances._core("column"), -1] = loss
        self.rows[stamp] = row
        if len(self.rows) > 1.25 * importances.history:
            self.rows = {stamp: self.rows[stamp] for stamp in self.stamps().tolist()}

    def stamps(self) -> Any:
        if not self.importances._core("stored"):
            return np.zeros(0, np.int64)
        return self.importances._model.entries["stamp"][self.importances._labelled()].copy()

    def input_weights(self) -> Floats:
        table = self.importances._model.table
        return table[layout.IMPORTANCE, self.importances._labelled()].astype(np.float64)

    def prior_weights(self) -> Floats:
        """Each row's class's share of the recent inputs, over its share of the history."""
        from stream_dre.shift.priors import match_shares

        importances, numbers = self.importances, dict[Any, int]()
        labels = (self.rows[stamp][1] for stamp in self.stamps().tolist())
        codes = np.array([numbers.setdefault(label, len(numbers)) for label in labels])
        count = importances._model.plan["coordinates"][0]
        points = importances._model.table[layout.COORDINATES :][:count].T.astype(np.float64)
        recent = points[: min(importances._core("observed"), importances.window)]
        shares = match_shares(points[importances._labelled()], codes, recent)
        return (shares / np.bincount(codes) * len(codes))[codes]

    def losses(self) -> Floats:
        return self.importances._model.entries["errors"][self.importances._labelled(), -1]

    def _watched(self, x: Any) -> Any:
        if not isinstance(x, dict):
            return x
        known = self.importances._index
        new = [key for key in x if key not in known and as_number(x[key]) is not None]
        room = sorted(new, key=str)[: max(WATCHED - len(known), 0)]
        return {key: x.get(key, math.nan) for key in (*known, *room)}
