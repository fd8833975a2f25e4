"""Turns a conditioned row into the point at which the ratio is taken."""

import math

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Floats, Records, Singles
from stream_dre.conditioning.kernels.planes import HIGH, LOW, SPREAD, VALUE
from stream_dre.outliers.kernels import deviations
from stream_dre.outliers.kernels import metric as metrics
from stream_dre.outliers.kernels.state import LEAST_INLIERS, Channel, Detector, Scratch

TAIL_START = 3.0  # deviations; where a channel's tail begins
TAIL_MEMORY = 128  # large deviations
LARGEST_EXCESS = 4.0  # times the mean excess: the most that one deviation can teach
LONE = 0.1  # share of recent misses, up to which one is no part of a longer excursion
JOINING = 48  # rows that a new channel may wait for a fit, so that others can share it
SWEEPS = 2  # over the missing channels, each time moving one to its best value


@inner
def _rescale_tail(size: float, tail: float, width: int) -> float:
    """Draw in a channel's heavy tail, lest it drown the other channels.

    Among many channels one alone would be lost in the sum. So stretch what passes the size that
    the largest of so many normal draws seldom does. The slope is from the spike benchmark.
    """
    size = TAIL_START + (size - TAIL_START) / max(tail, 1.0)
    usual, slope = 1 + math.sqrt(2 * math.log(width + 7)), math.sqrt(width) / 4 - 0.5
    return size + max(slope, 0.0) * max(size - usual, 0.0)


@inner
def _note_new_channel_or_habit(detector: Detector, channel: Channel, is_habit: bool) -> None:
    samples = detector.samples
    if not channel.has_started and samples.inliers >= LEAST_INLIERS:
        channel.is_new, samples.due = True, min(samples.due, samples.age + JOINING)
    channel.has_started = True
    if is_habit and not samples.knows_habits:
        # Until now habits passed for outliers, and have blunted the calibration.
        samples.knows_habits = detector.screen.is_accepted = True


@inline
def place(
    detector: Detector,
    channels: Records[Channel],
    planes: Floats,
    row: int,
    residuals: Floats,
    learns: bool,
    scratch: Scratch,
) -> int:
    """Fill in the deviations, NaN where missing, and the point. Returns the readings' number."""
    present = 0
    for j in range(len(channels)):
        channel, value = channels[j], planes[VALUE, row, j]
        spread = deviations.needed_spread(channel, planes[SPREAD, row, j])
        deviation = deviations.measure(channel, value, residuals[j])
        weight = deviations.weight(channel)
        is_aside = channel.is_new or (deviations.has_shifted(channel, deviation) and not spread > 1)
        is_aside |= not channel.has_started and detector.samples.inliers >= LEAST_INLIERS
        if learns and not math.isnan(deviation):
            if spread > 1 or not channel.has_started:
                _note_new_channel_or_habit(detector, channel, spread > 1)
            if planes[SPREAD, row, j] > 1:
                deviations.learn_habit(channel, deviation)
            detector.samples.due -= channel.is_new  # the age stands still if no other has a reading
            deviations.learn(channel, value, residuals[j], deviation, spread > 1)
        if learns and not math.isnan(value):
            deviations.note(channel, value)
        deviation *= weight
        if spread > 1:
            low, high = planes[LOW, row, j], planes[HIGH, row, j]
            deviation = deviations.in_habit(deviation, value, low, high, spread)
        size = abs(deviation)
        if is_aside or not size <= deviations.LARGEST:
            scratch.deviations[j], scratch.point[j] = math.nan, 0.0
            continue
        present += 1
        scratch.deviations[j] = scratch.point[j] = deviation
        if size > TAIL_START:
            size = _rescale_tail(size, channel.tail, len(channels))
            scratch.point[j] = math.copysign(size, deviation)
    return present


@inner
def impute(points: Singles, donor: int, metric: Singles, scratch: Scratch) -> None:
    """Borrow missing readings from an inlier, and adjust them to the readings that are there.

    This samples them from their conditional law, so a gap changes neither the covariance nor the
    calibration, and a channel that returns is no surprise.
    """
    point, gap, pull = scratch.point, scratch.gap, scratch.pull
    for j in range(len(points)):
        if math.isnan(scratch.deviations[j]):
            point[j], gap[j] = min(max(points[j, donor], -TAIL_START), TAIL_START), 0.0
        else:
            gap[j] = point[j] - points[j, donor]
    metrics.squared_length(metric, gap, pull)
    for _ in range(SWEEPS):
        for j in range(len(points)):
            if math.isnan(scratch.deviations[j]):
                point[j] -= metrics.release(metric, pull, j)


@inner
def fill_new_channels(channels: Records[Channel], points: Singles) -> bool:
    """Give the stored rows roughly normal deviations for any new channel. True if there was one."""
    found = False
    for j in range(len(channels)):
        draw = j + 1
        for column in range(points.shape[1] if channels[j].is_new else 0):
            points[j, column] = -3.0
            for _ in range(3):
                draw = draw * 48271 % 2147483647  # Park and Miller's generator
                points[j, column] += 2 * draw / 2147483647
        found |= channels[j].is_new
        channels[j].is_new = False
    return found


@inner
def learn_tails(channels: Records[Channel], scratch: Scratch) -> None:
    for j in range(len(channels)):
        channel, excess = channels[j], abs(scratch.deviations[j]) - TAIL_START
        if excess > 0 and channel.misses < LONE:
            channel.tail_rows = min(channel.tail_rows + 1, TAIL_MEMORY)
            excess = min(excess, LARGEST_EXCESS * max(channel.tail, 1.0))
            channel.tail += (excess - channel.tail) / (channel.tail_rows + 1)
