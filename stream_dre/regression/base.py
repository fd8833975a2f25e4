"""The methods that all the streaming regressors have."""

import math
import reprlib
import zlib
from typing import Any

import numpy as np
from river import base

from stream_dre._cells import Extras, as_number
from stream_dre._stream import Floats, Row, State, StreamEstimator
from stream_dre.regression._arrays import Design
from stream_dre.regression.indicators import Hashed, Indicators
from stream_dre.regression.kernels.run import LEARN, OBSERVE, PREDICT
from stream_dre.regression.kernels.state import PREDICTION
from stream_dre.regression.learner import Learner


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


def _digest(x: Row) -> int:
    return zlib.crc32(ascii(x).encode())


class StreamRegressor(StreamEstimator, base.Regressor):
    """Turns rows into the learner's columns: one for each channel, and those of the indicators."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self._learner = Learner(design)
        self._indicators = Indicators()
        self._column_of: list[int] = []  # each channel's
        self._has_indicators = False
        self._hashed: Hashed = []
        self._guessed: tuple[int, ...] = ()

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
            return self._guess(x)
        self._learner.step(PREDICT)
        return self._learner.out.item(0)

    def learn_one(self, x: Row, y: Any) -> None:
        """Learn a label, however late. With None or NaN for `y`, this is `observe_one`."""
        label = y if type(y) is float else read_label(y)
        if self._guessed:
            # If the first label is the first predicted row's, it is as late as all those rows'.
            (first, count), self._guessed = self._guessed, ()
            self._learner.ledger["late_for"] = count * (first == _digest(x))
        if self._place(x, True):
            self._learn(label)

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

    def _guess(self, x: Row) -> float:
        """Before there is a column there is no ticket, so rows are only counted."""
        first, count = self._guessed or (_digest(x), 0)
        self._guessed = first, count + 1
        return 0.0

    def _place(self, x: Row, grow: bool) -> bool:
        """Put a row in the learner's buffer. False while there is no column."""
        has_channels = self._read_row(x, grow)
        if self._extras or self._has_indicators:
            return self._place_extras(self._extras, grow)
        return has_channels

    def _place_extras(self, extras: Extras, grow: bool) -> bool:
        """Join these to the channels in `_row`."""
        if grow:
            self._indicators.admit(extras, self._new_column)
        if self._has_indicators:
            self._mark_shared_column()
            row = self._learner.row[0]
            row.fill(math.nan)
            if self._width:
                row[self._column_of] = self._row[0]
            self._hashed = self._indicators.write(extras, row.data)
        return self._has_indicators or self._width > 0

    def _learn(self, label: float) -> None:
        """Give the row in the learner's buffer its label."""
        learner = self._learner
        if self._hashed:
            self._learn_hashed(label)
        learner.label[0] = label
        learner.step(LEARN)

    def _learn_hashed(self, label: float) -> None:
        learner, column = self._learner, self._indicators.shared_column
        target = learner.model["target"]
        if learner.counts["learnt"] and target["low"] <= label <= target["high"]:
            share, learner.row[0, column] = learner.row[0, column], 0.0
            self._indicators.learn(self._hashed, label - float(learner.peek()[PREDICTION]))
            learner.row[0, column] = share

    def _run_many(self, X: Any, y: Any, actions: int) -> Floats:
        """Each row's prediction, and the radius of its interval."""
        if not hasattr(X, "__len__"):
            raise ValueError(f"a batch must be an array or a DataFrame, not {type(X).__name__}")
        labels, grow = _read_labels(y, len(X)), actions != PREDICT
        rows, learner = self._read_rows(X, grow), self._learner
        if self._width and not (self._batch_extras or self._has_indicators):
            return learner.run_many(rows, labels, actions)
        out = np.tile([0.0, math.inf], (len(rows), 1))
        for i, extras in enumerate(self._batch_extras or [None] * len(rows)):
            if self._width:
                self._row[0] = rows[i]
            if self._place_extras(extras or {}, grow):
                if actions != LEARN:
                    learner.step(actions & ~LEARN)
                    out[i] = learner.out[0]
                if actions == LEARN or (actions & LEARN and labels[i] == labels[i]):
                    self._learn(float(labels[i]))
        return out

    def _resize(self, width: int) -> None:
        first, more = self._learner.row.shape[1], width - len(self._column_of)
        self._column_of += range(first, first + more)
        self._learner.attach(np.empty((1, first + more)) if self._has_indicators else self._row)

    def _new_column(self) -> int:
        column, self._has_indicators = self._learner.row.shape[1], True
        self._learner.attach(np.empty((1, column + 1)))
        return column

    def _mark_shared_column(self) -> None:
        if (column := self._indicators.shared_column) is not None:
            self._learner.channels["is_derived"][column] = True

    def _dump(self) -> State:
        columns = {"column_of": self._column_of, "indicators": self._indicators.dump()}
        return super()._dump() | columns | {"guessed": self._guessed} | self._learner.dump()

    def _load(self, state: State) -> None:
        super()._load(state)
        self._indicators.load(state["indicators"])
        while self._learner.row.shape[1] < state["labelled"]["inputs"].shape[1]:
            self._new_column()
        self._column_of = list(state["column_of"])
        self._guessed = tuple(state.get("guessed", ()))
        self._learner.load(state)
