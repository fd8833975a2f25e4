"""A peak that comes at one time each day, as a nightly job's does, and whether it is overdue."""

from stream_dre._durations import HOUR
from stream_dre._numerics.jit import inline, inner
from stream_dre.conditioning.kernels.memory import calendar
from stream_dre.conditioning.kernels.memory.calendar import Calendar, Position

LEAST_PEAK = 0.4  # of the channel's range, above the low at that time
SUDDEN_SHARE = 0.5  # of that rise, which a job makes in one jump and a daily wave does not
LEEWAY_SLOTS = 4  # by which a job may be early or late
LEEWAY = 2 * HOUR


class Job:
    peak: float
    level: float  # halfway up to it
    slot: int  # from which it is awaited
    due: int  # the slot after which it is late
    awaited_at: float  # the stream's age
    is_awaited: bool
    is_overdue: bool


@inner
def expect(job: Job, dial: Calendar, position: Position, unit: float, age: float) -> None:
    """Await the peak of this time of day, unless it came early."""
    low = -dial.usual[1]
    rise = dial.least_peak - low
    is_job = rise > LEAST_PEAK * unit and dial.habitual_jump > SUDDEN_SHARE * rise
    if job.is_awaited or not is_job:
        return
    leeway = LEEWAY_SLOTS + abs(position.shift)
    job.level, job.due = 0.5 * (low + dial.least_peak), position.slot + leeway + position.reach
    job.is_awaited = calendar.recent_peak(dial, position, leeway) < job.level
    job.peak, job.slot, job.awaited_at = dial.least_peak, position.slot, age


@inline
def follow(job: Job, position: Position, value: float) -> None:
    job.is_awaited &= value < job.level
    job.is_overdue = job.is_awaited and position.slot > job.due
