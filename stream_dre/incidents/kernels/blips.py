"""A rule: brief jumps that many channels make together, as when a server stalls.

Most may be well within their channels' ranges, so they count only in company.
"""

import math

from stream_dre._durations import DAY
from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Records
from stream_dre.conditioning.kernels.clock import Clock
from stream_dre.conditioning.kernels.memory.channel import Channel
from stream_dre.conditioning.kernels.memory.signals import JUMP
from stream_dre.conditioning.kernels.planes import HIGH, LOW
from stream_dre.incidents.kernels.state import BLIP_ROWS, DOWN, UP, Blip, Blips, Rule, Watch

FEWEST_CHANNELS = 8
SHORTEST_STEP = 59.0  # seconds; among quicker rows, a blip is an outlier
BLIP_NOISE = 2.6  # mean jumps, from which a blip counts
LARGEST_BLIP = 15.0  # times that
BLIP_NOISE_ROWS = 256.0
HABITUAL_BLIP = 5.0  # mean jumps; if most days have such a one now, twice its size is excused
LEAST_BLIP = 0.27  # the mean over the channels, from which blips are counted
PAGING_BLIP = 0.06  # what pages beyond that, at the default interval
BLIP_QUANTA = 1.0  # steps of a quantised channel, up to which a move is no blip
LEAST_OUTSIDE = 4.0  # mean jumps by which one channel at least must leave its range
ROUTINE_DAYS = 3.0  # over which blips are counted
ROUTINE_BLIPS = 20.0  # in that time, for their usual size to be ordinary
ROUTINE_TAIL = 3.0  # times their usual size beyond the least


@inline
def _measure(channel: Channel, blip: Blip, slot: int, rate: float) -> float:
    """The logarithm of the size of a jump that began `BLIP_ROWS` ago, and is over."""
    jump, back = blip.jumps[slot], blip.values[slot] - channel.value
    blip.value, blip.before = blip.values[slot], blip.values[slot] - jump
    latest = channel.signals.latest[JUMP] if channel.value == channel.value else 0.0
    blip.values[slot], blip.jumps[slot] = channel.value, latest
    least = max(BLIP_NOISE * blip.noise, BLIP_QUANTA * channel.signals.quantum)
    size = min(abs(jump), back if jump > 0 else -back)
    blip.noise += (min(abs(latest), channel.ranges.jump_unit) - blip.noise) * rate
    if not (size > least and back == back and channel.calendar.usual[0] > -math.inf):
        return 0.0
    habit = channel.calendar.habitual_jump
    if habit > HABITUAL_BLIP * blip.noise and size < 2 * habit:
        return 0.0
    return math.log(size / least) if size < LARGEST_BLIP * least else math.log(LARGEST_BLIP)


@inline
def _outside(channel: Channel, blip: Blip) -> float:
    """How far the blip went beyond the usual range, in mean jumps."""
    beyond = max(blip.value - channel.band[HIGH], channel.band[LOW] - blip.value)
    return beyond / blip.noise if beyond > BLIP_QUANTA * channel.signals.quantum else 0.0


@inner
def weigh(
    channels: Records[Channel], watches: Records[Watch], blips: Blips, now: Clock, normal: float
) -> float:
    """Measure each channel's blip. Returns their joint size, over the one that pages by default."""
    slot, rate, total, count = now.rows % BLIP_ROWS, 1 / min(now.rows, BLIP_NOISE_ROWS), 0.0, 0
    farthest = 0.0
    for position in range(len(channels)):
        blip = watches[position].blip
        blip.size = _measure(channels[position], blip, slot, rate)
        farthest = max(farthest, _outside(channels[position], blip) if blip.size else 0.0)
        total, count = total + blip.size, count + channels[position].ranges.known
    if count < FEWEST_CHANNELS or total <= LEAST_BLIP * count:
        return 0.0
    excess = total / count - LEAST_BLIP
    if now.rows - blips.row > 2 * BLIP_ROWS:
        blips.recent = 1 + blips.recent * math.exp((blips.age - now.age) / (ROUTINE_DAYS * DAY))
        blips.usual += (blips.peak - blips.usual) / blips.recent
        blips.peak = 0.0
    blips.row, blips.age, blips.peak = now.rows, now.age, max(blips.peak, excess)
    routine = min((blips.recent - 1) / ROUTINE_BLIPS, 1.0) ** 2
    if farthest < LEAST_OUTSIDE:
        return 0.0
    return excess / (PAGING_BLIP + max(routine * blips.usual, normal) * ROUTINE_TAIL)


@inline
def counts(blip: Blip, rule: Rule) -> bool:
    """Whether the channel has a blip, of a kind that the operator cares about."""
    jump = blip.value - blip.before
    is_wanted = abs(jump) >= rule.least_size and rule.sides >> (UP if jump > 0 else DOWN) & 1 > 0
    return blip.size > 0 and is_wanted and not rule.least_seconds


@inline
def distance(blip: Blip, channel: Channel) -> float:
    jump = abs(blip.value - blip.before)
    return jump / channel.ranges.unit if jump < channel.ranges.unit else 1.0
