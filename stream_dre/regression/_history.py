"""Sets up, saves and reads the state of a regressor that keeps a history."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stream_dre._numerics.simd import LANES
from stream_dre._stream import State
from stream_dre.regression._base import StreamRegressor
from stream_dre.regression.kernels import state as layout
from stream_dre.regression.kernels.engine import REBUILD, run
from stream_dre.regression.kernels.line import widen_line

BASES = ("linear", "kernel", "local")
HISTORY = 2048
WINDOW = 64


@dataclass(frozen=True)
class Plan:
    """Which models the kernel runs, and which of their predictions count."""

    experts: Sequence[int] = ()
    history: int = HISTORY
    window: int = WINDOW
    method: str | None = None
    kernels: bool = False
    keeps: Sequence[float] = ()
    line_keeps: Sequence[float] = ()
    flattenings: Sequence[float] = ()
    local_keep: float = 0.0
    mixes: bool = False
    trusted: Sequence[int] = ()  # the experts that share the weight until there are errors

    def pack(self, width: int) -> Any:
        packed = np.zeros(1, layout.PLAN)
        plan = packed[0]
        plan["window"], plan["capacity"] = self.window, self.history
        plan["start"] = -(-self.window // LANES) * LANES
        plan["coordinates"] = min(width, layout.MAX_COORDINATES)
        plan["size"] = 1 + plan["coordinates"] + layout.CENTRES * self.kernels
        plan["memories"], plan["flattenings"] = len(self.keeps), len(self.flattenings)
        plan["experts"] = len(self.experts)
        plan["keeps"][: len(self.keeps)] = self.keeps
        # The last line gives wide rows their first coordinate.
        line_keeps = self.line_keeps or [1 - 1 / (16 * width)] * (width > layout.MAX_COORDINATES)
        plan["line_keeps"][: len(line_keeps)] = line_keeps
        plan["powers"][: len(self.flattenings)] = self.flattenings
        plan["candidate_of"][: len(self.experts)] = self.experts
        plan["local"] = layout.LOCAL in self.experts, layout.LOCAL_RECENT in self.experts
        plan["local_keep"], plan["mixes"] = self.local_keep, self.mixes
        plan["weighs"], plan["kliep"] = self.method is not None, self.method == "kliep"
        return packed


class HistoryRegressor(StreamRegressor):
    """A subclass gives the `_plan`."""

    def __init__(self) -> None:
        super().__init__()
        self._model: Any = None

    @property
    def refused_labels(self) -> int:
        """How many labels were left out for being infinite, or a lone spike."""
        return int(self._core("refused"))

    def _plan(self, width: int) -> Plan:
        raise NotImplementedError

    def _resize(self, width: int) -> None:
        plan = self._plan(width)
        old, new = self._model, layout.allocate(plan.pack(width), width)
        for candidate in plan.trusted:
            new.core["weights"][0, plan.experts.index(candidate)] = 1 / len(plan.trusted)
        if old is not None:
            for name in ("core", "entries", "ledger", "forecasts"):
                getattr(new, name)[...] = getattr(old, name)
            new.guards[:, : old.guards.shape[1]] = old.guards
            new.rows[:, : old.rows.shape[1]] = old.rows
            for old_line, new_line in zip(old.lines, new.lines, strict=False):
                widen_line(old_line, new_line)
        self._attach(run, new)
        self._model = new
        if old is not None and old.core["labels"][0]:
            run(new, self._row, self._label, self._prediction, REBUILD)

    def _dump(self) -> State:
        learnt = layout.LEARNT if self._model is not None else ()
        return super()._dump() | {name: getattr(self._model, name) for name in learnt}

    def _load(self, state: State) -> None:
        super()._load(state)
        if self._model is not None:
            for name in layout.LEARNT:
                getattr(self._model, name)[...] = state[name]

    def _core(self, field: str) -> Any:
        return (np.zeros(1, layout.CORE) if self._model is None else self._model.core)[field][0]

    def _labelled(self) -> slice:
        """The labelled rows' columns of the table."""
        start = int(self._model.plan["start"][0])
        return slice(start, start + int(self._core("stored")))
