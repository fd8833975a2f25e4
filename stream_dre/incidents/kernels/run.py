"""The loop over rows: read each against the long memory, judge it, and learn it."""

from stream_dre._numerics.jit import inline, inner, kernel
from stream_dre._numerics.records import Floats, Integers, Records
from stream_dre.conditioning.kernels import planes
from stream_dre.conditioning.kernels.clock import Clock, is_timed
from stream_dre.conditioning.kernels.memory import rows as memory
from stream_dre.conditioning.kernels.memory import signals
from stream_dre.conditioning.kernels.memory.channel import Channel
from stream_dre.incidents.kernels import (
    blips,
    evidence,
    excursions,
    groups,
    judging,
    maintenance,
    pagers,
)
from stream_dre.incidents.kernels.state import (
    BLIP,
    FREE,
    OTHER_INTERVALS,
    PAGING_RULES,
    Cover,
    Group,
    Rule,
    Settings,
    Tally,
    Watch,
)

LEVEL = 2.7  # the root divergence that pages, at the default interval
REFERENCE_INCIDENT_ROWS = 34  # of an incident still enter the ratio's reference


@inline
def _is_watched(rule: Rule, channels: Records[Channel]) -> bool:
    if 0 <= rule.only_while < len(channels):
        switch = channels[rule.only_while].signals
        return switch.previous > 0 and not rule.ignore
    return not rule.ignore


@inline
def _look_away(channel: Channel, watch: Watch, now: Clock) -> None:
    signals.look_away(channel.signals, now.age)
    watch.unusual.rows = watch.severe.rows = watch.beyond_limit.rows = 0


@inline
def _drop_evidence(watch: Watch) -> None:
    watch.short = watch.long = watch.distance = watch.reasons = 0


@inner
def _score(
    incidents: Records[Group], tally: Tally, settings: Settings, pooling: float, blip: float
) -> None:
    highest, reasons = 0.0, 0
    for number in range(len(incidents)):
        group = incidents[number]
        if number == FREE or group.members:
            test_mean = pooling * evidence.strength(group.short, group.long)
            divergence = evidence.root_divergence(tally.reference, test_mean) / LEVEL
            by_rule = group.reasons & PAGING_RULES != 0
            group.score = max(divergence / settings.thresholds[0], 1.0 * by_rule)
            highest, reasons = max(highest, divergence), reasons | group.reasons & PAGING_RULES
    tally.score = max(highest / settings.thresholds[0], 1.0 * (reasons != 0))
    for number in range(1 + OTHER_INTERVALS):
        pagers.fade(tally.pagers[number])
        if number:
            score = max(highest, blip) / settings.thresholds[number]
            pagers.follow(tally.pagers[number], score, reasons & ~BLIP != 0)


@kernel
def run(
    streams: Records[memory.Stream],
    channels: Records[Channel],
    tallies: Records[Tally],
    watches: Records[Watch],
    incidents: Records[Group],
    all_settings: Records[Settings],
    rules: Records[Rule],
    covers: Records[Cover],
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
    """Take the rows from `start` until an incident's life must take a step.

    Returns the row to go on from if it must, and otherwise 0.
    """
    stream, tally, settings = streams[0], tallies[0], all_settings[0]
    now, width, free = stream.clock, len(channels), incidents[FREE]
    known, pooling = 0, 1.0
    for row in range(start, len(rows)):
        memory.read(stream, channels, settings.cycle, zone, work, rows[row], times[row], out, row)
        tally.row, tally.time = numbers[row], now.time if times[row] == times[row] else times[row]
        maintenance.follow(tally.maintenance, now, windows, stream.local.seconds)
        if tally.maintenance.is_on or now.is_ahead:
            for position in range(width):
                _look_away(channels[position], watches[position], now)
            for number in range(len(incidents)):
                incidents[number].is_spreading = False
            scores[row] = tally.score = 0.0
            continue

        is_spreading = False
        for number in range(len(incidents)):
            groups.clear(incidents[number])
            is_spreading |= incidents[number].is_spreading
        basis, counted, blip = 0.0, 0, 0.0
        if width >= blips.FEWEST_CHANNELS and is_timed(now) and now.step >= blips.SHORTEST_STEP:
            blip = blips.weigh(channels, watches, tally.blips, now, settings.normal_blip)
        has_blip = blip > settings.thresholds[0] and not is_spreading
        for position in range(width):
            channel, watch, rule = channels[position], watches[position], rules[position]
            if out[planes.FLIPPED, row, position]:
                _drop_evidence(watch)
                watch.baseline_until = watch.excursion.usual.unit = 0.0
            if _is_watched(rule, channels):
                own_covers = covers[rule.first_cover : rule.stop_cover]
                judging.judge(channel, watch, rule, own_covers, now, tally.finding)
                counted += channel.ranges.known
                if has_blip and blips.counts(watch.blip, rule):
                    watch.reasons |= BLIP
                    watch.distance = max(watch.distance, blips.distance(watch.blip, channel))
                if watch.reasons or watch.unusual.rows or watch.beyond_limit.rows:
                    excursions.note(channel, watch, rule, stream, tally)
                    # A fault that is never learnt must not make the stream seem restless either.
                    if excursions.may_be_habit(watch.excursion, incidents[watch.group]):
                        basis += tally.finding.term
            else:
                if not rule.ignore:
                    _look_away(channel, watch, now)
                if watch.group == FREE or rule.ignore:
                    _drop_evidence(watch)
                watch.is_withheld = not rule.ignore
            groups.add(incidents[watch.group], watch, now)
        if counted != known:
            known, pooling = counted, evidence.pooling(counted)

        _score(incidents, tally, settings, pooling, blip)
        scores[row] = tally.score
        is_ordinary, takes_step = True, False
        for number in range(1, len(incidents)):
            group = incidents[number]
            if group.members:
                takes_step |= groups.follow(group, number, watches, tally, now)
                is_ordinary &= now.rows - group.opened.rows < REFERENCE_INCIDENT_ROWS
        tally.pages = (
            free.score >= pagers.needed(tally.pagers[0]) or free.reasons & PAGING_RULES != 0
        )
        tally.joins = is_spreading and free.score > groups.HOLD

        if is_ordinary:
            evidence.learn_reference(tally.reference, pooling * basis)
        for position in range(width):
            watch = watches[position]
            excursions.learn(channels[position], watch, incidents[watch.group], stream)
        if settings.pages and (takes_step or tally.pages or tally.joins):
            return row + 1
    return 0
