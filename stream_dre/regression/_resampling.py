"""The labelled history of a wrapped model, and the weight of each of its rows."""

import math
from typing import Any

import numpy as np

from stream_dre._cells import as_number
from stream_dre._stream import Floats, State
from stream_dre.regression._history import Plan
from stream_dre.regression._weighting import WeightingRegressor
from stream_dre.regression.kernels import state as layout

WATCHED = 128  # features; a bag of words would otherwise add channels without end


class WeightedHistory(WeightingRegressor):
    """Keeps and weighs labelled rows, and fits no model. A row's stamp counts labels."""

    def __init__(self, method: str, history: int, window: int) -> None:
        super().__init__(method, history, window)
        self.rows: dict[int, tuple[Any, Any]] = {}

    @property
    def observed(self) -> int:
        return int(self._core("observed"))

    def observe(self, x: Any) -> None:
        self.observe_one(self._watched(x))

    def add(self, x: Any, row: tuple[Any, Any], target: float, loss: float) -> None:
        """Keep `row`. `target` is its label as a number, and `loss` the model's error on it."""
        stamp = int(self._core("labels"))
        self.learn_one(self._watched(x), target)
        if self._core("labels") <= stamp:
            return
        self._model.entries["error"][self._core("column")] = loss
        self.rows[stamp] = row
        if len(self.rows) > 1.25 * self.history:
            self.rows = {stamp: self.rows[stamp] for stamp in self.stamps().tolist()}

    def stamps(self) -> Any:
        if not self._core("stored"):
            return np.zeros(0, np.int64)
        return self._model.entries["stamp"][self._labelled()].copy()

    def losses(self) -> Floats:
        return self._model.entries["error"][self._labelled()]

    def input_weights(self) -> Floats:
        return self._model.table[layout.IMPORTANCE, self._labelled()].astype(np.float64)

    def prior_weights(self) -> Floats:
        """Each row's class's share of the recent inputs, over its share of the history."""
        from stream_dre.shift.priors import match_shares

        numbers: dict[Any, int] = {}
        labels = (self.rows[stamp][1] for stamp in self.stamps().tolist())
        codes = np.array([numbers.setdefault(label, len(numbers)) for label in labels])
        count = self._model.plan["coordinates"][0]
        points = self._model.table[layout.COORDINATES :][:count].T.astype(np.float64)
        recent = points[: min(self.observed, self.window)]
        shares = match_shares(points[self._labelled()], codes, recent)
        return (shares / np.bincount(codes) * len(codes))[codes]

    def _plan(self, width: int) -> Plan:
        return self._weighting_plan()

    def _dump(self) -> State:
        return super()._dump() | {"given": self.rows}

    def _load(self, state: State) -> None:
        super()._load(state)
        self.rows = dict(state["given"])

    def _watched(self, x: Any) -> Any:
        if not isinstance(x, dict):
            return x
        known, room = self._index, []
        if len(known) < WATCHED:
            new = [key for key in x if key not in known and as_number(x[key]) is not None]
            room = sorted(new, key=str)[: WATCHED - len(known)]
        return {key: x.get(key, math.nan) for key in (*known, *room)}
