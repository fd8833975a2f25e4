"""An adaptive regressor for a caller whose labels name their rows, and do not bring them."""

import dataclasses
from typing import Any

import numpy as np

from stream_dre._cells import Extras
from stream_dre._stream import Floats, State
from stream_dre.regression.adaptive import AdaptiveRegressor
from stream_dre.regression.indicators import Hashed
from stream_dre.regression.kernels.run import OBSERVE
from stream_dre.regression.kernels.state import FORECAST, LOCAL, PREDICTION
from stream_dre.regression.learner import Learner

HASHED_CELLS = 64  # of a waiting row, that are kept


class TaggedRows:
    """The regressor's own ledger holds the waiting rows, whole, with their numbers and times."""

    def __init__(self, label_wait: int) -> None:
        self.regressor = regressor = AdaptiveRegressor()
        design = regressor._learner.design
        design = dataclasses.replace(design, label_wait=label_wait, keeps_inputs=True)
        self._learner = regressor._learner = Learner(design)
        regressor._numbered = True
        self._hashed: dict[int, Hashed] = {}  # by slot

    @property
    def tickets(self) -> Any:
        return self._learner.tickets

    @property
    def labels(self) -> int:
        return int(self._learner.counts["labels"])

    @property
    def label_scale(self) -> float:
        return float(self._learner.model["target"]["scale"])

    @property
    def nbytes(self) -> int:
        return self._learner.nbytes

    def widen(self, channels: int) -> None:
        self.regressor._add_channels(range(self.regressor._width, channels))

    def clear(self, position: int) -> None:
        if position < self.regressor._width:
            self._learner.clear(self.regressor._column_of[position])

    def observe(
        self, readings: Floats, extras: Extras | None, row: int, time: float
    ) -> tuple[int, float, float]:
        """Returns the row's slot, its prediction and the radius of its interval."""
        regressor, learner = self.regressor, self._learner
        regressor._row[0] = readings
        regressor._place_extras(extras or {}, True)
        slot = learner.slot_of(int(learner.ledger["turns"]))
        learner.step(OBSERVE)
        ticket = learner.tickets[slot]
        ticket["row"], ticket["time"] = row, time
        self._hashed.pop(slot, None)
        if regressor._hashed:
            self._hashed[slot] = regressor._hashed[:HASHED_CELLS]
        return slot, learner.out.item(0), learner.out.item(1)

    def newest(self, count: int) -> list[int]:
        """The slots of the last rows that had to wait, oldest first."""
        turns, capacity = int(self._learner.ledger["turns"]), self._learner.design.label_wait
        return list(map(self._learner.slot_of, range(max(turns - min(count, capacity), 0), turns)))

    def oldest_waiting(self, slots: Any) -> int | None:
        tickets, ledger = self.tickets[slots], self._learner.ledger
        waits = (tickets["key"] != 0) & (tickets["turn"] >= ledger["turns"] - ledger["capacity"])
        return int(slots[waits][tickets["turn"][waits].argmin()]) if waits.any() else None

    def facts(self, slot: int) -> tuple[int, float, int, float]:
        """A row's number and time, how many labels were known then, and its prediction."""
        *_, labels, row, time = self.tickets.item(slot)
        return row, time, labels, self._learner.notes.item(slot, PREDICTION)

    def recall(self, slot: int) -> None:
        """Make a waiting row the present one again."""
        self._learner.row[0] = self._learner.notes[slot, FORECAST:]
        self.regressor._hashed = self._hashed.get(slot, [])

    def predict_from(self, first: int, stop: int) -> tuple[float, float]:
        """The present row's local prediction from those labels, and how far the nearest is."""
        return self._learner.peek(first, stop).item(LOCAL), self._learner.distance

    def learn(self, slot: int, label: float, held: int) -> None:
        """Label the present row. The history holds on to the labels before `held`, unless 0."""
        self._learner.ledger["chosen"], self._learner.counts["held"] = slot, held
        self.regressor._learn(label)
        self._hashed.pop(slot, None)

    def dump(self) -> State:
        cells = [(slot, *cell) for slot, hashed in self._hashed.items() for cell in hashed]
        return {"regressor": self.regressor._dump(), "hashed": np.array(cells).reshape(-1, 3)}

    def load(self, state: State) -> None:
        self.regressor._load(state["regressor"] | {"numbered": True})
        for slot, code, value in np.asarray(state.get("hashed", ())).tolist():
            self._hashed.setdefault(int(slot), []).append((int(code), value))
