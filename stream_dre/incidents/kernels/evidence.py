"""The density ratio of the latest rows over the long memory.

The ratio is modelled by a constant and one function of a row: how far its readings lie outside
what is usual for them, pooled over views and channels. uLSIF fits it for each test window, and the
score is the root of the Pearson divergence. So a stream that often strays must stray further.

Tuned numbers in this package were chosen together, by a random search on every second file of
benchmarks/paging.py and on its simulated machines.
"""

import math
from typing import Any

import numpy as np

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Records
from stream_dre.conditioning.kernels.memory.channel import DRIFT, STEP, TIME, VIEWS, Channel
from stream_dre.conditioning.kernels.memory.signals import JUMP, MEAN
from stream_dre.conditioning.kernels.memory.views import beyond
from stream_dre.conditioning.kernels.planes import EXPECTED
from stream_dre.incidents.kernels.covers import distance_to_normal
from stream_dre.incidents.kernels.state import (
    DOWN,
    FREE,
    UP,
    Cover,
    Finding,
    Reference,
    Rule,
    Watch,
)
from stream_dre.online.kernels import ulsif

RECORD_WEIGHT = 0.55
RANGE_WEIGHT = 0.22
TIME_WEIGHT = 0.46
MODE_WEIGHT = 0.3
DRIFT_WEIGHT = 0.3
STEP_WEIGHT = 0.25
# A view adds log(1 + KNEE * excess), so that many channels outweigh one wild reading.
KNEE = 5.0
FARTHEST = 19.0  # units
HABIT_UNITS = 2.6  # a view's habitual excess widens its unit by this many of itself
SHORT_RATE = 0.8  # the two test windows are running means
LONG_RATE = 0.032
LONG_GAIN = 0.8
LONG_CAP = 0.62  # on a term, so that a spike does not pass for a lasting fault
ONSET = 0.9  # share of the long window that the short must rise above, to open an incident
WIDTH_POWER = 0.42
WIDEST = 64  # channels; among more, a single one would count for too little
RIDGE = 0.003
REFERENCE_ROWS = 1500.0
REFERENCE_CAP = 2.9
PRIOR_ROWS = 50.0  # imagined ordinary rows, with which the reference begins
TINY = 1e-30  # stops a fading mean short of slow, subnormal numbers


@inline
def is_beyond_a_margin(channel: Channel) -> bool:
    """Also notes each view's peak."""
    found = False
    for number in range(VIEWS):
        view, (above, below) = channel.views[number], beyond(channel, number)
        view.peak = max(view.peak, above, below)
        found |= (above > view.margins[0]) | (below > view.margins[1])
    return found


@inline
def _was_outside(channel: Channel, side: int) -> bool:
    """Whether a jump to this side comes from well beyond the other end of the range."""
    jump = channel.signals.latest[JUMP]
    above, below = beyond(channel, TIME)
    return (below if side == UP else above) > -0.5 * abs(jump)


@inline
def _median_beyond(channel: Channel, side: int) -> float:
    """A running mean still shows what has ended, but the median of the last readings does not."""
    median, limits = channel.value - channel.signals.latest[JUMP], channel.views[DRIFT].limits
    return median - limits[0] if side == UP else -median - limits[1]


@inline
def _is_back(channel: Channel) -> bool:
    """Whether the reading has left a running mean that is still far out."""
    mean, expected = channel.signals.latest[MEAN], channel.band[EXPECTED]
    is_far = abs(mean - expected) > channel.ranges.unit / 2
    return is_far and abs(channel.value - expected) < abs(channel.value - mean)


@inner
def weigh(channel: Channel, rule: Rule, covers: Records[Cover], age: float, found: Finding) -> None:
    """Find the channel's term in the basis function, and the view that adds most to it."""
    weights = (RECORD_WEIGHT, RANGE_WEIGHT, TIME_WEIGHT, MODE_WEIGHT, DRIFT_WEIGHT, STEP_WEIGHT)
    found.excess = leading = 0.0
    for number in range(VIEWS):
        view, (above, below) = channel.views[number], beyond(channel, number)
        excess, side = max(above, below), UP if above > below else DOWN
        margin = view.margins[side]
        if not (excess > margin and rule.sides >> side & 1):
            continue
        if number == DRIFT:
            excess = 0.0 if _is_back(channel) else min(excess, 2 * _median_beyond(channel, side))
        if number == STEP:
            excess = min(excess, abs(channel.signals.latest[JUMP]) - rule.normal_jump)
            excess = 0.0 if _was_outside(channel, side) else excess
        excess = min(excess, distance_to_normal(covers, channel.value, side, age, number == TIME))
        if excess > margin:
            # A channel that has only ever been 0 has no unit, and any move is one whole range.
            unit = view.units[side] + HABIT_UNITS * view.habit
            share = min((excess - margin) / unit, FARTHEST) if unit > 0 else 1.0
            part = weights[number] * math.log(1 + KNEE * share)
            found.term, found.excess = found.term + part, max(found.excess, excess)
            found.is_outside |= number != STEP
            if part > leading:
                leading, found.source = part, number
                found.limits[0], found.limits[1] = view.limits[0], view.limits[1]


@inline
def advance_windows(watch: Watch, term: float) -> None:
    watch.short += (term + TINY - watch.short) * SHORT_RATE
    watch.long += (min(term, LONG_CAP) + TINY - watch.long) * LONG_RATE


@inline
def short_term(watch: Watch) -> float:
    """What a channel adds to its group's short window. To open an incident, that must be new."""
    if watch.group != FREE:
        return watch.short
    return max(watch.short - ONSET * watch.long, 0.0)


@inline
def strength(short: Any, long: Any) -> Any:
    """The basis function's mean over the test window that shows most. It takes arrays too."""
    return np.maximum(short, LONG_GAIN * long)


@inline
def pooling(channels: int) -> float:
    return min(max(channels, 1), WIDEST) ** -WIDTH_POWER


@inline
def learn_reference(reference: Reference, basis: float) -> None:
    """Fade H towards a row of the long memory. The ridge is part of it."""
    products, features = reference.products, reference.means
    if not reference.rows:
        products[0, 0], products[1, 1] = 1.0, RIDGE
    reference.rows = min(reference.rows + 1, REFERENCE_ROWS)
    weight = 1 / (reference.rows + PRIOR_ROWS)
    features[0], features[1] = 1.0, min(basis, REFERENCE_CAP) + TINY
    products[0, 0] *= 1 - weight
    products[1, 0] *= 1 - weight
    products[1, 1] += (RIDGE - products[1, 1]) * weight
    ulsif.add_row(products, features, weight, 2)


@inner
def root_divergence(reference: Reference, test_mean: float) -> float:
    """The root of twice the Pearson divergence. Fewer strays than usual are no evidence."""
    if not test_mean > reference.products[1, 0] + 1e-6 or not reference.rows:
        return 0.0
    products, means, coefficients = reference.products, reference.means, reference.coefficients
    means[0], means[1] = 1.0, test_mean
    ulsif.solve(products, means, 0.0, 2, reference.factor, coefficients)
    return math.sqrt(max(-2 * ulsif.loss(products, means, 2, coefficients) - 1, 0.0))
