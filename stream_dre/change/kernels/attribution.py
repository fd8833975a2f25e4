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
from stream_dre.change.kernels.state import (
    LONGEST_WINDOW,
    PAIR_SCORES,
    Channel,
    Group,
    Pairs,
    Stream,
)
from stream_dre.change.kernels.windows import best_scores, leading_function, phase
from stream_dre.conditioning.kernels.forecast.ring import LONGEST_GAP, slot
from stream_dre.conditioning.kernels.forecast.state import Forecast

# Rows of the work space. `explain` leaves each channel's strength and role in the first two.
STRENGTHS, ROLES, _TERMS, _EVIDENCE = range(4)
AFFECTED, MOVED = 1.0, 2.0  # roles; an affected channel may have moved a little, and is not named

_INDICATOR, _PAIR, _GROUP = range(FUNCTIONS, FUNCTIONS + 3)  # causes, after the functions
_PAIR_REACH = 300  # ticks: the longest of the pairs' memories, and half as much again
_AGE_SLACK = 8  # ticks; neighbouring windows differ in length by up to a half, or more if short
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
    value = values[slot(values, forecast.ring.position - 1 - age)]
    share = indicator.ones / indicator.rows
    if math.isnan(value) or age >= forecast.ring.regime_ticks:
        return 0.0
    return ((value != indicator.zero) - share) / math.sqrt(share * (1 - share))


@inline
def _leader(
    stream: Stream,
    channels: Records[Channel],
    forecasts: Records[Forecast],
    pair_scores: Singles,
    schedule: Singles,
    strengths: Singles,
) -> tuple[int, int, int]:
    """Write each channel's strength. Returns the top score's channel, cause and window length."""
    best, leader, cause, length = -1.0, 0, LOCATION, 1.0
    for number in range(len(channels)):
        channel, now = channels[number], schedule[phase(channels[number])]
        score, function, lane = leading_function(channel, forecasts[number], now)
        span, paired = now[LENGTH, lane], pair_scores[number] * channel.is_watched
        if channel.indicator.score > score:
            score, function, span = channel.indicator.score, _INDICATOR, channel.indicator.length
        strengths[number] = score + _PAIR_SHARE * paired
        if score < paired <= stream.pair_score:
            score, function = paired, _PAIR
        if score >= best and not channel.latched_ticks:
            best, leader, cause, length = score, number, function, span
    return leader, _GROUP if stream.group.score > best else cause, int(length)


@inline
def _term(group: Group, channel: Channel, forecast: Forecast, schedule: Singles) -> Vector:
    """The channel's part in the group's evidence."""
    now = schedule[phase(channel)]
    return pooled_evidence(channel, now, group.members) * is_member(channel, forecast)


@inline
def _assign_roles(
    stream: Stream,
    channels: Records[Channel],
    forecasts: Records[Forecast],
    schedule: Singles,
    work: Singles,
    lengths: Vector,
    is_group: bool,
) -> None:
    """Others moved too if windows of the change's age say so: each alone, or the rest together."""
    roles, terms, group, ticks = work[ROLES], work[_TERMS], stream.group, stream.alarm.ticks
    youngest, oldest = (ticks - 1) / 3, 2 * ticks + _AGE_SLACK + 1
    same_age = (lengths > youngest) * (lengths < oldest)
    leftover, named = splat(0.0), 0
    moved = _CHANNEL_MOVED + _PER_DOUBLING * math.log2(max(len(channels) / _FEW_CHANNELS, 1.0))
    for number in range(len(channels)):
        channel, forecast = channels[number], forecasts[number]
        own = lane_max(best_scores(channel, forecast, schedule[phase(channel)]) * same_age)
        if youngest < channel.indicator.length < oldest:
            own = max(own, channel.indicator.score)
        if own >= moved and not channel.latched_ticks:
            roles[number] = MOVED
            named += 1
        if not roles[number] and is_member(channel, forecast):
            leftover += _term(group, channel, forecast, schedule) * same_age - 1.0
    enough = _GROUP_UNEXPLAINED * (named > 0) if is_group else _GROUP_MOVED
    if lane_max(leftover) >= enough * group_margin(group, stream.settings.levels.group):
        # Among many channels, the largest terms come by chance.
        telling = max(_half_mean_term(group), 2 * math.log(max(group.members / LANES, 1.0)))
        for number in range(len(channels)):
            if not roles[number] and is_member(channels[number], forecasts[number]):
                roles[number] = MOVED if is_group and terms[number] >= telling else AFFECTED


@inline
def _half_mean_term(group: Group) -> float:
    return lane_max(load(group.pooled, 0)) / max(2.0 * group.members, 1.0)


@inline
def _group_leader(
    group: Group,
    channels: Records[Channel],
    forecasts: Records[Forecast],
    schedule: Singles,
    terms: Singles,
) -> tuple[int, int]:
    """Write each channel's term in the group's best window. Returns the leader and the length."""
    pooled, leader = load(group.pooled, 0), 0
    lane = first_lane_at(pooled, lane_max(pooled))
    only = abs(load(LANE_NUMBERS, 0) - lane) < 1
    for number in range(len(channels)):
        terms[number] = lane_max(_term(group, channels[number], forecasts[number], schedule) * only)
        leader = number if terms[number] > terms[leader] else leader
    return leader, int(schedule[phase(channels[leader]), LENGTH, lane])


@kernel
def explain(
    streams: Records[Stream],
    channels: Records[Channel],
    forecasts: Records[Forecast],
    rings: Singles,
    pairs: Records[Pairs],
    cross_section: Singles,
    schedule: Singles,
    work: Singles,
    is_alarm: bool,
) -> None:
    """Write each channel's strength and, for an alarm, its role and the stream's `alarm`."""
    stream, width, pair_scores = streams[0], len(channels), cross_section[PAIR_SCORES]
    alarm, roles, terms, evidence = stream.alarm, work[ROLES], work[_TERMS], work[_EVIDENCE]
    leader, cause, length = _leader(
        stream, channels, forecasts, pair_scores, schedule, work[STRENGTHS]
    )
    if not is_alarm:
        return
    if cause == _GROUP:
        leader, length = _group_leader(stream.group, channels, forecasts, schedule, terms)
    partner, slope = leader, 0.0
    for number in range(leader if cause == _PAIR else 0):
        if pair_scores[number] == pair_scores[leader]:
            partner = number
            slope = pairs[first_block(leader) + number // LANES].slopes[number % LANES]

    # The start is where a window would have to open to give the most evidence.
    lead, forecast = channels[leader], forecasts[leader]
    function = cause if cause < FUNCTIONS else LOCATION
    reach = min(_PAIR_REACH if cause == _PAIR else length * 3 // 2 + _AGE_SLACK, LONGEST_WINDOW - 2)
    for age in range(reach):
        evidence[age] = 0.0
    for number in range(width):
        roles[number] = MOVED * ((number == leader) | (number == partner))
        if number == leader or (cause == _GROUP and terms[number] >= _half_mean_term(stream.group)):
            total = 0.0
            for age in range(reach):
                value = _value(channels[number], function, age)
                if cause == _PAIR:
                    value *= _value(channels[partner], function, age) - slope * value
                elif cause == _INDICATOR:
                    value = _indicator_value(lead, forecast, rings[leader], age)
                total += value
                evidence[age] += total * total / (age + 1)
    ticks = 1
    for age in range(reach):
        ticks = age + 1 if evidence[age] > evidence[ticks - 1] else ticks
    alarm.ticks = alarm.rows = ticks = (
        min(forecast.spikes.run, reach) if is_jumping(forecast) else ticks
    )
    if 1 <= forecast.ring.usual_gap < LONGEST_GAP:
        alarm.rows = int(ticks * (1 + forecast.ring.usual_gap) + 0.5)

    lengths = load(schedule[phase(lead)], LENGTH * LANES)
    _assign_roles(stream, channels, forecasts, schedule, work, lengths, cause == _GROUP)
    squared_shifts = 0.0
    for number in range(width):
        shift = 0.0
        for age in range(ticks if roles[number] == MOVED else 0):
            shift += _value(channels[number], np.int64(LOCATION), age) / ticks
        squared_shifts += shift * shift
    alarm.size = max(squared_shifts, evidence[ticks - 1] / ticks) / 2
