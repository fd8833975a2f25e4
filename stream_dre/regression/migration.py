"""A soft sensor's regressor as checkpoint format 1 stored it, turned into what `_load` takes."""

from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre._stream import State
from stream_dre.regression.indicators import Indicators
from stream_dre.regression.kernels.ledger import SAMPLED, slot_of

_WINDOW = 64  # columns of recent inputs, which the labelled rows followed
_TURNS_KEPT = 1024  # the ledger held all of the last so many rows
_COUNTS = ("observed", "labels", "refused", "stored", "archived")


def from_format_1(state: State, waiting: Floats) -> State:
    """Keep the recent inputs, the labelled history and the counts. The models are learnt again.

    `waiting` has the rows that wait for labels, oldest first: each one's number, or infinity once
    it was labelled, its time, its prediction and its readings.
    """
    width = len(state["channels"])
    counts = {name: int(state["core"][name][0]) for name in _COUNTS}
    return {
        "channels": state["channels"],
        "numbered": True,
        "column_of": list(range(width)),
        "indicators": Indicators().dump(),
        "counts": counts | {"learnt": counts["labels"], "held": 0},
        "recent": _stored_rows(state, slice(0, min(counts["observed"], _WINDOW))),
        "labelled": _stored_rows(state, slice(_WINDOW, _WINDOW + counts["stored"])),
        "waiting": _tickets(waiting, counts["labels"]),
        "turns": len(waiting),
        "label_delay": _label_delay(state["ledger"][0], counts["labels"]),
    }


def _label_delay(ledger: Any, labels: int) -> int:
    """The most labels that were on their way at once, when any of the last rows came.

    Of the labels that have come since a row, those are the ones that closed no newer ticket.
    """
    newest_first = np.argsort(-ledger["turn"])[: min(ledger["turns"] - 1, _TURNS_KEPT)]
    closed_since = np.cumsum(ledger["key"][newest_first] == 0)
    return int((labels - ledger["labels"][newest_first] - closed_since).max(initial=0))


def _stored_rows(state: State, columns: slice) -> State:
    entries = state["entries"][columns]
    unknown = np.full(len(entries), np.nan)
    known = {"inputs": state["rows"][columns], "stamp": entries["stamp"], "label": entries["label"]}
    return known | {"error": unknown, "scale": unknown}


def _tickets(waiting: Floats, labels: int) -> State:
    rows, times, predictions = waiting[:, :3].T
    turns, is_waiting = np.arange(len(rows)), np.isfinite(rows)
    slots = [slot_of(len(rows), turn) for turn in turns.tolist()]

    def by_slot(values: Any, vacant: float) -> Floats:
        placed = np.full((SAMPLED + max(len(rows), 1), *values.shape[1:]), float(vacant))
        placed[slots] = values
        return placed

    return {
        "key": by_slot(is_waiting, 0),
        "is_inferred": False,
        "turn": by_slot(turns, 0),
        "number": 0,
        "labels": by_slot(np.isfinite(predictions) * labels, 0),
        "row": by_slot(np.where(is_waiting, rows, -1), -1),
        "time": by_slot(times, np.nan),
        "prediction": by_slot(predictions, np.nan),
        "inputs": by_slot(waiting[:, 3:], np.nan),
    }
