"""From a row's readings to its features, and to its column of the table."""

import math

from stream_dre._numerics.jit import inline, inner, is_reading, kernel
from stream_dre._numerics.records import Floats, Records, Singles
from stream_dre.regression.kernels.state import (
    LABELLED,
    Channel,
    Model,
    State,
)

LARGEST_FEATURE = 1e4  # deviations; its fourth power is still a float32
OFF_SCALE = 8.0  # deviations
USUALLY_ABSENT = 0.5  # a share of rows
LARGEST_EXPONENT = 16.0  # keeps products of kernel values clear of slow, subnormal numbers
SUITED, MISFIT, NOVEL = range(3)  # how well the present scales express a row


@inline
def clip(value: float, limit: float) -> float:
    """NaN gives 0."""
    return min(max(value, -limit), limit) if value == value else 0.0


@inline
def standardise(channel: Channel, value: float) -> float:
    if channel.scale == 0:
        return 0.0
    return clip((value - channel.centre) / channel.scale, LARGEST_FEATURE)


@inner
def fitness(channel: Channel, value: float) -> int:
    if not channel.low <= value <= channel.high:
        if channel.presence_at or channel.centre != channel.centre:
            return MISFIT if is_reading(value) or channel.absence < USUALLY_ABSENT else SUITED
        return MISFIT if channel.scale else NOVEL
    if channel.scale == 0 and value != channel.centre:
        return NOVEL
    return MISFIT if abs(value - channel.centre) > OFF_SCALE * channel.scale else SUITED


@inner
def encode(
    model: Model, channels: Records[Channel], row: Floats, side: int, learns: bool, out: Floats
) -> float:
    """Write a row's features, with guesses in its gaps, and return the weight that it deserves."""
    trust = 1.0
    for j in range(len(row)):
        channel, value = channels[j], row[j]
        excess = max(channel.low - value, value - channel.high)
        is_present = is_reading(value) and excess <= (0.0 if side == LABELLED else channel.reach)
        if is_present:
            out[channel.value_at] = standardise(channel, value)
            if learns and channel.persists and excess <= 0:
                channel.last[side] = out[channel.value_at]
        else:
            out[channel.value_at] = channel.last[side]
            trust = min(trust, channel.absence)
        out[channel.presence_at] = channel.presence[int(is_present)]
    out[0] = 1.0
    count, basis = model.plan.coordinates, model.basis
    for c in range(model.plan.kernels):
        square = 0.0
        for j in range(count):
            square += basis.metric[j] * (out[1 + j] - basis.centres[c, j]) ** 2
        out[1 + count + c] = math.exp(-square) if square < LARGEST_EXPONENT else 0.0
    return trust


@inner
def locate(model: Model, features: Floats, direction: Floats, point: Singles) -> None:
    """The features that the table holds: the one, the coordinates and the kernel basis."""
    plan = model.plan
    for j in range(1 + plan.coordinates + plan.kernels):
        value = features[j]
        if plan.is_wide and j == plan.coordinates:
            value = 0.0
            for k in range(plan.features):
                value += direction[k] * features[k]
        if abs(value) > plan.bulk:
            value = math.copysign(plan.bulk + math.log1p(abs(value) - plan.bulk), value)
        point[j] = clip(value, LARGEST_FEATURE)


@kernel
def tabulate(
    state: Records[State],
    channels: Records[Channel],
    rows: Floats,
    side: int,
    direction: Floats,
    features: Floats,
    points: Singles,
    trusts: Floats,
) -> None:
    """Encode stored rows again, oldest first."""
    for i in range(len(rows)):
        trusts[i] = encode(state[0].model, channels, rows[i], side, True, features[i])
        locate(state[0].model, features[i], direction, points[i])
