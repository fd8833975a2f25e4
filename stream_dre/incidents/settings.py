"""The operator's settings: how often to page, rules for channels, and maintenance windows."""

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from datetime import UTC, datetime
from numbers import Real
from typing import Any

import numpy as np

from stream_dre._durations import DAY, HOUR, MINUTE, WEEK, Duration, duration_seconds
from stream_dre._numerics.records import Floats, dtype_of
from stream_dre._stream import check_choice, check_number
from stream_dre.conditioning.kernels.memory.channel import ANGLE, COUNTER, GAUGE, UNDECLARED
from stream_dre.conditioning.kernels.memory.epochs import FEWEST, FIRST_LENGTH
from stream_dre.conditioning.zones import find_zone
from stream_dre.incidents.kernels.state import DOWN, UP, Rule

Rules = Mapping[Hashable, Mapping[str, Any]]
Baseline = Duration | Sequence[Any]

DEFAULT_PAGE_INTERVAL = "30d"
DEFAULT_WARN_BEFORE = "3d"
COMPARED_INTERVALS = ("1d", "7d", "30d", "90d", "1y")
MOST_WINDOWS = 64
FEWEST_BASELINE_ROWS = FEWEST * FIRST_LENGTH

_RULE_KEYS = ("low", "high", "direction", "least_size", "for", "only_while", "ignore", "kind")
_SIDES = {None: 1 << UP | 1 << DOWN, "up": 1 << UP, "down": 1 << DOWN}
_KINDS = {"gauge": GAUGE, "counter": COUNTER, "angle": ANGLE, "waveform": GAUGE}
_LABELS = r"(\{.*\})?"
_COUNTER_NAME = re.compile(rf"[\w:]+_total{_LABELS}", re.DOTALL)  # as Prometheus names them
_ANGLE_NAME = re.compile(
    r"([^{]*[\W_])?(wind[\W_]?dir(ection)?|direction|heading|azimuth)"
    rf"([\W_]*(deg|degrees|°)\W?)?{_LABELS}",
    re.IGNORECASE | re.DOTALL,
)
_WEEKDAYS = ("thu", "fri", "sat", "sun", "mon", "tue", "wed")  # 1970 began on a Thursday
_CLOCK_TIME = r"([01]?\d|2[0-4]):([0-5]\d)"
_RECURRING = re.compile(
    rf"(?:({'|'.join(_WEEKDAYS)})[a-z]* +)?{_CLOCK_TIME} *- *{_CLOCK_TIME}", re.IGNORECASE
)


def check_settings(
    page_interval: Duration = DEFAULT_PAGE_INTERVAL,
    rules: Rules | None = None,
    maintenance: Sequence[str] = (),
    timezone: str | None = None,
    inputs: Sequence[Hashable] = (),
    baseline: Baseline | None = None,
    warn_before: Duration | None = DEFAULT_WARN_BEFORE,
) -> None:
    """Raise a ValueError that names the first setting that is wrong."""
    interval_seconds(page_interval)
    window_table(maintenance, timezone)
    baseline_record(baseline, timezone)
    warning_seconds(warn_before)
    if isinstance(inputs, str) or not isinstance(inputs, Sequence):
        raise ValueError(f"inputs must be a list of channels, not {inputs!r}")
    if rules is not None and not isinstance(rules, Mapping):
        raise ValueError(f"rules must map channels to their rules, not {rules!r}")
    for channel, rule in (rules or {}).items():
        _check_rule(f"the rule for {channel!r}", rule)


def interval_seconds(page_interval: Duration) -> float:
    seconds = duration_seconds("page_interval", page_interval)
    if seconds < MINUTE:
        raise ValueError(f"page_interval must be a minute or more, not {page_interval!r}")
    return seconds


def warning_seconds(warn_before: Duration | None) -> float:
    """0 turns the warnings off."""
    return 0.0 if warn_before in (None, 0, "0") else duration_seconds("warn_before", warn_before)


def baseline_record(baseline: Baseline | None, timezone: str | None) -> tuple[float, ...]:
    """As `state.Baseline`. A bare number counts rows.

    >>> baseline_record("1970-01-02/1970-01-04", None)
    (172800.0, inf, 86400.0, 259200.0)
    """
    if baseline is None:
        return math.inf, math.inf, math.nan, math.nan
    if isinstance(baseline, Real) or str(baseline).isdecimal():
        rows: Any = int(baseline) if isinstance(baseline, str) else baseline
        check_number("baseline, in rows,", rows, FEWEST_BASELINE_ROWS, whole=True)
        return math.inf, float(rows), math.nan, math.nan
    try:
        if "/" not in (text := baseline_text(baseline)):
            return duration_seconds("baseline", baseline), math.inf, math.nan, math.nan
        start, end = _dates(text, UTC if timezone is None else find_zone(timezone))
    except (ValueError, OverflowError):
        raise ValueError(
            f"baseline must be a duration such as 30d, a number of rows, or dates such as "
            f"2027-01-01/2027-02-01, not {baseline!r}"
        ) from None
    if end <= start:
        raise ValueError(f"the baseline {baseline!r} ends before it starts")
    return end - start, math.inf, start, end


def baseline_text(baseline: Any) -> str:
    """A pair of dates is joined by a slash."""
    return "/".join(map(str, baseline)) if isinstance(baseline, tuple | list) else str(baseline)


def is_named_counter(name: Hashable) -> bool:
    return isinstance(name, str) and "_total" in name and bool(_COUNTER_NAME.fullmatch(name))


def kinds(rules: Rules | None, names: Sequence[Hashable]) -> list[int]:
    """What each channel's rule says that it is, or else its name.

    >>> kinds({"a": {"kind": "gauge"}}, ["a", "b", "Wind Dir (°)"]) == [GAUGE, UNDECLARED, ANGLE]
    True
    """
    ruled = {str(name): rule.get("kind") for name, rule in (rules or {}).items()}
    return [
        _KINDS.get(ruled.get(name) or "", ANGLE if _ANGLE_NAME.fullmatch(name) else UNDECLARED)
        for name in map(str, names)
    ]


def rule_table(rules: Rules | None, inputs: Sequence[Hashable], names: Sequence[Hashable]) -> Any:
    """Settings files name every channel by text, so a rule for "3" holds for channel 3."""
    table: Any = np.zeros(len(names), dtype_of(Rule))
    table["low"], table["high"] = -math.inf, math.inf
    table["sides"], table["only_while"] = _SIDES[None], -1
    table["is_input"] = np.isin(list(map(str, names)), list(map(str, inputs))) if inputs else False
    position_of = {str(name): position for position, name in enumerate(names)} if rules else {}
    for channel, rule in (rules or {}).items():
        if (position := position_of.get(str(channel))) is not None:
            entry = table[position]
            for key in ("low", "high", "least_size", "ignore"):
                entry[key] = rule.get(key, entry[key])
            if rule.get("kind") == "waveform":  # whose single readings say nothing
                entry["is_waveform"], entry["least_size"] = True, math.inf
            entry["sides"] = _SIDES[rule.get("direction")]
            entry["least_seconds"] = duration_seconds("for", rule["for"]) if "for" in rule else 0
            entry["limits_rate"] = rule.get("kind") == "counter" or is_named_counter(channel)
            if "only_while" in rule:
                entry["only_while"] = switch = position_of.get(str(rule["only_while"]), -1)
                # Its starts and stops have been declared, so they are no news.
                if switch >= 0 and str(rule["only_while"]) not in map(str, rules or ()):
                    table["ignore"][switch] = True
    return table


def window_table(maintenance: Sequence[str], timezone: str | None) -> Floats:
    """Each window's start, end and period, in seconds on the local clock."""
    zone = UTC if timezone is None else find_zone(timezone)
    if isinstance(maintenance, str) or not isinstance(maintenance, Sequence):
        raise ValueError(f"maintenance must be a list of windows, not {maintenance!r}")
    if len(maintenance) > MOST_WINDOWS:
        raise ValueError(f"maintenance has at most {MOST_WINDOWS} windows, not {len(maintenance)}")
    return np.array([_window(str(text).strip(), zone) for text in maintenance]).reshape(-1, 3)


def _window(text: str, zone: Any) -> tuple[float, float, float]:
    if found := _RECURRING.fullmatch(text):
        start, end = (int(found[i]) * HOUR + int(found[i + 1]) * MINUTE for i in (2, 4))
        length = (end - start) % DAY or DAY
        start += _WEEKDAYS.index(found[1].lower()) * DAY if found[1] else 0
        return start, start + length, WEEK if found[1] else DAY
    try:
        start, end = _dates(text, zone)
    except (ValueError, OverflowError):
        raise ValueError(
            f"a maintenance window must be like '02:00-02:30', 'Sun 22:00-04:00' or "
            f"'2027-01-05T08:00/2027-01-05T12:00', not {text!r}"
        ) from None
    if end <= start:
        raise ValueError(f"the maintenance window {text!r} ends before it starts")
    return start, end, 0.0


def _dates(text: str, zone: Any) -> tuple[float, float]:
    """Two times with a slash between them, in seconds on the local clock."""
    ends = [datetime.fromisoformat(part.strip()) for part in text.split("/")]
    local = [time.astimezone(zone) if time.tzinfo else time for time in ends]
    start, end = (time.replace(tzinfo=UTC).timestamp() for time in local)
    return start, end


def _check_rule(name: str, rule: Any) -> None:
    if not isinstance(rule, Mapping):
        raise ValueError(f"{name} must be a table with keys of {_RULE_KEYS}, not {rule!r}")
    for key, value in rule.items():
        check_choice(f"a key in {name}", key, _RULE_KEYS)
        if key == "direction":
            check_choice(f"direction in {name}", value, ("up", "down"))
        elif key == "kind":
            check_choice(f"kind in {name}", value, tuple(_KINDS))
        elif key == "for":
            duration_seconds(f"for in {name}", value)
        elif key in ("low", "high", "least_size"):
            check_number(f"{key} in {name}", value, 0 if key == "least_size" else -1e99, 1e99)
        elif not isinstance(value, bool if key == "ignore" else str | int):
            wanted = "true or false" if key == "ignore" else "a channel's name"
            raise ValueError(f"{key} in {name} must be {wanted}, not {value!r}")
    if rule.get("low", -math.inf) > rule.get("high", math.inf):
        raise ValueError(f"{name} has its low above its high")
