"""One ratio over the locations of all channels, for small shifts in many at once."""

import math

import numpy as np

from stream_dre._numerics.jit import Single, inline
from stream_dre._numerics.linalg import dot
from stream_dre._numerics.records import Records, Singles
from stream_dre._numerics.simd import (
    LANES,
    Vector,
    lane_max,
    lane_sum,
    load,
    maximum,
    minimum,
    splat,
    store,
)
from stream_dre.change.kernels.basis import LOCATION
from stream_dre.change.kernels.excess import LOCATION_SPAN, inflation
from stream_dre.change.kernels.limits import LENGTH, SHORTEST_WINDOW
from stream_dre.change.kernels.pairs import SLOW_VARIANCE, first_block
from stream_dre.change.kernels.state import FACTOR, INDEPENDENCE, NEXT_FACTOR, Channel, Group, Pairs
from stream_dre.conditioning.kernels.forecast.state import FIRST_FIT, Forecast

# Laurent and Massart bound a weighted chi-squared variable with 2 and 2. These match the Chernoff
# level of equal weights from 2 to 256 channels, and of one weight that outweighs the rest.
_SPREAD_TERM, _TAIL_TERM = 1.9, 1.55
_HIDING_CHANNELS = 16  # that may all drift unseen; were there more, some would show it
COUPLING_STRIDE = 16  # rows between two measurements
_LONGER_DELAYS = 2.0  # long windows couple copies that slow scores do not; chosen on such copies
_POWER_METHOD_OFFSET = 0.01  # lets the power method start, and find a factor that comes later


@inline
def is_member(channel: Channel, forecast: Forecast) -> bool:
    """A channel joins once its coupling with the others is known."""
    is_known = channel.history.watched_ticks > FIRST_FIT
    return is_known and not channel.latched_ticks and not forecast.fit.is_constant


@inline
def pooled_evidence(channel: Channel, now: Singles, members: Single) -> Vector:
    """The channel's term in the divergence of the group's ratio: about 1 by chance."""
    reference, lengths = channel.reference, load(now, LENGTH * LANES)
    variances = inflation(reference, np.int64(LOCATION), lengths)
    if members > _HIDING_CHANNELS:
        allowance = reference.unseen_slope * (1 - _HIDING_CHANNELS / members)
        variances -= minimum(lengths, LOCATION_SPAN) * allowance
    sums = load(channel.windows.sums, LOCATION * LANES)
    return (lengths > SHORTEST_WINDOW - 1) * sums * sums / (lengths * variances)


@inline
def group_margin(group: Group, evidence: float) -> Single:
    """How far the summed terms must pass the number of members, to alarm."""
    if group.members < 2:
        return np.float32(np.inf)
    spread = math.sqrt((group.members + group.coupling) * evidence)
    return np.float32(_SPREAD_TERM * spread + _TAIL_TERM * group.largest_weight * evidence)


@inline
def score_group(group: Group, pooled: Vector, members: int, evidence: float) -> None:
    store(group.pooled, 0, pooled)
    group.members = members
    group.score = (lane_max(pooled) - group.members) / group_margin(group, evidence)


@inline
def measure_coupling(
    group: Group, pairs: Records[Pairs], cross_section: Singles, width: int
) -> None:
    """Sum up the pairs' correlations, and take a step of the power method on them."""
    factor, following = cross_section[FACTOR], cross_section[NEXT_FACTOR]
    instant = chance = delayed = splat(0.0)
    slow_chance = SLOW_VARIANCE * 4 * math.log(width)  # the largest of so many normal squares
    for number in range(width):
        loadings = splat(0.0)
        for first in range(0, number if cross_section[INDEPENDENCE, number] else 0, LANES):
            block = pairs[first_block(number) + first // LANES]
            known = load(block.rows, 0) > FIRST_FIT // 2
            noise = known / maximum(load(block.rows, 0), 1.0)
            slopes, slow = known * load(block.slopes, 0), known * load(block.slow_products, 0)
            instant += slopes * slopes - noise
            chance += noise * noise
            lagging = maximum(abs(slow) - abs(slopes), 0.0)
            is_clear = lagging * lagging > slow_chance * noise
            delayed += is_clear * (minimum(slow * slow, 1.0) - slopes * slopes)
            loadings += slopes * load(factor, first)
            store(following, first, load(following, first) + slopes * factor[number])
        following[number] = factor[number] + lane_sum(loadings)
    eigenvalue = math.sqrt(dot(following, following, width))
    offset = _POWER_METHOD_OFFSET / math.sqrt(width)
    for number in range(width):
        factor[number] = following[number] / max(eigenvalue, _POWER_METHOD_OFFSET) + offset
    at_once = 2 * max(lane_sum(instant) - math.sqrt(2 * lane_sum(chance)), 0.0)
    in_time = 2 * _LONGER_DELAYS * max(lane_sum(delayed), 0.0)
    group.coupling = at_once + in_time
    # The root of the coupling bounds an eigenvalue's excess, and is free of its sampling noise.
    excess = min(eigenvalue - 1, math.sqrt(at_once))
    group.largest_weight = 1 + max(excess, 0.0) + math.sqrt(in_time)
