"""Recursive least squares with forgetting."""

import numpy as np

from stream_dre._stream import State, check_choice, check_number
from stream_dre.regression._history import BASES, HistoryRegressor, Plan
from stream_dre.regression.kernels import line
from stream_dre.regression.kernels import state as layout
from stream_dre.regression.kernels.guard import GUARD


class ForgettingRegressor(HistoryRegressor):
    """Least squares in which each label counts `forgetting` times as much as the next one.

    This is the tool for a relation that changes. It needs no scaler, and stays stable however
    long a channel is constant or a copy of another.

    Parameters
    ----------
    forgetting
        From 0.5 to 1. The model remembers about `1 / (1 - forgetting)` labels; 1 forgets nothing.
    basis
        "linear" fits a line, "kernel" adds Gaussian kernels to it, and "local" fits a line to
        the rows around each query. The last two draw on a history of 2,048 labelled rows.

    Examples
    --------
    >>> model = ForgettingRegressor(forgetting=0.9)
    >>> for slope in (2, -1):
    ...     for i in range(200):
    ...         model.learn_one({"flow": i % 7}, 5 + slope * (i % 7))
    ...     print(round(model.predict_one({"flow": 3}), 1))
    11.0
    2.0
    """

    def __init__(self, forgetting: float = 0.995, basis: str = "linear") -> None:
        check_number("forgetting", forgetting, 0.5, 1)
        check_choice("basis", basis, BASES)
        super().__init__()
        self.forgetting = forgetting
        self.basis = basis
        # The linear model needs no history, and has a small kernel of its own.
        self._line = np.zeros(line.line_shape(1))
        self._guards = np.zeros(0, GUARD)

    @property
    def refused_labels(self) -> int:
        if self.basis != "linear":
            return super().refused_labels
        return int(self._line[line.TOTALS, line.REFUSED])

    def _plan(self, width: int) -> Plan:
        keeps = [self.forgetting]
        if self.basis == "local":
            return Plan([layout.LOCAL_RECENT], local_keep=self.forgetting)
        return Plan([layout.FORGETTING + 2], keeps=keeps, kernels=True)

    def _resize(self, width: int) -> None:
        if self.basis != "linear":
            super()._resize(width)
            return
        wider, guards = np.zeros(line.line_shape(width)), np.zeros(width + 1, GUARD)
        line.widen_line(self._line, wider)
        guards[: len(self._guards)] = self._guards
        self._line, self._guards = wider, guards
        work = np.zeros((line.WORK_ROWS, width + 2))
        self._attach(line.run_line, wider, guards, work, float(self.forgetting))

    def _dump(self) -> State:
        return super()._dump() | {"line": self._line, "line_guards": self._guards}

    def _load(self, state: State) -> None:
        super()._load(state)
        self._line[...], self._guards[...] = state["line"], state["line_guards"]
