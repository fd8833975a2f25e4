"""The stored rows, and the features that are made of them."""

import math
from typing import Any

from stream_dre._numerics.jit import inline, inner
from stream_dre.regression.kernels.state import (
    CENTRES,
    FEATURES,
    MAX_COORDINATES,
    STAMP,
    TIMELESS,
    TRUST,
)

THINNING = 8  # of the rows that leave the newer half of a full history, one in this many is kept
BULK = 4.0  # deviations
GOLDEN = (math.sqrt(5) - 1) / 2  # steps of this size spread evenly, and follow no cycle


@inline
def _coordinate(core: Any, direction: Any, row: Any, j: int) -> float:
    if core.channel_of[j] >= 0:
        return row[core.channel_of[j]]
    total = 0.0
    for channel in range(len(row)):
        if not math.isnan(row[channel]):
            total += direction[0, channel] * (row[channel] - direction[1, channel])
    return total


@inner
def encode(plan: Any, core: Any, direction: Any, row: Any, features: Any) -> None:
    """A one, the standardised coordinates and, if the plan has them, the kernels."""
    count = plan.coordinates
    features[0] = 1.0
    for j in range(count):
        value = (_coordinate(core, direction, row, j) - core.centre[j]) * core.inverse_scale[j]
        # A mixture has plain lines to extrapolate with, so its other models can play safe.
        if plan.mixes and abs(value) > BULK:
            value = math.copysign(BULK + math.log1p(abs(value) - BULK), value)
        features[1 + j] = 0.0 if math.isnan(value) else min(max(value, -1e4), 1e4)
    kernels = features[1 + count : plan.size]
    for c in range(len(kernels)):
        kernels[c] = 0.0
    for j in range(count):
        value, weight, centres = features[1 + j], core.kernel_metric[j], core.kernel_centres[j]
        for c in range(len(kernels)):
            kernels[c] += weight * (value - centres[c]) ** 2
    for c in range(len(kernels)):
        kernels[c] = math.exp(-kernels[c]) if kernels[c] < 16 else 0.0


@inner
def tabulate(
    plan: Any, core: Any, direction: Any, row: Any, entry: Any, features: Any, column: Any
) -> None:
    """Write a stored row's column of the table, and leave its features and target in `features`."""
    encode(plan, core, direction, row, features)
    target = (entry.label - core.target_centre) / core.target_scale
    features[plan.size] = 0.0 if math.isnan(target) else min(max(target, -1e4), 1e4)
    for j in range(plan.size + 1):
        column[FEATURES + j] = features[j]
    column[TRUST] = entry.trust
    column[STAMP] = entry.stamp - core.rescaled_at


@inner
def make_room(plan: Any, core: Any, rows: Any, entries: Any, table: Any) -> int:
    """The column for the next label. Half of the history is the newest rows; half reaches back."""
    newer = plan.capacity // 2
    column = plan.start + core.labels % newer
    if core.labels < newer:
        core.stored += 1
    elif core.stored < plan.capacity or core.labels * GOLDEN % 1 < 1 / THINNING:
        place = plan.start + newer + core.archived % (plan.capacity - newer)
        core.archived += 1
        core.stored = min(core.stored + 1, plan.capacity)
        entries[place] = entries[column]
        for j in range(rows.shape[1]):
            rows[place, j] = rows[column, j]
        for j in range(len(table)):
            table[j, place] = table[j, column]
    return column


@inner
def _choose_channels(core: Any, rows: Any, entries: Any, direction: Any, sums: Any) -> None:
    """For wide rows: the channels whose value or square is most correlated with the label."""
    width = rows.shape[1]
    second, along, bent = sums[0], sums[1], sums[2]
    for j in range(width):
        second[j] = along[j] = bent[j] = 0.0
    for i in range(len(rows)):
        label = (entries[i].label - core.target_centre) / core.target_scale
        row, means = rows[i], direction[1]
        for j in range(width):
            value = 0.0 if math.isnan(row[j]) else row[j] - means[j]
            second[j] += value * value
            along[j] += value * label
            bent[j] += value * value * label
    for j in range(width):
        score = along[j] ** 2 / second[j] + len(rows) * (bent[j] / second[j]) ** 2 / 2
        along[j] = score if score > 0 else 0.0
    # A channel that stays keeps its place, and with it what the local models know of it.
    for j in range(width):
        bent[j] = 0.0
    for _ in range(1, MAX_COORDINATES):
        best = 0
        for j in range(width):
            if along[j] > along[best]:
                best = j
        along[best], bent[best] = -1.0, 1.0
    for place in range(1, MAX_COORDINATES):
        channel = core.channel_of[place]
        if channel >= 0 and bent[channel] > 0:
            bent[channel] = 0.0
        else:
            core.channel_of[place] = -1
    channel = 0
    for place in range(1, MAX_COORDINATES):
        if core.channel_of[place] < 0:
            while bent[channel] == 0:
                channel += 1
            bent[channel] = 0.0
            core.channel_of[place] = channel
    core.channel_of[0] = -1


@inner
def _moments(core: Any, direction: Any, rows: Any, entries: Any, j: int) -> tuple[float, float]:
    """The mean and deviation of a coordinate, or of the label if `j` is negative."""
    count = origin = total = squares = 0.0
    for i in range(len(rows)):
        value = entries[i].label if j < 0 else _coordinate(core, direction, rows[i], j)
        if not math.isnan(value):
            if count == 0:
                origin = value
            count += 1
            total += value - origin
            squares += (value - origin) ** 2
    mean = total / max(count, 1.0)
    deviation = math.sqrt(max(squares / max(count, 1.0) - mean * mean, 0.0))
    if j >= 0:
        # Heavy tails would inflate the deviation, and squeeze all the usual values together.
        roots = 0.0
        for i in range(len(rows)):
            value = _coordinate(core, direction, rows[i], j)
            roots += 0.0 if math.isnan(value) else math.sqrt(abs(value - origin - mean))
        deviation = min(deviation, 3 * (roots / max(count, 1.0)) ** 2)
    return origin + mean, deviation if deviation > 1e-14 * abs(origin) else 0.0


@inner
def fit_features(
    plan: Any, core: Any, direction: Any, rows: Any, entries: Any, buffers: Any, features: Any
) -> None:
    """Fit the coordinates, their scales and the kernels to the labelled rows given."""
    count = plan.coordinates
    core.rescaled_at = core.labels
    core.target_range[0] = core.target_range[1] = entries[0].label
    for i in range(len(entries)):
        core.target_range[0] = min(core.target_range[0], entries[i].label)
        core.target_range[1] = max(core.target_range[1], entries[i].label)
    for j in range(-1, count):
        if j >= 0 and rows.shape[1] <= MAX_COORDINATES:
            core.channel_of[j] = j
        elif j == 0:
            _choose_channels(core, rows, entries, direction, buffers)
        mean, deviation = _moments(core, direction, rows, entries, j)
        if j < 0:
            core.target_centre, core.target_scale = mean, max(deviation, 1e-150)
        else:
            core.centre[j], core.inverse_scale[j] = mean, 1 / deviation if deviation else 0.0

    # The kernels are narrow along the coordinates that the local model has found to matter.
    total = 1e-300
    for j in range(count):
        matters = math.exp(core.local_settings[TIMELESS, j] / 2)
        core.kernel_metric[j] = matters if core.inverse_scale[j] else 0.0
        total += core.kernel_metric[j]
    for j in range(count):
        core.kernel_metric[j] /= total
    for c in range(CENTRES):
        encode(plan, core, direction, rows[int(c * GOLDEN % 1 * len(rows))], features)
        for j in range(count):
            core.kernel_centres[j, c] = features[1 + j]


@inner
def set_ridges(plan: Any, core: Any) -> None:
    """Penalties in proportion to the noise, which is taken to be the best expert's error."""
    noise = 1.0
    for e in range(plan.experts if core.scored else 0):
        noise = min(noise, core.errors[e] / core.target_scale**2)
    for j in range(1, plan.size):
        core.ridges[j] = max(noise, 1e-3) * (2.0 if j <= plan.coordinates else 0.5)
