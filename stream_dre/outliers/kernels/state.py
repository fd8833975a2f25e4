"""Everything that an outlier detector remembers, as a few arrays of fixed size."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from stream_dre._numerics.jit import Single
from stream_dre._numerics.memory import CACHE_LINE, aligned_zeros
from stream_dre._numerics.records import Floats, Singles, dtype_of
from stream_dre._numerics.simd import LANES
from stream_dre._stream import MAX_CHANNELS
from stream_dre.online.kernels.table import workspace

# Columns of `Model.points`, in this order. Were their sum a power of two, all channels would
# compete for the same lines of the processor's cache.
CENTRES, INLIERS, RECENT = 32, 512, 400
FIRST_INLIER, FIRST_RECENT = CENTRES, CENTRES + INLIERS
WARM_UP = 100  # rows
LEAST_INLIERS = 16  # for a fit
BLOCK = 64  # channels whitened together; the limit keeps the cost linear in channels
BINS = 256  # of the histogram of strangeness
LANDMARKS = 128  # values that a track remembers having seen
NOVELTY_CHANNELS = 2  # among more, some value is always new

IS_KNOWN, LENGTH, STRANGENESS, RARITY, POINT = range(5)  # cells of `Model.last_scored`
ULSIF, KLIEP, UNFITTED = range(3)  # the last holds the coefficients equal, for the ablation


class Samples:
    seen: int  # rows with a residual
    age: int  # and since the inliers were last dropped
    inliers: int
    fitted: int  # the first so many inliers are in use
    recent: int  # rows ever put in the ring of recent ones
    replaced: int  # inliers that have made way for newer ones
    outdated: int  # inliers that predate a channel, or a mature forecast
    due: int  # the age at the next fit
    calibrated: int  # the age at the last calibration
    knows_habits: bool


class Ratio:
    norms: Annotated[Singles, FIRST_RECENT]  # half the squared lengths; infinite if not in use
    coefficients: Annotated[Singles, CENTRES]
    method: int
    width: Single  # squared, of the kernels
    reach: Single  # squared distance from the nearest inlier at which the functions halve
    from_origin: Single
    least_coefficient: Single
    origin: float  # of strangeness


class Calibration:
    counts: Annotated[Singles, BINS]
    shares: Annotated[Singles, BINS]  # of rows in each bin or above
    threshold: float
    screening_rate: float  # the flag rate, or the default one if that is less
    limit: float  # the strangeness at the threshold
    gross_limit: float
    common: float  # a strangeness that several of the stored rows reach, and their share
    common_share: float
    anchor: float  # where the fitted tail takes over
    anchor_rarity: float
    tail_rows: float
    tail_excess: float  # their total


class Screen:
    evidence: float  # log odds that outliers have become frequent
    spell: int  # rows for which that has been believed
    waited: float  # rows kept out for it, of late
    is_patient: bool  # a crowd of outliers is waited out
    allowance: float  # of gross rows that a clean stream would have had
    refused: float  # recent gross rows beyond that
    strange_share: float
    lull: float  # flags that a clean stream would have had since a row last came near one
    is_accepted: bool  # the present is to become the new normal


class Track:
    landmarks: Annotated[Singles, LANDMARKS]
    marked: int  # landmarks ever set
    low: float
    high: float


class Seen:
    """The values that a channel has shown, measured from `origin` in steps of `unit`."""

    readings: Track
    averages: Track
    origin: float
    unit: float
    average: float
    latest: float
    count: int
    step: float  # the usual one between readings


class Novelty:
    brief_bar: float  # the novelty that a row must exceed just after a flag
    lasting_bar: float  # and for long after


class Detector:
    ratio: Ratio
    samples: Samples
    calibration: Calibration
    screen: Screen
    novelty: Novelty


class Channel:
    value: float  # the latest, and its residual
    residual: float
    is_pinned: bool
    level: float
    inverse_scale: float
    weight: float  # of its deviations, while it is pinned
    readings: int
    moves: int  # of them, that differed from the one before
    slopes: int  # in a row that were the same
    contrary: float  # recent share of moves that the residual made the other way
    bulk: float  # recent mean of the capped squared deviations
    misses: float  # recent share of large deviations
    left_in_habit: bool  # it has been out ever since a habit moved it
    habit_evidence: float  # that the forecast misses by more during habits than at other times
    tail: float  # mean excess of the large deviations
    tail_rows: float  # behind it
    has_started: bool
    is_new: bool  # the stored rows have none of this channel's deviations


class Scratch:
    deviations: Annotated[Singles, MAX_CHANNELS]
    point: Annotated[Singles, MAX_CHANNELS]
    pull: Annotated[Singles, MAX_CHANNELS]  # the metric times a vector
    gap: Annotated[Singles, MAX_CHANNELS]
    distances: Annotated[Singles, FIRST_RECENT + LANES * 2]
    # The rest is for a fit, with a column for each stored row.
    design: Annotated[Singles, CENTRES + 1, INLIERS + RECENT]
    nearest: Annotated[Singles, INLIERS + RECENT]
    totals: Annotated[Singles, INLIERS + RECENT]  # of the functions
    numerator: Annotated[Singles, INLIERS + RECENT]
    denominator: Annotated[Singles, INLIERS + RECENT]
    ratios: Annotated[Singles, INLIERS + RECENT]
    strangeness: Annotated[Floats, INLIERS + RECENT]
    work: Annotated[Floats, *workspace(CENTRES).shape]
    factor: Annotated[Floats, BLOCK, BLOCK]
    inverse: Annotated[Floats, BLOCK, BLOCK]


# All detectors share it: a kernel holds the interpreter's lock, and leaves nothing here.
SCRATCH = aligned_zeros((1,), dtype_of(Scratch, CACHE_LINE))


class Model(NamedTuple):
    detector: Any
    values_seen: Any
    channels: Any
    points: Singles  # channel, column
    metric: Singles  # a channel's row spans its own block
    last_scored: Floats  # not stored; see `memo`


def allocate(width: int) -> Model:
    return Model(
        detector=aligned_zeros((1,), dtype_of(Detector)),
        values_seen=np.zeros(width if width <= NOVELTY_CHANNELS else 0, dtype_of(Seen)),
        channels=np.zeros(width, dtype_of(Channel)),
        points=aligned_zeros((width, FIRST_RECENT + RECENT), "f4"),
        metric=aligned_zeros((width, min(-(-width // LANES) * LANES, BLOCK)), "f4"),
        last_scored=np.zeros(POINT + width),
    )
