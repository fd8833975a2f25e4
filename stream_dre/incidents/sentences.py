"""An incident in one plain sentence."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from stream_dre._durations import duration_text
from stream_dre.conditioning.kernels.memory import channel as views
from stream_dre.conditioning.kernels.memory import signals
from stream_dre.incidents.events import Band
from stream_dre.incidents.kernels import state

NAMED_OTHERS = 2
MOST_DIGITS = 12


class Subject(NamedTuple):
    """The leading channel, and all that its sentence is made from."""

    name: Hashable
    band: Band
    unit: str
    memory: Any
    watch: Any
    rule: Any
    partner: Hashable
    step: float | None  # seconds between rows


def run_length(memory: Any, rule: int) -> int:
    """Rows for which a channel has been absent, frozen or in one state."""
    latest = memory["signals"]["latest"]
    stay = max(latest[signals.STAY : signals.STAY + 2])
    lengths = {state.ABSENT: latest[signals.ABSENCE], state.FROZEN: latest[signals.REPEATS]}
    lengths[state.BLIP] = state.BLIP_ROWS + 1
    return int(stay if rule == state.OVERSTAYED else lengths.get(rule, 0))


def summarise(subject: Subject, others: Sequence[Hashable]) -> str:
    sentence = _describe(subject)
    named, rest = [str(name) for name in others[:NAMED_OTHERS]], len(others) - NAMED_OTHERS
    if rest > 0:
        return f"{sentence} (also {', '.join(named)} and {rest} more)"
    return f"{sentence} (also {' and '.join(named)})" if named else sentence


def describe_bias(name: Hashable, band: Band, unit: str) -> str:
    """For a soft sensor's label, whose band is what its inputs used to imply."""
    value, low, high = _numbers(band.value, band.low, band.high)
    side, unit = "above" if band.value > band.expected else "below", f" {unit}" if unit else ""
    return f"{name} keeps {side} what its inputs imply: {value}{unit}, not {low} to {high}{unit}"


def _describe(subject: Subject) -> str:
    name, band, unit, memory, watch = subject[:5]
    unit = f" {unit}" if unit else ""
    if memory["counter"]["is_counter"]:
        name, unit = f"the rate of {name}", f"{unit} a {'second' if subject.step else 'row'}"
    rule, view = int(watch["rule"]), int(watch["sighting"]["source"])
    is_high = band.value > (subject.rule["high"] if rule == state.LIMIT else band.expected)
    limit = subject.rule["high" if is_high else "low"] if rule == state.LIMIT else math.nan
    value, low, high, limit_text = _numbers(band.value, band.low, band.high, limit)
    usually = f"usually {low}{unit}" if low == high else f"usually {low} to {high}{unit}"
    moved = f"{name} {'rose' if is_high else 'fell'} to {value}{unit}"
    rows = run_length(memory, rule)
    lasted = duration_text(rows * subject.step) if subject.step else f"{rows} rows"

    if rule == state.LIMIT:
        return f"{moved}, {'above' if is_high else 'below'} its limit of {limit_text}{unit}"
    if rule == state.ABSENT:
        return f"{name} has had no reading for {lasted}, while other rows came"
    if rule == state.FROZEN:
        return f"{name} has been stuck at {value}{unit} for {lasted}; {usually}"
    if rule == state.OVERSTAYED:
        side = "high" if memory["signals"]["latest"][signals.STAY] else "low"
        return f"{name} has stayed {side} for {lasted}, over twice its usual longest"
    if rule == state.BLIP:
        before, value = _numbers(watch["blip"]["before"], band.value)
        return f"{name} went from {before} to {value}{unit} and back, as many channels did at once"
    if band.low <= band.value <= band.high:
        if view == views.DRIFT:
            mean, (top, twin) = (
                memory["signals"]["latest"][signals.MEAN],
                memory["views"]["limits"][view],
            )
            word, (mean, low, high) = "up" if mean > top else "down", _numbers(mean, -twin, top)
            return f"{name} has drifted {word} to {mean}{unit} on average; usually {low} to {high}"
        before, value = _numbers(watch["sighting"]["before"], band.value)
        word = "jumped" if band.value > watch["sighting"]["before"] else "dropped"
        return f"{name} {word} from {before} to {value}{unit}, far faster than it usually moves"
    if view == views.MODE:
        return f"{moved}; {usually} with {subject.partner} as it is"
    follows_clock = memory["clock_trust"] > 0.5
    return f"{moved}; {usually}{' at this time' if follows_clock else ''}"


def _numbers(*values: float) -> list[str]:
    """Three digits, or as many as tell the numbers apart."""
    finite = sorted({float(f"{value:.{MOST_DIGITS}g}") for value in values if math.isfinite(value)})
    digits = 3
    while digits < MOST_DIGITS and len({f"{value:.{digits}g}" for value in finite}) < len(finite):
        digits += 1
    # What is a thousandth of the others is the calendar's rounding of 0.
    least = 1e-3 * max(map(abs, finite), default=0.0)
    shown = [values[0], *(0.0 if abs(v) < least else v for v in values[1:3]), *values[3:]]
    return [_number(value + 0.0, digits) for value in shown]


def _number(value: float, digits: int) -> str:
    if 1000 <= abs(value) < 1e12:
        return f"{value:,.{max(digits - len(str(int(abs(value)))), 0)}f}"
    return f"{value:.{digits}g}"
