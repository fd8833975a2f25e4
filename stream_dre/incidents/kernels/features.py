"""Describe a reading by a few numbers that have no unit."""

import math

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Records
from stream_dre.conditioning.kernels.memory.channel import DRIFT, MODE, RECORD, TIME, Channel
from stream_dre.conditioning.kernels.memory.signals import JUMP, MEAN, RESIDUAL, VALUE
from stream_dre.conditioning.kernels.memory.views import beyond
from stream_dre.conditioning.kernels.planes import EXPECTED
from stream_dre.incidents.kernels import covers as verdicts
from stream_dre.incidents.kernels.peaks import JUMPS, RESIDUALS, STRAYING
from stream_dre.incidents.kernels.state import (
    DOWN,
    FAR_FROM_EXPECTED,
    JUMPED,
    UP,
    Cover,
    Feature,
    Finding,
    Rule,
    Watch,
)

# A reading is described only if it is outside a range by this many of the channel's resolution,
# or jumps by this many usual peaks, or is further from what was expected than on most days.
LEAST_EXCESS, LEAST_JUMP = 1.0, 1.8
MEAN_NOISE = 0.3  # the share of a reading's noise that a running mean keeps
# Two running means tell a fault that lasts from a spike, so each row's straying is capped.
PERSISTING_ROWS, LASTING_ROWS, MOST_STRAYING = 4.0, 32.0, 4.0
MOST_SURPRISE = 2.0  # of one channel's jump, so that company takes many
LEAST_RATIO, MOST_RATIO = 0.5, 100.0
RANGE_STEP = 0.2  # of a range, as the unit of a distance
LEAST_COMPANY = 0.3
TINY = 1e-30  # stops a fading mean short of slow, subnormal numbers

_VIEWS = (
    (TIME, Feature.OUTSIDE_RANGE),
    (MODE, Feature.OUTSIDE_MODE),
    (DRIFT, Feature.DRIFT),
    (RECORD, Feature.BEYOND_RECORD),
)


@inline
def _over(size: float, reference: float, resolution: float) -> float:
    """The logarithm of a size over a reference. Neither is known better than the resolution."""
    ratio = (size + resolution + TINY) / (max(reference, 0.0) + resolution + TINY)
    return math.log(min(max(ratio, LEAST_RATIO), MOST_RATIO))


@inline
def _in_units(size: float, unit: float) -> float:
    return math.log(min(1 + size / (unit + TINY), MOST_RATIO))


@inline
def jump_surprise(channel: Channel, watch: Watch) -> float:
    """The logarithm of the jump over the usual peak. It is 0 if smaller, or usual at this time."""
    jump = channel.signals.latest[JUMP]
    usual = watch.peaks.usual[JUMPS + (jump < 0)]
    if not abs(jump) > max(usual, 1.5 * channel.calendar.habitual_jump) or not usual:
        return 0.0
    return min(_over(abs(jump), usual, channel.ranges.resolution), MOST_SURPRISE)


@inline
def is_candidate(channel: Channel, watch: Watch) -> bool:
    """A quick test, which nearly all ordinary readings fail."""
    least, latest = LEAST_EXCESS * channel.ranges.resolution, channel.signals.latest
    found = watch.surprise > math.log(LEAST_JUMP)
    for side in range(2):
        found |= max(beyond(channel, TIME, side), beyond(channel, MODE, side)) > least
        found |= beyond(channel, DRIFT, side) > MEAN_NOISE * least
        found |= latest[RESIDUAL + side] > channel.ranges.everyday[RESIDUAL + side] + least
    return found


@inline
def _drift(channel: Channel, side: int) -> float:
    """A running mean still shows what has ended, but the latest readings do not."""
    latest, expected = channel.signals.latest, channel.band[EXPECTED]
    is_far = abs(latest[MEAN] - expected) > channel.ranges.unit / 2
    if is_far and abs(channel.value - expected) < abs(channel.value - latest[MEAN]):
        return 0.0
    median = latest[VALUE + side] - latest[JUMP + side]
    return min(beyond(channel, DRIFT, side), 2 * (median - channel.limits[DRIFT, side]))


@inline
def _allowed(channel: Channel, rule: Rule, covers: Records[Cover], side: int, age: float) -> float:
    """The most that a move to this side may count for, after all that the operator has said."""
    if not rule.sides >> side & 1:
        return 0.0
    return verdicts.distance_to_normal(covers, channel.value, side, age, False)


@inline
def _describe_excess(
    channel: Channel, rule: Rule, covers: Records[Cover], age: float, found: Finding
) -> None:
    """How far the reading lies outside each view. The sentence tells of the furthest."""
    ranges, features, leading = channel.ranges, found.features, 0.0
    for view, feature in _VIEWS:
        side = UP if beyond(channel, view, UP) > 0 else DOWN
        excess = _drift(channel, side) if view == DRIFT else beyond(channel, view, side)
        if not (excess > 0 and rule.sides >> side & 1):
            continue
        to_normal = verdicts.distance_to_normal(covers, channel.value, side, age, view == TIME)
        excess = min(excess, to_normal)
        resolution = ranges.resolution * (MEAN_NOISE if view == DRIFT else 1.0)
        tail = ranges.tail[(MEAN if view == DRIFT else VALUE) + side]
        spread = 2 * resolution + 0.5 * tail
        unit = RANGE_STEP * (ranges.unit + resolution) if view == RECORD else spread
        features[feature] = _in_units(excess, unit)
        if excess > LEAST_EXCESS * resolution:
            found.is_outside, found.excess = True, max(found.excess, excess)
            if excess > leading:
                leading, found.source = excess, view
                found.limits[UP], found.limits[DOWN] = channel.limits[view]


@inline
def _describe_residual(channel: Channel, watch: Watch, allowed: float, found: Finding) -> None:
    """Its distance from the expected value, over such distances in the past."""
    ranges, features, residual = channel.ranges, found.features, channel.signals.latest[RESIDUAL]
    side, size = int(residual < 0), min(abs(residual), allowed)
    habit, resolution = channel.calendar.habitual_jump, ranges.resolution
    everyday = max(ranges.everyday[RESIDUAL + side], habit)
    for feature, reference in (
        (Feature.RESIDUAL_OVER_EVERYDAY, everyday),
        (Feature.RESIDUAL_OVER_USUAL, watch.peaks.usual[RESIDUALS + side]),
        (Feature.RESIDUAL_OVER_RECENT, watch.peaks.recent[RESIDUALS + side]),
    ):
        features[feature] = _over(size, max(reference, habit), resolution)
    if side == DOWN and channel.value >= 0:
        features[Feature.FALL] = size / (channel.band[EXPECTED] + TINY)
    if size > everyday + LEAST_EXCESS * resolution and not found.is_outside:
        found.is_outside, found.source = True, FAR_FROM_EXPECTED


@inline
def _describe_jump(channel: Channel, rule: Rule, allowed: float, found: Finding) -> bool:
    """Returns whether the jump counts. The way back from beyond the range does not."""
    ranges, jump = channel.ranges, channel.signals.latest[JUMP]
    side, size = int(jump < 0), min(abs(jump), allowed)
    is_return = beyond(channel, TIME, 1 - side) > -0.5 * abs(jump)
    if is_return or size <= max(rule.normal_jump, ranges.resolution):
        return False
    everyday = max(ranges.everyday[JUMP + side], channel.calendar.habitual_jump)
    found.features[Feature.JUMP_OVER_EVERYDAY] = max(_over(size, everyday, ranges.resolution), 0.0)
    found.features[Feature.JUMP_OVER_RANGE] = _in_units(
        size, RANGE_STEP * (ranges.unit + ranges.resolution)
    )
    return True


@inner
def describe(
    channel: Channel, watch: Watch, rule: Rule, covers: Records[Cover], age: float, found: Finding
) -> bool:
    """Find the features of the reading itself. Returns whether anything in it stands out."""
    latest, ranges, features = channel.signals.latest, channel.ranges, found.features
    for feature in range(len(features)):
        features[feature] = 0.0
    found.excess, found.source = 0.0, JUMPED
    _describe_excess(channel, rule, covers, age, found)
    allowed = _allowed(channel, rule, covers, int(latest[RESIDUAL] < 0), age)
    _describe_residual(channel, watch, allowed, found)
    allowed = _allowed(channel, rule, covers, int(latest[JUMP] < 0), age)
    has_jumped = _describe_jump(channel, rule, allowed, found)

    watch.straying = features[Feature.JUMP_OVER_EVERYDAY] + features[Feature.OUTSIDE_RANGE]
    watch.straying += features[Feature.OUTSIDE_MODE] + features[Feature.DRIFT]
    watch.straying = min(watch.straying, MOST_STRAYING)

    company = (found.surprises - watch.surprise) / math.sqrt(found.width)
    features[Feature.COMPANY] = _in_units(company, found.company.typical + LEAST_COMPANY)
    features[Feature.USUAL_COMPANY] = found.company.typical
    features[Feature.WIDTH] = math.log(found.width)
    features[Feature.CLOCK] = channel.clock_trust
    features[Feature.USUAL_STRAYING] = watch.peaks.straying.typical
    features[Feature.RECENT_STRAYING] = watch.peaks.recent[STRAYING]
    features[Feature.SHORT_HISTORY] = math.log(ranges.few_samples_factor)
    features[Feature.COARSENESS] = min(channel.signals.quantum / (ranges.resolution + TINY), 2.0)
    return found.is_outside or (has_jumped and watch.surprise > math.log(LEAST_JUMP))


@inline
def add_running_means(watch: Watch, found: Finding) -> None:
    straying = watch.straying + TINY
    watch.persisting += (straying - watch.persisting) * (1 / PERSISTING_ROWS)
    watch.lasting += (straying - watch.lasting) * (1 / LASTING_ROWS)
    found.features[Feature.PERSISTING] = watch.persisting
    found.features[Feature.LASTING] = watch.lasting
