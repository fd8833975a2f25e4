"""What the forecast remembers of a channel. All zero for a new one."""

from typing import Annotated

from stream_dre._numerics.jit import Single
from stream_dre._numerics.records import Singles
from stream_dre._numerics.simd import LANES

FIRST_FIT = 64  # readings after a start or a change

Lanes = Annotated[Singles, LANES]


class Predictor:
    memory: Lanes
    memory_without_spike: Lanes
    weights: Lanes
    intercept: Single
    wanders: bool  # the channel has kept to no level
    terms: int
    settling: int  # readings until the memory is filled again, after a break in the stream


class Spikes:
    gate: Single  # an error beyond this is a spike
    run: int  # spikes in a row
    calm: int  # readings since the last
    is_lone: bool
    jump_gate: Single  # a run whose compound error passes this is a jump; 0 for never
    compound_error: Single
    jump: Single
    jumped: bool


class Ring:
    """A channel's row of the rings holds (reading - origin) / unit, in single precision.

    `origin`, `unit`, `position` and `stored` give the readings back, so their names must last.
    """

    origin: float
    unit: float  # 0 until the first move
    position: int  # in ticks: rows that never came take one too
    stored: int
    regime_ticks: int  # how many of those stored came after the last restart
    readings: int  # since the last restart
    last_reading: float
    last_value: Single
    unresolved: int  # moves in a row that were too fine for single precision
    gap: int
    usual_gap: Single


class Cycle:
    length: int
    depth: int  # earlier cycles that a reading is compared with: 0, 1 or 3
    changed_ticks: int  # between the start of the last change and the restart
    searched_at: int
    joined_at: int  # where the stream took over from a given reference, at some phase; or 0


class Drift:
    """Of a cycle's mean level, under a fit that is held."""

    total: float
    count: int
    blocks: int
    first_level: float
    level: float
    amount: float


class Fit:
    centre: float
    inverse_scale: float
    error_size: Single  # of the bulk of the errors; this and the next two are in scales
    blur: Single  # detail finer than this is not to be trusted
    inverse_error: Single  # of all errors but the wildest
    smoothing: Single  # the share of the cycle's roughness that is noise
    rows: int
    next_at: int  # in readings since the last restart
    is_ready: bool
    is_constant: bool
    is_held: bool  # never renewed, for a fixed reference


class Forecast:
    predictor: Predictor
    spikes: Spikes
    ring: Ring
    cycle: Cycle
    drift: Drift
    fit: Fit
    departure: float  # of the latest value from the centre and the cycle, in the ring's unit
    miss_rate: Single  # the recent share of large residuals
