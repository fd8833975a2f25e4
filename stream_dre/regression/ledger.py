"""The rows that wait for their labels, and what was predicted for them."""

from typing import Any

import numpy as np

from stream_dre._numerics.records import dtype_of, joined
from stream_dre.regression.kernels.ledger import SAMPLED, SKETCH, slot_of
from stream_dre.regression.kernels.state import FORECAST, PREDICTION, Ticket


class Ledger:
    """The kernel opens and closes the tickets. A slot's row of `notes` has its forecast and inputs.

    `record` is the kernel's own record of the ledger.
    """

    def __init__(self, record: Any, capacity: int) -> None:
        self.record = record
        record["capacity"], record["chosen"] = capacity, -1
        record["lag"] = 1 << 40  # the first label goes to the oldest row that fits it
        self.tickets = _vacant_tickets(SAMPLED + 1 if capacity else 0)
        self.notes = np.zeros((len(self.tickets), FORECAST))
        self.attachments: dict[int, Any] = {}  # by slot: what the owner keeps with a waiting row
        self.keeps_whole_rows = False  # and not only enough of each to recognise it

    @property
    def capacity(self) -> int:
        return int(self.record["capacity"])

    @property
    def turns(self) -> int:
        return int(self.record["turns"])

    def slot_of(self, turn: int) -> int:
        return slot_of(self.capacity, turn)

    def widen(self, width: int) -> None:
        kept = width if self.keeps_whole_rows else min(width, SKETCH)
        more = max(FORECAST + kept - self.notes.shape[1], 0)
        self.notes = np.pad(self.notes, ((0, 0), (0, more)), constant_values=np.nan)

    def lengthen(self) -> bool:
        """If the slots have run out, make room for as many turns again, and return True."""
        if not self.capacity or len(self.tickets) - SAMPLED > min(self.turns, self.capacity - 1):
            return False
        more = SAMPLED + min(2 * self.turns, self.capacity) - len(self.tickets)
        self.tickets = joined(self.tickets, _vacant_tickets(more))
        self.notes = np.pad(self.notes, ((0, more), (0, 0)))
        return True

    def describe(self, slot: int) -> tuple[int, float, int, float]:
        """A row's number and time, how many labels were known then, and its prediction."""
        *_, labels, number, time = self.tickets.item(slot)
        return number, time, labels, self.notes.item(slot, PREDICTION)

    def newest(self, count: int) -> list[int]:
        """The slots of the last rows that had to wait, oldest first."""
        first = max(self.turns - min(count, self.capacity), 0)
        return [self.slot_of(turn) for turn in range(first, self.turns)]

    def oldest_waiting(self, slots: Any) -> int | None:
        tickets = self.tickets[slots]
        waits = (tickets["key"] != 0) & (tickets["turn"] >= self.turns - self.capacity)
        return int(slots[waits][tickets["turn"][waits].argmin()]) if waits.any() else None


def _vacant_tickets(count: int) -> Any:
    tickets = np.zeros(count, dtype_of(Ticket))
    tickets["row"], tickets["time"] = -1, np.nan
    return tickets
