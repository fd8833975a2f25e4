"""What a change detector remembers, beside the forecast. All zero for a new stream or channel."""

from typing import Annotated

from stream_dre._numerics.jit import Single
from stream_dre._numerics.records import Bytes, Floats, Singles
from stream_dre._numerics.simd import LANES
from stream_dre.change.kernels.basis import FUNCTIONS
from stream_dre.conditioning.kernels.forecast.fit import Settings as ForecastSettings
from stream_dre.conditioning.kernels.forecast.state import Lanes
from stream_dre.conditioning.kernels.rates import Counter

LONGEST_WINDOW = 1024  # and the period of the schedule on which test windows open
PAIR_STRIDE = 4  # rows that the pairs take in at once
PAIR_DECAYS = (0.7, 0.92, 0.98)  # at each stride: memories of 13, 50 and 200 rows

# Rows of the cross-section, a table with a column for each channel.
# The first hold the stride's scores.
CROSS_SECTION_ROWS = PAIR_STRIDE + 6
SLOW_SCORES, LEVELS, INDEPENDENCE, PAIR_SCORES, FACTOR, NEXT_FACTOR = range(
    PAIR_STRIDE, CROSS_SECTION_ROWS
)


class Windows:
    """Sixteen test windows, one a lane."""

    sums: Annotated[Singles, FUNCTIONS, LANES]
    sums_since_check: Lanes  # one lane a function


class IndicatorWindows:
    """The same windows, and sixteen far longer ones, for a channel of two values."""

    ones: Annotated[Singles, 2, LANES]
    rows: Annotated[Singles, 2, LANES]


class Reference:
    """The quantiles of the forecast's errors, and for each function its mean and variance."""

    knots: Lanes
    knot_slopes: Lanes
    means: Lanes
    variances: Lanes
    excess_slopes: Lanes  # by which a window's variance grows with its length, up to the cap
    excess_caps: Lanes
    error_slope: Single  # the same for the reference's own sampling error
    error_cap: Single
    unseen_slope: Single  # the short reference's part in the location's, if it has no memory
    independence: Single  # from 0 to 1: how nearly independent the rows are
    fits_to_spare: int


class Indicator:
    values: int  # distinct ones since the last restart, counted up to three
    zero: Single  # the first of them
    one: Single
    ones: float
    rows: float
    switches: float
    was_one: bool
    block_independence: Single  # when the block began
    earlier_independence: Single  # a block before that
    block_ones: Single
    block_rows: Single
    long_evidence: Single
    long_length: Single  # negative where the window has fewer ones than the rest
    is_active: bool
    has_resumed: bool  # from the rows since its last change, so it needs no warm-up
    is_falling: bool  # by the best window
    score: Single
    length: Single  # of the window that gave it


class History:
    grades: Annotated[Bytes, LONGEST_WINDOW]
    clock: int  # of the test windows; a sparse channel's runs slower than the stream
    busy_ticks: int  # until every window is empty again
    watched_ticks: int
    previous_sign: Single
    earlier_sign: Single
    error: Single  # of the latest reading; NaN if it is not to be graded
    has_ticked: bool  # at the latest row


class Channel:
    windows: Windows
    indicator_windows: IndicatorWindows
    reference: Reference
    indicator: Indicator
    history: History
    counter: Counter
    is_watched: bool
    latched_ticks: int  # above zero while a reported change from a fixed reference lasts


class Pairs:
    """One channel with sixteen earlier ones, one a lane."""

    sums: Annotated[Singles, len(PAIR_DECAYS), LANES]
    rows: Lanes
    slopes: Lanes  # of the earlier channel's score on this one's
    extra_variances: Lanes  # of the products, beyond 1
    slow_products: Lanes


class Levels:
    """Log-likelihood ratios that alarm, and for pairs the inverse squares of the sums that do."""

    functions: Annotated[Floats, FUNCTIONS]
    pairs: Annotated[Singles, len(PAIR_DECAYS)]
    indicator: Single
    group: float
    jump_decades: float


class Settings:
    forecast: ForecastSettings
    levels: Levels
    is_fixed: bool
    is_learning: bool  # alarms are off
    finds_rates: bool


class Group:
    pooled: Lanes  # the members' terms, summed
    members: Single
    coupling: Single  # the sum of their squared correlations, beyond chance
    largest_weight: Single  # the first eigenvalue of their correlations
    score: Single


class Alarm:
    ticks: int  # since the change began
    rows: int
    size: float


class Stream:
    group: Group
    settings: Settings
    alarm: Alarm
    rows: int
    clock: float  # the rows, with those that never came
    missed: int  # before the next row
    whole_rows: int  # in a row, with a reading for every channel
    score: float
    unreported_score: float
    pair_score: Single
    reported_pair_score: Single
    watched: int
    has_new_reference: bool  # at the latest row
