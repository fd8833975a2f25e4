"""The novelty rule: how far a reading lies from every value seen, as a share of their range.

It is no density ratio. It serves streams of one or two channels, where a level that was never
reached before matters even if the stream got there smoothly. Outliers are remembered too, so the
first of a kind ranks above its repeats. The moving average is tracked as well as the reading.
"""

import math

from stream_dre._numerics.jit import inline, inner, is_reading
from stream_dre._numerics.records import Floats, Records
from stream_dre._numerics.simd import LANES, lane_max, load, minimum, splat
from stream_dre.outliers.kernels.calibration import DEFAULT_RARITY
from stream_dre.outliers.kernels.state import LANDMARKS, WARM_UP, Calibration, Novelty, Seen, Track

# From the NAB benchmark.
NOVEL = 0.02  # share of the range that is news on one channel, at the default flag rate
POINTS = 1.0  # that the rule adds at least
SHORT_HISTORY = 750  # readings, before which news must be larger in proportion
NOISE = 0.25  # usual steps between readings, which any new extreme may add
SPREAD_POWER = 0.75  # in a habit, that grows by this power of the spread; from the habits benchmark
SMOOTHING = 1 / 16
RANGE_MEMORY, STEP_MEMORY = 4000.0, 64.0  # readings
BRIEF_FACTOR, BRIEF_MOST, BRIEF_KEEP = 2.5, 50.0, 0.97  # the bar after a flag
LASTING_FACTOR, LASTING_MOST, LASTING_KEEP = 0.5, 2.0, 0.9995

RESOLUTION = 1 / LANDMARKS  # a value nearer than this to a landmark does not become one
LONGEST_STEP = 10.0  # ranges that one reading may add to the range, so that no spike blinds it
LARGEST = 10.0  # novelty
FINEST, FARTHEST = 1e-4, 1e30  # what single precision can resolve, and hold


@inline
def _offset(seen: Seen, value: float) -> float:
    return min(max((value - seen.origin) / seen.unit, -FARTHEST), FARTHEST)


@inline
def _average(seen: Seen, offset: float) -> float:
    reach = LONGEST_STEP * (seen.readings.high - seen.readings.low)
    return seen.average + SMOOTHING * min(max(offset - seen.average, -reach), reach)


@inline
def _range(track: Track) -> float:
    return max(track.high - track.low, 1 / FARTHEST)


@inner
def _gap(track: Track, offset: float) -> float:
    gaps = splat(math.inf)
    for first in range(0, min(track.marked, LANDMARKS), LANES):
        gaps = minimum(abs(load(track.landmarks, first) - offset), gaps)
    return -lane_max(0.0 - gaps) / _range(track)


@inner
def measure(values_seen: Records[Seen], values: Floats, spreads: Floats) -> tuple[float, int]:
    """The row's novelty, and the channel that has it."""
    most, newest = 0.0, 0
    for j in range(len(values)):
        seen = values_seen[j]
        if is_reading(values[j]) and seen.unit > 0 and seen.count >= WARM_UP:
            offset = _offset(seen, values[j])
            gap = _gap(seen.readings, offset) + _gap(seen.averages, _average(seen, offset))
            step = seen.step * spreads[j] ** SPREAD_POWER if spreads[j] > 1 else seen.step
            gap -= NOISE * step / _range(seen.readings)
            gap *= min(seen.count / SHORT_HISTORY, 1.0)
            if gap > most:
                most, newest = min(gap, LARGEST), j
    return most, newest


@inline
def _least(scale: Calibration, width: int) -> float:
    return NOVEL * width * math.sqrt(10**-DEFAULT_RARITY / scale.screening_rate)


@inline
def lift(novelty: Novelty, scale: Calibration, width: int, gap: float, score: float) -> float:
    """The score with the rule's points. The bar is higher after other news."""
    newness = gap / max(_least(scale, width), novelty.brief_bar, novelty.lasting_bar)
    # On two channels news comes twice as often, so the row must be somewhat strange as well.
    if newness > 1 and score >= scale.threshold - DEFAULT_RARITY / width:
        return max(score, scale.threshold) + POINTS + math.log10(newness)
    return score


@inner
def _mark(track: Track, offset: float, centre: float) -> None:
    if _gap(track, offset) > RESOLUTION:
        track.landmarks[track.marked % LANDMARKS] = offset
        track.marked += 1
    reach = LONGEST_STEP * (track.high - track.low) or 1.0
    offset = min(max(offset, track.low - reach), track.high + reach)
    track.high = max(offset, track.high - max(track.high - centre, 0.0) / RANGE_MEMORY)
    track.low = min(offset, track.low + max(centre - track.low, 0.0) / RANGE_MEMORY)


@inner
def _begin(track: Track) -> None:
    track.marked, track.low, track.high = 1, 0.0, 0.0
    for place in range(LANDMARKS):
        track.landmarks[place] = 0


@inner
def learn(
    novelty: Novelty, values_seen: Records[Seen], scale: Calibration, values: Floats, flagged: float
) -> None:
    """Remember a row. `flagged` is its novelty if it was flagged, and otherwise 0."""
    least = _least(scale, len(values))
    raised = min(BRIEF_FACTOR * flagged, BRIEF_MOST * least)
    novelty.brief_bar = max(BRIEF_KEEP * novelty.brief_bar, raised, least)
    raised = min(LASTING_FACTOR * flagged, LASTING_MOST * least)
    novelty.lasting_bar = max(LASTING_KEEP * novelty.lasting_bar, raised, least)
    for j in range(len(values)):
        seen, value = values_seen[j], values[j]
        if not is_reading(value):
            continue
        track = seen.readings
        if not track.marked or track.high - track.low < FINEST * abs(seen.average):
            seen.origin, seen.count = value, 0
            seen.unit = seen.average = seen.latest = seen.step = 0.0
            _begin(track)
            _begin(seen.averages)
        seen.count += 1
        seen.unit = seen.unit or abs(value - seen.origin)
        if seen.unit > 0:
            offset = _offset(seen, value)
            seen.average = _average(seen, offset)
            step = min(abs(offset - seen.latest), track.high - track.low) + 1 / FARTHEST
            seen.step += (step - seen.step) / STEP_MEMORY
            seen.latest = offset
            _mark(track, offset, seen.average)
            _mark(seen.averages, seen.average, seen.average)
