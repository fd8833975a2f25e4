"""The incident detector: its arrays, its events, and what an operator may tell it."""

import math
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stream_dre._durations import DAY, WEEK, Duration, duration_seconds
from stream_dre._numerics.jit import bind, typed
from stream_dre._numerics.records import Floats, Integers, dtype_of, restore_parts, widened
from stream_dre._stream import State, check_choice
from stream_dre._times import known
from stream_dre.conditioning.conditioner import WORK, Conditioner
from stream_dre.conditioning.kernels import planes
from stream_dre.conditioning.kernels.memory import calendar
from stream_dre.conditioning.kernels.memory.signals import ABSENCE
from stream_dre.conditioning.zones import zone_table
from stream_dre.incidents import settings
from stream_dre.incidents.events import Band, Incident, Learnt, Notice
from stream_dre.incidents.kernels import run as kernels
from stream_dre.incidents.kernels import state
from stream_dre.incidents.log import Entry, Log
from stream_dre.incidents.opening import read_incident

FULL_HISTORY = 2 * WEEK
SETTLED_FOR = 12 * DAY  # until the oldest epochs that any view reads hold the new level
_SLOT = DAY / calendar.SLOTS
_HOW = {state.RECOVERED: "recovered", state.SETTLED: "settled", state.ACCEPTED: "accepted"}
_COUNTER_NAME = re.compile(r"[\w:]+_total(\{.*\})?", re.DOTALL)  # as Prometheus names them
ADJUSTABLE = ("page_interval", "rules", "maintenance", "timezone")
_OTHER_THRESHOLDS = [settings.threshold(interval) for interval in settings.COMPARED_INTERVALS]


class IncidentDetector:
    """Conditions rows of numbered channels, and opens and ends incidents. `Monitor` runs one."""

    def __init__(
        self,
        page_interval: Duration = settings.DEFAULT_PAGE_INTERVAL,
        rules: settings.Rules | None = None,
        maintenance: Sequence[str] = (),
        timezone: str | None = None,
        period: Duration | None = None,
    ) -> None:
        self.units: dict[Hashable, str] = {}
        self._names: tuple[Hashable, ...] = ()
        self._memory = Conditioner(period)
        self._tally: Any = np.zeros(1, dtype_of(state.Tally))
        self._tally["maintained_until"] = -math.inf
        self._watches: Any = np.zeros(0, dtype_of(state.Watch))
        self._groups: Any = np.zeros(1 + state.MOST_OPEN, dtype_of(state.Group))
        self._settings: Any = np.zeros(1, dtype_of(state.Settings))
        self._settings["cycle"], self._settings["pages"] = self._memory.cycle, True
        self._log = Log()
        self._run: Any = None
        self.page_interval, self.rules = page_interval, rules
        self.maintenance, self.timezone = maintenance, timezone
        self.configure()

    def configure(self, **changes: Any) -> None:
        """Change `page_interval`, `rules`, `maintenance` or `timezone`. Nothing learnt is lost."""
        wanted = {name: getattr(self, name) for name in ADJUSTABLE} | changes
        settings.check_settings(**wanted)
        vars(self).update(wanted)
        self._settings["thresholds"] = settings.threshold(self.page_interval), *_OTHER_THRESHOLDS
        self._windows = settings.window_table(self.maintenance, self.timezone)
        self._memory.zone = zone_table(self.timezone)
        self._rules = settings.rule_table(self.rules, self._names)

    def name_channels(self, names: Sequence[Hashable]) -> None:
        """Name all channels. A position whose name has changed starts afresh."""
        if len(names) > len(self._watches):
            self._memory.resize(len(names))
            self._watches = widened(self._watches, len(names))
        for position, (old, new) in enumerate(zip(self._names, names, strict=False)):
            if old != new:
                group = self._watches["group"][position]
                self._memory.clear(position)
                self._watches[position] = np.zeros((), self._watches.dtype)
                self._watches["group"][position] = group  # its incident ends as any other does
                self._log.drop_channel(position)
        for position, name in enumerate(names):
            if isinstance(name, str) and "_total" in name and _COUNTER_NAME.fullmatch(name):
                self._memory.expect_counter(position)
        self._names = tuple(names)
        self._rules = settings.rule_table(self.rules, self._names)

    def run(
        self, rows: Floats, times: Floats, numbers: Integers
    ) -> tuple[Floats, Floats, list[Notice]]:
        """Watch rows. Returns their conditioned planes, their scores, and what opened or ended."""
        out, scores = np.empty((planes.PLANES, *rows.shape)), np.empty(len(rows))
        notices, done = [], 0
        given = map(np.ascontiguousarray, (rows, times, numbers), (float, float, np.int64))
        arrays = *self._arrays(), *given, out, scores
        self._run = self._run or typed(kernels.run, *arrays, 0)
        while done := self._run(*arrays, done):
            notices += self.notices()
        return out, scores, notices

    def bind(
        self, row: Floats, time: Floats, number: Integers, out: Floats, score: Floats
    ) -> Callable[[], int]:
        """A call that watches the one row in these arrays. If it is true, ask for `notices`.

        Bind again after `configure`, `name_channels` or `load`.
        """
        return bind(kernels.run, *self._arrays(), row, time, number, out, score, 0)

    def learn(self, rows: Floats, times: Floats) -> None:
        """Take history as normal."""
        self._settings["pages"] = False
        self.run(rows, times, np.zeros(len(rows), np.int64))
        self._settings["pages"] = True
        self._tally["pagers"] = np.zeros((), dtype_of(state.Pager))
        # A channel that history had need not be sent any more.
        self._memory.channels["signals"]["latest"][:, ABSENCE] = -math.inf
        for name in ("short", "long", "distance"):
            self._watches[name] = 0

    def notices(self) -> list[Notice]:
        """What the latest row opened or ended."""
        news = self._groups["news"].tolist()
        ended = [self._end(group) for group, kind in enumerate(news) if kind in _HOW]
        opened = [self._open(group) for group, kind in enumerate(news) if kind == state.OPENED]
        self._groups["news"] = state.NOTHING
        return ended + opened

    @property
    def incidents(self) -> list[Incident]:
        """The open incidents and the latest that have ended, the oldest first."""
        worst = {int(g["number"]): float(g["severity"]) for g in self._groups if g["members"]}
        return [
            replace(entry.incident, severity=worst[number]) if number in worst else entry.incident
            for number, entry in list(self._log.items())
        ]

    @property
    def open_incidents(self) -> list[Incident]:
        if all(entry.incident.how for entry in list(self._log.values())):
            return []
        return [incident for incident in self.incidents if incident.how is None]

    @property
    def opened(self) -> int:
        return int(self._tally["numbered"][0])

    @property
    def score(self) -> float:
        return float(self._tally["score"][0])

    @property
    def learnt(self) -> Learnt:
        seconds = self._memory.history
        return Learnt(seconds, min(seconds / FULL_HISTORY, 1.0))

    @property
    def nbytes(self) -> int:
        own = self._tally, self._watches, self._groups, self._settings, self._rules
        return self._memory.nbytes + sum(array.nbytes for array in own)

    def bands(self) -> dict[Hashable, Band]:
        """Each channel's latest reading and usual range."""
        bands = self._memory.channels["band"].tolist()
        return {name: Band(*band) for name, band in zip(self._names, bands, strict=False)}

    def pages_at(self) -> dict[str, int]:
        """About how many pages each of some values of `page_interval` would have given."""
        own = self._settings["thresholds"][0, 0]
        found, *others = self._tally["pagers"]["pages"][0].tolist()
        declared = self.opened - found
        counted = dict(zip(_OTHER_THRESHOLDS, (n + declared for n in others), strict=True))
        pages = {}
        for interval, level in zip(settings.COMPARED_INTERVALS, counted, strict=True):
            # A higher threshold cannot page more, though the rough counts might say so.
            low, high = sorted((own, level))
            between = [n for other, n in counted.items() if low <= other <= high and other != own]
            pages[interval] = int((max if level < own else min)([self.opened, *between]))
        return pages

    def mark(self, number: int, verdict: str) -> list[Notice]:
        """Say that an incident was "normal", so that its like never pages again, or "real"."""
        check_choice("verdict", verdict, ("normal", "real"))
        if number not in self._log:
            raise ValueError(f"this stream has no recent incident numbered {number!r}")
        entry = self._log[number]
        was_accepted = entry.incident.verdict == "normal" or entry.incident.how == "settled"
        entry.amend(verdict=verdict)
        is_it = (self._groups["number"] == number) & (self._groups["members"] > 0)
        notices = self._close(is_it) if verdict == "normal" else []
        self._groups["is_real"][is_it] = verdict == "real"
        if verdict == "normal":
            self._make_normal(entry, math.inf)
            return notices + self._accept_declared([number])
        if entry.incident.how is None:
            entry.ages[1], entry.slots[1] = self._clock["age"].item(), self._slot
        slots = range(entry.slots[0], entry.slots[1] + 1)
        still_in_it = np.flatnonzero(self._watches["incident"] == number).tolist()
        for position in {*still_in_it, *(position for position, _ in entry.members)}:
            self._watches["has_had_real"][position] = True
            self._memory.unlearn(position, entry.ages[0], entry.ages[1], slots)
            if was_accepted or entry.incident.how == "accepted":
                self._memory.channels["accepted"]["extremes"][position] = -math.inf
        return notices

    def accept(self) -> list[Notice]:
        """End all open incidents, and take their readings as the new normal."""
        return self._close(self._groups["members"] > 0) + self._accept_declared(list(self._log))

    def declare(self, incident: Incident) -> Notice:
        """Open, under the next number, an incident that was found elsewhere."""
        self._tally["numbered"] += 1
        incident = replace(incident, number=self.opened)
        self._log[incident.number] = Entry(incident, [0.0, 0.0], [0, 0])
        return Notice("incident", incident)

    def conclude(self, number: int, how: str, row: int, time: float | None) -> Notice:
        """End a declared incident."""
        incident = self._log[number].amend(resolved_row=row, resolved_time=time, how=how)
        self._log.trim()
        return Notice("resolved", incident)

    def find(self, number: int) -> Incident | None:
        return self._log[number].incident if number in self._log else None

    def maintain(self, duration: Duration, start: float | None = None) -> None:
        """Neither learn nor page for so long, from `start` or else from the next row."""
        seconds = duration_seconds("duration", duration)
        self._tally["maintained_until"] = -math.inf if start is None else start + seconds
        self._tally["maintenance_due"] = seconds if start is None else 0.0
        self._tally["in_maintenance"] = True

    def end_maintenance(self) -> None:
        self._tally["maintained_until"], self._tally["maintenance_due"] = -math.inf, 0.0
        self._tally["in_maintenance"] = False

    @property
    def in_maintenance(self) -> bool:
        return bool(self._tally["in_maintenance"][0])

    def dump(self) -> State:
        arrays = {"tally": self._tally, "watches": self._watches, "groups": self._groups}
        return arrays | {"memory": self._memory.dump(), "log": self._log.dump()}

    def load(self, saved: State) -> None:
        """Call `name_channels` before or after."""
        self._memory.load(saved["memory"])
        self._watches = np.zeros(len(saved["watches"]), self._watches.dtype)
        for name in ("tally", "watches", "groups"):
            restore_parts(getattr(self, f"_{name}"), saved[name])
        self._log.load(saved["log"])

    @property
    def _clock(self) -> Any:
        return self._memory.stream["clock"][0]

    @property
    def _slot(self) -> int:
        return int(self._memory.stream["position"]["slot"][0])

    @property
    def _place(self) -> tuple[int, float | None]:
        return int(self._tally["row"][0]), known(self._tally["time"][0])

    def _arrays(self) -> tuple[Any, ...]:
        memory = self._memory
        learnt = memory.stream, memory.channels, self._tally, self._watches, self._groups
        return *learnt, self._settings, self._rules, self._windows, memory.zone, WORK

    def _close(self, which: Any) -> list[Notice]:
        if not which.any():
            return []
        self._groups["news"][which] = state.ACCEPTED
        self.run(np.empty((0, len(self._names))), np.empty(0), np.empty(0, np.int64))
        return self.notices()

    def _accept_declared(self, numbers: list[int]) -> list[Notice]:
        """Call it after `_close`, when only declared incidents can still be open."""
        still_open = [number for number in numbers if self._log[number].incident.how is None]
        return [self.conclude(number, "accepted", *self._place) for number in still_open]

    def _open(self, group: int) -> Notice:
        channels = self._watches, self._rules, self._names, self.units
        incident = read_incident(self._groups[group], self._place, self._memory, *channels)
        lasted = (incident.row - incident.started_row) * float(self._clock["step"])
        age, slot = float(self._clock["age"]) - lasted, self._slot - math.ceil(lasted / _SLOT)
        has_blip = (self._watches["rule"] == state.BLIP).any()
        blip = float(self._tally["blips"]["peak"][0]) * bool(has_blip)
        self._log[incident.number] = Entry(incident, [age, age], [slot, slot], blip=blip)
        return Notice("incident", incident)

    def _end(self, group: int) -> Notice:
        record, (row, time) = self._groups[group], self._place
        entry = self._log[int(record["number"])]
        entry.ages[1], entry.slots[1] = float(self._clock["age"]), self._slot
        members = np.flatnonzero(self._watches["incident"] == record["number"])
        reached = self._watches["episode"]["reached"][members]
        entry.members += zip(members.tolist(), reached.tolist(), strict=True)
        how = _HOW[int(record["news"])]
        severity = float(record["severity"])
        incident = entry.amend(resolved_row=row, resolved_time=time, how=how, severity=severity)
        if how != "recovered":
            self._make_normal(entry, entry.ages[1] + SETTLED_FOR)
        self._log.trim()
        return Notice("resolved", incident)

    def _make_normal(self, entry: Entry, until: float) -> None:
        blips = self._tally["blips"]
        blips["accepted"] = np.maximum(blips["accepted"], entry.blip * (until == math.inf))
        for position, reached in entry.members:
            memory = self._memory.channels[position]
            accepted = memory["accepted"]
            accepted["extremes"] = np.maximum(accepted["extremes"], reached)
            any_time = until if until == math.inf else entry.ages[1] + DAY
            accepted["at_any_time_until"] = max(accepted["at_any_time_until"], any_time)
            accepted["until"], memory["is_stale"] = max(accepted["until"], until), True
