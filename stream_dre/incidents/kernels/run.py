"""The loop over rows: read each against the long memory, judge it, and learn it."""

import math

from stream_dre._numerics.jit import inline, inner, kernel
from stream_dre._numerics.records import Floats, Integers, Records
from stream_dre.conditioning.kernels import planes
from stream_dre.conditioning.kernels.clock import Clock
from stream_dre.conditioning.kernels.memory import rows as memory
from stream_dre.conditioning.kernels.memory import signals
from stream_dre.conditioning.kernels.memory.channel import Channel
from stream_dre.conditioning.kernels.relations import rows as relating
from stream_dre.conditioning.kernels.relations.state import Relation, Sampling
from stream_dre.incidents.kernels import (
    baseline,
    climbs,
    excursions,
    features,
    groups,
    judging,
    maintenance,
    pagers,
    peaks,
    ratio,
    warnings,
)
from stream_dre.incidents.kernels.state import (
    FEATURES,
    FREE,
    OTHER_INTERVALS,
    PAGING_RULES,
    UNUSUAL,
    Cover,
    Example,
    Feature,
    Finding,
    Group,
    Rule,
    Settings,
    Tally,
    Watch,
)

CLEAR_DRIFT = math.log(2.0)  # a running mean that is outside its old range by that range's width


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
    watch.ratio = watch.persisting = watch.lasting = watch.distance = watch.reasons = 0


@inline
def _find_company(
    channels: Records[Channel], watches: Records[Watch], rules: Records[Rule], found: Finding
) -> None:
    found.width, found.surprises = 0, 0.0
    for position in range(len(channels)):
        channel, watch = channels[position], watches[position]
        watch.surprise = 0.0
        if channel.ranges.known and _is_watched(rules[position], channels):
            if channel.value == channel.value:
                watch.surprise = features.jump_surprise(channel, watch)
            found.width, found.surprises = found.width + 1, found.surprises + watch.surprise
    if found.width > 1:
        peaks.follow(found.company, found.surprises / math.sqrt(found.width), True)


@inner
def _evaluate(curves: ratio.Curves, level: float, watch: Watch, found: Finding) -> None:
    watch.ratio = ratio.evaluate(curves, found.features) * math.exp(-level)
    # A slow fault may hide from the ratio for a while, as at night or under a light load.
    still_wears = watch.excursion.misfit != 0 and found.features[Feature.WEAR] > 0
    still_drifts = (
        not watch.excursion.has_jumped and found.features[Feature.DRIFT_OVER_WANDER] > CLEAR_DRIFT
    )
    goes_on = watch.group != FREE and (still_wears or still_drifts)
    watch.reasons |= UNUSUAL * (watch.ratio >= ratio.HOLD or goes_on)


@inner
def _write(example: Example, watch: Watch, position: int, tally: Tally) -> None:
    example.row, example.channel = tally.row, position
    example.is_ruled = watch.reasons & PAGING_RULES != 0
    for feature in range(FEATURES):
        example.features[feature] = tally.finding.features[feature]
    tally.examples += 1


@inline
def _score(incidents: Records[Group], tally: Tally, settings: Settings, now: Clock) -> None:
    highest, by_rule = 0.0, False
    for number in range(len(incidents)):
        highest = max(highest, incidents[number].ratio)
        by_rule |= incidents[number].reasons & PAGING_RULES != 0
    tally.score = max(ratio.score(highest), 1.0 * by_rule)
    for number in range(OTHER_INTERVALS if tally.score else 0):
        share = highest / settings.other_levels[number]
        pagers.follow(tally.other_pagers[number], share, by_rule, now)


@kernel
def run(
    streams: Records[memory.Stream],
    channels: Records[Channel],
    samplings: Records[Sampling],
    relations: Records[Relation],
    tallies: Records[Tally],
    watches: Records[Watch],
    incidents: Records[Group],
    all_settings: Records[Settings],
    all_curves: Records[ratio.Curves],
    examples: Records[Example],
    rules: Records[Rule],
    all_climbs: Records[climbs.Climb],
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
    """Take the rows from `start` until an incident's life must take a step, or relations be fitted.

    Returns the row to go on from if so, and otherwise 0. Readings are written to `examples`
    while that has room.
    """
    stream, tally, settings, sampling = streams[0], tallies[0], all_settings[0], samplings[0]
    has_baseline = min(settings.baseline.seconds, settings.baseline.rows) < math.inf
    now, width, free = stream.clock, len(channels), incidents[FREE]
    for row in range(start, len(rows)):
        memory.read(stream, channels, settings.cycle, zone, work, rows[row], times[row], out, row)
        tally.row, tally.time = numbers[row], now.time if times[row] == times[row] else times[row]
        maintenance.follow(tally.maintenance, now, windows, stream.local.seconds)
        if tally.maintenance.is_on or now.is_ahead:
            for position in range(width):
                _look_away(channels[position], watches[position], now)
                if rules[position].is_waveform:
                    out[planes.WATCHED, row, position] = 0.0
            for position in range(len(relations)):
                relations[position].unbroken = 0
            for number in range(len(incidents)):
                incidents[number].is_spreading = False
            scores[row] = tally.score = 0.0
            continue

        is_spreading = False
        for number in range(len(incidents)):
            groups.clear(incidents[number])
            is_spreading |= incidents[number].is_spreading
        if len(relations):
            relating.expect(relations, channels, now)
        for number in range(len(all_climbs)):
            climb = all_climbs[number]
            channel, watch, rule = (
                channels[climb.channel],
                watches[climb.channel],
                rules[climb.channel],
            )
            if _is_watched(rule, channels):
                warnings.follow(climb, channel, watch, rule, settings.warn_before, now)
        _find_company(channels, watches, rules, tally.finding)
        for position in range(width):
            channel, watch, rule = channels[position], watches[position], rules[position]
            if out[planes.FLIPPED, row, position]:
                _drop_evidence(watch)
                peaks.forget(watch.peaks)
                watch.earlier_until = watch.excursion.usual.unit = 0.0
            if rule.is_waveform:
                out[planes.WATCHED, row, position] = _is_watched(rule, channels)
            if _is_watched(rule, channels):
                own_covers = covers[rule.first_cover : rule.stop_cover]
                judging.judge(channel, watch, rule, own_covers, now, tally.finding)
                if tally.finding.is_described:
                    _evaluate(all_curves[0], settings.level, watch, tally.finding)
                    if tally.examples < len(examples):
                        _write(examples[tally.examples], watch, position, tally)
                if watch.reasons or watch.unusual.rows or watch.beyond_limit.rows:
                    excursions.note(channel, watch, rule, stream, tally)
            else:
                if not rule.ignore:
                    _look_away(channel, watch, now)
                if watch.group == FREE or rule.ignore:
                    _drop_evidence(watch)
                watch.is_withheld = not rule.ignore
            groups.add(incidents[watch.group], watch, now)

        _score(incidents, tally, settings, now)
        scores[row] = tally.score
        takes_step = False
        for number in range(1, len(incidents)):
            if incidents[number].members:
                takes_step |= groups.follow(incidents[number], number, watches, tally, now)
        tally.pages = free.reasons & PAGING_RULES != 0 or free.ratio >= 1
        tally.joins = is_spreading and free.reasons != 0

        for position in range(width):
            channel, watch = channels[position], watches[position]
            excursions.learn(channel, watch, incidents[watch.group], stream)
            if channel.implied.is_known:
                relating.show(channel, out, row, position)
            if has_baseline and not rules[position].is_input:
                has_ended = baseline.follow(channel, watch, settings.baseline, stream)
                if has_ended and position < len(relations):
                    relations[position].is_due = sampling.is_due = True
        if len(relations) and now.rows >= sampling.next_row:
            relating.sample(sampling, relations, channels, now)
        tally.takes_step = settings.pages and (takes_step or tally.pages or tally.joins)
        if tally.takes_step or sampling.is_due:
            return row + 1
    return 0
