"""What a detector does for itself when no `Monitor` has conditioned its rows."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre._stream import State
from stream_dre.conditioning.conditioner import Conditioner
from stream_dre.conditioning.forecaster import Forecaster
from stream_dre.conditioning.kernels.planes import FLIPPED, PLANES, VALUE

Conditioned = tuple[Floats, int, Floats]  # planes, a row of them, and the residuals from there on


class Context:
    """Turns counters into rates, and each reading into the error of its forecast.

    `on_flip` is told of a channel that turns out to be a counter, or no longer one.
    """

    def __init__(self, on_flip: Callable[[int], None]) -> None:
        self.conditioner, self.forecaster = Conditioner(), Forecaster()
        self._on_flip = on_flip

    @property
    def nbytes(self) -> int:
        return self.conditioner.nbytes + self.forecaster.nbytes

    def attach(self, row: Floats) -> None:
        """From now on `peek_row` and `learn_row` turn this row into `planes` and `residual`."""
        self.conditioner.resize(row.shape[1])
        self.forecaster.widen(row.shape[1])
        time, out, residual = np.zeros(1), np.zeros((PLANES, *row.shape)), np.zeros(row.shape)
        self.planes, self.residual = out, residual
        self._time, self._flips = time.data, out[FLIPPED]
        self._condition = self.conditioner.bind(row, time, out)
        self._forecast = self.forecaster.bound(out[VALUE], residual)
        self._peek_conditions = self.conditioner.bind_peek(row, out)
        self._peek_forecast = self.forecaster.bound_peek(out[VALUE], residual)

    def peek_row(self) -> None:
        self._peek_conditions()
        self._peek_forecast()

    def learn_row(self, time: float) -> None:
        self._time[0] = time  # type: ignore[call-overload]
        if self._condition():
            self._flip(self._flips[0])
        self._forecast()

    def peek(self, rows: Floats) -> tuple[Floats, Floats]:
        out, residuals = np.empty((PLANES, *rows.shape)), np.empty(rows.shape)
        self.conditioner.peek(rows, out)
        self.forecaster.peek(out[VALUE], residuals)
        return out, residuals

    def learn(self, rows: Floats, times: Floats) -> Iterator[Conditioned]:
        """The rows in pieces, each of which must be scored before the next is asked for."""
        out = self.conditioner.run(rows, times)
        flips = np.flatnonzero(out[FLIPPED].any(axis=1)).tolist() if out[FLIPPED].any() else []
        for start, stop in pairwise(sorted({0, *flips, len(rows)})):
            self._flip(out[FLIPPED, start])
            values = out[VALUE, start:stop]
            residuals = np.empty(values.shape)
            self.forecaster.run(values, residuals)
            yield out, start, residuals

    def accept(self) -> None:
        for channel in range(self._flips.size):
            self.forecaster.restart(channel)

    def clear(self, channel: int) -> None:
        self.conditioner.clear(channel)
        self.forecaster.clear(channel)

    def dump(self) -> State:
        return {"conditioner": self.conditioner.dump(), "forecaster": self.forecaster.dump()}

    def load(self, state: State) -> None:
        """`attach` must follow."""
        self.conditioner.load(state["conditioner"])
        self.forecaster.load(state["forecaster"])

    def _flip(self, flips: Floats) -> None:
        for channel in np.flatnonzero(flips).tolist():
            self.forecaster.clear(channel)
            self._on_flip(channel)
