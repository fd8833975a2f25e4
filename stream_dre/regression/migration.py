"""A regressor's state as release 0.1 stored it, turned into what `_load` takes."""

from typing import Any

import numpy as np

from stream_dre._stream import Floats, State
from stream_dre.regression._indicators import Indicators
from stream_dre.regression.kernels.ledger import SAMPLED, SKETCH, slot_of

_VECTOR = 16  # the labelled rows began at a multiple of this
_MOST_COPIES = 16


def from_format_1(state: State, window: int = 64) -> State:
    """Keeps the recent inputs, the labelled history and the counts. The models are refitted."""
    width = len(state["channels"])
    kept = {name: state[name] for name in ("channels", "numbered")}
    counts = dict.fromkeys(("observed", "labels", "refused", "stored", "archived"), 0)
    recent = labelled = _stored(np.empty((0, width)), np.empty(0))
    if "core" in state:
        counts = {name: int(state["core"][name][0]) for name in counts}
        start = -(-window // _VECTOR) * _VECTOR
        recent = _columns(state, slice(0, min(counts["observed"], window)))
        labelled = _columns(state, slice(start, start + counts["stored"]))
        recent["error"][:] = np.nan
    elif "line" in state and state["line"][0, 0] > 0:
        labelled = _stored(*_rows_like(state["line"], state["line_guards"]["origin"]))
        counts["labels"] = counts["stored"] = len(labelled["label"])
        counts["refused"] = int(state["line"][-1, 2])
    return kept | {
        "column_of": list(range(width)),
        "indicators": Indicators().dump(),
        "counts": counts | {"learnt": counts["labels"]},
        "recent": recent,
        "labelled": labelled,
        "waiting": _no_tickets(SAMPLED + 1, min(width, SKETCH)),
        "turns": 0,
    }


def with_waiting(
    state: State, rows: Floats, times: Floats, predictions: Floats, inputs: Floats
) -> State:
    """Put rows in the ledger, oldest first. One whose number is infinite has had its label."""
    waiting, turns = _no_tickets(SAMPLED + max(len(rows), 1), inputs.shape[1]), np.arange(len(rows))
    slots = [slot_of(len(rows), turn) for turn in range(len(rows))]
    columns = {"key": np.isfinite(rows), "turn": turns, "time": times, "inputs": inputs}
    columns |= {"row": np.where(np.isfinite(rows), rows, -1), "prediction": predictions}
    columns["labels"] = np.isfinite(predictions) * state["counts"]["labels"]
    for name, values in columns.items():
        waiting[name][slots] = values
    return state | {"waiting": waiting, "turns": len(rows)}


def _no_tickets(slots: int, width: int) -> State:
    whole = {name: np.zeros(slots, np.int64) for name in ("key", "turn", "number", "labels", "row")}
    unknown = {name: np.full(slots, np.nan) for name in ("time", "prediction")}
    whole["is_inferred"] = np.zeros(slots, bool)
    return whole | unknown | {"inputs": np.full((slots, width), np.nan)}


def _stored(inputs: Floats, labels: Floats) -> State:
    unknown = {name: np.full(len(labels), np.nan) for name in ("error", "scale")}
    return {"inputs": inputs, "label": labels, "stamp": np.arange(len(labels))} | unknown


def _columns(state: State, columns: slice) -> State:
    entries = state["entries"][columns]
    found = {"stamp": entries["stamp"], "error": np.sqrt(entries["error"])}
    return _stored(state["rows"][columns], entries["label"]) | found


def _rows_like(line: Floats, origins: Any) -> tuple[Floats, Floats]:
    """Rows with the mean and covariance of those that a line, which kept none, was fitted to.

    The line is a factor U'DU of its products: D on the diagonal and U above it, with the one first
    and the label last.
    """
    size = line.shape[1] - 1
    pivots, upper = np.diag(line[:size]), np.triu(line[:size], 1) + np.eye(size, size + 1)
    steps = upper[1:, 1:] * np.sqrt((size - 1) * pivots[1:] / pivots[0])[:, None]
    rows = upper[0, 1:] + np.roll(origins, -1) + np.stack([steps, -steps], 1).reshape(-1, size)
    rows = np.tile(rows, (int(np.clip(pivots[0] // len(rows), 1, _MOST_COPIES)), 1))
    return rows[:, :-1], rows[:, -1]
