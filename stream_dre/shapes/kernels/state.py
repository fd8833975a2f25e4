"""What the shape detector keeps of each channel, and its settings."""

from typing import Annotated, NamedTuple

from stream_dre._numerics.records import Floats, Integers, Records

WINDOW = 2048  # readings kept; time and memory are in proportion to it
STRIDE = 8  # readings from one search to the next, and between candidate splits
SPLITS = WINDOW // STRIDE
STEPS = 1, 4, 16  # a channel is watched at each of these scales, as means of so many rows


class Settings(NamedTuple):
    """The defaults are those that benchmarks/shape_settings.py chooses."""

    widths: tuple[int, int] = (16, 32)  # of the subsequences, in readings: multiples of 16
    odds: float = 3.0  # a change multiplies the odds of a neighbour on one's own side by this
    level: float = 6.0  # the log likelihood ratio at which a lone channel alarms


class Scale:
    """One channel at one step. Its readings are the means of that many rows.

    Arrays run from old to new, and move along by a stride when their last one is full. Split k
    lies just before stride k, and a subsequence belongs to the stride that holds its middle.
    Arrays with two lines have one for each width.
    """

    readings: Annotated[Floats, WINDOW]
    inverse_norms: Annotated[Floats, 2, WINDOW]  # of the subsequence that ends at each reading
    # The best match so far of each stride's subsequences with a later one, and the strides to it.
    later_matches: Annotated[Floats, 2, SPLITS]
    later_lags: Annotated[Integers, 2, SPLITS]
    split_rows: Annotated[Integers, SPLITS]  # the stream's row of the reading after each split
    recency_odds: Annotated[Floats, SPLITS]  # how much neighbours favoured recent places by then
    # Log likelihood ratios of a change at each split: by earlier neighbours alone, and in all.
    backward_evidence: Annotated[Floats, SPLITS]
    evidence: Annotated[Floats, SPLITS]
    # Fading sums of the shares of candidates that were older, and newer, than each neighbour.
    older: float
    newer: float
    longest_slope: float  # the longest run of trivial matches, which fades too
    length: int  # readings since the last change, up to a window
    pending: int  # of them, those since the last search
    total: float  # of the rows that will make the next reading
    summed: int
    best_evidence: float  # smoothed


class Channel:
    """A channel's scales, and its last reading, from which a gap is filled."""

    scales: Annotated[Records[Scale], len(STEPS)]
    has_begun: bool
    last_row: int
    last_reading: float


class Scratch:
    """Room for one search."""

    deviations: Annotated[Floats, WINDOW]
    correlations: Annotated[Floats, WINDOW]
    matches: Annotated[Floats, SPLITS]
    votes: Annotated[Floats, SPLITS]
    crossings: Annotated[Floats, SPLITS + 1]
