"""What the incident detector keeps beside the long memory."""

from typing import Annotated

from stream_dre._numerics.records import Floats, Records
from stream_dre.conditioning.kernels.memory.local_time import Cycle
from stream_dre.conditioning.kernels.memory.signals import SIGNALS
from stream_dre.incidents.kernels.spans import Mark, Streak

MOST_OPEN = 7  # incidents; further faults join the newest
FREE = 0  # the group of the channels that are in no incident
OTHER_INTERVALS = 5
BLIP_ROWS = 5  # within which a blip is over
SEVERITY_LIMIT = 3.0  # ranges, from which a reading is severe; about twenty deviations of noise

# Why a channel stands out, one bit for each. Its sentence tells of the lowest.
LIMIT, ABSENT, ZERO, FROZEN, OVERSTAYED, MISSED_JOB = (1 << bit for bit in range(6))
LIKE_REAL, GROSS, SEVERE, BLIP, UNUSUAL = (1 << bit for bit in range(6, 11))
LONG_RUN = ABSENT | FROZEN | OVERSTAYED | MISSED_JOB
DEAD = LONG_RUN | ZERO
GRAVE = DEAD | LIKE_REAL | SEVERE
PAGING_RULES = LIMIT | DEAD | LIKE_REAL | GROSS | BLIP

EARLIER_RANGE = -1  # in place of a view: the range as it was before earlier incidents
UP, DOWN = range(2)  # sides, in the order of a signal and its negated twin
NORMAL, ACCEPTED, REAL = range(3)  # verdicts


class Finding:
    """What the reading that is being judged shows."""

    term: float  # in the basis function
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
    seconds: float  # of a run without a reading or a move, or in one state
    is_rate: bool
    distance: float
    follows_clock: bool  # its band is that of the time of day
    follows_partner: bool  # or that of the mode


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
    resembles_real: bool
    in_habit_learning: bool
    readings: Annotated[Records[Readings], 2]
    jump: float  # the largest, like the next two
    seconds: float
    blip: float
    usual: Range  # when it began
    pending: Annotated[Floats, SIGNALS]  # the epoch's extremes when it began
    sighting: Sighting  # the latest
    worst: Sighting
    distances: float  # summed over the rows of this half day
    rows: int
    earlier_distance: float  # their mean in the half day before


class Blip:
    values: Annotated[Floats, BLIP_ROWS]  # rings
    jumps: Annotated[Floats, BLIP_ROWS]
    noise: float  # the mean size of a jump
    size: float  # of the latest, like the next two
    value: float
    before: float


class Blips:
    """How often the stream has them, and how large."""

    row: int  # of the latest, like `age` and `peak`
    age: float
    peak: float
    recent: float
    usual: float


class Watch:
    short: float  # the channel's term in the basis function, as a mean over each test window
    long: float
    distance: float  # of its value outside its range, in ranges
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
    baseline: Range  # what severity is measured against, until this age:
    baseline_until: float
    blip: Blip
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
    first_cover: int
    stop_cover: int
    normal_jump: float
    normal_runs: int  # reasons
    normal_seconds: float  # for which those may last
    real_reasons: int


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
    short: float
    long: float
    squares: float
    reasons: int
    untold: int
    score: float

    members: int
    number: int
    severity: float  # the highest so far
    told: int
    was_severe: bool  # when it paged
    is_real: bool
    opened: Mark
    paged: Mark
    joined: Mark  # by a channel
    active: Mark  # when its score was last high
    reviewed: Mark
    half_days_without_rule: int  # in succession, counting the present one
    last_row: int  # at which a channel stood out, and that row's time
    last_time: float
    is_spreading: bool
    is_worse: bool
    is_over: bool
    loses_a_channel: bool
    has_settled: bool


class Reference:
    products: Annotated[Floats, 2, 2]  # uLSIF's H, for the constant and the basis function
    means: Annotated[Floats, 2]  # scratch, like the next two
    coefficients: Annotated[Floats, 2]
    factor: Annotated[Floats, 2, 2]
    rows: float


class Pager:
    """Counts pages at one threshold. The first is the real one."""

    pages: int
    recent_pages: float
    calm: int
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
    reference: Reference
    blips: Blips
    pagers: Annotated[Records[Pager], 1 + OTHER_INTERVALS]
    maintenance: Maintenance
    numbered: int  # incidents so far
    score: float
    row: int  # the latest one's number and time
    time: float
    pages: bool  # the free channels' evidence is enough for a page
    joins: bool  # or for joining an incident that is spreading


class Settings:
    cycle: Cycle
    thresholds: Annotated[Floats, 1 + OTHER_INTERVALS]
    normal_blip: float  # the largest that a person has called normal
    pages: bool  # False while history is only learnt
