"""Flags single rows that do not belong with the rest of the stream."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from river import base

from stream_dre._kernels.outliers import WARM_UP, run
from stream_dre._stream import Floats, Row, State, StreamEstimator, check_choice, check_number


@dataclass(frozen=True)
class Outlier:
    """A flagged row: its 0-based place in the stream, its score, and the channels to blame."""

    row: int
    score: float
    channels: tuple[Hashable, ...]


@dataclass(frozen=True)
class OutlierBatch:
    """What `OutlierDetector.update_many` found: a score for each row, and the flagged rows."""

    scores: Floats
    outliers: list[Outlier]


class OutlierDetector(StreamEstimator, base.AnomalyDetector):
    """Scores rows: a score of s means that one clean row in 10**s is as strange."""

    def __init__(self, method: str = "ulsif", false_flag_rate: float = 0.001) -> None:
        super().__init__()
        check_choice("method", method, ("ulsif", "kliep"))
        check_number("false_flag_rate", false_flag_rate, 1e-6, 0.1)
        self.method = method
        self.false_flag_rate = false_flag_rate
        self._state = np.zeros((3, 0))
        self.rows = 0
        self.score = 0.0

    @property
    def threshold(self) -> float:
        return -math.log10(self.false_flag_rate)

    @property
    def warming_up(self) -> bool:
        return self.rows < WARM_UP

    def _resize(self, width: int) -> None:
        self._state = np.pad(self._state, ((0, 0), (0, width - self._state.shape[1])))
        self._blame = np.zeros(width)

    def score_many(self, X: Any) -> Floats:
        rows = self._read_rows(X, grow=False)
        scores = np.zeros(len(rows))
        if self._width:
            run(self._state, self._blame, rows, scores, 0, False, math.inf)
        return scores

    def update_many(self, X: Any) -> OutlierBatch:
        return self._update(self._read_rows(X))

    def _update(self, rows: Floats) -> OutlierBatch:
        scores, outliers, row = np.zeros(len(rows)), [], 0
        while self._width and row < len(rows):
            row = run(self._state, self._blame, rows, scores, row, True, self.threshold)
            if row < len(rows):
                blamed = (self.channels[self._blame.argmax()],)
                outliers.append(Outlier(self.rows + row, float(scores[row]), blamed))
            row += 1
        self.rows += len(rows)
        self.score = float(scores[-1]) if len(rows) else self.score
        return OutlierBatch(scores, outliers)

    def update(self, x: Row) -> Outlier | None:
        found = self._update(self._row if self._read_row(x) else np.empty((1, 0))).outliers
        return found[0] if found else None

    def learn_many(self, X: Any) -> None:
        self.update_many(X)

    def learn_one(self, x: Row) -> None:
        self.update(x)

    def score_one(self, x: Row) -> float:
        scores = np.zeros(1)
        if self._read_row(x, grow=False):
            run(self._state, self._blame, self._row, scores, 0, False, math.inf)
        return float(scores[0])

    def is_outlier(self, x: Row) -> bool:
        return self.score_one(x) > self.threshold

    def _dump(self) -> State:
        return super()._dump() | {"state": self._state, "rows": self.rows, "score": self.score}

    def _load(self, state: State) -> None:
        super()._load(state)
        self._state[:] = state["state"]
        self.rows, self.score = state["rows"], state["score"]
