"""One ratio over the locations of all channels, for small shifts in many at once."""

import math

import numpy as np

from stream_dre._numerics.jit import Single, inline
from stream_dre._numerics.linalg import dot
from stream_dre._numerics.records import Records, Singles
from stream_dre._numerics.simd import LANES, Vector, lane_sum, load, maximum, minimum, splat, store
from stream_dre.change.kernels.basis import LOCATION
from stream_dre.change.kernels.excess import inflation
from stream_dre.change.kernels.limits import LENGTH, SHORTEST_WINDOW
from stream_dre.change.kernels.pairs import SLOW_SPAN, first_block
from stream_dre.change.kernels.state import FACTOR, INDEPENDENCE, NEXT_FACTOR, Channel, Group, Pairs
from stream_dre.conditioning.kernels.forecast.state import FIRST_FIT, Forecast

# Laurent and Massart bound a weighted chi-squared variable with 2 and 2. These match the Chernoff
# level of equal weights from 2 to 256 channels, and of one weight that outweighs the rest.
_SPREAD_TERM, _TAIL_TERM = 1.9, 1.55
COUPLING_STRIDE = 16  # rows between two measurements
_SLOW_CHANCE = 5.0 * SLOW_SPAN  # over the rows: ten times a slow product's variance
_NUDGE = 0.01  # lets the power method start, and find a factor that comes later


@inline
def is_member(channel: Channel, forecast: Forecast) -> bool:
    """A channel joins once its coupling with the others is known."""
    is_known = channel.history.watched_ticks > FIRST_FIT
    return is_known and not channel.latched_ticks and not forecast.fit.is_constant


@inline
def pooled_evidence(channel: Channel, now: Singles) -> Vector:
    """The channel's term in the divergence of the group's ratio: about 1 by chance."""
    sums, lengths = load(channel.windows.sums, LOCATION * LANES), load(now, LENGTH * LANES)
    variances = lengths * inflation(channel.reference, np.int64(LOCATION), lengths)
    return (lengths > SHORTEST_WINDOW - 1) * sums * sums / variances


@inline
def group_margin(group: Group, evidence: float) -> Single:
    """How far the summed terms must pass the number of members, to alarm."""
    if group.members < 2:
        return np.float32(np.inf)
    spread = math.sqrt((group.members + group.coupling) * evidence)
    return np.float32(_SPREAD_TERM * spread + _TAIL_TERM * group.largest_weight * evidence)


@inline
def measure_coupling(
    group: Group, pairs: Records[Pairs], cross_section: Singles, width: int
) -> None:
    """Sum up the pairs' correlations, and take a step of the power method on them."""
    factor, following = cross_section[FACTOR], cross_section[NEXT_FACTOR]
    instant = chance = delayed = splat(0.0)
    for number in range(width):
        loadings = splat(0.0)
        for first in range(0, number if cross_section[INDEPENDENCE, number] else 0, LANES):
            block = pairs[first_block(number) + first // LANES]
            known = load(block.rows, 0) > FIRST_FIT // 2
            noise = known / maximum(load(block.rows, 0), 1.0)
            slopes, slow = known * load(block.slopes, 0), known * load(block.slow_products, 0)
            instant += slopes * slopes - noise
            chance += noise * noise
            delayed += minimum(maximum(slow * slow - _SLOW_CHANCE * noise, 0.0), 1.0)
            loadings += slopes * load(factor, first)
            store(following, first, load(following, first) + slopes * factor[number])
        following[number] = factor[number] + lane_sum(loadings)
    eigenvalue = math.sqrt(dot(following, following, width))
    for number in range(width):
        factor[number] = following[number] / max(eigenvalue, _NUDGE) + _NUDGE / math.sqrt(width)
    at_once = 2 * max(lane_sum(instant) - math.sqrt(2 * lane_sum(chance)), 0.0)
    in_time = 2.0 * lane_sum(delayed)
    group.coupling = max(at_once, in_time)
    # The root of the coupling bounds an eigenvalue's excess, and is free of its sampling noise.
    excess = min(eigenvalue - 1, math.sqrt(at_once))
    group.largest_weight = 1 + max(excess, math.sqrt(max(in_time - at_once, 0.0)))
