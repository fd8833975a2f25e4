"""What a run of rows gives away that names do not: counters and clocks."""

import numpy as np

from stream_dre._numerics.records import Floats

MIN_ROWS = 20
ROWS_SEEN = 500

_AXIS_NAMES = frozenset(["t", "n", "i", "no", "nr", "step", "sample", "tick", "s", "ms", "seconds"])
_UNITS_PER_SECOND = np.array([1e9, 1e6, 1e3, 1, 1 / 60, 1 / 3600, 1 / 86400])


def counting_columns(names: list[str], values: Floats, times: Floats | None) -> dict[int, str]:
    """The columns of one stream's rows that count the rows or the time, and which they do."""
    found = {}
    with np.errstate(all="ignore"):
        steps = np.diff(values, axis=0)
        # A logger that restarts, and a clock at midnight, break the pattern now and then.
        steady = np.maximum((steps >= 0).mean(axis=0), (steps <= 0).mean(axis=0)) >= 0.9
        for index in np.flatnonzero(steady).tolist():
            step = steps[:, index]
            if max((step == 1).mean(), (step == -1).mean()) >= 0.9:
                found[index] = "row counter"
            elif (times is not None and _keeps_time(step, np.diff(times))) or (
                names[index] in _AXIS_NAMES and step[0] > 0 and np.allclose(step, step[0], 0.01)
            ):
                found[index] = "time"
    return found


def _keeps_time(steps: Floats, seconds: Floats) -> bool:
    """Whether a column advances with the clock, in some unit of time, up to its rounding."""
    forward = steps * seconds > 0
    if forward.mean() < 0.9:
        return False
    steps, seconds = steps[forward], seconds[forward]
    rate = steps.sum() / seconds.sum()
    return bool(
        np.isclose(rate, _UNITS_PER_SECOND, rtol=0.005, atol=0).any()
        and np.allclose(steps, rate * seconds, rtol=0.1, atol=0)
    )
