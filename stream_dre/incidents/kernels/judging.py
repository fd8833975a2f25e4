"""Judge one channel's latest reading: by its limits, as a dead sensor, and against its range."""

import math

from stream_dre._durations import DAY
from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Records
from stream_dre.conditioning.kernels.clock import Clock, is_timed
from stream_dre.conditioning.kernels.memory import signals
from stream_dre.conditioning.kernels.memory.channel import FEWEST_MOVES, Channel
from stream_dre.conditioning.kernels.planes import EXPECTED, HIGH, LOW
from stream_dre.incidents.kernels import covers as verdicts
from stream_dre.incidents.kernels import dead, excursions, features, spans
from stream_dre.incidents.kernels.covers import outwards
from stream_dre.incidents.kernels.state import (
    CLIMB,
    DOWN,
    EARLIER_RANGE,
    FROZEN,
    GROSS,
    JUMPED,
    LIKE_REAL,
    LIMIT,
    LONG_RUN,
    MISSED_JOB,
    SEVERE,
    SEVERITY_LIMIT,
    UNUSUAL,
    UP,
    ZERO,
    Cover,
    Finding,
    Range,
    Rule,
    Watch,
)

ROWS_ON_THE_WAY = 2  # that may lie between the range and values that were called normal
MOST_DISTANCE = 1e6  # ranges


@inline
def _counts(streak: spans.Streak, rule: Rule, now: Clock) -> bool:
    """Whether a streak has lasted long enough to be a fault."""
    if rule.least_seconds and now.age - streak.began < rule.least_seconds:
        return False
    # The stamp that made a gap may be wrong, and with it the time of day and maintenance.
    if now.after_gap and now.step < DAY / 2 and streak.rows == 1:
        return False
    if not is_timed(now):
        return streak.rows >= spans.UNUSUAL.most_rows
    return spans.has_lasted(spans.UNUSUAL, streak, now)


@inline
def _in_ranges(channel: Channel, excess: float, unit: float) -> float:
    """A channel that has only ever been 0 has no range, and its smallest step stands in."""
    unit = unit or channel.signals.quantum
    return min(excess / unit, MOST_DISTANCE) if unit > 0 else 1.0 * (excess > 0)


@inline
def _against(finding: Finding, channel: Channel, earlier: Range, excess: float) -> None:
    """Take a range from before earlier incidents, if the reading lies further outside that."""
    distance = _in_ranges(channel, excess, earlier.unit)
    if distance > finding.distance:
        finding.distance, finding.source, finding.is_outside = distance, EARLIER_RANGE, True
        finding.limits[0], finding.limits[1] = earlier.limits[0], earlier.limits[1]


@inner
def _examine(
    channel: Channel, watch: Watch, rule: Rule, covers: Records[Cover], now: Clock, found: Finding
) -> int:
    """Fill `found` for a reading that may stand out. Returns its reasons, were it borne out."""
    value, expected = channel.value, channel.band[EXPECTED]
    side = UP if value > expected else DOWN
    knows_habits = not excursions.in_habit_learning(channel, now)
    # A machine may start a little late, so one zero is judged against all hours.
    is_zero = dead.is_zero_where_it_never_is(channel, knows_habits and watch.unusual.rows > 0)
    if abs(value - expected) < rule.least_size or (rule.is_input and not is_zero):
        return 0
    reasons = UNUSUAL if features.describe(channel, watch, rule, covers, now, found) else 0
    found.distance = _in_ranges(channel, found.excess, channel.ranges.unit)
    if not rule.sides >> side & 1:
        return reasons

    to_normal = verdicts.distance_to_normal(covers, value, side, now.age, False)
    to_normal = min(to_normal, features.unexplained(channel))
    if to_normal and is_zero:
        reasons, found.is_outside = reasons | ZERO, True
    if now.age < watch.earlier_until:
        excess = min(outwards(value, side) - watch.earlier.limits[side], to_normal)
        if excess > SEVERITY_LIMIT * watch.earlier.unit:
            _against(found, channel, watch.earlier, excess)
    real = verdicts.real_cover(covers, value)
    if real >= 0:
        cover, found.resembles_real = covers[real], True
        place = outwards(value, cover.side)
        if place >= cover.pages_from:
            _against(found, channel, cover.usual, place - cover.usual.limits[cover.side])
            reasons |= LIKE_REAL
    if found.distance >= SEVERITY_LIMIT * channel.ranges.short_history_factor:
        reasons |= SEVERE
    return reasons


@inner
def _judge_value(
    channel: Channel, watch: Watch, rule: Rule, covers: Records[Cover], now: Clock, found: Finding
) -> int:
    """Returns the reasons that are borne out, and decides whether the reading may be learnt."""
    value = channel.value
    outside = max(value - channel.band[HIGH], channel.band[LOW] - value)
    outside = min(outside, features.unexplained(channel))
    side = UP if value > channel.band[EXPECTED] else DOWN
    reasons = _examine(channel, watch, rule, covers, now, found)
    spans.extend(watch.unusual, reasons != 0, now)
    spans.extend(watch.severe, reasons & SEVERE != 0, now)

    # One rise of a rare counter, or one step of a coarse gauge, is its ordinary life.
    is_coarse = channel.counter.is_counter or channel.signals.moves < FEWEST_MOVES
    excused_rows = int(is_coarse and now.step < DAY / 2)
    if not reasons & LIKE_REAL and verdicts.is_on_the_way(covers, value, side, now.age):
        excused_rows = ROWS_ON_THE_WAY
    if watch.unusual.rows > excused_rows and _counts(watch.unusual, rule, now):
        is_gross = watch.severe.rows > 0 and spans.has_lasted(spans.GROSS, watch.severe, now)
        found.is_described = reasons & UNUSUAL != 0
        return reasons & ~UNUSUAL | GROSS * is_gross

    # What does not page is learnt, but for glitches, severe readings and those called normal.
    distance, unit = _in_ranges(channel, outside, channel.ranges.unit), channel.ranges.unit
    is_severe = distance >= SEVERITY_LIMIT and not excursions.in_habit_learning(channel, now)
    is_excused = verdicts.distance_to_normal(covers, value, side, now.age, False) < outside
    is_far_out = found.distance > excursions.FAR_OUT
    if not verdicts.is_accepted(covers, value, unit, now.age):
        watch.is_withheld = is_severe or is_excused
        if watch.is_withheld:
            spans.extend(watch.let_pass, True, now)
            watch.is_withheld = not spans.has_lasted(spans.NEW_LEVEL, watch.let_pass, now)
        watch.is_withheld |= reasons != 0 and is_far_out and not is_coarse
    found.distance = 0.0
    return 0


@inner
def _judge_run(
    channel: Channel, watch: Watch, rule: Rule, covers: Records[Cover], now: Clock, found: Finding
) -> int:
    reason, found.run_seconds = dead.long_run(channel, now)
    if rule.is_waveform and dead.is_part_of_a_cycle(channel, reason):
        return 0
    is_normal = reason & rule.normal_runs != 0 and (
        found.run_seconds <= rule.normal_seconds or reason == MISSED_JOB
    )
    is_normal |= reason == FROZEN and verdicts.may_stand_still(covers, channel.value, now.age)
    if reason and (is_normal or found.run_seconds < rule.least_seconds):
        # A run that is let pass must not become the usual one, which a longer is measured by.
        watch.is_withheld |= reason != MISSED_JOB
        for signal in range(signals.REPEATS, signals.SIGNALS):
            channel.epochs.pending[signal] = -math.inf
        return 0
    return reason


@inline
def _may_stand_out(channel: Channel, watch: Watch, rule: Rule, age: float) -> bool:
    """A quick test, which nearly all ordinary readings fail."""
    value, earlier = channel.value, watch.earlier.limits
    is_outside = (value < channel.band[LOW]) | (value > channel.band[HIGH])
    is_outside |= (age < watch.earlier_until) & ((value > earlier[0]) | (-value > earlier[1]))
    return features.is_candidate(channel, watch) | is_outside | (rule.real_reasons != 0)


@inline
def judge(
    channel: Channel, watch: Watch, rule: Rule, covers: Records[Cover], now: Clock, found: Finding
) -> None:
    """Set the channel's reasons. A row without its reading leaves those of the last one."""
    value, reasons = channel.value, watch.reasons & ~LONG_RUN
    found.distance = watch.straying = 0.0
    found.source = JUMPED
    found.is_described = found.is_outside = found.resembles_real = False
    watch.is_muted &= channel.signals.moved_at < now.age or value != value
    watch.is_withheld = watch.is_muted
    watch.let_pass.rows += watch.is_muted
    is_judged = channel.ranges.known and not watch.is_muted
    if value == value:
        if (
            watch.let_pass.rows
            and not watch.is_muted
            and channel.band[LOW] <= value <= channel.band[HIGH]
        ):
            # The way back from readings that were not learnt is no jump.
            channel.signals.is_unbroken, watch.let_pass.rows = False, 0
            signals.resume(channel.signals, value, channel.signals.resumed_at)
        reasons &= LIMIT
        if is_judged and _may_stand_out(channel, watch, rule, now.age):
            reasons |= _judge_value(channel, watch, rule, covers, now, found)
        else:
            watch.unusual.rows = watch.severe.rows = 0
        watch.distance, watch.ratio = found.distance, 0.0
        watch.strain = channel.implied.strain * channel.implied.is_broken
        features.add_running_means(watch, found)
    limited = excursions.limited_value(channel, rule)
    if limited == limited:
        spans.extend(watch.beyond_limit, not rule.low <= limited <= rule.high, now)
        is_broken = watch.beyond_limit.rows > 0 and _counts(watch.beyond_limit, rule, now)
        reasons = reasons & ~LIMIT | LIMIT * is_broken
    if is_judged and dead.may_have_long_run(channel):
        reasons |= _judge_run(channel, watch, rule, covers, now, found)
    watch.reasons = reasons & ~CLIMB | CLIMB * watch.time_left.is_near
