"""The arrays of one change detector, and the kernels that run on them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stream_dre._numerics.jit import bind, typed
from stream_dre._numerics.memory import CACHE_LINE, aligned_zeros
from stream_dre._numerics.records import Floats, Integers, dtype_of, restore, restore_parts
from stream_dre._numerics.simd import LANES
from stream_dre._stream import State
from stream_dre.change.kernels import attribution, response, run
from stream_dre.change.kernels.limits import limits
from stream_dre.change.kernels.pairs import first_block
from stream_dre.change.kernels.state import CROSS_SECTION_ROWS, Channel, Pairs, Stream
from stream_dre.conditioning.forecaster import ADDED_FIELDS, Forecaster, stored_readings, work_space
from stream_dre.conditioning.kernels.forecast.ring import LONGEST_GAP
from stream_dre.conditioning.phase_alignment import realign

NONE_MISSED = np.zeros(1, np.int64)
STREAM, CHANNEL, PAIRS = (dtype_of(record, CACHE_LINE) for record in (Stream, Channel, Pairs))

# Measured on Gaussian noise: a long reference adds alarms, being charged less error.
_USUAL_WINDOW, _LONG_WINDOWS, _WINDOW_POWER = 2048, 8, 0.1


class Finding(NamedTuple):
    rows: int  # since the change began
    size: float


def blank_arrays(width: int) -> dict[str, np.ndarray]:
    """All that grows with the channels."""
    return {
        "channels": aligned_zeros((width,), CHANNEL),
        "pairs": aligned_zeros((first_block(width),), PAIRS),
        "cross_section": aligned_zeros(
            (CROSS_SECTION_ROWS, -(-width // LANES) * LANES), np.float32
        ),
    }


class ChangeModel:
    """Call `widen`, then `bind`, before anything else."""

    def __init__(
        self, forecaster: Forecaster, is_kliep: bool, is_fixed: bool, finds_rates: bool
    ) -> None:
        self.forecaster, self._is_kliep = forecaster, is_kliep
        self.stream = np.zeros(1, STREAM)
        self.arrays: dict[str, np.ndarray] = {}
        self.references: dict[int, Floats] = {}  # the readings behind each fixed one
        self._settings = self.stream["settings"]
        self._settings["is_fixed"], self._settings["finds_rates"] = is_fixed, finds_rates
        self._has_new_reference, self._alarm = (
            self.stream["has_new_reference"],
            self.stream["alarm"],
        )
        self.rows, self.watched, self.unreported_score = (
            self.stream[name] for name in ("rows", "watched", "unreported_score")
        )
        # These are read at each row, as `[0]`, which is quicker than through NumPy.
        self.whole_rows, self.score = self.stream["whole_rows"].data, self.stream["score"].data

    @property
    def nbytes(self) -> int:
        arrays = self.stream, *self.arrays.values(), *self.references.values()
        return self.forecaster.nbytes + sum(array.nbytes for array in arrays)

    def widen(self, width: int) -> None:
        self.forecaster.widen(width)
        self.whole_rows[0] = 0
        old, self.arrays = self.arrays, blank_arrays(width)
        for name, array in old.items():
            self.arrays[name][tuple(map(slice, array.shape))] = array

    def bind(self, interval: float, row: Floats, residuals: Floats) -> Callable[[], int]:
        """Set the alarm levels. Returns `run` for this one row."""
        forecaster, (channels, pairs, cross_section) = self.forecaster, self.arrays.values()
        longer = min(max(forecaster.window / _USUAL_WINDOW, 1), _LONG_WINDOWS)
        margin = longer**_WINDOW_POWER
        schedule, self._settings["levels"] = limits(interval * margin, len(channels))
        self._settings["forecast"] = forecaster.settings
        work, gram = work_space(forecaster.rings.shape[1])
        self._strengths = work[attribution.STRENGTHS, : len(channels)]
        self._roles = work[attribution.ROLES, : len(channels)]

        self._joins = forecaster.channels["cycle"]["joined_at"]

        records = self.stream, channels, forecaster.channels
        self._state = *records, forecaster.rings, pairs, cross_section, schedule, work
        self._fitting = gram, self._is_kliep
        one_row = *self._state, *self._fitting, row, NONE_MISSED, np.zeros(1), residuals, 0
        self._run = typed(run.run, *one_row)
        self._explain = typed(attribution.explain, *self._state, True)
        self._respond = bind(response.respond, *records, forecaster.rings, pairs, self._roles)
        return bind(run.run, *one_row)

    def run(
        self, rows: Floats, missed: Integers, scores: Floats, residuals: Floats, first: int
    ) -> int:
        """See the kernel."""
        return self._run(*self._state, *self._fitting, rows, missed, scores, residuals, first)

    def skip(self, count: int) -> None:
        self.stream["missed"] = min(int(self.stream["missed"][0]) + int(count), LONGEST_GAP)

    def strengths(self) -> Floats:
        """Each channel's evidence at the latest row."""
        self._explain(*self._state, False)
        return self._strengths.astype(float)

    def errors_are_falling(self) -> bool:
        channels = self.arrays["channels"]
        return len(channels) == 1 and bool(channels["indicator"]["is_falling"][0])

    def take_alarm(self) -> Finding | None:
        """Deal with the row that `run` stopped at. If it alarmed, say what was found."""
        if self._has_new_reference[0]:
            self._keep_references()
        if self.unreported_score.item() < 1:
            return None
        self._explain(*self._state, True)
        if self._mend_phases():
            return None
        self._respond()
        return Finding(*self._alarm.item()[1:])

    def moved(self) -> tuple[list[int], tuple[float, ...]]:
        """Straight after `take_alarm`: the channels that moved, ranked, and their shares."""
        roles, strengths = self._roles.tolist(), self._strengths.tolist()
        numbers = [number for number, role in enumerate(roles) if role == attribution.MOVED]
        numbers.sort(key=strengths.__getitem__, reverse=True)
        total = sum(strengths[number] for number in numbers)
        return numbers, tuple(strengths[n] / total if total else 1 / len(numbers) for n in numbers)

    def start_afresh(self) -> None:
        """Let every channel learn a new reference."""
        self.references.clear()
        self.forecaster.channels["fit"]["is_held"] = False
        self._roles[:] = attribution.AFFECTED
        self._alarm["ticks"] = 1
        self._respond()
        self._silence()

    def clear(self, number: int) -> None:
        """Forget a channel altogether."""
        self.forecaster.clear(number)
        self.references.pop(number, None)
        self._roles[:] = np.arange(len(self._roles)) == number
        self._respond()
        self.arrays["channels"][number] = self.arrays["cross_section"][:, number] = 0

    def learn_reference(self, rows: Floats) -> None:
        """Forget everything, and make these rows the reference without counting them."""
        counted, is_fixed = self.rows[0], self._settings["is_fixed"][0]
        self.references.clear()
        self.forecaster.clear(slice(None))
        for array in self.arrays.values():
            array[...] = 0
        self._settings[["is_learning", "is_fixed"]] = True, False
        self._run_from(rows, 0)
        self._settings["is_fixed"] = is_fixed
        channels = self.arrays["channels"]
        channels["indicator"][["long_evidence", "block_ones", "block_rows"]] = 0
        channels["windows"] = channels["indicator_windows"] = channels["reference"][
            "fits_to_spare"
        ] = 0
        channels["counter"]["has_total"] = self.forecaster.channels["fit"]["next_at"] = 0
        self._settings["forecast"]["is_complete"] = True
        self._run_from(rows[:1], 0)
        self._settings["forecast"]["is_complete"] = self._settings["is_learning"] = False
        self.forecaster.expect_break()
        self._keep_references()
        self.arrays["pairs"]["sums"] = 0
        self._silence()
        self.rows[0] = counted

    def dump(self) -> State:
        return {
            "forecaster": self.forecaster.dump(),
            "arrays": {"stream": self.stream, **self.arrays},
            "references": {str(number): each for number, each in self.references.items()},
        }

    def load(self, state: State) -> None:
        """Take on `dump`'s result. If its layout is another, learn again from its readings."""
        settings, counted = self._settings.copy(), self.rows[0]
        references = {int(number): np.array(each) for number, each in state["references"].items()}
        if restore(_named_apart(self.dump()), _named_apart(state), ADDED_FIELDS):
            # This record holds only counts and the latest scores, so it may lose or gain a field.
            restore_parts(self.stream, state["arrays"]["stream"])
            self._settings[...], self.references = settings, references
            return
        rows = stored_readings(
            state["forecaster"]["rings"], state["forecaster"]["channels"]["ring"]
        )
        self._settings["finds_rates"] = False  # the stored readings are rates already
        if references:
            self.learn_reference(_with_references(rows, references))
        else:
            done = 0
            while done := self._run_from(rows, done):
                self.take_alarm()
        self._settings[...], self.rows[0] = settings, counted

    def _run_from(self, rows: Floats, first: int) -> int:
        return self.run(rows, NONE_MISSED, np.empty(len(rows)), np.empty((1, rows.shape[1])), first)

    def _mend_phases(self) -> bool:
        """Whether the alarm came only because the stream joined a given reference out of phase."""
        if not np.count_nonzero(self._joins):
            return False
        mended = [
            n
            for n in np.flatnonzero(self._roles * self._joins).tolist()
            if realign(self.forecaster, n)
        ]
        if mended:
            self.arrays["channels"]["windows"][mended] = self.arrays["pairs"]["sums"] = 0
            self.stream["pair_score"] = self.unreported_score[0] = 0
        return bool(mended)

    def _silence(self) -> None:
        self.stream[["score", "unreported_score", "pair_score", "reported_pair_score"]] = 0
        self.whole_rows[0] = 0
        self.watched[0] = int(self.arrays["channels"]["is_watched"].sum())

    def _keep_references(self) -> None:
        forecasts, rings = self.forecaster.channels, self.forecaster.rings
        for number in np.flatnonzero(forecasts["fit"]["is_held"]).tolist():
            if number not in self.references:
                one = slice(number, number + 1)
                self.references[number] = stored_readings(rings[one], forecasts["ring"][one])[:, 0]


def _named_apart(state: State) -> dict[str, Any]:
    """The arrays that grow with the channels."""
    return {
        f"{part}.{name}": array
        for part in ("forecaster", "arrays")
        for name, array in state[part].items()
        if name != "stream"
    }


def _with_references(rows: Floats, references: dict[int, Floats]) -> Floats:
    """The recent rows, with a fixed reference in place of its channel's."""
    length = max(len(rows), *map(len, references.values()))
    merged = np.full((length, rows.shape[1]), np.nan)
    for number in range(rows.shape[1]):
        column = references.get(number, rows[:, number])
        merged[length - len(column) :, number] = column
    return merged
