"""The labelled history of a wrapped model, and the weight of each of its rows."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from stream_dre._cells import Extras
from stream_dre._numerics.records import Floats
from stream_dre._stream import State
from stream_dre.regression.kernels import state as layout
from stream_dre.regression.weighting import WeightingRegressor

WATCHED = 128  # channels that the weights come from
ERROR_MEMORY = 150  # rows' worth of losses; older ones were an older model's


class WeightedHistory(WeightingRegressor):
    """Keeps and weighs labelled rows for another model. A row's stamp counts labels."""

    def __init__(self, method: str, history: int, window: int) -> None:
        super().__init__(method, history, window, 0.9, answer=layout.WEIGHTED)
        self.rows: dict[int, tuple[Any, Any, float]] = {}  # input, label, and the model's loss

    @property
    def weighed_at(self) -> list[int]:
        return self._learner.schedule["weighed_at"].tolist()

    def note(self, x: Any, answer: Any, observes: bool) -> None:
        """Keep the answer that was given for `x`, until its label comes."""
        ledger = self._learner.ledger
        turn = ledger.turns
        (self.observe_one if observes else self.predict_one)(x)
        if ledger.turns > turn:
            ledger.attachments[ledger.slot_of(turn)] = answer

    def add(self, x: Any, row: tuple[Any, Any, float], target: float, answer: Any) -> Any:
        """Keep `row`, whose label as a number is `target`, and return the answer that it was given.

        That is `answer` unless the label is late.
        """
        learner = self._learner
        stamp = int(learner.counts["labels"])
        self.learn_one(x, target)
        if learner.counts["labels"] == stamp:
            return None
        self.rows[stamp] = row
        if len(self.rows) > 1.25 * self.history:
            self.rows = {stamp: self.rows[stamp] for stamp in self.stamps().tolist()}
        if (slot := int(learner.work["claimed"])) >= 0:
            return learner.ledger.attachments.pop(slot, None)
        return None if learner.ledger.record["late_for"] else answer

    def stamps(self) -> Any:
        return self._learner.entries["stamp"][self._learner.labelled].copy()

    def input_weights(self) -> Floats:
        return self._learner.table[layout.IMPORTANCE, self._learner.labelled].astype(np.float64)

    def prior_weights(self) -> Floats:
        """Each row's class's share of the recent inputs, over its share of the history."""
        from stream_dre.shift.priors import match_shares

        learner = self._learner
        if not learner.plan["coordinates"]:
            return np.ones(learner.counts["stored"])
        numbers: dict[Any, int] = {}
        labels = (self.rows[stamp][1] for stamp in self.stamps().tolist())
        codes = np.array([numbers.setdefault(label, len(numbers)) for label in labels])
        points = learner.table[layout.COORDINATES :].T.astype(np.float64)
        shares = match_shares(points[learner.labelled], codes, points[learner.recent])
        return (shares / np.bincount(codes) * len(codes))[codes]

    def expected_loss(self, weights: Floats) -> float:
        """The weighted mean of the losses that are known, or NaN."""
        stamps = self.stamps()
        newest_first = np.argsort(-stamps)
        losses = np.array([self.rows[stamp][2] for stamp in stamps[newest_first].tolist()])
        weights = weights[newest_first] * np.isfinite(losses)
        if not weights.any():
            return math.nan
        weights *= weights.sum() / (weights @ weights)
        weights *= np.exp(-np.cumsum(weights) / ERROR_MEMORY)
        return float(np.average(np.nan_to_num(losses, posinf=0.0), weights=weights))

    def _admit(self, numbers: Mapping[Any, float]) -> None:
        if self._width == WATCHED:
            return
        new = sorted((key for key in numbers if key not in self._index), key=str)
        left_out = set(new[WATCHED - self._width :])
        super()._admit({key: value for key, value in numbers.items() if key not in left_out})

    def _read_cells(self, numbers: dict[Any, float], texts: Extras, grow: bool) -> None:
        """Of the cells that have no channel, only categories bear on the weights."""
        super()._read_cells(numbers, texts, grow)
        self._extras = {key: cell for key, cell in self._extras.items() if isinstance(cell, str)}

    def _dump(self) -> State:
        return super()._dump() | {"given": self.rows, "answers": self._learner.ledger.attachments}

    def _load(self, state: State) -> None:
        super()._load(state)
        self.rows, self._learner.ledger.attachments = dict(state["given"]), dict(state["answers"])
