"""The incident detector: its settings, its kernel, and what an operator may tell it."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stream_dre._durations import Duration, duration_seconds
from stream_dre._numerics.jit import bind, typed
from stream_dre._numerics.records import Floats, Integers, dtype_of, widened
from stream_dre._stream import State, check_choice
from stream_dre.conditioning.conditioner import WORK
from stream_dre.conditioning.kernels import planes
from stream_dre.conditioning.kernels.memory.channel import IN_BASELINE, NO_BASELINE
from stream_dre.conditioning.kernels.memory.signals import ABSENCE
from stream_dre.conditioning.zones import zone_table
from stream_dre.incidents import settings, verdicts
from stream_dre.incidents.arrays import Arrays
from stream_dre.incidents.events import (
    Acceptance,
    Band,
    Incident,
    Latest,
    Learnt,
    Notice,
    Standing,
    TimeLeft,
)
from stream_dre.incidents.kernels import run as kernels
from stream_dre.incidents.kernels import spans, state
from stream_dre.incidents.life import Life
from stream_dre.incidents.model import Model

ADJUSTABLE = (
    "page_interval",
    "rules",
    "maintenance",
    "timezone",
    "inputs",
    "baseline",
    "warn_before",
)
_OTHER_INTERVALS = [settings.interval_seconds(each) for each in settings.COMPARED_INTERVALS]
_NO_EXAMPLES = np.zeros(0, dtype_of(state.Example))


class IncidentDetector:
    """Conditions rows of numbered channels, and opens and ends incidents. `Monitor` runs one."""

    # Watches the one row in the arrays given to `bind`. If it is true, ask for `notices`.
    run_one: Callable[[], int]

    def __init__(
        self,
        page_interval: Duration = settings.DEFAULT_PAGE_INTERVAL,
        rules: settings.Rules | None = None,
        maintenance: Sequence[str] = (),
        timezone: str | None = None,
        period: Duration | None = None,
        inputs: Sequence[Hashable] = (),
        baseline: settings.Baseline | None = None,
        warn_before: Duration | None = settings.DEFAULT_WARN_BEFORE,
        model: Model | None = None,
    ) -> None:
        self._arrays = Arrays(period, model)
        self._life = Life(self._arrays)
        self._settings, self._examples = self._arrays.settings, _NO_EXAMPLES
        self._settings["cycle"], self._settings["pages"] = self._arrays.memory.cycle, True
        self._run: Any = None
        self._one_row: tuple[Any, ...] = ()
        self.page_interval, self.rules = page_interval, rules
        self.maintenance, self.timezone = maintenance, timezone
        self.inputs, self.baseline, self.warn_before = inputs, baseline, warn_before
        self.configure()

    @property
    def units(self) -> dict[Hashable, str]:
        return self._arrays.units

    @units.setter
    def units(self, units: dict[Hashable, str]) -> None:
        self._arrays.units = units

    def configure(self, **changes: Any) -> None:
        """Change any of the `ADJUSTABLE` settings. Nothing learnt is lost."""
        wanted = {name: getattr(self, name) for name in ADJUSTABLE} | changes
        settings.check_settings(**wanted)
        if wanted["baseline"] != self.baseline:
            self._arrays.memory.channels["baseline"] = NO_BASELINE
        vars(self).update(wanted)
        self._settings["baseline"] = settings.baseline_record(self.baseline, self.timezone)
        self._settings["warn_before"] = settings.warning_seconds(self.warn_before)
        intervals = settings.interval_seconds(self.page_interval), *_OTHER_INTERVALS
        level, *others = map(self._arrays.model.level_for, intervals)
        self._settings["level"] = level
        self._settings["other_levels"] = np.exp(np.subtract(others, level))
        self._windows = settings.window_table(self.maintenance, self.timezone)
        self._arrays.memory.zone = zone_table(self.timezone)
        self._apply_rules()

    def name_channels(self, names: Sequence[Hashable]) -> None:
        """Name all channels. A position whose name has changed starts afresh."""
        arrays = self._arrays
        if len(names) > len(arrays.watches):
            arrays.memory.resize(len(names))
            arrays.relations.resize(len(names))
            arrays.watches, self._one_row = widened(arrays.watches, len(names)), ()
        for position, (old, new) in enumerate(zip(arrays.names, names, strict=False)):
            if old != new:
                group = arrays.watches["group"][position]
                arrays.memory.clear(position)
                arrays.watches[position] = np.zeros((), arrays.watches.dtype)
                arrays.watches["group"][position] = group  # its incident ends as any other does
                arrays.climbs = arrays.climbs[arrays.climbs["channel"] != position]
                self._life.log.drop_channel(position)
        for position, name in enumerate(names):
            if settings.is_named_counter(name):
                arrays.memory.expect_counter(position)
        arrays.names = tuple(names)
        self._apply_rules()

    def run(
        self, rows: Floats, times: Floats, numbers: Integers
    ) -> tuple[Floats, Floats, list[Notice]]:
        """Watch rows. Returns their conditioned planes, their scores, and what paged or ended."""
        out = np.empty((planes.PLANES + self._has_waveforms, *rows.shape))
        scores = np.empty(len(rows))
        notices, done = [], 0
        given = *map(np.ascontiguousarray, (rows, times, numbers), (float, float, np.int64)), out
        self._run = self._run or typed(kernels.run, *self._state(), *given, scores, 0)
        while done := self._run(*self._state(), *given, scores, done):
            notices += self.notices()
        return out, scores, notices

    def bind(self, row: Floats, time: Floats, number: Integers, out: Floats, score: Floats) -> None:
        """Give `run_one` its arrays, with the plane `WATCHED`. Bind again for more channels."""
        self._one_row = row, time, number, out, score
        self.run_one = bind(kernels.run, *self._state(), *self._one_row, 0)

    def learn(self, rows: Floats, times: Floats) -> None:
        """Take history as normal."""
        arrays = self._arrays
        self._settings["pages"] = False
        self.run(rows, times, np.zeros(len(rows), np.int64))
        self._settings["pages"] = True
        arrays.tallies["other_pagers"] = np.zeros((), dtype_of(state.Pager))
        peaks = arrays.watches["peaks"].copy()
        arrays.watches[:] = np.zeros((), arrays.watches.dtype)
        arrays.watches["peaks"] = peaks
        # A channel that history had need not be sent any more.
        arrays.memory.channels["signals"]["latest"][:, ABSENCE] = -math.inf

    def describe(self, rows: Floats, times: Floats) -> Any:
        """Watch rows. Returns each reading that the ratio was evaluated on, as `state.Example`s."""
        examples = self._examples = np.empty(rows.size, dtype_of(state.Example))
        self._arrays.tally["examples"] = 0
        self.run(rows, times, np.arange(len(rows)))
        self._examples = _NO_EXAMPLES
        return examples[: self._arrays.tally["examples"]].copy()

    def notices(self) -> list[Notice]:
        """What the latest row paged or ended. Relations that are due are fitted first."""
        if self._arrays.relations.is_due:
            self._arrays.relations.fit()
        return self._with_verdicts(self._life.step()) if self._arrays.tally["takes_step"] else []

    @property
    def incidents(self) -> list[Incident]:
        """The open incidents and the latest that have ended, the oldest first."""
        return [self._current(entry.incident) for entry in list(self._life.log.values())]

    @property
    def open_incidents(self) -> list[Incident]:
        logged = [entry.incident for entry in list(self._life.log.values())]
        return [self._current(incident) for incident in logged if incident.how is None]

    @property
    def opened(self) -> int:
        return int(self._arrays.tally["numbered"])

    @property
    def score(self) -> float:
        return float(self._arrays.tally["score"])

    @property
    def learnt(self) -> Learnt:
        seconds = self._arrays.memory.history
        return Learnt(seconds, min(seconds / spans.HABIT_LEARNING, 1.0))

    @property
    def nbytes(self) -> int:
        arrays = self._arrays
        own = (
            arrays.tallies,
            arrays.watches,
            arrays.groups,
            arrays.climbs,
            self._rules,
            self._covers,
        )
        return arrays.memory.nbytes + arrays.relations.nbytes + sum(array.nbytes for array in own)

    @property
    def counters(self) -> list[int]:
        """The channels that are watched as rates."""
        return np.flatnonzero(self._arrays.memory.channels["counter"]["is_counter"]).tolist()

    @property
    def waveforms(self) -> list[int]:
        """The channels whose shapes may page."""
        is_quiet = self._rules["ignore"] | self._rules["is_input"]
        return np.flatnonzero(self._rules["is_waveform"] & ~is_quiet).tolist()

    def standing(self, position: int) -> Standing:
        arrays, watch = self._arrays, self._arrays.watches[position]
        return Standing(
            arrays.age,
            self._rules["least_seconds"].item(position),
            arrays.memory.channels["baseline"].item(position) == IN_BASELINE,
            bool(watch["reasons"] & (state.ABSENT | state.FROZEN) or watch["is_muted"]),
        )

    def bands(self) -> dict[Hashable, Band]:
        """Each channel's latest reading and usual range."""
        bands = self._arrays.memory.channels["band"].tolist()
        return {name: Band(*band) for name, band in zip(self._arrays.names, bands, strict=False)}

    def time_left(self) -> dict[Hashable, TimeLeft]:
        """For each channel that climbs towards a limit."""
        lefts = self._arrays.watches["time_left"]
        return {
            self._arrays.names[position]: TimeLeft(*lefts[list(TimeLeft._fields)][position].item())
            for position in np.flatnonzero(lefts["is_known"]).tolist()
        }

    def latest(self, name: Hashable) -> Latest:
        channel = self._arrays.memory.channels[self._arrays.names.index(name)]
        counter, signals = channel["counter"], channel["signals"]
        total = float(counter["total"]) if counter["is_counter"] else None
        rows = int(max(signals["latest"][ABSENCE], 0))
        return Latest(total, rows, self._arrays.age - float(signals["read_at"]))

    def acceptances(self, number: int) -> list[Acceptance]:
        """What calling an incident normal would accept, for all the channels that it has had."""
        arrays, entry = self._arrays, self._life.log.get(number)
        conduct = list(entry.conduct if entry else ())
        if (place := arrays.places().get(number)) is not None:
            excursions = arrays.watches["excursion"]
            conduct += (verdicts.Conduct.of(p, excursions[p]) for p in arrays.members(place))
        return [each.acceptance(arrays.names[each.channel]) for each in conduct]

    def pages_at(self) -> dict[str, int]:
        """About how many pages each of some values of `page_interval` would have given."""
        own = settings.interval_seconds(self.page_interval)
        counts = self._arrays.tally["other_pagers"]["pages"].tolist()
        counted = dict(zip(_OTHER_INTERVALS, counts, strict=True))
        pages = {}
        for name, interval in zip(settings.COMPARED_INTERVALS, counted, strict=True):
            # A longer interval cannot page more, though the rough counts might say so.
            low, high = sorted((own, interval))
            between = [n for other, n in counted.items() if low <= other <= high and other != own]
            pages[name] = int((max if interval < own else min)([self.opened, *between]))
        return pages

    def mark(self, number: int, verdict: str) -> list[Notice]:
        """Say that an incident was "normal", so that its like never pages again, or "real"."""
        check_choice("verdict", verdict, ("normal", "real"))
        if number not in self._life.log:
            raise ValueError(f"this stream has no recent incident numbered {number!r}")
        return self._with_verdicts(self._life.mark(number, verdict))

    def accept(self) -> list[Notice]:
        """End all open incidents, and take their readings as the new normal."""
        return self._with_verdicts(self._life.accept([i.number for i in self.open_incidents]))

    def declare(self, incident: Incident) -> Notice:
        """Open, under the next number, an incident that was found elsewhere."""
        self._arrays.tally["other_pagers"]["pages"] += 1
        return Notice("incident", self._life.declare(incident))

    def revise(
        self, number: int, row: int, time: float | None, severity: float = 0.0, **changes: Any
    ) -> Notice | None:
        """Update a declared incident. It keeps its worst severity, and pages when first severe."""
        entry = self._life.log[number]
        before = entry.incident.severity
        revised = entry.amend(severity=max(before, severity), **changes)
        if before < state.SEVERITY_LIMIT <= severity:
            return Notice("worsened", replace(revised, row=row, time=time))
        return None

    def conclude(self, number: int, how: str, row: int, time: float | None) -> Notice:
        """End a declared incident."""
        return self._life.conclude(number, how, row, time)

    def find(self, number: int) -> Incident | None:
        """An incident as it was when it last paged, was revised or ended."""
        entry = self._life.log.get(number)
        return entry.incident if entry else None

    def maintain(self, duration: Duration, start: float | None = None) -> None:
        """Neither learn nor page for so long, from `start` or else from the next row."""
        declared, seconds = (
            self._arrays.tally["maintenance"],
            duration_seconds("duration", duration),
        )
        declared["length"], declared["start"] = seconds, math.nan if start is None else start
        clock = self._arrays.clock
        declared["is_new"] = True
        declared["is_on"] = not declared["start"] > clock["time"] + clock["step"]

    def end_maintenance(self) -> None:
        self._arrays.tallies["maintenance"] = np.zeros((), dtype_of(state.Maintenance))

    @property
    def in_maintenance(self) -> bool:
        return bool(self._arrays.tally["maintenance"]["is_on"])

    def dump(self) -> State:
        return self._arrays.dump() | {"log": self._life.log.dump()}

    def load(self, saved: State) -> None:
        """Call `name_channels` afterwards."""
        self._arrays.load(saved)
        self._life.log.load(saved["log"])

    def _current(self, incident: Incident) -> Incident:
        place = None if incident.how else self._arrays.places().get(incident.number)
        return incident if place is None else self._life.current(incident, place)

    def _state(self) -> tuple[Any, ...]:
        arrays, memory = self._arrays, self._arrays.memory
        learnt = (
            memory.stream,
            memory.channels,
            arrays.relations.sampling,
            arrays.relations.channels,
        )
        judged = arrays.tallies, arrays.watches, arrays.groups
        fitted = self._settings, arrays.model.curves, self._examples
        told = self._rules, arrays.climbs, self._covers, self._windows, memory.zone
        return *learnt, *judged, *fitted, *told, WORK

    def _apply_rules(self) -> None:
        names, memory = self._arrays.names, self._arrays.memory
        self._rules = settings.rule_table(self.rules, self.inputs, names)
        self._has_waveforms = bool(self._rules["is_waveform"].any())
        memory.channels["baseline"][np.flatnonzero(self._rules["is_input"])] = NO_BASELINE
        self._arrays.relations.declare(self._rules["is_input"], self._rules["ignore"])
        self._arrays.follow_limits(self._rules)
        kinds = settings.kinds(self.rules, names)
        for position in np.flatnonzero(memory.channels["kind"][: len(kinds)] != kinds).tolist():
            memory.declare_kind(position, kinds[position])
        self._apply_verdicts()

    def _with_verdicts(self, notices: list[Notice]) -> list[Notice]:
        if self._life.has_new_verdicts:
            self._apply_verdicts()
        return notices

    def _apply_verdicts(self) -> None:
        given = self._life.log.verdicts(self._arrays.age)
        self._covers = verdicts.tabulate(given, self._rules)
        self._life.has_new_verdicts = False
        if self._one_row:
            self.bind(*self._one_row)
