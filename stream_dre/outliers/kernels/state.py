"""Everything that an outlier detector remembers, as a few arrays of fixed size."""

import math
from typing import Any, NamedTuple

import numpy as np

from stream_dre._numerics.memory import aligned_zeros
from stream_dre._numerics.simd import LANES

CELLS = 512  # centres of the ratio's basis
TILE = 4 * LANES  # centres searched together
BLOCK = 64  # channels whitened together; the limit keeps the cost linear in channels
BINS = 512  # of the histogram of strangeness
TERMS = 4  # of a channel's predictor
LANDMARKS = 256  # values that a channel remembers having seen

COVARIANCE, METRIC = range(2)  # planes of `Model.shape`
POINT, GAP, PULL, NOVELTY, BLAMED = range(5)  # rows of `Model.vectors`

CHANNEL = np.dtype(
    [
        ("reading", "f8"),  # the latest one
        ("repeats", "f8"),  # recent share of readings equal to the one before
        ("missed", "f8"),  # rows without a reading since then
        ("spacing", "f8"),  # the usual value of `missed`
        ("slack", "f8"),  # what the latest gap adds to the next reading's scale
        ("mean", "f8"),
        ("age", "f8"),  # readings behind the mean
        ("last", "f8"),  # this and the next three are measured from the mean
        ("before", "f8"),
        ("fast", "f8"),
        ("slow", "f8"),
        ("withheld", "f8", TERMS),  # what the latest spikes would add to those four
        ("weights", "f8", TERMS),
        ("gain", "f8"),  # of the prediction, with respect to the latest reading; 0 without memory
        ("moments", "f8", (TERMS + 1, TERMS + 1)),
        ("samples", "f8"),  # readings behind the moments
        ("scale", "f8"),  # of the residuals; 0 until the channel has moved a few times
        ("moves", "f8"),  # readings behind the scale
        ("least_move", "f8"),
        ("tail", "f8"),  # mean excess of the large residuals, in scales
        ("tails", "f8"),  # residuals behind it
        ("run", "f8"),  # signed length of the present run on one side of the prediction
        ("restless", "f8"),  # recent jumps to a new level
        ("heat", "f8"),  # recent share of clipped residuals
        ("calm", "f8"),  # length of the present run of tiny residuals
        ("frame_mean", "f8"),  # the mean and scale in which the centres are expressed
        ("frame_scale", "f8"),
        ("origin", "f8"),  # the moving average and the tracks are measured from here
        ("average", "f8"),
    ]
)

TRACK = np.dtype(
    [
        ("low", "f8"),
        ("high", "f8"),
        ("marked", "i8"),  # landmarks ever set
        ("landmarks", "f4", LANDMARKS),
    ]
)

CORE = np.dtype(
    [
        ("threshold", "f8"),
        ("rare", "f8"),  # the false flag rate, or 0.001 if that is less
        ("kliep", "i8"),
        ("age", "i8"),  # rows with a reading since the last restart
        ("seen", "i8"),  # and in all
        # The ratio.
        ("used", "i8"),
        ("active", "i8"),
        ("offers", "i8"),  # rows that could have become a centre since all were in use
        ("inliers", "f8"),  # rows behind the covariance
        ("plateau", "f8"),  # the squared distance up to which a basis function is 1
        ("fresh_inliers", "f8"),  # inlier weight since the sums were last aged
        ("inlier_sums", "f4", CELLS),
        ("inlier_rows", "f4", CELLS),
        ("test_sums", "f4", CELLS),
        ("test_rows", "f4", CELLS),
        # The calibration.
        ("pivot", "f8"),  # the strangeness in the middle of the histogram
        ("counted", "f8"),
        ("anchor", "f8"),  # the strangeness at which the fitted tail takes over
        ("anchor_score", "f8"),
        ("tail_scale", "f8"),
        ("tail_shape", "f8"),
        ("counts", "f8", BINS),
        ("above", "f4", BINS),
        # What to learn from.
        ("doubt", "f8"),
        ("waited", "f8"),
        ("trusted", "f8"),
        ("credit", "f8"),
        ("allowance", "f8"),
        ("backlog", "f8"),
        ("estranged", "f8"),
        ("flags_in_a_row", "f8"),
        ("previous_largest", "f8"),  # surprise in the row before
        # What the channels are like.
        ("repeats", "f8"),  # the chance that a whole row equals the one before
        ("heaviest_tail", "f8"),
        ("with_memory", "i8"),  # channels whose past predicts their present
        ("sparse", "i8"),  # channels that move only now and then
        # The novelty that a row must exceed, just after a flag and for long after.
        ("echo", "f8"),
        ("news", "f8"),
    ]
)


class Model(NamedTuple):
    core: Any
    channels: Any
    tracks: Any  # for each channel: of its readings, and on a narrow stream of their average
    centres: Any  # tile, row, centre. Rows: the channels, half each block's norm, then 0 if active
    shape: Any  # covariance and metric; a channel's row spans its own block
    vectors: Any  # scratch, like `work`
    work: Any


LEARNT = Model._fields[:5]


def allocate(width: int, threshold: float, kliep: bool) -> Model:
    side = min(max(width, TERMS), BLOCK)
    core = np.zeros(1, CORE)
    core["threshold"], core["kliep"] = threshold, kliep
    core["rare"] = min(10**-threshold, 0.001)
    return Model(
        core=core,
        channels=np.zeros(width, CHANNEL),
        tracks=np.zeros((width, 2 if width <= 2 else 1), TRACK),
        centres=aligned_zeros((CELLS // TILE, width + math.ceil(width / BLOCK) + 1, TILE), "f4"),
        shape=aligned_zeros((2, width, BLOCK), "f4"),
        vectors=aligned_zeros((BLAMED + 1, (width // LANES + 1) * LANES), "f4"),
        work=np.zeros((side + 1, side)),
    )
