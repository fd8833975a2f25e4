"""The loop over rows that serves both `update` and `update_many`."""

import math
from typing import Any

import numpy as np

from stream_dre._numerics.jit import Single, inline, inner, is_reading, kernel
from stream_dre._numerics.order import median_of_three
from stream_dre._numerics.simd import LANES, lane_max, load, maximum, splat, store
from stream_dre.change.kernels.basis import BASIS, FUNCTIONS, LOCATION, UNGRADED
from stream_dre.change.kernels.cycles import follow_cycle_level
from stream_dre.change.kernels.excess import drop_excused_shifts, inflation
from stream_dre.change.kernels.grading import (
    function_values,
    grade_of,
    is_lone_spike,
    noise,
    standardise,
)
from stream_dre.change.kernels.groups import group_limit, pooled_evidence
from stream_dre.change.kernels.kliep import joint_score, joint_screen, single_score
from stream_dre.change.kernels.limits import LENGTH
from stream_dre.change.kernels.predictor import bridge_gap, innovation
from stream_dre.change.kernels.reference import WORK_ROWS, refit
from stream_dre.change.kernels.samples import usual_reading
from stream_dre.change.kernels.state import LONGEST_WINDOW, NEIGHBOURS
from stream_dre.change.kernels.windows import (
    advance_pairs,
    advance_windows,
    function_scores,
    pair_scores,
    pair_values,
    publish,
    release_if_normal,
)

_PHASE = LONGEST_WINDOW - 1


@inline
def _accept_reading(channel: Any, reading: float) -> Single:
    """The reading as the ring stores it. A channel's first three only set its origin."""
    channel.readings += 1
    channel.repeats = (channel.repeats + 1) * (reading == channel.last_reading)
    channel.last_reading = reading
    spacing = min(np.float32(channel.gap + 1), np.float32(4) * channel.spacing)
    channel.spacing += (spacing - channel.spacing) * np.float32(1 / 16)
    channel.gap = 0
    if channel.readings <= 3 and not channel.stored:
        first = channel.first_readings
        first[channel.readings - 1] = reading
        channel.origin = median_of_three(first[0], first[1], first[2])
        return np.float32(np.nan)
    return np.float32(min(max(reading - channel.origin, -1e30), 1e30))


@inline
def _store(channel: Any, ring: Any, value: float, window: int) -> None:
    """Add a tick to the ring. A long gap must not flush it, so only its phase is kept."""
    if channel.gap > window // 4 and not channel.cycle:
        return
    ring[channel.position & (len(ring) - 1)] = value
    channel.position += 1
    if channel.stored or channel.readings > 3:
        channel.stored = min(channel.stored + 1, window)
        channel.reference_ticks = min(channel.reference_ticks + 1, window)
    if channel.gap and channel.cycle and channel.gap % channel.cycle == 0:
        channel.position -= channel.cycle
        channel.stored = max(channel.stored - channel.cycle, 0)
        channel.reference_ticks = max(channel.reference_ticks - channel.cycle, 0)


@inline
def _grade(channel: Any, number: int, ring: Any, value: float, gap: int) -> int:
    tick = channel.position
    if channel.cycle:
        usual = usual_reading(ring, tick, channel.cycle, channel.cycles_used)
        if math.isnan(usual):
            return UNGRADED
        value -= usual
        if channel.frozen:
            value += follow_cycle_level(channel, usual)
    value = standardise(channel, value)
    if gap > 4 * channel.spacing:
        bridge_gap(channel, value, gap)
    error = innovation(channel, value)
    if is_lone_spike(channel, tick) or (channel.constant and error == 0):
        return UNGRADED
    return grade_of(channel, error + channel.dither * noise(tick, number))


@inline
def _phase(channel: Any) -> int:
    return (channel.clock - 1) & _PHASE


@inner
def _evidence_is_building(channel: Any, schedule: Any) -> bool:
    """A refit now could learn a change just before it alarms, so it waits a little."""
    if not channel.watching or channel.readings >= channel.next_fit + 128:
        return False
    best = splat(0.0)
    for function in range(FUNCTIONS):
        best = maximum(function_scores(channel, function, schedule[_phase(channel)]), best)
    return lane_max(best) > 0.55


@kernel
def run(
    streams: Any,
    all_settings: Any,
    channels: Any,
    rings: Any,
    grades: Any,
    schedule: Any,
    work: Any,
    all_solvers: Any,
    rows: Any,
    scores: Any,
) -> int:
    """Take rows until one alarms. Returns how many it took if one did, and otherwise 0."""
    stream, settings, solvers = streams[0], all_settings[0], all_solvers[0]
    width = len(channels)
    values, products, neighbours = work[0], work[1], work[WORK_ROWS:]
    for row in range(len(rows)):
        refits = 0
        for number in range(width):
            channel = channels[number]
            # Refits that fall due together are spread over rows, to bound the time of each row.
            due = channel.readings >= channel.next_fit and not channel.frozen
            if due and refits <= width // 16 and not _evidence_is_building(channel, schedule):
                lengths = load(schedule[_phase(channel)], LENGTH * LANES)
                allowed = inflation(channel, LOCATION, lengths)
                refit(channel, number, rings[number], settings, work, solvers.gram)
                drop_excused_shifts(channel, allowed, lengths)
                refits += 1
            reading, gap = rows[row, number], channel.gap
            grade, value = UNGRADED, np.float32(np.nan)
            if is_reading(reading):
                value = _accept_reading(channel, reading)
                if channel.watching:
                    grade = _grade(channel, number, rings[number], value, gap)
            else:
                channel.gap += 1
            # A channel that is mostly silent keeps its own time, or its windows would be empty.
            channel.ticking = not channel.gap or channel.spacing < 2 or channel.cycle > 0
            if channel.ticking:
                _store(channel, rings[number], value, settings.window)
                grades[number, channel.clock & _PHASE] = grade
                channel.clock += 1
            publish(channel, grade, neighbours, number)

        best = grouped = reported = pooled = splat(0.0)
        leading = leading_joint = np.float32(0.0)
        watching = leader = joint_leader = 0
        for number in range(width):
            channel = channels[number]
            watching += channel.watching
            if channel.watching and channel.ticking:
                now = schedule[_phase(channel)]
                grade = grades[number, _phase(channel)]
                functions = function_values(channel, grade)
                store(values, 0, functions)
                store(channel.sums_since_check, 0, load(channel.sums_since_check, 0) + functions)
                own = advance_windows(channel, values, now)
                if number:
                    score = BASIS[grade, LOCATION]
                    paired = pair_values(channel, score, neighbours, number, settings.window)
                    store(products, 0, paired)
                    own = maximum(
                        advance_pairs(channel, min(number, NEIGHBOURS), products, now), own
                    )
                if channel.latched_ticks:
                    reported = maximum(own, reported)
                    release_if_normal(channel, own, now)
                else:
                    best = maximum(own, best)
                    pooled += pooled_evidence(channel, now)
                    if settings.kliep:
                        single, joint = lane_max(own), lane_max(joint_screen(channel, now))
                        if single > leading:
                            leading, leader = single, number
                        if joint > leading_joint:
                            leading_joint, joint_leader = joint, number
            if number % NEIGHBOURS == NEIGHBOURS - 1 or number == width - 1:
                first = number - number % NEIGHBOURS
                if stream.rows % 64 == 0 or refits:
                    limit = group_limit(channels, first, number + 1, settings.group_evidence)
                    channels[first].inverse_group_limit = 1.0 / limit
                grouped = maximum(pooled * channels[first].inverse_group_limit, grouped)
                pooled = splat(0.0)

        # For a group's locations, which are normal, the two methods find the same divergence.
        score = lane_max(grouped if settings.kliep else maximum(best, grouped))
        stream.joint_leader = -1
        if leading > 0:
            channel = channels[leader]
            single = single_score(channel, schedule[_phase(channel)], leading, settings.evidence)
            score = max(score, np.float32(single))
        if leading_joint > 0:
            channel = channels[joint_leader]
            now = schedule[_phase(channel)]
            joint = joint_score(channel, now, settings.joint_evidence, solvers.newton, values)
            if joint > score:
                score, stream.joint_leader = np.float32(joint), joint_leader
        stream.rows += 1
        stream.watching = watching
        stream.unreported_score = score
        stream.score = scores[row] = max(score, lane_max(reported))
        if score >= 1.0 and not settings.learning:
            return row + 1
    return 0


@kernel
def skip(channels: Any, rings: Any, window: int, count: int) -> None:
    """Make room in the rings for rows that never came. The test windows count only real rows."""
    for number in range(len(channels)):
        channel = channels[number]
        ticks = count % channel.cycle if channel.cycle else min(count, window // 4)
        for _ in range(ticks if channel.spacing < 2 or channel.cycle else 0):
            channel.gap += 1
            _store(channel, rings[number], np.float32(np.nan), window)
        channel.gap += count - ticks


@kernel
def latest_scores(channels: Any, schedule: Any, own: Any, pairs: Any, pooled: Any) -> None:
    """uLSIF's every score at the latest row: by channel, function or neighbour, and window."""
    for number in range(len(channels)):
        channel = channels[number]
        if channel.watching:
            now = schedule[_phase(channel)]
            for function in range(FUNCTIONS):
                store(own[number], function * LANES, function_scores(channel, function, now))
            for neighbour in range(NEIGHBOURS):
                sums = load(channel.pair_sums, neighbour * LANES)
                store(pairs[number], neighbour * LANES, pair_scores(channel, sums * sums, now))
            inverse_limit = channels[number - number % NEIGHBOURS].inverse_group_limit
            store(pooled[number], 0, pooled_evidence(channel, now) * inverse_limit)
