"""Round places on an axis, with their labels."""

import math
from datetime import datetime, timedelta

from stream_dre._durations import DAY, HOUR, MINUTE
from stream_dre.report.words import Clock, number_text

Ticks = list[tuple[float, str]]

_TIME_STEPS = (
    *(1, 2, 5, 10, 15, 30),
    *(MINUTE * count for count in (1, 2, 5, 10, 15, 30)),
    *(HOUR * count for count in (1, 2, 3, 6, 12)),
    *(DAY * count for count in (1, 2, 4, 7, 14, 28, 56, 91, 182, 364)),
)
_A_MONDAY = datetime(2001, 1, 1)


def number_ticks(low: float, high: float, most: int) -> Ticks:
    """
    >>> number_ticks(58.1, 96.0, 4)
    [(60.0, '60'), (70.0, '70'), (80.0, '80'), (90.0, '90')]
    """
    step = _round_step((high - low) / most)
    counts = range(math.ceil(low / step), math.floor(high / step) + 1)
    return [(count * step, number_text(count * step, step)) for count in counts]


def time_ticks(start: float, end: float, most: int, clock: Clock) -> Ticks:
    """Round times on the local clock. A midnight is labelled with its date.

    >>> [label for _, label in time_ticks(1651579200, 1651579200 + DAY, 4, Clock())]
    ['12:00', '18:00', '4 May', '06:00', '12:00']
    """
    least = (end - start) / most
    seconds = next((step for step in _TIME_STEPS if step >= least), least)
    step = timedelta(seconds=seconds)
    first, last = (clock.local(time).replace(tzinfo=None) - _A_MONDAY for time in (start, end))
    ticks = {}
    for count in range(math.ceil(first / step), last // step + 1):
        moment = (_A_MONDAY + count * step).replace(tzinfo=clock.zone)
        if seconds >= 91 * DAY:
            label = f"{moment:%b %Y}"
        elif not (moment.hour or moment.minute or moment.second):
            label = f"{moment.day} {moment:%b}"
        else:
            label = f"{moment:%H:%M:%S}" if seconds < MINUTE else f"{moment:%H:%M}"
        ticks[moment.timestamp()] = label
    return [(time, label) for time, label in ticks.items() if start <= time <= end]


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(count * power for count in (1, 2, 5, 10, 20) if count * power >= least)
