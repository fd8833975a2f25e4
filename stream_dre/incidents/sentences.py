"""An incident in one plain sentence."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from stream_dre._durations import duration_text
from stream_dre.conditioning.kernels.clock import UNTIMED_STEP
from stream_dre.conditioning.kernels.memory.signals import TURN
from stream_dre.incidents.events import Band, Incident
from stream_dre.incidents.kernels import state
from stream_dre.incidents.model import Model

NAMED_OTHERS = 2
MOST_DIGITS = 12

_RULES = {
    state.LIMIT: "it is beyond a limit that was set for it",
    state.ABSENT: "its readings have stopped",
    state.ZERO: "it reads zero where it never does",
    state.FROZEN: "it has stopped moving",
    state.OVERSTAYED: "it has stayed in one state for too long",
    state.MISSED_JOB: "its daily peak has not come",
    state.LIKE_REAL: "it is like an incident that was marked real",
    state.GROSS: "it is severe, and it lasts",
    state.CLIMB: "it is on its way to a limit that was set for it",
}


class Subject(NamedTuple):
    """The leading channel, and all that its sentence is made from."""

    name: Hashable
    unit: str
    sighting: Any
    is_angle: bool
    is_timed: bool
    partners: Sequence[Hashable]

    def amounts(self, *values: float) -> list[str]:
        """A reading, the ends of its range and any others as text."""
        return _numbers(*(value % TURN if self.is_angle else value for value in values))

    def lasting(self, seconds: float) -> str:
        return duration_text(seconds) if self.is_timed else f"{seconds / UNTIMED_STEP:.0f} rows"


def summarise(subject: Subject, others: Sequence[Hashable], like: Incident | None) -> str:
    sentence = _describe(subject)
    named, rest = [str(name) for name in others[:NAMED_OTHERS]], len(others) - NAMED_OTHERS
    if rest > 0:
        sentence += f" (also {', '.join(named)} and {rest} more)"
    elif named:
        sentence += f" (also {' and '.join(named)})"
    return sentence + likeness(like)


def likeness(like: Incident | None) -> str:
    """The end of a sentence, if the incident is like an earlier one."""
    if not like:
        return ""
    return f"; like incident {like.number}" + ", marked real" * (like.verdict == "real")


def why(sighting: Any, model: Model) -> tuple[str, ...]:
    """The rule that a reading broke, or else the features that gave most of its ratio."""
    if rule := _RULES.get(int(sighting["reason"])):
        return (f"{rule} (a rule)",)
    return model.explain(sighting["features"])


def describe_bias(name: Hashable, band: Band, unit: str) -> str:
    """For a soft sensor's label, whose band is what its inputs used to imply."""
    value, low, high = _numbers(band.value, band.low, band.high)
    side, unit = "above" if band.value > band.expected else "below", f" {unit}" if unit else ""
    return f"{name} keeps {side} what its inputs imply: {value}{unit}, not {low} to {high}{unit}"


def describe_waveform(name: Hashable, cause: str, now: float, usual: float, unit: str) -> str:
    """The figures are means if the cause is its "level", and otherwise RMS values."""
    texts = _numbers(now, usual) if cause == "level" else (_number(now, 3), _number(usual, 3))
    figure, usually = (f"{text} {unit}".rstrip() for text in texts)
    if cause == "shape":
        return f"{name} has changed to a new shape; its RMS is {figure}, and usually {usually}"
    if cause == "rms":
        way = "more" if now > usual else "less"
        return f"{name} swings far {way} than usual; its RMS is {figure}, and usually {usually}"
    return f"{name} has moved as a whole, to swing about {figure}; usually about {usually}"


def _describe(subject: Subject) -> str:
    name, seen, unit = subject.name, subject.sighting, f" {subject.unit}" if subject.unit else ""
    if seen["is_rate"]:
        name, unit = f"the rate of {name}", f"{unit} a {'second' if subject.is_timed else 'row'}"
    band, figure, reason = Band(*seen["band"].tolist()), float(seen["figure"]), seen["reason"]
    if reason == state.LIMIT:
        value, limit = _numbers(band.value, figure)
        moved, side = ("rose", "above") if band.value > figure else ("fell", "below")
        return f"{name} {moved} to {value}{unit}, {side} its limit of {limit}{unit}"
    if reason == state.CLIMB:
        value, limit = _numbers(band.value, figure)
        left, earliest, latest = map(subject.lasting, (seen["seconds"], *seen["limits"]))
        span = f" ({earliest} to {latest})" * (earliest != latest)
        return f"{name} reaches {limit}{unit} in about {left}{span}; it is {value}{unit} now"

    value, low, high = subject.amounts(band.value, band.low, band.high)
    usually = f"usually {low}{unit}" if low == high else f"usually {low} to {high}{unit}"
    usually += _context(subject)
    if reason & state.LONG_RUN:
        lasted = subject.lasting(seen["seconds"])
    if reason == state.ABSENT:
        return f"{name} has had no reading for {lasted}, while other rows came"
    if reason == state.FROZEN:
        return f"{name} has been stuck at {value}{unit} for {lasted}; {usually}"
    if reason == state.OVERSTAYED:
        side = "high" if figure else "low"
        return f"{name} has stayed {side} for {lasted}, over twice its usual longest"
    if reason == state.MISSED_JOB:
        [peak] = subject.amounts(figure)
        return f"{name} has missed its daily peak of {peak}{unit} or more, due {lasted} ago"
    if seen["source"] == state.MISFITTED:
        misfit = abs(band.value - band.expected)
        size = _number(misfit, 2 if misfit < 100 else 3)
        side = "above" if band.value > band.expected else "below"
        return f"{name} is {size}{unit} {side} what {_imply(subject.partners)}"
    if not band.low <= band.value <= band.high:
        return f"{name} {'rose' if band.value > band.high else 'fell'} to {value}{unit}; {usually}"
    if seen["source"] == state.FAR_FROM_EXPECTED:
        value, expected = subject.amounts(band.value, band.expected)
        moved = "rose" if band.value > band.expected else "fell"
        return f"{name} {moved} to {value}{unit}; usually about {expected}{unit}{_context(subject)}"
    if seen["source"] == state.JUMPED:
        before, value = subject.amounts(figure, band.value)
        moved = "jumped" if band.value > figure else "dropped"
        return f"{name} {moved} from {before} to {value}{unit}, far faster than it usually moves"

    # The value is within its band, so the evidence is its running mean's.
    top, twin = seen["limits"].tolist()
    value, low, high = subject.amounts(figure, -twin, top)
    side = "up" if figure > top else "down"
    return f"{name} has drifted {side} to {value}{unit} on average; usually {low} to {high}"


def _imply(partners: Sequence[Hashable]) -> str:
    if not partners:
        return "other channels imply"
    *others, last = map(str, partners)
    return f"{', '.join(others)} and {last} imply" if others else f"{last} implies"


def _context(subject: Subject) -> str:
    if subject.sighting["source"] == state.EARLIER_RANGE:
        return ""
    return " at this time" if subject.sighting["follows_clock"] else ""


def _numbers(*values: float) -> list[str]:
    """Three digits, or as many as tell the numbers apart."""
    finite = sorted({float(f"{value:.{MOST_DIGITS}g}") for value in values if math.isfinite(value)})
    digits = 3
    while digits < MOST_DIGITS and len({f"{value:.{digits}g}" for value in finite}) < len(finite):
        digits += 1
    return [_number(value + 0.0, digits) for value in _without_rounding(values)]


def _without_rounding(values: Sequence[float]) -> list[float]:
    """An end of a range that is a thousandth of the other is the calendar's rounding of 0."""
    ends = values[1:3]
    least = 1e-3 * max(map(abs, ends), default=0.0)
    return [values[0], *(0.0 if abs(end) < least else end for end in ends), *values[3:]]


def _number(value: float, digits: int) -> str:
    if 1000 <= abs(value) < 1e12:
        return f"{value:,.{max(digits - len(str(int(abs(value)))), 0)}f}"
    return f"{value:.{digits}g}"
