"""The methods that all the streaming regressors have."""

import math
import reprlib
from typing import Any

import numpy as np
from river import base

from stream_dre._cells import as_number
from stream_dre._numerics.records import Floats
from stream_dre._stream import Row, State, StreamEstimator
from stream_dre.regression import storage
from stream_dre.regression.kernels.run import LEARN, OBSERVE, PREDICT
from stream_dre.regression.learner import Design, Learner


def read_label(y: Any) -> float:
    """A label as a float, which is NaN if there is none."""
    label = as_number(y) if not (isinstance(y, str) and not y.strip()) else math.nan
    if label is None:
        raise ValueError(f"a label must be a number, or None if unknown, not {reprlib.repr(y)}")
    return label


def _read_labels(y: Any, count: int) -> Floats:
    if y is None:
        return np.full(count, np.nan)
    cells = np.asarray(y)
    if cells.shape not in ((count,), (count, 1)):
        raise ValueError(f"y must have one label for each of {count} rows, not shape {cells.shape}")
    if cells.dtype.kind in "fiub":
        return cells.astype(np.float64).ravel()
    return np.array([read_label(cell) for cell in cells.ravel().tolist()], np.float64)


class StreamRegressor(StreamEstimator, base.Regressor):
    """Reads rows and labels, and hands them to the learner."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self._learner = Learner(design)

    @property
    def refused_labels(self) -> int:
        """How many labels were left out for being infinite, or a lone spike."""
        return int(self._learner.counts["refused"])

    def observe_one(self, x: Row) -> None:
        """Take note of an input whose label has not come."""
        if self._place(x, True):
            self._learner.step(OBSERVE)

    def predict_one(self, x: Row) -> float:
        """Predict the label, or 0.0 before any was learnt.

        If the row's label comes later, the model judges itself by what it predicted now.
        """
        if not self._place(x, False):
            return 0.0
        self._learner.step(PREDICT)
        return self._learner.answer[0]

    def learn_one(self, x: Row, y: Any) -> None:
        """Learn a label, however late. With None or NaN for `y`, this is `observe_one`."""
        label = y if type(y) is float else read_label(y)
        if self._place(x, True):
            self._learner.learn(label)

    def update_many(self, X: Any, y: Any = None) -> Floats:
        """Observe, predict and then learn each row in turn, and return the predictions.

        NaN in `y` marks a row without a label.
        """
        return self._run_many(X, y, OBSERVE | PREDICT | LEARN)[:, 0].copy()

    def observe_many(self, X: Any) -> None:
        """`observe_one` for each row."""
        self._run_many(X, None, OBSERVE)

    def learn_many(self, X: Any, y: Any) -> None:
        """`learn_one` for each row."""
        self._run_many(X, y, LEARN)

    def predict_many(self, X: Any) -> Any:
        """`predict_one` for each row: an array, or a Series for a pandas DataFrame."""
        predictions = self._run_many(X, None, PREDICT)[:, 0].copy()
        if hasattr(X, "iloc"):
            import pandas as pd

            return pd.Series(predictions, index=X.index)
        return predictions

    def _place(self, x: Row, grow: bool) -> bool:
        """Make this the learner's row. False while there is no column."""
        has_channels = self._read_row(x, grow)
        if self._extras or self._learner.has_indicators:
            return self._learner.place(self._extras, grow)
        return has_channels

    def _run_many(self, X: Any, y: Any, actions: int) -> Floats:
        """Each row's prediction, and the radius of its interval."""
        if not hasattr(X, "__len__"):
            raise ValueError(f"a batch must be an array or a DataFrame, not {type(X).__name__}")
        labels, grow = _read_labels(y, len(X)), actions != PREDICT
        rows, learner = self._read_rows(X, grow), self._learner
        if self._width and not (self._batch_extras or learner.has_indicators):
            return learner.run_many(rows, labels, actions)
        out = np.tile([0.0, math.inf], (len(rows), 1))
        for i, extras in enumerate(self._batch_extras or [None] * len(rows)):
            if self._width:
                self._row[0] = rows[i]
            if learner.place(extras or {}, grow):
                if actions != LEARN:
                    learner.step(actions & ~LEARN)
                    out[i] = learner.answer
                if actions == LEARN or (actions & LEARN and labels[i] == labels[i]):
                    learner.learn(float(labels[i]))
        return out

    def _resize(self, width: int) -> None:
        self._learner.attach(self._row)

    def _dump(self) -> State:
        return super()._dump() | storage.dump(self._learner)

    def _load(self, state: State) -> None:
        super()._load(state)
        storage.load(self._learner, state)
