"""One ratio over the locations of all channels, for small shifts in many at once."""

import math

import numpy as np

from stream_dre._numerics.jit import Single, inline
from stream_dre._numerics.records import Singles
from stream_dre._numerics.simd import LANES, Vector, load
from stream_dre.change.kernels.basis import LOCATION
from stream_dre.change.kernels.excess import inflation
from stream_dre.change.kernels.limits import LENGTH, SHORTEST_WINDOW
from stream_dre.change.kernels.state import Channel, Group
from stream_dre.conditioning.kernels.forecast.state import FIRST_FIT, Forecast

# Laurent and Massart bound a weighted chi-squared variable with 2 and 2. These match the Chernoff
# level of equal weights from 2 to 256 channels, and of one weight that outweighs the rest.
_SPREAD_TERM, _TAIL_TERM = 1.9, 1.55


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
