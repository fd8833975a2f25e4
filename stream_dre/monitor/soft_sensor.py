"""A regressor, and the rows that wait for their labels."""

import math
from typing import Any

import numpy as np

from stream_dre._stream import Floats, State

ROW, TIME, PREDICTION, FIRST_READING = range(4)
LABELLED = math.inf
RECENT_LABELS = 30
USUAL_LABELS = 1000
SETTLING_LABELS = 100
POOR_RATIO = 2.0
POOR_LABELS = 100


class SoftSensor:
    """Predicts each row's target, and learns when the label comes, with the row or after it."""

    def __init__(self, label_wait: int) -> None:
        from stream_dre.regression import AdaptiveRegressor

        self.regressor = AdaptiveRegressor()
        self.prediction = math.nan
        self._capacity = label_wait
        self._waiting = np.empty((0, FIRST_READING))
        self._stored = 0
        self._learnt = self._scored = self._poor_run = 0
        self._recent_loss = self._usual_loss = 0.0

    @property
    def errors(self) -> tuple[float, float]:
        """Root mean squared error of the predictions as they were made: recent, and usual."""
        if not self._scored:
            return math.nan, math.nan
        return math.sqrt(self._recent_loss), math.sqrt(self._usual_loss)

    @property
    def degraded(self) -> bool:
        return self._poor_run >= POOR_LABELS

    def widen(self, channels: int) -> None:
        self._reshape(len(self._waiting), FIRST_READING + channels)

    def update(self, readings: Floats, label: float, row: int, time: float) -> float:
        self.regressor.observe_one(readings)
        self.prediction = self.regressor.predict_one(readings)
        # The guesses of a model that knows nothing yet would swamp its usual error.
        to_score = self.prediction if self._learnt >= RECENT_LABELS else math.nan
        if label == label:
            self._learn(readings, label, to_score)
        else:
            slot = self._stored % self._capacity
            if slot == len(self._waiting):
                self._reshape(min(self._capacity, max(64, 2 * slot)), self._waiting.shape[1])
            self._waiting[slot, :FIRST_READING] = row, time, to_score
            self._waiting[slot, FIRST_READING:] = readings
            self._stored += 1
        return self.prediction

    def join_row(self, label: float, row: int) -> bool:
        return self._join(label, (self._waiting[: self._stored, ROW] == row).nonzero()[0])

    def join_time(self, label: float, time: float, exactly: bool) -> bool:
        """Label the waiting row of that time or, unless `exactly`, the one within half a step."""
        times = self._waiting[: self._stored, TIME]
        slots = (times == time).nonzero()[0]
        if len(times) and not (len(slots) or exactly):
            steps = np.diff(times[np.arange(max(0, self._stored - 64), self._stored) % len(times)])
            if (steps > 0).any() and time == time:
                distances = np.abs(times - time)
                nearest = np.fmin.reduce(distances)
                if nearest <= np.median(steps[steps > 0]) / 2:
                    slots = (distances == nearest).nonzero()[0]
        return self._join(label, slots)

    def dump(self) -> State:
        return {
            "regressor": self.regressor._dump(),
            "waiting": self._waiting[: self._stored].T,
            "figures": {name: getattr(self, name) for name in _FIGURES},
        }

    def load(self, state: State) -> None:
        self.regressor._load(state["regressor"])
        self._waiting = np.array(state["waiting"].T, order="F")
        for name in _FIGURES:
            setattr(self, name, state["figures"][name])

    def _join(self, label: float, slots: Any) -> bool:
        if not len(slots):
            return False
        entry = self._waiting[slots[self._waiting[slots, ROW].argmin()]]
        if entry[ROW] == LABELLED:
            return False
        self._learn(entry[FIRST_READING:], label, float(entry[PREDICTION]))
        # Its time stays, so that a label sent twice does not go to a neighbour.
        entry[ROW] = LABELLED
        return True

    def _learn(self, readings: Floats, label: float, prediction: float) -> None:
        self.regressor.learn_one(readings, label)
        self._learnt += 1
        loss = (label - prediction) * (label - prediction)
        if not math.isfinite(loss):
            return
        self._scored += 1
        recent, usual = self._recent_loss, self._usual_loss
        settled = self._scored > SETTLING_LABELS and usual > 0
        if self._scored > RECENT_LABELS and usual > 0:
            # One mistyped label must not look like a failing model.
            loss = min(loss, 25 * max(recent, usual))
        recent += (loss - recent) / min(self._scored, RECENT_LABELS)
        # An error that lasts becomes the usual one, however small that was while the plant stood.
        if settled and self._poor_run < 2 * USUAL_LABELS:
            usual += (min(recent, 2 * usual) - usual) / min(self._scored, USUAL_LABELS)
        else:
            usual = recent
        self._recent_loss, self._usual_loss = recent, usual
        self._poor_run = self._poor_run + 1 if recent > POOR_RATIO**2 * usual else 0

    def _reshape(self, rows: int, columns: int) -> None:
        # By columns, since every late label scans the times.
        old, self._waiting = self._waiting, np.full((rows, columns), np.nan, order="F")
        self._waiting[: len(old), : old.shape[1]] = old


_FIGURES = (
    "prediction",
    "_stored",
    "_learnt",
    "_scored",
    "_poor_run",
    "_recent_loss",
    "_usual_loss",
)
