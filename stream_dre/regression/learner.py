"""Runs the kernel on numbered columns, does the upkeep that it stops for, and stores its state."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from stream_dre._numerics.jit import bind
from stream_dre._numerics.records import Floats, restore
from stream_dre._stream import State
from stream_dre.regression import rescaling
from stream_dre.regression._arrays import Arrays, Design
from stream_dre.regression.kernels import state as layout
from stream_dre.regression.kernels.ledger import PATIENCE
from stream_dre.regression.kernels.local import NEARNESS
from stream_dre.regression.kernels.run import LEARN, OBSERVE, PEEK, RESUME, SOLVE, run
from stream_dre.regression.validation import choose_flattening


class Learner(Arrays):
    """For one row, fill `row` and `label`, call `step`, and read `out`: prediction and radius."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self.row, self.label, self.out = np.empty((1, 0)), np.zeros(1), np.zeros((1, 2))
        self._calls: dict[int, Callable[[], int]] = {}

    def attach(self, row: Floats) -> None:
        """Take rows from this buffer, which may be wider than the last."""
        self.widen(row.shape[1])
        self.row, self._calls = row, {}

    def step(self, actions: int) -> None:
        if stop := (self._calls.get(actions) or self._bind(actions))():
            self._keep_up()
            if stop <= 2:
                self.step(actions | RESUME * (stop - 1))

    def run_many(self, rows: Floats, labels: Floats, actions: int) -> Floats:
        out, done = np.zeros((len(rows), 2)), 0
        while done < 2 * len(rows):
            rest, flags = slice(done // 2, None), actions | RESUME * (done % 2)
            stop = bind(run, *self.arguments(), rows[rest], labels[rest], out[rest], flags)()
            if not stop:
                break
            done = 2 * rest.start + stop - 1
            self._keep_up()
        return out

    def peek(self, first: int = 0, stop: int | None = None) -> Floats:
        """The forecast for `row`, whose local expert knows only the labels so numbered."""
        work = self.work
        work["is_fresh"] = False
        work["ignored"] = first, 0 if stop is None else self.counts["labels"] - stop
        self.step(PEEK)
        work["is_fresh"], work["ignored"] = False, 0
        return work["forecast"]

    @property
    def distance(self) -> float:
        """To the last local fit's nearest row."""
        nearness = float(self.scratch[NEARNESS, : self.work["neighbours"]].max(initial=0.0))
        return math.sqrt(max(1 / nearness - 1, 0.0)) if nearness else math.inf

    def clear(self, column: int) -> None:
        """Forget an input."""
        self.rows[:, column] = self.notes[:, layout.FORECAST + column] = math.nan
        if self.counts["stored"]:
            self.rescale()

    def rescale(self) -> None:
        with np.errstate(all="ignore"):
            rescaling.rescale(self)
            self._calls = {}
            self.step(SOLVE)
            rescaling.finish(self)
        self.step(0)

    def _bind(self, actions: int) -> Callable[[], int]:
        self._calls[actions] = bind(run, *self.arguments(), self.row, self.label, self.out, actions)
        return self._calls[actions]

    def _keep_up(self) -> None:
        schedule, slots = self.schedule, len(self.tickets)
        self.lengthen_ledger(int(self.ledger["turns"]))
        if len(self.tickets) != slots:
            self._calls = {}
            return
        if (
            self.counts["labels"] >= schedule["scale_at"]
            or schedule["misfits"] >= schedule["patience"]
        ):
            self.rescale()
        if schedule["needs_validation"]:
            schedule["needs_validation"] = False
            with np.errstate(all="ignore"):
                choose_flattening(self)

    def _fitted(self) -> dict[str, Any]:
        """What a change of layout loses, and `rescale` can make again."""
        return {
            "model": self.state["model"],
            "ledger": self.state["ledger"],
            "channels": self.channels,
            "table": self.table[:, : self.labelled.stop],
            "grams": self.grams,
            "vectors": self.vectors[layout.DIRECTION :],
            "forecasts": self.notes[:, : layout.FORECAST],
        }

    def dump(self) -> State:
        def stored(columns: slice) -> State:
            entries = self.entries[columns]
            return {"inputs": self.rows[columns]} | {n: entries[n] for n in entries.dtype.names}

        waiting = {name: self.tickets[name] for name in self.tickets.dtype.names}
        waiting["prediction"] = self.notes[:, layout.PREDICTION]
        return {
            "counts": {name: int(self.counts[name]) for name in self.counts.dtype.names},
            "recent": stored(self.recent),
            "labelled": stored(self.labelled),
            "waiting": waiting | {"inputs": self.notes[:, layout.FORECAST :]},
            "label_wait": int(self.ledger["capacity"]),
            "turns": int(self.ledger["turns"]),
            "label_delay": self._label_delay(),
            "sizes": {
                name: int(self.plan[name]) for name in ("features", "coordinates", "kernels")
            },
            "fitted": self._fitted(),
        }

    def load(self, state: State) -> None:
        """The learner must be new, and attached to a row of the right width."""
        for name, value in state["counts"].items():
            self.counts[name] = value
        self.ledger["capacity"] = state.get("label_wait", self.design.label_wait)
        for part, columns in (("recent", self.recent), ("labelled", self.labelled)):
            self.rows[columns] = state[part]["inputs"]
            for name in self.entries.dtype.names:
                self.entries[name][columns] = state[part][name]
        waiting, slots = state["waiting"], len(state["waiting"]["key"])
        self.tickets = np.zeros(slots, self.tickets.dtype)
        for name in self.tickets.dtype.names:
            self.tickets[name] = waiting[name]
        self.notes = np.full((slots, layout.FORECAST + waiting["inputs"].shape[1]), np.nan)
        self.notes[:, layout.FORECAST :] = waiting["inputs"]
        self._calls = {}
        if fitted := state.get("fitted"):
            sizes = state["sizes"]
            self.plan["coordinates"], self.plan["kernels"] = sizes["coordinates"], sizes["kernels"]
            self.allocate(sizes["features"], len(fitted.get("grams", ())))
        if not restore(self._fitted(), fitted):
            self._rebuild(waiting["prediction"], state["turns"], state.get("label_delay", 0))

    def _rebuild(self, predictions: Floats, turns: int, delay: int) -> None:
        self.plan["coordinates"] = self.plan["kernels"] = 0
        self.allocate(1, 0)
        self.ledger["turns"], self.ledger["patience"] = turns, PATIENCE
        self.lengthen_ledger(turns)
        predictions = np.resize(predictions, len(self.notes))
        self.notes[:, layout.SCALE] = math.nan
        self.notes[:, : layout.SCALE], self.notes[:, layout.RADIUS] = predictions[:, None], math.inf
        if self.counts["stored"]:
            self._relearn(delay)

    def _label_delay(self) -> int:
        """About how many labels came between the last one's row and itself."""
        lag, rows = int(self.ledger["lag"]), int(self.counts["observed"])
        return lag * int(self.counts["labels"]) // rows if lag < rows else 0

    def _relearn(self, delay: int) -> None:
        """Fit the models to the history, each of whose labels came `delay` labels late.

        The mixture's weights, the local metric and the intervals are learnt from the errors of
        predictions, so a new learner is taken through the history, and its findings are kept.
        """
        order = self.oldest_first(self.labelled)
        rows, labels = self.rows[order], self.entries["label"][order]
        delay = min(delay, len(order) // 2)
        replay = Learner(dataclasses.replace(self.design, label_wait=delay + 1))
        replay.attach(np.empty_like(self.row))
        for i in range(len(order) + delay):
            if i < len(order):
                replay.row[0] = rows[i]
                replay.step(OBSERVE)
            if i >= delay:
                replay.row[0], replay.label[0] = rows[i - delay], labels[i - delay]
                replay.step(LEARN)
        judged = replay.entries[replay.oldest_first(replay.labelled)]
        for name in ("error", "scale"):
            self.entries[name][order] = judged[name]
        self.state["model"], self.channels[:] = replay.state["model"], replay.channels
        self.rescale()
