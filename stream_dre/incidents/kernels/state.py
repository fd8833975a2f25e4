"""What the incident detector keeps beside the long memory."""

from enum import IntEnum, auto
from typing import Annotated

from stream_dre._numerics.records import Floats, Records
from stream_dre.conditioning.kernels.memory.channel import VIEWS
from stream_dre.conditioning.kernels.memory.local_time import Cycle
from stream_dre.conditioning.kernels.memory.signals import SIGNALS
from stream_dre.incidents.kernels.climbs import TimeLeft
from stream_dre.incidents.kernels.peaks import Peaks, Stretches
from stream_dre.incidents.kernels.spans import Mark, Streak

MOST_OPEN = 7  # incidents; further faults join the newest
FREE = 0  # the group of the channels that are in no incident
OTHER_INTERVALS = 5
SEVERITY_LIMIT = 3.0  # ranges, from which a reading is severe; about twenty deviations of noise

# Why a channel stands out, one bit for each. Its sentence tells of the lowest, but a climb
# comes just after the dead sensors.
LIMIT, ABSENT, ZERO, FROZEN, OVERSTAYED, MISSED_JOB = (1 << bit for bit in range(6))
LIKE_REAL, GROSS, SEVERE, UNUSUAL, CLIMB = (1 << bit for bit in range(6, 11))
LONG_RUN = ABSENT | FROZEN | OVERSTAYED | MISSED_JOB
DEAD = LONG_RUN | ZERO
GRAVE = DEAD | LIKE_REAL | SEVERE
PAGING_RULES = LIMIT | DEAD | LIKE_REAL | GROSS | CLIMB

# What a sentence may tell of in place of a view. The first is the range before earlier incidents.
EARLIER_RANGE = -1
MISFITTED, JUMPED, FAR_FROM_EXPECTED = range(VIEWS, VIEWS + 3)
UP, DOWN = range(2)  # sides, in the order of a signal and its negated twin
NORMAL, ACCEPTED, REAL = range(3)  # verdicts


class Feature(IntEnum):
    """What the ratio is a function of. `incidents.model` says each in words."""

    RESIDUAL_OVER_EVERYDAY = 0
    RESIDUAL_OVER_USUAL = auto()
    RESIDUAL_OVER_RECENT = auto()
    FALL = auto()
    JUMP_OVER_EVERYDAY = auto()
    JUMP_OVER_RANGE = auto()
    BEYOND_RECORD = auto()
    OUTSIDE_RANGE = auto()
    DRIFT = auto()
    DRIFT_OVER_WANDER = auto()
    PERSISTING = auto()
    LASTING = auto()
    COMPANY = auto()
    COMPANY_OVER_USUAL = auto()
    MISFIT_OVER_USUAL = auto()
    MEAN_MISFIT = auto()
    MEAN_MISFIT_OVER_TYPICAL = auto()
    MEAN_MISFIT_OVER_USUAL = auto()
    MISFIT_OVER_RANGE = auto()
    WEAR = auto()
    # These describe the channel, and not its reading.
    SLOW_ROWS = auto()
    CLOCK = auto()
    WIDTH = auto()
    USUAL_COMPANY = auto()
    USUAL_STRAYING = auto()
    RECENT_STRAYING = auto()
    SHORT_HISTORY = auto()
    COARSENESS = auto()
    JUMPY_HOUR = auto()
    JUMPY_DAYS = auto()
    MISFIT_WHITENESS = auto()
    RELATION_DAYS = auto()
    FEW_RELATIONS = auto()
    AFTER_BASELINE = auto()


FEATURES = len(Feature)


class Example:
    """A reading that the ratio was evaluated on, as its fit needs it."""

    row: int
    channel: int
    is_ruled: bool  # a rule paged for it
    features: Annotated[Floats, FEATURES]


class Finding:
    """What the reading that is being judged shows."""

    width: int  # the row's watched channels, and the sum of their jumps' surprise
    surprises: float
    company: Stretches  # that sum, over the root of the width
    features: Annotated[Floats, FEATURES]
    is_described: bool
    excess: float  # the farthest outside any view's limits
    distance: float  # the same in ranges
    source: int  # the view that gives most of the evidence
    limits: Annotated[Floats, 2]  # of that view
    is_outside: bool  # the value itself stands out, and not just its jump
    resembles_real: bool
    run_seconds: float


class Sighting:
    """A reading that stood out, with all that its sentence needs."""

    band: Annotated[Floats, 4]  # its value, expected value, low and high
    reason: int  # the leading one
    source: int
    limits: Annotated[Floats, 2]
    figure: float  # the limit, the running mean, the value before a jump, a job's peak or a state
    seconds: float  # of a run without a reading or a move, or in one state; or the time left
    is_rate: bool
    distance: float
    follows_clock: bool  # its band is that of the time of day
    features: Annotated[Floats, FEATURES]


class Readings:
    """An excursion's values on one side, each negated if that is the lower side."""

    count: int
    mean: float
    deviation: float  # the mean absolute one
    nearest: float
    farthest: float


class Range:
    limits: Annotated[Floats, 2]  # the high, and the negated low
    unit: float


class Excursion:
    """A channel's present or latest stretch of readings that stand out."""

    row: int  # its first, with that row's time and the stream's age
    time: float
    age: float
    first_slot: int  # of the calendar
    next_slot: int  # the first that has not been withdrawn
    latest: Mark
    reasons: int  # all that it has had
    told: int  # LIMIT and GRAVE, once a page has stood for them
    broke_high: bool  # if it broke a limit: the upper one
    is_waiting: bool  # for further readings to bear out its first
    resembles_real: bool
    in_habit_learning: bool
    readings: Annotated[Records[Readings], 2]
    jump: float  # the largest, like the next
    seconds: float
    misfit: float  # the largest that a sentence told of, with its sign
    broke_relation: bool
    has_jumped: bool
    needs_a_person: bool  # to make it normal, since a person has named its baseline or its inputs
    usual: Range  # when it began
    pending: Annotated[Floats, SIGNALS]  # the epoch's extremes when it began
    sighting: Sighting  # the latest
    worst: Sighting
    distances: float  # summed over the rows since its incident was last reviewed
    rows: int
    earlier_distance: float  # their mean at that review
    least_distance: float  # the same, or for a gradual fault the lesser of the last two


class Watch:
    ratio: float  # of its latest reading, as a share of the one that pages
    surprise: float  # of its latest jump
    straying: float  # the sum of the features that are 0 for an ordinary reading
    persisting: float  # running means of that
    lasting: float
    distance: float  # of its value outside its range, in ranges
    strain: float  # of its relation, if that is broken
    reasons: int
    group: int
    is_leaving: bool
    is_withheld: bool  # the latest reading is not learnt
    is_muted: bool  # a person has accepted that it is absent or frozen, until it moves again
    unusual: Streak
    severe: Streak
    beyond_limit: Streak
    let_pass: Streak  # outside the range, but called normal or of no interest
    incident_rows: int  # that it has spent in any
    earlier: Range  # from before incidents; what severity is measured against, until this age:
    earlier_until: float
    baseline_began: Mark
    saw_baseline_dates: bool
    time_left: TimeLeft
    peaks: Peaks
    excursion: Excursion


class Rule:
    """What the operator has said of one channel, by its rule and by verdicts."""

    low: float
    high: float
    limits_rate: bool
    least_size: float
    least_seconds: float
    sides: int  # a bit for each that counts
    only_while: int  # a channel, or -1
    ignore: bool
    is_input: bool
    is_waveform: bool
    first_cover: int
    stop_cover: int
    normal_jump: float
    normal_misfits: Annotated[Floats, 2]  # on each side
    normal_runs: int  # reasons
    normal_seconds: float  # for which those may last
    real_reasons: int
    real_misfits: int  # a bit for each side


class Cover:
    """The values of one channel that a verdict speaks of. They are negated on the lower side."""

    verdict: int
    side: int
    nearest: float
    farthest: float
    until: float  # the stream's age, like the next
    at_any_hour_until: float
    is_flat: bool  # the channel stood still there
    pages_from: float  # for a real one: from here on, whatever has been learnt since
    usual: Range  # at the time


class Group:
    """The channels of one open incident, or those that are in none."""

    # Summed over its channels at the latest row.
    ratio: float
    squares: float
    reasons: int
    untold: int

    members: int
    number: int
    severity: float  # the highest so far, like the next
    highest_ratio: float
    all_reasons: int  # that it has had
    told: int
    review_days: int  # at least, between its reviews; 0 for half a day, if it came suddenly
    was_severe: bool  # when it paged
    is_real: bool
    opened: Mark
    paged: Mark
    joined: Mark  # by a channel
    active: Mark  # when its score was last high
    reviewed: Mark
    half_days_without_rule: int  # or longer spans between reviews, counting the present one
    last_row: int  # at which a channel stood out, and that row's time
    last_time: float
    is_spreading: bool
    is_worse: bool
    is_over: bool
    loses_a_channel: bool
    has_settled: bool


class Pager:
    """Counts the pages that another `page_interval` would have given."""

    pages: int
    active: Mark
    is_open: bool


class Maintenance:
    """As declared by a call. It is timed by the pauses between rows, so clocks may be set."""

    length: float
    elapsed: float  # since its start; negative before that
    elapsed_before: float  # the latest row, whose stamp may yet turn out wrong
    start: float  # until the next row: its time, or NaN for that row's
    is_new: bool
    is_on: bool  # at the latest row, by a call or by schedule


class Tally:
    finding: Finding
    other_pagers: Annotated[Records[Pager], OTHER_INTERVALS]
    examples: int  # that have been written
    maintenance: Maintenance
    numbered: int  # incidents so far
    score: float
    row: int  # the latest one's number and time
    time: float
    pages: bool  # the free channels' evidence is enough for a page
    joins: bool  # or for joining an incident that is spreading
    takes_step: bool  # in some incident's life


class Baseline:
    """Its length is in seconds or in rows, and the other is infinite. Both are, for none."""

    seconds: float
    rows: float
    start: float  # if it is a range of dates: those, on the local clock; otherwise NaN
    end: float


class Settings:
    baseline: Baseline
    warn_before: float
    cycle: Cycle
    level: float  # the log ratio that pages
    other_levels: Annotated[Floats, OTHER_INTERVALS]  # their ratios, as shares of that one
    pages: bool  # False while history is only learnt
