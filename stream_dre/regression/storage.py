"""A learner's stored state. Its rows outlast any layout, and its models can be learnt from them."""

import dataclasses
import math
from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats, restore
from stream_dre._stream import State
from stream_dre.regression.kernels import state as layout
from stream_dre.regression.kernels.ledger import PATIENCE
from stream_dre.regression.kernels.run import OBSERVE
from stream_dre.regression.learner import Learner


def dump(learner: Learner) -> State:
    ledger = learner.ledger
    forecasts = {"prediction": ledger.notes[:, layout.PREDICTION]}
    inputs = {"inputs": ledger.notes[:, layout.FORECAST :]}
    return {
        "column_of": learner.column_of,
        "indicators": learner.indicators.dump(),
        "counts": {name: int(count) for name, count in _by_field(learner.counts).items()},
        "recent": _stored_rows(learner, learner.recent),
        "labelled": _stored_rows(learner, learner.labelled),
        "waiting": _by_field(ledger.tickets) | forecasts | inputs,
        "label_wait": ledger.capacity,
        "turns": ledger.turns,
        "label_delay": _label_delay(learner),
        "sizes": {name: int(learner.plan[name]) for name in ("features", "coordinates", "kernels")},
        "fitted": _fitted(learner),
    }


def load(learner: Learner, state: State) -> None:
    """The learner must be new, and attached to as many channels as the stored one was."""
    learner.indicators.load(state["indicators"])
    while learner.row.shape[1] < state["labelled"]["inputs"].shape[1]:
        learner.add_indicator()
    learner.column_of = list(state["column_of"])
    _set_fields(learner.counts, state["counts"])
    for part, places in (("recent", learner.recent), ("labelled", learner.labelled)):
        learner.rows[places] = state[part]["inputs"]
        _set_fields(learner.entries[places], state[part])

    ledger, waiting = learner.ledger, state["waiting"]
    ledger.record["capacity"] = state.get("label_wait", ledger.capacity)
    ledger.tickets = np.zeros(len(waiting["key"]), ledger.tickets.dtype)
    _set_fields(ledger.tickets, waiting)
    ledger.notes = np.pad(np.ascontiguousarray(waiting["inputs"]), ((0, 0), (layout.FORECAST, 0)))

    if fitted := state.get("fitted"):
        sizes, plan = state["sizes"], learner.plan
        plan["coordinates"], plan["kernels"] = sizes["coordinates"], sizes["kernels"]
        learner.allocate(sizes["features"], len(fitted.get("grams", ())))
    if not restore(_fitted(learner), fitted):
        _reopen_ledger(learner, waiting["prediction"], state["turns"])
        _relearn(learner, state.get("label_delay", 0))


def _by_field(records: Any) -> State:
    return {name: records[name] for name in records.dtype.names}


def _set_fields(records: Any, fields: State) -> None:
    for name in records.dtype.names:
        records[name] = fields[name]


def _stored_rows(learner: Learner, places: slice) -> State:
    return {"inputs": learner.rows[places]} | _by_field(learner.entries[places])


def _label_delay(learner: Learner) -> int:
    """About how many labels came between the last one's row and itself."""
    lag, rows = int(learner.ledger.record["lag"]), int(learner.counts["observed"])
    return lag * int(learner.counts["labels"]) // rows if lag < rows else 0


def _fitted(learner: Learner) -> dict[str, Any]:
    """What a change of layout loses."""
    return {
        "model": learner.state["model"],
        "ledger": learner.state["ledger"],
        "channels": learner.channels,
        "table": learner.table[:, : learner.labelled.stop],
        "grams": learner.grams,
        "vectors": learner.vectors[layout.DIRECTION :],
        "forecasts": learner.ledger.notes[:, : layout.FORECAST],
    }


def _reopen_ledger(learner: Learner, predictions: Floats, turns: int) -> None:
    """Every expert is taken to have made a waiting row's prediction, with no interval."""
    ledger = learner.ledger
    ledger.record["turns"], ledger.record["patience"] = turns, PATIENCE
    ledger.notes[:, : layout.SCALE] = predictions[:, None]
    ledger.notes[:, layout.SCALE], ledger.notes[:, layout.RADIUS] = math.nan, math.inf
    ledger.lengthen()


def _relearn(learner: Learner, delay: int) -> None:
    """Fit the models to the history, each of whose labels came `delay` labels late.

    The mixture's weights, the local metric and the intervals are learnt from the errors of
    predictions, so a new learner is taken through the history, and what it finds is kept.
    """
    learner.plan["coordinates"] = learner.plan["kernels"] = 0
    learner.allocate(1, 0)
    order = learner.oldest_first(learner.labelled)
    if not len(order):
        return
    rows, labels = learner.rows[order], learner.entries["label"][order]
    delay = min(delay, len(order) // 2)  # or too few predictions would be judged
    replay = Learner(dataclasses.replace(learner.design, label_wait=delay + 1))
    replay.attach(np.empty_like(learner.row))
    for i in range(len(order) + delay):
        if i < len(order):
            replay.row[0] = rows[i]
            replay.step(OBSERVE)
        if i >= delay:
            replay.row[0] = rows[i - delay]
            replay.learn(labels[i - delay])
    judged = replay.entries[replay.oldest_first(replay.labelled)]
    for name in ("error", "scale"):
        learner.entries[name][order] = judged[name]
    learner.state["model"], learner.channels[:] = replay.state["model"], replay.channels
    learner.rescale()
