"""The methods that all the streaming regressors have, around one kernel each."""

import math
import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np
from river import base

from stream_dre._cells import as_number
from stream_dre._numerics.jit import bind
from stream_dre._stream import Floats, Row, StreamEstimator
from stream_dre.regression.kernels.line import LEARN, OBSERVE, PREDICT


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
    """A subclass allocates its state in `_resize`, and hands its kernel to `_attach`."""

    def __init__(self) -> None:
        super().__init__()
        self._run: Callable[..., None] | None = None
        self._calls: dict[int, Callable[[], None]] = {}
        self._label, self._prediction = np.zeros(1), np.zeros(1)

    def _attach(self, kernel: Any, *state: Any) -> None:
        self._run = lambda *batch: kernel(*state, *batch)  # a function, for the reason in `bind`
        self._calls = {
            actions: bind(kernel, *state, self._row, self._label, self._prediction, actions)
            for actions in (OBSERVE, PREDICT, LEARN)
        }

    def observe_one(self, x: Row) -> None:
        """Take note of an input whose label has not come."""
        if self._read_row(x):
            self._calls[OBSERVE]()

    def predict_one(self, x: Row) -> float:
        """Predict the label, or 0.0 before any was learnt. This changes nothing."""
        if not self._read_row(x, False):
            return 0.0
        self._calls[PREDICT]()
        return self._prediction.item()

    def learn_one(self, x: Row, y: Any) -> None:
        """Learn a label, however late. With None or NaN for `y`, this is `observe_one`."""
        self._label[0] = y if type(y) is float else read_label(y)
        if self._read_row(x):
            self._calls[LEARN]()

    def update_many(self, X: Any, y: Any = None) -> Floats:
        """Observe, predict and then learn each row in turn, and return the predictions.

        NaN in `y` marks a row without a label.
        """
        return self._run_many(X, y, OBSERVE | PREDICT | LEARN)

    def observe_many(self, X: Any) -> None:
        """`observe_one` for each row."""
        self._run_many(X, None, OBSERVE)

    def learn_many(self, X: Any, y: Any) -> None:
        """`learn_one` for each row."""
        self._run_many(X, y, LEARN)

    def predict_many(self, X: Any) -> Any:
        """`predict_one` for each row: an array, or a Series for a pandas DataFrame."""
        predictions = self._run_many(X, None, PREDICT)
        if hasattr(X, "iloc"):
            import pandas as pd

            return pd.Series(predictions, index=X.index)
        return predictions

    def _run_many(self, X: Any, y: Any, actions: int) -> Floats:
        if not hasattr(X, "__len__"):
            raise ValueError(f"a batch must be an array or a DataFrame, not {type(X).__name__}")
        labels = _read_labels(y, len(X))
        rows = self._read_rows(X, actions != PREDICT)
        predictions = np.zeros(len(rows))
        if self._run is not None:
            self._run(rows, labels, predictions, actions)
        return predictions
