"""How far a reading lies from every value that its channel has shown, as a share of their range.

Outliers are remembered here too, so the first of a kind ranks above its repeats. On a stream of
one or two channels the moving average is tracked as well as the reading.
"""

import math
from typing import Any

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.simd import LANES, lane_max, load, minimum, splat
from stream_dre.outliers.kernels.state import LANDMARKS

NOVEL = 0.02  # share of the range that is news on a single channel
RESOLUTION = 0.004  # a value nearer than this to a landmark does not become one
RANGE_HORIZON = 4000.0  # readings
SMOOTHING = 1 / 16
LARGEST = 1e4


@inline
def _gap(track: Any, offset: float) -> float:
    gaps = splat(math.inf)
    for first in range(0, min(track.marked, LANDMARKS), LANES):
        gaps = minimum(abs(load(track.landmarks, first) - offset), gaps)
    return min(-lane_max(0.0 - gaps) / (track.high - track.low + 1e-300), LARGEST)


@inline
def _tracked(track: Any, channel: Any, value: float, kind: int) -> float:
    """The reading or its moving average, from the origin, and bounded so no spike can blind it."""
    offset = min(max(value - channel.origin, -1e30), 1e30)
    if kind == 0:
        return offset
    reach = 100 * (track.high - track.low + channel.scale)
    return channel.average + SMOOTHING * min(max(offset - channel.average, -reach), reach)


@inline
def measure(tracks: Any, channel: Any, value: float, gaps: Any, place: int) -> float:
    """A channel's novelty. Each track's part goes to `gaps`, from `place` on."""
    total, is_known = 0.0, tracks[0].marked > 0 and (channel.scale > 0 or channel.moves == 0)
    for kind in range(len(tracks)):
        track = tracks[kind]
        gap = _gap(track, _tracked(track, channel, value, kind)) if is_known else 0.0
        gaps[place + kind] = gap
        total += gap
    return total


@inner
def _begin(tracks: Any, channel: Any) -> None:
    channel.origin, channel.average = channel.mean, 0
    for kind in range(len(tracks)):
        tracks[kind].marked = 1


@inline
def learn(tracks: Any, channel: Any, value: float, gaps: Any, place: int) -> None:
    """Remember the reading that `measure` has just been given."""
    if channel.scale == 0 or tracks[0].marked == 0:
        _begin(tracks, channel)
        return
    centre = channel.mean - channel.origin
    for kind in range(len(tracks)):
        track = tracks[kind]
        offset = _tracked(track, channel, value, kind)
        if kind:
            channel.average = offset
        if gaps[place + kind] > RESOLUTION:
            track.landmarks[track.marked % LANDMARKS] = offset
            track.marked += 1
        reach = 10 * (track.high - track.low + channel.scale)
        offset = min(max(offset, track.low - reach), track.high + reach)
        track.high = max(offset, track.high - max(track.high - centre, 0.0) / RANGE_HORIZON)
        track.low = min(offset, track.low + max(centre - track.low, 0.0) / RANGE_HORIZON)


@inline
def _least(core: Any, width: int) -> float:
    return NOVEL * width * math.sqrt(0.001 / core.rare)


@inline
def newness(core: Any, novelty: float, width: int) -> float:
    """Novelty over what counts as news, which is more among few values and after other news."""
    return novelty / max(
        _least(core, width) * max(600 / (core.seen + 1), 1.0), core.echo, core.news
    )


@inline
def note(core: Any, flagged_novelty: float, width: int) -> None:
    """Let a row go by, with its novelty if it was flagged and otherwise 0."""
    least = _least(core, width)
    core.echo = max(0.97 * core.echo, min(2.5 * flagged_novelty, 50 * least), least)
    core.news = max(0.9995 * core.news, min(0.5 * flagged_novelty, 2 * least), least)
