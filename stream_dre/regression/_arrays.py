"""What a streaming regressor is made of: its design, and the arrays that its kernel works on."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from stream_dre._numerics.memory import aligned_zeros
from stream_dre._numerics.records import dtype_of
from stream_dre._numerics.simd import LANES
from stream_dre.online.kernels.table import workspace
from stream_dre.regression.kernels import state as layout
from stream_dre.regression.kernels.least_squares import GROUP
from stream_dre.regression.kernels.ledger import SAMPLED, SKETCH, slot_of
from stream_dre.regression.kernels.local import SPARE
from stream_dre.regression.scaling import LASTING, unseen_channels

BASES = ("linear", "kernel", "local")
HISTORY = 2048
WINDOW = 64
LABEL_WAIT = 8192
BULK = 4.0  # deviations; a mixture has lines to extrapolate with, so its other experts play safe
SCALE_OF_NORMAL = 1.3  # the expected size that standard normal errors are given
AGE_WEIGHT = 1e-4  # a squared distance for each label of age, where learning starts


@dataclass(frozen=True)
class Design:
    """Which models the kernel runs, and which of them answers."""

    answer: int
    history: int = HISTORY
    window: int = WINDOW
    forgetting: Callable[[int], Sequence[float]] | None = None  # the lines', for so many features
    has_kernels: bool = False
    age_weight: float = 0.0  # of the local model; a mixture learns it
    method: str | None = None
    weigh_every: int = 32  # rows, and as often again when inputs surprise
    flattenings: Sequence[float] = (1.0,)
    validates: bool = False
    confidence_level: float = 0.9
    label_wait: int = LABEL_WAIT
    keeps_inputs: bool = False  # all of a waiting row, and not only enough to recognise it


def _whole_vectors(count: int) -> int:
    return -(-count // LANES) * LANES


def _no_tickets(count: int) -> Any:
    tickets = np.zeros(count, dtype_of(layout.Ticket))
    tickets["row"], tickets["time"] = -1, np.nan
    return tickets


class Arrays:
    """`model`, `counts`, `ledger` and `work` are views of the one record in `state`."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.state = np.zeros(1, dtype_of(layout.State))
        self.start = _whole_vectors(design.window)
        columns = self.start + design.history
        self.channels = unseen_channels(0)
        self.rows = np.empty((columns, 0))
        self.entries = np.zeros(columns, dtype_of(layout.Entry))
        self.tickets = _no_tickets(SAMPLED + 1 if design.label_wait else 0)
        self.notes = np.zeros((len(self.tickets), layout.FORECAST))
        self.counts, self.ledger, self.model, self.work = (
            self.state[0][name] for name in ("counts", "ledger", "model", "work")
        )
        self.plan, self.schedule = self.model["plan"], self.model["schedule"]
        self.ledger["capacity"], self.ledger["chosen"] = design.label_wait, -1
        self.ledger["lag"] = 1 << 40  # the first label goes to the oldest row that fits it
        self._set_up_model()
        self.allocate(1, 0)

    def _set_up_model(self) -> None:
        design, model, plan = self.design, self.model, self.plan
        mixes = design.answer == layout.MIXTURE
        plan["window"], plan["start"], plan["history"] = design.window, self.start, design.history
        plan["answer"], plan["bulk"] = design.answer, BULK if mixes else math.inf
        plan["weigh_every"] = design.weigh_every if design.method else 0
        plan["is_kliep"], plan["validates"] = design.method == "kliep", design.validates
        plan["miss_rate"] = 1 - design.confidence_level
        self.schedule["scale_at"], self.schedule["patience"] = 1, LASTING
        model["target"] = unseen_channels(1)[0]
        model["target"]["centre"] = 0.0
        model["weighting"]["flattening"] = design.flattenings[len(design.flattenings) // 2]
        model["mixture"]["weights"][[layout.LOCAL, layout.WEIGHTED]] = 0.5
        normal = NormalDist().inv_cdf((1 + design.confidence_level) / 2)
        model["calibration"]["quantile"] = plan["normal_quantile"] = normal / SCALE_OF_NORMAL
        # The kernel basis takes its shape from the local model.
        is_local = mixes or design.answer == layout.LOCAL
        local = model["local"]
        local["is_run"], local["learns_age"] = is_local or design.has_kernels, mixes
        local["age_weight"] = AGE_WEIGHT if mixes else design.age_weight

    def allocate(self, features: int, lines: int) -> None:
        """Make the arrays whose sizes follow the plan's features. They start empty."""
        plan = self.plan
        plan["features"], self.model["lines"]["count"] = features, lines
        # An odd number of vectors keeps the rows from all starting on the same cache set.
        columns = _whole_vectors(max(len(self.rows) + layout.SWEEP, layout.NEIGHBOURS)) | LANES
        height = layout.COORDINATES + plan["coordinates"] + plan["kernels"]
        self.table = aligned_zeros((height, columns), np.float32)
        self.table[layout.STAMP] = layout.UNUSED
        self.scratch = aligned_zeros((SPARE + 1, columns), np.float32)
        self.grams = aligned_zeros((lines, features + 1, (features | GROUP - 1) + 1), np.float64)
        self.vectors = aligned_zeros((layout.COEFFICIENTS + lines, self.grams.shape[2]), np.float64)
        self.factor = np.zeros(np.maximum(workspace(layout.RATIO_CENTRES).shape, features))
        self.work["is_fresh"] = False

    def widen(self, width: int) -> None:
        """Add channels, which have no features until the next rescaling."""
        more = width - len(self.channels)
        self.channels = np.concatenate(
            [self.channels, unseen_channels(more)], dtype=self.channels.dtype
        )
        self.rows = np.pad(self.rows, ((0, 0), (0, more)), constant_values=np.nan)
        kept = width if self.design.keeps_inputs else min(width, SKETCH)
        more = max(layout.FORECAST + kept - self.notes.shape[1], 0)
        self.notes = np.pad(self.notes, ((0, 0), (0, more)), constant_values=np.nan)

    def lengthen_ledger(self, turns: int) -> None:
        """Make room for that many turns, and as many again."""
        capacity = int(self.ledger["capacity"])
        if len(self.tickets) - SAMPLED <= min(turns, capacity - 1) and capacity:
            more = SAMPLED + min(2 * turns, capacity) - len(self.tickets)
            self.tickets = np.concatenate(
                [self.tickets, _no_tickets(more)], dtype=self.tickets.dtype
            )
            self.notes = np.pad(self.notes, ((0, more), (0, 0)))

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arguments())

    def slot_of(self, turn: int) -> int:
        return slot_of(int(self.ledger["capacity"]), turn)

    def arguments(self) -> tuple[Any, ...]:
        """Those that the kernel begins with."""
        return (
            *(self.state, self.channels, self.rows, self.entries, self.table, self.grams),
            *(self.vectors, self.scratch, self.factor, self.tickets, self.notes),
        )

    @property
    def recent(self) -> slice:
        """The recent inputs' columns."""
        return slice(0, min(int(self.counts["observed"]), self.design.window))

    @property
    def labelled(self) -> slice:
        """The labelled rows' columns."""
        return slice(self.start, self.start + int(self.counts["stored"]))

    def oldest_first(self, columns: slice) -> Any:
        return columns.start + np.argsort(self.entries["stamp"][columns], kind="stable")
