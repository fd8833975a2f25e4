"""How incidents open, spread, and end, and what is learnt from them."""

import math

from stream_dre._durations import DAY
from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Records
from stream_dre.conditioning.kernels.memory import epochs, modes, signals
from stream_dre.conditioning.kernels.memory.channel import VIEWS, Channel
from stream_dre.conditioning.kernels.memory.clock import Clock
from stream_dre.incidents.kernels.evidence import TINY, strength
from stream_dre.incidents.kernels.state import (
    FREE,
    OPENED,
    RECOVERED,
    SETTLED,
    Group,
    Pager,
    Tally,
    Watch,
)

HOLD = 0.65  # score above which an incident stays open
CALM_SECONDS = 7200.0  # that end an incident, or up to twice as many after a long one
FEWEST_CALM_ROWS = 8.0
MOST_CALM_ROWS = 24.0
MEMBER_SHARE = 0.15  # of the leading channel's evidence, for another to be named
SPREADING_ROWS = 42.0  # for each of its channels, in which an incident takes in further ones
MOST_SPREADERS = 10.0
SEPARATE = 2.2  # score at which a fault is its own, though another incident is spreading
FATIGUE = 0.16  # what each recent page adds to the score that pages
FATIGUE_ROWS = 480.0
BRIEF_ROWS = 34.0  # of an incident still enter the ratio's reference
# An incident may be the first sight of a habit if it is brief or slight, or the stream young.
BRIEF = 3000.0  # seconds
YOUNG = 7 * DAY
SLIGHT = 0.62  # ranges
SPIKE_ROWS = 16.0  # one that is severe for longer can only be a young stream's mode,
MODE_TIME = 0.15  # and only once such have taken this share of its rows
SEVERE = 3.0  # ranges; about twenty deviations of Gaussian noise
SETTLING = DAY
FEWEST_SETTLING_ROWS = 24
SHORTEST_HISTORY = 256  # rows; less is too little to hold a stream to for days
ONSET_ROWS = 48  # within which all that goes wrong is one incident
LEAST_TERM = 0.05  # a channel with less evidence has none to speak of
LEAVING_ROWS = 240  # calm rows after which a channel leaves an incident that goes on


@inline
def needed(pager: Pager) -> float:
    """The score that pages. A stream that has paged a lot lately needs more."""
    return 1 + FATIGUE * pager.recent_pages


@inline
def count_page(pager: Pager) -> None:
    pager.pages += 1
    pager.recent_pages += 1


@inline
def fade(pager: Pager) -> None:
    pager.recent_pages = pager.recent_pages * (1 - 1 / FATIGUE_ROWS) + TINY


@inline
def follow(pager: Pager, score: float, breaks_rule: bool) -> None:
    """Count the pages of another threshold, as if the memory had learnt the same."""
    pager.calm = pager.calm + 1 if score < HOLD and not breaks_rule else 0
    if pager.is_open:
        pager.is_open = pager.calm < 2 * MOST_CALM_ROWS
    elif score >= needed(pager) or breaks_rule:
        pager.is_open = True
        count_page(pager)


@inner
def release(channel: Channel, watch: Watch, group: Group, now: Clock) -> None:
    """Let a channel learn again. Its readings in the incident count as one epoch's, or not at all.

    One epoch makes nothing usual, but the next like it does: that is how new habits are learnt.
    """
    history, age = channel.epochs, now.age
    reached = watch.episode.reached
    for signal in range(signals.SIGNALS):
        reached[signal] = history.pending[signal]
    jump = max(reached[signals.JUMP], reached[signals.JUMP + 1])
    for side in range(2):
        has_left = watch.episode.sides >> side & 1
        reached[side] = reached[signals.MEAN + side] = reached[side] if has_left else -math.inf
        jump = max(jump, reached[side] + channel.ranges.usual[1 - side])
    # The way back is a jump too.
    reached[signals.JUMP] = reached[signals.JUMP + 1] = jump
    lasted, is_young = group.rows - group.calm, age - history.first_began < YOUNG
    watch.incident_rows += lasted
    if group.all_severe_rows > SPIKE_ROWS:
        may_be_habit = is_young and watch.incident_rows >= MODE_TIME * now.rows
    else:
        may_be_habit = is_young or lasted * now.step <= BRIEF or group.severity < SLIGHT
    if group.news > RECOVERED:
        watch.short = watch.long = watch.distance = 0.0
    elif watch.has_had_real or not may_be_habit:
        epochs.drop_pending(history, age)
        modes.reset(channel.modes, modes.RECORD)
    for view in range(VIEWS):
        channel.views[view].peak = 0.0
    latest = channel.signals.latest
    latest[signals.MEAN] = latest[signals.VALUE] - latest[signals.JUMP]  # it still holds the fault
    channel.held, watch.group = False, FREE
    group.members -= 1


@inner
def review(
    groups: Records[Group],
    number: int,
    channels: Records[Channel],
    watches: Records[Watch],
    now: Clock,
) -> None:
    """End an open incident if its time has come, or let its calm channels go."""
    group, is_new_day = groups[number], False
    if not group.news:
        group.rows += 1
        group.rows_since_joined += 1
        group.calm = group.calm + 1 if group.score < HOLD else 0
        group.severity = max(group.severity, math.sqrt(group.squares))
        group.all_severe_rows += group.squares >= SEVERE**2
        group.severe_rows += 1 if group.squares >= SEVERE**2 else -1
        is_due = now.age - group.today >= SETTLING and group.rows >= FEWEST_SETTLING_ROWS
        is_new_day = is_due and not group.calm
        calm = min(max(CALM_SECONDS / max(now.step, 1.0), FEWEST_CALM_ROWS), MOST_CALM_ROWS)
        if group.calm >= min(max(calm, group.rows / 4), 2 * calm):
            group.news = RECOVERED
        elif is_new_day:
            history = now.rows - group.rows
            is_mild = group.severe_rows < 0 or history < min(SHORTEST_HISTORY, group.rows)
            if is_mild and not (group.is_real or group.broken_limits):
                group.news = SETTLED
            group.today, group.severe_rows = now.age, 0
    for position in range(len(channels)):
        channel, watch = channels[position], watches[position]
        if watch.group == number:
            is_calm = watch.episode.calm > LEAVING_ROWS and watch.short < LEAST_TERM
            if group.news or (is_calm and group.members > 1):
                release(channel, watch, group, now)
            elif is_new_day:
                epochs.drop_pending(channel.epochs, now.age)  # only its last day may settle


@inline
def _destination(groups: Records[Group], pager: Pager, related: int) -> int:
    """The open incident that the free channels' evidence belongs to, a vacant group, or none."""
    free, newest, vacant = groups[FREE], FREE, FREE
    for number in range(1, len(groups)):
        group = groups[number]
        if not group.members:
            vacant = vacant if group.news else number
        elif newest == FREE or group.rows_since_joined < groups[newest].rows_since_joined:
            newest = number
    latest = groups[newest]
    is_separate = free.score > SEPARATE and latest.rows_since_joined > ONSET_ROWS
    is_separate |= free.broken_rules > 0 and (latest.calm > 0 or latest.rows > ONSET_ROWS)
    is_spreading = latest.rows_since_joined < SPREADING_ROWS * min(latest.members, MOST_SPREADERS)
    if not is_separate and (related or is_spreading):
        return related or newest
    pages = free.score >= needed(pager) or free.broken_rules or free.is_gross
    return vacant or newest if pages else FREE


@inner
def admit(
    groups: Records[Group],
    tally: Tally,
    channels: Records[Channel],
    watches: Records[Watch],
    age: float,
) -> None:
    """Put the free channels that stand out in an incident."""
    free, related = groups[FREE], FREE
    leading = LEAST_TERM if free.broken_rules else 0.0
    for position in range(len(watches)):
        watch, partner = watches[position], channels[position].modes.partner
        if watch.group == FREE and strength(watch.short, watch.long) > leading:
            leading = strength(watch.short, watch.long)
            related = watches[partner].group if 0 <= partner < len(watches) else FREE
    target = _destination(groups, tally.pagers[0], related)
    if target == FREE:
        return
    group = groups[target]
    if not group.members:
        tally.numbered += 1
        count_page(tally.pagers[0])
        group.news, group.number, group.is_real = OPENED, tally.numbered, False
        group.rows, group.all_severe_rows, group.opened, group.today = 0, 0, age, age
        group.severity, group.severe_rows = math.sqrt(free.squares), 0
    for position in range(len(watches)):
        watch = watches[position]
        stands_out = watch.rule or strength(watch.short, watch.long) >= MEMBER_SHARE * leading
        if watch.group == FREE and stands_out:
            watch.group, watch.incident, channels[position].held = target, group.number, True
            group.members += 1
            group.rows_since_joined = group.calm = watch.episode.calm = 0
