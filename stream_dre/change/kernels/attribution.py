"""After an alarm: when the change began, and which channels moved."""

import math

import numpy as np

from stream_dre._numerics.jit import inline, inner, kernel
from stream_dre._numerics.records import Records, Singles
from stream_dre._numerics.simd import (
    LANE_NUMBERS,
    LANES,
    Vector,
    first_lane_at,
    lane_max,
    load,
    splat,
)
from stream_dre.change.kernels.basis import BASIS, FUNCTIONS, LAG_ONE, LOCATION, UNGRADED
from stream_dre.change.kernels.excess import is_jumping
from stream_dre.change.kernels.groups import group_margin, is_member, pooled_evidence
from stream_dre.change.kernels.limits import LENGTH
from stream_dre.change.kernels.pairs import first_block
from stream_dre.change.kernels.state import LONGEST_WINDOW, PAIR_SCORES, Channel, Pairs, Stream
from stream_dre.change.kernels.windows import best_scores, leading_function, phase
from stream_dre.conditioning.kernels.forecast.state import Forecast

# Rows of the work space. `explain` leaves each channel's strength and role in the first two.
STRENGTHS, ROLES, _TERMS, _EVIDENCE = range(4)
AFFECTED, MOVED = 1.0, 2.0  # roles; an affected channel may have moved a little, and is not named

_INDICATOR, _PAIR, _GROUP = range(FUNCTIONS, FUNCTIONS + 3)  # causes, after the functions
_PAIR_REACH = 300  # ticks: the longest of the pairs' memories, and half as much again
_PAIR_SHARE = 0.3  # of a pair's score, in each channel's strength

# Shares of the alarm level, chosen on the streams of benchmarks/streams.py and on SKAB.
_CHANNEL_MOVED, _GROUP_MOVED, _GROUP_UNEXPLAINED = 0.45, 0.5, 0.3
_FEW_CHANNELS, _PER_DOUBLING = 8, 0.04  # among more, some score higher by chance


@inner
def _value(channel: Channel, function: int, age: int) -> float:
    """A function's value so many ticks ago."""
    grades, latest, mask = channel.history.grades, phase(channel), LONGEST_WINDOW - 1
    grade = grades[(latest - age) & mask]
    if grade == UNGRADED or age >= channel.history.watched_ticks:
        return 0.0
    value = BASIS[grade, function]
    if function >= LAG_ONE:
        earlier = grades[(latest - age - 1 - function + LAG_ONE) & mask]
        value *= np.sign(BASIS[earlier, LOCATION])
    return value - channel.reference.means[function]


@inline
def _indicator_value(channel: Channel, forecast: Forecast, values: Singles, age: int) -> float:
    indicator = channel.indicator
    value = values[(forecast.ring.position - 1 - age) & (len(values) - 1)]
    share = indicator.ones / indicator.rows
    if math.isnan(value) or age >= forecast.ring.regime_ticks:
        return 0.0
    return ((value != indicator.zero) - share) / math.sqrt(share * (1 - share))


@inline
def _leader(
    stream: Stream,
    channels: Records[Channel],
    forecasts: Records[Forecast],
    meeting: Singles,
    schedule: Singles,
    strengths: Singles,
) -> tuple[int, int, int]:
    """Write each channel's strength. Returns the top score's channel, cause and window length."""
    best, leader, cause, length = -1.0, 0, LOCATION, 1.0
    for number in range(len(channels)):
        channel, now = channels[number], schedule[phase(channels[number])]
        own, function, lane = leading_function(channel, forecasts[number], now)
        span, paired = now[LENGTH, lane], meeting[PAIR_SCORES, number] * channel.is_watched
        if channel.indicator.score > own:
            own, function, span = channel.indicator.score, _INDICATOR, channel.indicator.length
        strengths[number] = own + _PAIR_SHARE * paired
        score = stream.unreported_score if number == stream.joint_leader else own
        if score < paired <= stream.pair_score:
            score, function = paired, _PAIR
        if score >= best and not channel.latched_ticks:
            best, leader, cause, length = score, number, function, span
    return leader, _GROUP if stream.group.score > best else cause, int(length)


@inline
def _term(channel: Channel, forecast: Forecast, schedule: Singles, lanes: Vector) -> Vector:
    """The channel's part in the group's evidence, in these windows."""
    return pooled_evidence(channel, schedule[phase(channel)]) * lanes * is_member(channel, forecast)


@kernel
def explain(
    streams: Records[Stream],
    channels: Records[Channel],
    forecasts: Records[Forecast],
    rings: Singles,
    pairs: Records[Pairs],
    meeting: Singles,
    schedule: Singles,
    work: Singles,
    is_alarm: bool,
) -> None:
    stream, width = streams[0], len(channels)
    group, roles, terms, evidence = stream.group, work[ROLES], work[_TERMS], work[_EVIDENCE]
    leader, cause, length = _leader(stream, channels, forecasts, meeting, schedule, work[STRENGTHS])
    if not is_alarm:
        return
    partner, slope, function = leader, 0.0, cause if cause < FUNCTIONS else LOCATION
    pooled = load(group.pooled, 0)
    lane = first_lane_at(pooled, lane_max(pooled))
    mean_term = lane_max(pooled) / max(group.members, np.float32(1.0))
    largest = np.float32(0.0)
    for number in range(width):
        if cause == _PAIR and number < leader:
            if meeting[PAIR_SCORES, number] == meeting[PAIR_SCORES, leader]:
                partner = number
                slope = pairs[first_block(leader) + number // LANES].slopes[number % LANES]
        elif cause == _GROUP:
            only = abs(load(LANE_NUMBERS, 0) - lane) < 1
            terms[number] = lane_max(_term(channels[number], forecasts[number], schedule, only))
            if terms[number] > largest:
                largest, leader = terms[number], number
    if cause == _GROUP:
        partner, length = leader, int(schedule[phase(channels[leader]), LENGTH, lane])

    # The start is where a window would have to open to give the most evidence.
    lead = channels[leader]
    reach = _PAIR_REACH if cause == _PAIR else length * 3 // 2 + 8
    reach = min(reach, LONGEST_WINDOW - 2)
    for age in range(reach):
        evidence[age] = 0.0
    for number in range(width):
        if number == leader or (cause == _GROUP and 2 * terms[number] >= mean_term):
            total = 0.0
            for age in range(reach):
                value = _value(channels[number], function, age)
                if cause == _PAIR:
                    value *= _value(channels[partner], function, age) - slope * value
                elif cause == _INDICATOR:
                    value = _indicator_value(lead, forecasts[leader], rings[leader], age)
                total += value
                evidence[age] += total * total / (age + 1)
    ticks = 1
    for age in range(reach):
        ticks = age + 1 if evidence[age] > evidence[ticks - 1] else ticks
    if is_jumping(forecasts[leader]):
        ticks = min(forecasts[leader].spikes.run, reach)

    # Others moved too if windows of about that age say so, each alone or the rest of them together.
    lengths = load(schedule[phase(lead)], LENGTH * LANES)
    same_age = (3 * lengths > ticks - 1) * (lengths < 2 * ticks + 9)
    leftover, named = splat(0.0), 0
    moved = _CHANNEL_MOVED + _PER_DOUBLING * math.log2(max(width / _FEW_CHANNELS, 1.0))
    for number in range(width):
        channel, forecast, now = (
            channels[number],
            forecasts[number],
            schedule[phase(channels[number])],
        )
        own = lane_max(best_scores(channel, forecast, now) * same_age)
        if ticks <= 3 * channel.indicator.length <= 6 * ticks + 24:
            own = max(own, channel.indicator.score)
        has_moved = own >= moved and not channel.latched_ticks
        roles[number] = MOVED * (has_moved | (number == leader) | (number == partner))
        named += has_moved
        if not roles[number] and is_member(channel, forecast):
            leftover += _term(channel, forecast, schedule, same_age) - 1.0
    enough = _GROUP_UNEXPLAINED * (named > 0) if cause == _GROUP else _GROUP_MOVED
    together = lane_max(leftover) >= enough * group_margin(group, stream.settings.levels.group)
    # Among many channels, the largest terms come by chance.
    telling = max(mean_term / 2, 2 * math.log(max(group.members / LANES, 1.0)))
    squared_shifts = 0.0
    for number in range(width):
        if together and not roles[number] and is_member(channels[number], forecasts[number]):
            is_named = cause == _GROUP and terms[number] >= telling
            roles[number] = MOVED if is_named else AFFECTED
        if roles[number] == MOVED:
            shift = 0.0
            for age in range(ticks):
                shift += _value(channels[number], np.int64(LOCATION), age) / ticks
            squared_shifts += shift * shift
    usual_gap = forecasts[leader].ring.usual_gap
    stream.alarm.ticks = ticks
    stream.alarm.rows = int(ticks * (1 + usual_gap) + 0.5) if 1 <= usual_gap < 1e15 else ticks
    stream.alarm.size = max(squared_shifts, evidence[ticks - 1] / ticks) / 2
