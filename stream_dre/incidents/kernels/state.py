"""What the incident detector keeps beside the long memory."""

from typing import Annotated

from stream_dre._numerics.records import Floats, Records
from stream_dre.conditioning.kernels.memory.clock import Cycle
from stream_dre.conditioning.kernels.memory.signals import SIGNALS

MOST_OPEN = 7  # incidents; further faults join the newest
FREE = 0  # the group of the channels that are in no incident
OTHER_INTERVALS = 5
BLIP_ROWS = 5  # within which a blip is over

# What has just happened to a group.
NOTHING, OPENED, RECOVERED, SETTLED, ACCEPTED = range(5)
# The rules beside the ratio.
NO_RULE, LIMIT, ABSENT, FROZEN, OVERSTAYED, BLIP = range(6)
ABOVE, BELOW = 1, 2  # bits


class Sighting:
    """A channel's latest unusual reading."""

    band: Annotated[Floats, 4]  # its value, expected value, low and high
    before: float  # the median of the readings before it
    source: int  # the view that gave most of its evidence


class Episode:
    """A channel's present or latest run of unusual readings."""

    row: int
    time: float
    run: int  # unusual readings in succession
    calm: int  # rows since the channel last stood out
    sides: int  # on which the value left its range
    reached: Annotated[Floats, SIGNALS]  # set as the channel leaves an incident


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
    accepted: float  # the largest that a person has called normal


class Watch:
    short: float  # the channel's term in the basis function, as a mean over each test window
    long: float
    echo: float  # the fading peak of `short` in its latest incident
    distance: float  # of its value outside its range, in ranges, over the short window
    sighting: Sighting
    episode: Episode
    blip: Blip
    rule: int  # that it breaks
    beyond_limit: int  # readings in succession
    group: int
    incident: int  # the number of the latest that it was in
    incident_rows: int  # that it has spent in any
    is_glitch: bool  # the latest reading is wild, and not borne out
    has_had_real: bool  # so its incidents are never learnt


class Rule:
    """The operator's, for one channel."""

    low: float
    high: float
    least_size: float
    sides: int
    only_while: int  # a channel, or -1
    ignore: bool


class Group:
    """The channels of one open incident, or those that are in none."""

    short: float
    long: float
    squares: float
    broken_rules: int
    broken_limits: int
    is_gross: bool  # a channel is, and stays, severely out
    members: int
    score: float
    severity: float  # the highest so far
    all_severe_rows: int
    severe_rows: int  # less the others, since `today`
    number: int
    rows: int
    calm: int
    rows_since_joined: int
    opened: float  # the stream's age, like `today`
    today: float
    news: int
    is_real: bool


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


class Tally:
    reference: Reference
    blips: Blips
    pagers: Annotated[Records[Pager], 1 + OTHER_INTERVALS]
    numbered: int  # incidents so far
    score: float
    row: int  # the latest one's number and time
    time: float
    maintenance_due: float  # seconds of it that begin with the next row
    maintained_until: float
    in_maintenance: bool


class Settings:
    cycle: Cycle
    thresholds: Annotated[Floats, 1 + OTHER_INTERVALS]
    pages: bool  # False while history is only learnt
