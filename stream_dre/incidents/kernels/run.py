"""The loop over rows: read each against the long memory, judge it, and learn it."""

from stream_dre._durations import HOUR
from stream_dre._numerics.jit import inline, inner, kernel
from stream_dre._numerics.records import Floats, Integers, Records
from stream_dre.conditioning.kernels import planes
from stream_dre.conditioning.kernels.memory import rows as memory
from stream_dre.conditioning.kernels.memory import signals
from stream_dre.conditioning.kernels.memory.channel import Channel
from stream_dre.conditioning.kernels.memory.clock import Clock
from stream_dre.conditioning.kernels.memory.views import FEWEST_MOVES
from stream_dre.incidents.kernels import blips, evidence, life, rules
from stream_dre.incidents.kernels.state import (
    ACCEPTED,
    BELOW,
    BLIP,
    FREE,
    LIMIT,
    NO_RULE,
    NOTHING,
    OTHER_INTERVALS,
    Group,
    Rule,
    Settings,
    Tally,
    Watch,
)

LEVEL = 2.7  # the root divergence that pages, at the default interval
CONFIRM_SECONDS = 59.0  # for which further readings must bear out an unusual one
MOST_CONFIRMING = 3  # such readings
GLITCH = 1.0  # ranges; an unconfirmed reading further out is not learnt
RULE_SEVERITY = 1.5  # so that four sensors failing together are severe
LONGEST_HABIT = (
    70 * HOUR
)  # of an incident are kept by time of day: a weekend, but not a daily habit
LONGEST_JOB = 3 * HOUR  # that is expected again after one week
GROSS_ROWS = 4  # after which a severe fault pages by rule, however restless the stream has been
SAME_EPISODE = 12  # calm rows that do not end one


@inline
def _is_watched(rule: Rule, channels: Records[Channel]) -> bool:
    if 0 <= rule.only_while < len(channels):
        switch = channels[rule.only_while].signals
        return switch.recent[0] > 0 and not rule.ignore
    return not rule.ignore


@inline
def _look_away(channel: Channel) -> None:
    """A run that began while nobody watched has no known length."""
    for signal in range(signals.REPEATS, signals.SIGNALS):
        channel.signals.latest[signal] = 0
    channel.signals.is_unbroken = False


@inline
def _note(channel: Channel, watch: Watch, tally: Tally) -> None:
    episode = watch.episode
    if watch.group == FREE and (episode.calm > SAME_EPISODE or not episode.row):
        episode.row, episode.time = tally.row, tally.time
    episode.calm = 0
    for i in range(len(channel.band)):
        watch.sighting.band[i] = channel.band[i]
    watch.sighting.before = channel.value - channel.signals.latest[signals.JUMP]


@inline
def _judge(channel: Channel, watch: Watch, rule: Rule, confirming: int) -> float:
    """Weigh the channel's latest reading, and return its term in the basis function."""
    value, term, distance, watch.is_glitch = channel.value, 0.0, 0.0, False
    if value == value:
        if watch.episode.calm > SAME_EPISODE and watch.group == FREE:
            watch.episode.sides = 0
        if channel.ranges.known and evidence.is_beyond_a_margin(channel):
            term, distance = evidence.basis_term(channel, watch, rule.sides)
            if abs(value - channel.band[planes.EXPECTED]) < rule.least_size:
                term = distance = 0.0
        watch.episode.run = watch.episode.run + 1 if term > 0 else 0
        # One rise of a rare counter, or one step of a coarse gauge, is its ordinary life.
        is_coarse = channel.counter.is_counter or channel.signals.moves < FEWEST_MOVES
        if watch.episode.run <= max(confirming, int(is_coarse)):
            watch.is_glitch = distance > GLITCH and not is_coarse
            term = distance = 0.0
        evidence.advance_windows(watch, term, distance)
        watch.beyond_limit = 0 if rule.low <= value <= rule.high else watch.beyond_limit + 1
    watch.rule = NO_RULE
    if watch.beyond_limit > confirming:
        watch.rule = LIMIT
    elif channel.ranges.known and rules.may_be_broken(channel):
        watch.rule = rules.broken_rule(channel)
    return term


@inline
def _learn(channel: Channel, watch: Watch, group: Group, age: float) -> None:
    lasted = 0.0 if watch.group == FREE else age - group.opened
    is_outage = watch.distance >= life.SEVERE and watch.episode.sides & BELOW > 0
    channel.calendar.is_suspect |= lasted > LONGEST_JOB or is_outage
    # An epoch that ended now could make a fault usual just before it pages.
    is_building = 0 < watch.episode.run <= 2 * GROSS_ROWS
    memory.learn(channel, age, lasted < LONGEST_HABIT and not group.is_real, not is_building)


@inline
def _confirming(now: Clock) -> int:
    """Where rows come quickly, a lone spike is an outlier and no incident."""
    if not now.timed or MOST_CONFIRMING * now.step <= CONFIRM_SECONDS:
        return MOST_CONFIRMING
    return int(CONFIRM_SECONDS / now.step)


@inner
def _score(
    groups: Records[Group], tally: Tally, settings: Settings, pooling: float, blip: float
) -> None:
    highest, breaks_rule = 0.0, False
    for number in range(len(groups)):
        group = groups[number]
        if number == FREE or group.members:
            test_mean = pooling * evidence.strength(group.short, group.long)
            divergence = evidence.root_divergence(tally.reference, test_mean) / LEVEL
            by_rule = group.broken_rules > 0 or group.is_gross
            group.score = max(divergence / settings.thresholds[0], 1.0 * by_rule)
            highest, breaks_rule = max(highest, divergence), breaks_rule or by_rule
    tally.score = max(highest / settings.thresholds[0], 1.0 * breaks_rule)
    highest, breaks_rule = max(highest, blip), breaks_rule and blip <= settings.thresholds[0]
    for number in range(1 + OTHER_INTERVALS):
        life.fade(tally.pagers[number])
        if number:
            life.follow(tally.pagers[number], highest / settings.thresholds[number], breaks_rule)


@kernel
def run(
    streams: Records[memory.Stream],
    channels: Records[Channel],
    tallies: Records[Tally],
    watches: Records[Watch],
    groups: Records[Group],
    all_settings: Records[Settings],
    channel_rules: Records[Rule],
    windows: Floats,
    zone: Floats,
    work: Floats,
    rows: Floats,
    times: Floats,
    numbers: Integers,
    out: Floats,
    scores: Floats,
    start: int,
) -> int:
    """Take the rows from `start` until an incident opens or ends.

    Returns the row to go on from if one did, and otherwise 0. With no rows, it closes the
    incidents that have been accepted.
    """
    stream, tally, settings = streams[0], tallies[0], all_settings[0]
    now, width = stream.clock, len(channels)
    for number in range(1, len(groups)):
        if groups[number].news == ACCEPTED and groups[number].members:
            life.review(groups, number, channels, watches, now)
    known, pooling, gross = 0, 1.0, life.SEVERE * max(settings.thresholds[0], 1.0)
    for row in range(start, len(rows)):
        memory.read(stream, channels, settings.cycle, zone, work, rows[row], times[row], out, row)
        tally.row, tally.time = numbers[row], times[row]
        if tally.maintenance_due:
            tally.maintained_until, tally.maintenance_due = now.now + tally.maintenance_due, 0.0
        tally.in_maintenance = now.now < tally.maintained_until or (
            now.timed and rules.is_scheduled(windows, now.local)
        )
        if tally.in_maintenance:
            for position in range(width):
                _look_away(channels[position])
            scores[row] = tally.score = 0.0
            continue

        is_quiet = True
        for number in range(len(groups)):
            group = groups[number]
            is_quiet &= not group.members or group.rows > life.LEAVING_ROWS
            group.short = group.long = group.squares = 0.0
            group.is_gross = False
            group.broken_rules = group.broken_limits = group.news = NOTHING
        confirming, basis, counted, blip = _confirming(now), 0.0, 0, 0.0
        if width >= blips.FEWEST_CHANNELS and not confirming:
            blip = blips.weigh(channels, watches, tally.blips, now) * is_quiet
        has_blip = blip > settings.thresholds[0]
        for position in range(width):
            channel, watch, rule = channels[position], watches[position], channel_rules[position]
            if out[planes.FLIPPED, row, position]:
                watch.short = watch.long = watch.distance = 0.0
            if _is_watched(rule, channels):
                basis += _judge(channel, watch, rule, confirming)
                counted += channel.ranges.known
                if has_blip and not watch.rule and blips.counts(watch.blip, rule):
                    watch.rule, watch.distance = BLIP, blips.distance(watch.blip, channel)
                if (watch.episode.run or watch.beyond_limit) and channel.value == channel.value:
                    _note(channel, watch, tally)
                watch.episode.calm = 0 if watch.rule else watch.episode.calm + 1
            else:
                if not rule.ignore:
                    _look_away(channel)
                if watch.group == FREE or rule.ignore:
                    watch.short = watch.long = watch.distance = watch.rule = NO_RULE
            group = groups[watch.group]
            group.short += evidence.short_term(watch)
            group.long += watch.long
            group.squares += max(watch.distance, RULE_SEVERITY * (NO_RULE < watch.rule < BLIP)) ** 2
            group.broken_rules += watch.rule != NO_RULE
            if watch.episode.run > GROSS_ROWS:
                group.is_gross |= watch.distance > gross * channel.ranges.youth
            group.broken_limits += watch.rule == LIMIT
        if counted != known:
            known, pooling = counted, evidence.pooling(counted)

        _score(groups, tally, settings, pooling, blip)
        scores[row] = tally.score
        is_ordinary, has_news = True, False
        for number in range(1, len(groups)):
            if groups[number].members:
                life.review(groups, number, channels, watches, now)
                is_ordinary &= groups[number].rows < life.BRIEF_ROWS
                has_news |= groups[number].news != NOTHING
        if groups[FREE].score > life.HOLD and settings.pages:
            before = tally.numbered
            life.admit(groups, tally, channels, watches, now.age)
            has_news |= tally.numbered > before

        if is_ordinary:
            evidence.learn_reference(tally.reference, pooling * basis)
        for position in range(width):
            rule, watch = channel_rules[position], watches[position]
            if rule.ignore or (_is_watched(rule, channels) and not watch.is_glitch):
                _learn(channels[position], watch, groups[watch.group], now.age)
        if has_news:
            return row + 1
    return 0
