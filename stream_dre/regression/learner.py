"""The arrays of a streaming regressor, the kernel that runs on them, and its upkeep."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from stream_dre._cells import Extras
from stream_dre._numerics.jit import bind
from stream_dre._numerics.memory import aligned_zeros
from stream_dre._numerics.records import Floats, dtype_of, joined
from stream_dre._numerics.simd import LANES
from stream_dre.online.kernels.table import workspace
from stream_dre.regression import rescaling
from stream_dre.regression.indicators import Hashed, Indicators
from stream_dre.regression.kernels import state as layout
from stream_dre.regression.kernels.least_squares import GROUP
from stream_dre.regression.kernels.local import NEARNESS, SPARE
from stream_dre.regression.kernels.run import LEARN, OBSERVE, PEEK, RESUME, SOLVE, run
from stream_dre.regression.ledger import Ledger
from stream_dre.regression.scaling import LASTING, unseen_channels
from stream_dre.regression.validation import choose_flattening

BASES = ("linear", "kernel", "local")
HISTORY = 2048
WINDOW = 64
LABEL_WAIT = 8192
HASHED_CELLS = 64  # of a waiting row, that are kept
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


def _whole_vectors(count: int) -> int:
    return -(-count // LANES) * LANES


class Learner:
    """It has a column for each channel, and those of the indicators.

    For one row: fill `readings`, `place` them with the extras, call `step` or `learn`, and read
    the prediction and its interval's radius in `answer`. Without indicators `row` is `readings`,
    and there is nothing to place. `model`, `counts` and `work` are views of the record in `state`.
    """

    def __init__(self, design: Design) -> None:
        self.design = design
        self.state = np.zeros(1, dtype_of(layout.State))
        self.counts, self.model, self.work = (self.state[0][n] for n in ("counts", "model", "work"))
        self.plan, self.schedule = self.model["plan"], self.model["schedule"]
        self.ledger = Ledger(self.state[0]["ledger"], design.label_wait)
        self.start = _whole_vectors(design.window)
        self.channels = unseen_channels(0)
        self.rows = np.empty((self.start + design.history, 0))
        self.entries = np.zeros(len(self.rows), dtype_of(layout.Entry))
        self.indicators, self.has_indicators = Indicators(), False
        self.column_of: list[int] = []  # each channel's
        self.readings = self.row = np.empty((1, 0))
        self.hashed: Hashed = []  # the row's cells that share a column
        self.label, self.out = np.zeros(1), np.zeros((1, 2))
        # The same two, which are quicker to reach in this way than through NumPy.
        self._label: Any = self.label.data
        self.answer: Any = self.out[0].data
        self._calls: dict[int, Callable[[], int]] = {}
        self._sizes = (0, 0, 0)  # for which the arrays were made
        self._set_up_model()
        self.allocate(1, 0)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._arrays())

    @property
    def recent(self) -> slice:
        """The recent inputs' places in `rows`, `entries` and the table."""
        return slice(0, min(int(self.counts["observed"]), self.design.window))

    @property
    def labelled(self) -> slice:
        """The labelled rows' places."""
        return slice(self.start, self.start + int(self.counts["stored"]))

    def oldest_first(self, places: slice) -> Any:
        return places.start + np.argsort(self.entries["stamp"][places], kind="stable")

    def attach(self, readings: Floats) -> None:
        """Take the channels from this buffer, which may be wider than the last."""
        first, more = self.row.shape[1], readings.shape[1] - len(self.column_of)
        self.column_of += range(first, first + more)
        self.readings = readings
        self._widen(np.empty((1, first + more)) if self.has_indicators else readings)

    def add_indicator(self) -> int:
        """Returns its column."""
        column, self.has_indicators = self.row.shape[1], True
        self._widen(np.empty((1, column + 1)))
        return column

    def place(self, extras: Extras, grow: bool) -> bool:
        """Make `row` of the readings and these. False while there is no column."""
        if grow:
            self.indicators.admit(extras, self.add_indicator)
        if self.has_indicators:
            if (shared := self.indicators.shared_column) is not None:
                self.channels["is_derived"][shared] = True
            row = self.row[0]
            row.fill(math.nan)
            row[self.column_of] = self.readings[0]
            self.hashed = self.indicators.write(extras, row.data)
        return self.row.size > 0

    def step(self, actions: int) -> None:
        if stop := (self._calls.get(actions) or self._bind(actions))():
            self._keep_up()
            if stop <= 2:
                self.step(actions | RESUME * (stop - 1))

    def learn(self, label: float) -> None:
        """Give the row its label."""
        if self.hashed:
            self._learn_hashed(label)
        self._label[0] = label
        self.step(LEARN)

    def run_many(self, rows: Floats, labels: Floats, actions: int) -> Floats:
        """`step` through rows that have no indicators, and return each one's `answer`."""
        out, done = np.zeros((len(rows), 2)), 0
        while done < 2 * len(rows):
            rest, flags = slice(done // 2, None), actions | RESUME * (done % 2)
            stop = bind(run, *self._arrays(), rows[rest], labels[rest], out[rest], flags)()
            if not stop:
                break
            done = 2 * rest.start + stop - 1
            self._keep_up()
        return out

    def observe_tagged(self, number: int, time: float) -> int:
        """Observe the row for a caller whose labels name their rows. Returns its slot."""
        ledger = self.ledger
        slot = ledger.slot_of(ledger.turns)
        self.step(OBSERVE)
        ticket = ledger.tickets[slot]
        ticket["row"], ticket["time"] = number, time
        ledger.attachments.pop(slot, None)
        if self.hashed:
            ledger.attachments[slot] = self.hashed[:HASHED_CELLS]
        return slot

    def recall(self, slot: int) -> None:
        """Make a waiting row the present one again. The ledger must keep whole rows."""
        self.row[0] = self.ledger.notes[slot, layout.FORECAST :]
        self.hashed = self.ledger.attachments.get(slot, [])

    def learn_tagged(self, slot: int, label: float, held: int) -> None:
        """Label the present row. The history holds on to the labels before `held`, unless 0."""
        self.ledger.record["chosen"], self.counts["held"] = slot, held
        self.learn(label)
        self.ledger.attachments.pop(slot, None)

    def predict_locally(self, first: int, stop: int) -> tuple[float, float]:
        """The row's local prediction from the labels so numbered, and how far the nearest is."""
        prediction = self._peek(first, self.counts["labels"] - stop).item(layout.LOCAL)
        nearness = float(self.scratch[NEARNESS, : self.work["neighbours"]].max(initial=0.0))
        return prediction, math.sqrt(max(1 / nearness - 1, 0.0)) if nearness else math.inf

    def clear(self, channel: int) -> None:
        """Forget a channel's readings."""
        column = self.column_of[channel]
        self.rows[:, column] = self.ledger.notes[:, layout.FORECAST + column] = math.nan
        if self.counts["stored"]:
            self.rescale()

    def rescale(self) -> None:
        with np.errstate(all="ignore"):
            rescaling.rescale(self)
            self.step(SOLVE)
            rescaling.finish(self)
        self.step(0)

    def allocate(self, features: int, lines: int) -> None:
        """Make the arrays whose sizes follow the plan's features. They start empty."""
        plan = self.plan
        plan["features"], self.model["lines"]["count"] = features, lines
        height = layout.COORDINATES + plan["coordinates"] + plan["kernels"]
        if self._sizes != (features, lines, height):
            self._make_arrays(features, lines, height)
        else:  # which spares binding the kernel again
            for array in (self.table, self.scratch, self.grams, self.vectors, self.factor):
                array.fill(0)
        self.table[layout.STAMP] = layout.UNUSED
        self.work["is_fresh"] = False

    def _make_arrays(self, features: int, lines: int, height: int) -> None:
        # An odd number of vectors keeps the rows from all starting on the same cache set.
        columns = _whole_vectors(max(len(self.rows) + layout.SWEEP, layout.NEIGHBOURS)) | LANES
        self.table = aligned_zeros((height, columns), np.float32)
        self.scratch = aligned_zeros((SPARE + 1, columns), np.float32)
        self.grams = aligned_zeros((lines, features + 1, (features | GROUP - 1) + 1), np.float64)
        self.vectors = aligned_zeros((layout.COEFFICIENTS + lines, self.grams.shape[2]), np.float64)
        self.factor = np.zeros(np.maximum(workspace(layout.RATIO_CENTRES).shape, features))
        self._sizes, self._calls = (features, lines, height), {}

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

    def _widen(self, row: Floats) -> None:
        """Add columns, which have no features until the next rescaling."""
        more = row.shape[1] - len(self.channels)
        self.channels = joined(self.channels, unseen_channels(more))
        self.rows = np.pad(self.rows, ((0, 0), (0, more)), constant_values=np.nan)
        self.ledger.widen(row.shape[1])
        self.row, self._calls = row, {}

    def _peek(self, oldest: int = 0, newest: int = 0) -> Floats:
        """The row's forecast, with no ticket. The local expert does without so many labels."""
        work = self.work
        work["is_fresh"], work["ignored"] = False, (oldest, newest)
        self.step(PEEK)
        work["is_fresh"], work["ignored"] = False, 0
        return work["forecast"]

    def _learn_hashed(self, label: float) -> None:
        column, target = self.indicators.shared_column, self.model["target"]
        if self.counts["learnt"] and target["low"] <= label <= target["high"]:
            share, self.row[0, column] = self.row[0, column], 0.0
            self.indicators.learn(self.hashed, label - float(self._peek()[layout.PREDICTION]))
            self.row[0, column] = share

    def _arrays(self) -> tuple[Any, ...]:
        """Those that the kernel's arguments begin with."""
        return (
            *(self.state, self.channels, self.rows, self.entries, self.table, self.grams),
            *(self.vectors, self.scratch, self.factor, self.ledger.tickets, self.ledger.notes),
        )

    def _bind(self, actions: int) -> Callable[[], int]:
        self._calls[actions] = bind(run, *self._arrays(), self.row, self.label, self.out, actions)
        return self._calls[actions]

    def _keep_up(self) -> None:
        """Do what the kernel has stopped for."""
        if self.ledger.lengthen():
            self._calls = {}
            return
        schedule = self.schedule
        if (
            self.counts["labels"] >= schedule["scale_at"]
            or schedule["misfits"] >= schedule["patience"]
        ):
            self.rescale()
        if schedule["needs_validation"]:
            schedule["needs_validation"] = False
            with np.errstate(all="ignore"):
                choose_flattening(self)
