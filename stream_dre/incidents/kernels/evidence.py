"""The density ratio of the latest rows over the long memory.

The ratio is modelled by a constant and one function of a row: how far its readings lie outside
what is usual for them, pooled over views and channels. uLSIF fits it for each test window, and the
score is the root of the Pearson divergence. So a stream that often strays must stray further.

The tuned numbers here and in `life` were chosen together, by a random search for the paging F1 of
every second file in benchmarks/paging.py.
"""

import math

from stream_dre._numerics.jit import inline, inner
from stream_dre.conditioning.kernels.memory.channel import (
    DRIFT,
    MODE,
    SIGNAL_OF,
    VIEWS,
    Channel,
    beyond,
)
from stream_dre.incidents.kernels.state import ABOVE, BELOW, Reference, Watch
from stream_dre.online.kernels import ulsif

W_RECORD = 0.25  # tune
W_RANGE = 0.25  # tune
W_TIME = 0.35  # tune
W_MODE = 0.2  # tune
W_DRIFT = 0.1  # tune
W_STEP = 0.05  # tune
W_TIMED_STEP = 0.25  # tune
W_UNREST = 0.05  # tune
KNEE = 3.0  # tune
FARTHEST = 30.0  # tune
YOUTH = 50.0  # tune
SHORT_RATE = 0.6  # tune
LONG_RATE = 0.06  # tune
LONG_GAIN = 1.5  # tune
LONG_CAP = 0.5  # tune
WIDTH_POWER = 0.4  # tune
WIDEST = 64  # channels; among more, a single one would count for too little
RIDGE = 0.02  # tune
REFERENCE_ROWS = 4000.0  # tune
REFERENCE_CAP = 1.0  # tune
PRIOR_ROWS = 50.0  # imagined ordinary rows, with which the reference begins
MOST_DISTANCE = 1e6
TINY = 1e-30  # stops a fading mean short of slow, subnormal numbers


@inline
def is_outside_a_view(channel: Channel) -> bool:
    outside = False
    for number in range(VIEWS):
        outside |= beyond(channel, number) > 0
    return outside


@inner
def basis_term(channel: Channel, watch: Watch, allowed_sides: int) -> tuple[float, float]:
    """The channel's term in the basis function, and its value's distance outside its range."""
    weights = (W_RECORD, W_RANGE, W_TIME, W_MODE, W_DRIFT, W_STEP, W_TIMED_STEP, W_UNREST)
    term = distance = leading = 0.0
    for number in range(VIEWS):
        view, excess = channel.views[number], beyond(channel, number)
        view.peak = max(view.peak, excess)
        side = ABOVE if channel.signals.latest[SIGNAL_OF[number]] > view.limits[0] else BELOW
        if excess > view.margin and side & allowed_sides:
            # A channel that has only ever been 0 has no unit, and any move is one whole range.
            share = (excess - view.margin) / view.unit if view.unit > 0 else 1.0
            share = min(share / (1 + YOUTH / channel.signals.readings), FARTHEST)
            part = weights[number] * math.log(1 + KNEE * share)
            term += part
            if number <= DRIFT:
                watch.episode.sides |= side
            if number <= MODE:
                unit = channel.ranges.unit
                distance = max(distance, min(excess / unit, MOST_DISTANCE) if unit > 0 else 1.0)
            if part > leading:
                leading, watch.sighting.view = part, number
    return term, distance


@inline
def advance_windows(watch: Watch, term: float, distance: float) -> None:
    watch.short += (term + TINY - watch.short) * SHORT_RATE
    watch.long += (min(term, LONG_CAP) + TINY - watch.long) * LONG_RATE
    watch.distance += (distance + TINY - watch.distance) * SHORT_RATE


@inline
def strength(short: float, long: float) -> float:
    """The basis function's mean over the test window that shows most."""
    return max(short, LONG_GAIN * long)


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
