"""Makes an incident of a shape that one waveform has not had before."""

import math
from collections.abc import Hashable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from stream_dre._numerics.records import dtype_of, restore_parts
from stream_dre._stream import State
from stream_dre._times import known
from stream_dre.incidents import Band, Incident, IncidentDetector, Notice, sentences
from stream_dre.incidents.events import Standing
from stream_dre.incidents.kernels.groups import RULE_SEVERITY
from stream_dre.incidents.kernels.judging import MOST_DISTANCE
from stream_dre.monitor.kernels.waveforms import Recent
from stream_dre.report.picture import Picture
from stream_dre.report.shapes import excerpts
from stream_dre.shapes.comparison import FEWEST_READINGS, HOLD, PRESENT, Comparison
from stream_dre.shapes.kernels.state import WINDOW
from stream_dre.shapes.repertoire import SHORTEST_SPECIMEN, Repertoire

REVIEW_ROWS = PRESENT // 2
# Readings from a streak's first review to its last, which leaves a gap between what those two
# judge. So a brief burst pages nobody, however loud it is.
LASTING = PRESENT + REVIEW_ROWS

_WHY = {
    "shape": "its cycles are unlike all those that it is known to have",
    "rms": "it swings far more or far less than it is known to (a rule)",
    "level": "it has moved by more than its whole swing (a rule)",
}


@dataclass
class Streak:
    """Reviews in succession that speak for opening an incident, or for ending the open one."""

    row: int  # about where that began
    time: float
    readings: int = 0  # since the first of the reviews
    due_at: float = math.inf  # the stream's age from which only the rule's `for` held it back


class ShapeIncidents:
    """The shapes are the repertoire's; the incident detector numbers and keeps the incidents.

    Attributes
    ----------
    recent
        The record to which `kernels.waveforms.keep` adds the readings.
    number
        That of the open incident, or 0.
    """

    def __init__(self, name: Hashable, incidents: IncidentDetector) -> None:
        self._name, self._incidents = name, incidents
        self.recent: Any = np.zeros(1, dtype_of(Recent))
        self.repertoire, self.number = Repertoire(), 0
        self._streak: Streak | None = None
        self._was_in_baseline = False

    @property
    def is_open(self) -> bool:
        """False as soon as a person has ended its incident."""
        incident = self._incidents.find(self.number)
        return incident is not None and not incident.how

    def review(self, standing: Standing, row: int, time: float) -> Notice | None:
        """Learn the fresh readings, or judge them."""
        self._follow_verdicts()
        if standing.is_dead:  # which has an incident of its own
            self.interrupt()
        if self._incidents.in_maintenance:
            self._streak = None
        elif (fresh := self.recent["fresh"].item()) >= REVIEW_ROWS // 2:
            self.recent["fresh"] = 0
            if not self._learn(standing, fresh) and self.recent["count"] >= FEWEST_READINGS:
                return self._judge(standing, fresh, row, time)
        return None

    def accept(self) -> None:
        """Learn a shape that has yet to page. One that has paged gets its incident's verdict."""
        if self._streak and not self.number:
            self._begin_to_learn()

    def interrupt(self) -> None:
        """The next readings do not follow on from the last."""
        self.recent["count"] = self.recent["fresh"] = 0
        self._streak = None

    def retire(self, row: int, time: float) -> Notice | None:
        """End the open incident of a channel that is watched no more."""
        self._follow_verdicts()
        return self._end(row, time) if self.number else None

    def picture(self) -> Picture:
        """The latest readings, with their shape beside the likest of those that were learnt."""
        values, repertoire = self._latest("values"), self.repertoire
        usual = repertoire.likest(Comparison(values), repertoire.of(0)).readings
        low, high = (np.full((len(values), 1), edge) for edge in (usual.min(), usual.max()))
        shapes = excerpts(usual, values[-SHORTEST_SPECIMEN:])
        places = self._latest("rows"), self._latest("times")
        return Picture((self._name,), *places, values[:, None], low, high, shapes)

    def dump(self) -> State:
        return {
            "recent": self.recent,
            "repertoire": self.repertoire.dump(),
            "number": self.number,
            "streak": self._streak and asdict(self._streak),
            "was_in_baseline": self._was_in_baseline,
        }

    def load(self, state: State) -> None:
        restore_parts(self.recent, state["recent"])
        self.repertoire.load(state["repertoire"])
        self.number, self._was_in_baseline = state["number"], state["was_in_baseline"]
        self._streak = state["streak"] and Streak(**state["streak"])

    def _latest(self, field: str, count: int = WINDOW) -> Any:
        """The last "values", "rows" or "times", in order."""
        end = self.recent["count"].item()
        places = np.arange(end - min(count, end, WINDOW), end) % WINDOW
        return self.recent[field][0, places]

    def _follow_verdicts(self) -> None:
        for specimen in self.repertoire.specimens:
            if incident := self._incidents.find(specimen.incident):
                accepted = "normal" if incident.how == "accepted" else None
                specimen.verdict = incident.verdict or accepted
        if self.number and not self.is_open:
            self._close()

    def _close(self) -> None:
        self.repertoire.stop_growing()
        self.number, self._streak = 0, None

    def _learn(self, standing: Standing, fresh: int) -> bool:
        """Add the fresh readings to a shape that is being learnt, if one is."""
        repertoire = self.repertoire
        if self.recent["is_void"]:
            self.recent["is_void"], self._streak = False, None
            repertoire.forget_learnt()
        if self._was_in_baseline and not standing.is_in_baseline:
            repertoire.stop_growing()
        self._was_in_baseline = standing.is_in_baseline
        if not repertoire.of(0):
            repertoire.begin(self._latest("values", fresh))
        elif repertoire.growing in repertoire.of(0):
            repertoire.grow(self._latest("values", fresh))
        else:
            return False
        return True

    def _judge(self, standing: Standing, fresh: int, row: int, time: float) -> Notice | None:
        repertoire, present = self.repertoire, Comparison(self._latest("values"))
        is_known = repertoire.is_known(present, HOLD if self.number else 1.0, self.number)
        if not is_known and standing.is_in_baseline and not repertoire.resembles_real(present):
            self._begin_to_learn()
        elif self.number and is_known:
            # The known shape has been back for as long as it takes to fill the present.
            repertoire.stop_growing(without=PRESENT)
            if self._extend_streak(fresh, PRESENT).readings >= LASTING:
                return self._end(row, time)
        elif self.number:
            self._streak = None
            self._collect(present, fresh)
            return self._follow(present, row, time)
        elif is_known:
            self._streak = None
        elif (streak := self._extend_streak(fresh, fresh)).readings >= LASTING:
            streak.due_at = min(streak.due_at, standing.age)
            if standing.age - streak.due_at >= standing.least_seconds:
                return self._open(present, streak, row, time)
        return None

    def _begin_to_learn(self) -> None:
        self.repertoire.begin(self._latest("values", SHORTEST_SPECIMEN))
        self._streak = None

    def _extend_streak(self, fresh: int, age: int) -> Streak:
        """A new one is dated from `age` readings ago."""
        if self._streak:
            self._streak.readings += fresh
        else:
            self._streak = Streak(*(self._latest(key, age).item(0) for key in ("rows", "times")))
        return self._streak

    def _collect(self, present: Comparison, fresh: int) -> None:
        """Keep specimens of the open incident's shapes, for a verdict to speak of."""
        repertoire = self.repertoire
        if repertoire.growing:
            repertoire.grow(self._latest("values", fresh))
        elif not repertoire.resembles(present, repertoire.of(self.number) + repertoire.known, 1.0):
            repertoire.begin(self._latest("values", SHORTEST_SPECIMEN), self.number)

    def _open(self, present: Comparison, streak: Streak, row: int, time: float) -> Notice:
        started = streak.row, known(streak.time)
        incident = Incident(0, row, known(time), *started, 0.0, (self._name,), {}, "")
        fields = self._with_likeness(self._describe(present), present)
        notice = self._incidents.declare(replace(incident, **fields))
        self.number, self._streak = notice.incident.number, None
        self.repertoire.begin(self._latest("values", LASTING + REVIEW_ROWS), self.number)
        return notice

    def _follow(self, present: Comparison, row: int, time: float) -> Notice | None:
        """Tell of its worst, and page again when it first becomes severe."""
        incident, latest = self._incidents.find(self.number), self._describe(present)
        if not incident or latest["severity"] <= incident.severity:
            return None
        fields = self._with_likeness(latest, present)
        return self._incidents.revise(self.number, row, known(time), **fields)

    def _end(self, row: int, time: float) -> Notice:
        if streak := self._streak:
            ended: dict[str, Any] = {"ended_row": streak.row, "ended_time": known(streak.time)}
            self._incidents.revise(self.number, row, known(time), **ended)
        notice = self._incidents.conclude(self.number, "recovered", row, known(time))
        self._close()
        return notice

    def _describe(self, present: Comparison) -> dict[str, Any]:
        """The fields of an `Incident` that tell of the present."""
        difference, size = self.repertoire.difference(present), present.size
        usual = difference.usual
        # Of those that would page, the plainest is told.
        cause = max(("level", "rms", "shape"), key=lambda name: min(getattr(difference, name), 1))
        excess, value = max((size.high - usual.high, size.high), (usual.low - size.low, size.low))
        ranges = excess / (usual.high - usual.low) if usual.rms and cause != "shape" else 0.0
        figures = (size.mean, usual.mean) if cause == "level" else (size.rms, usual.rms)
        unit = self._incidents.units.get(self._name, "")
        return {
            "severity": min(max(ranges, RULE_SEVERITY), MOST_DISTANCE),
            "readings": {self._name: Band(value, usual.mean, usual.low, usual.high)},
            "summary": sentences.describe_waveform(self._name, cause, *figures, unit),
            "why": (_WHY[cause],),
        }

    def _with_likeness(self, fields: dict[str, Any], present: Comparison) -> dict[str, Any]:
        """Name the latest earlier incident with this shape; a real one if any."""
        repertoire = self.repertoire
        earlier = {(each.verdict == "real", each.incident) for each in repertoire.specimens}
        for _, number in sorted(earlier, reverse=True):
            incident = self._incidents.find(number) if number != self.number else None
            if incident and repertoire.resembles(present, repertoire.of(number), 1.0):
                return fields | {"summary": fields["summary"] + sentences.likeness(incident)}
        return fields
