"""A row's way through the relations: `expect` each channel, judge it, then `show` and `sample`.

The numbers in this package were set by hand, on the streams of `benchmarks.relations`.
"""

import math

from stream_dre._durations import DAY, WEEK
from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Floats, Records
from stream_dre.conditioning.kernels import planes
from stream_dre.conditioning.kernels.clock import Clock
from stream_dre.conditioning.kernels.memory.channel import AFTER_BASELINE, IN_BASELINE, Channel
from stream_dre.conditioning.kernels.memory.rows import LONGEST_DROPOUT
from stream_dre.conditioning.kernels.memory.signals import ABSENCE, MEAN_MISFIT, MISFIT, REPEATS
from stream_dre.conditioning.kernels.relations.state import (
    BEGIN_AGAIN,
    BINS,
    LAGS,
    MISFIT_RESOLUTION,
    SAMPLES,
    Fit,
    Relation,
    Sampling,
    level_of,
)

REFIT_SAMPLES, REFIT_AFTER = SAMPLES // 8, 4 * DAY  # both must have come, unless the sample is full
LEAST_SPAN = 8 * WEEK  # of a full sample, so that wear of some weeks is a small part of it
GOLDEN = 0.618034  # spreads the samples, or all would find the same hour
FARTHEST = 1e6  # units
LEAST_ERROR = 0.002  # of the range
MEAN_ROWS, MOST_MISFIT = 8.0, 24.0  # with each misfit capped at so many errors, no spike lasts
SLOW_MEAN_ROWS = 96.0
LEAST_WEAR = DAY  # for which that mean stays out; a shorter misfit may be a state yet to be learnt
LEAST_BREAK = 1.5  # times the typical peak of the mean misfit, from which a relation is broken
LEAST_BAND = 5.0  # errors on each side, which is over three deviations of normal noise
USUAL_IMPORTANCE = 2.0 * BINS  # twice that of evenly spread inputs
BLAME_BONUS = 1.5  # for a channel in an incident, so that blame does not pass to and fro


@inline
def _drop_if_it_uses(fit: Fit, partner: int) -> None:
    for place in range(fit.count):
        if fit.terms[place].partner == partner:
            fit.count = fit.gap = 0


@inner
def _forget(relations: Records[Relation], own: int) -> None:
    relation = relations[own]
    relation.unit = relation.mean = relation.slow_mean = relation.strain = 0.0
    relation.fit.count = relation.fit.gap = relation.former_fit.count = relation.unbroken = 0
    for lag in range(len(LAGS)):
        for i in range(SAMPLES):
            relation.samples[lag, i] = math.nan
    for other in range(len(relations)):
        _drop_if_it_uses(relations[other].fit, own)
        _drop_if_it_uses(relations[other].former_fit, own)


@inline
def _follow(relations: Records[Relation], own: int, channel: Channel, now: Clock) -> None:
    relation, latest = relations[own], channel.signals.latest
    if (channel.ranges.known and channel.ranges.unit > 0) != (relation.unit > 0):
        _forget(relations, own)
        relation.origin = channel.signals.level
        relation.unit = channel.ranges.unit if channel.ranges.known else 0.0
    is_stuck = channel.held and latest[REPEATS] > LONGEST_DROPOUT and not relation.fit.by_inputs
    has_paused = now.after_gap or latest[ABSENCE] > LONGEST_DROPOUT
    if not relation.unit or relation.is_ignored or is_stuck or has_paused:
        relation.unbroken = 0
    elif channel.value == channel.value:
        value = min(max((channel.value - relation.origin) / relation.unit, -FARTHEST), FARTHEST)
        for lag in range(len(LAGS)):
            rate = 1 / LAGS[lag] if relation.unbroken else 1.0
            relation.series[lag] += (value - relation.series[lag]) * rate
        relation.unbroken += 1


@inline
def _imply(relation: Relation, relations: Records[Relation], channel: Channel) -> None:
    """Where the inputs are unlike the fitted ones, errors are larger and slopes not relied on."""
    fit, implied, latest = relation.fit, channel.implied, channel.signals.latest
    total, unfitted, alike = fit.coefficients[0], 0.0, fit.samples
    for place in range(fit.count):
        term, coefficient = fit.terms[place], fit.coefficients[place + 1]
        series = relations[term.partner].series[term.lag]
        if relations[term.partner].unbroken < LAGS[term.lag]:
            return
        total += coefficient * max(series, term.knot)
        outside = max(series - term.highest, term.lowest - series, 0.0)
        unfitted += abs(coefficient) * outside
        position = min(max((series - term.lowest) * term.bins_a_unit, 0.0), BINS - 1)
        alike = min(alike, 0 if outside else term.counts[int(position)])
    # The density ratio of this row's rarest input over the fitted ones, with bins as its basis.
    importance = fit.samples / (alike + 0.5)
    widening = math.sqrt(max(importance / USUAL_IMPORTANCE, 1.0))
    if channel.held and implied.is_broken:  # unusual inputs are no sign that a fault has ended
        widening, unfitted = 1.0, 0.0
    least = (LEAST_ERROR * channel.ranges.unit + channel.ranges.quantum / 4) / relation.unit
    error = (fit.errors[level_of(fit, total)] + least) * widening
    misfit = relation.series[0] - total
    misfit = math.copysign(max(abs(misfit) - unfitted, 0.0), misfit)

    size = misfit / error
    capped = min(max(size, -MOST_MISFIT), MOST_MISFIT)
    relation.mean += (capped - relation.mean) / MEAN_ROWS
    relation.slow_mean += (capped - relation.slow_mean) / SLOW_MEAN_ROWS
    relation.strain += (misfit / ((fit.error + least) * widening) - relation.strain) / MEAN_ROWS
    # A running mean still shows what has ended, but the latest reading does not.
    lasting = min(abs(relation.mean), 2 * abs(size)) if size * relation.mean > 0 else 0.0
    latest[MISFIT], latest[MEAN_MISFIT] = abs(size), lasting
    band = max(LEAST_BAND, channel.ranges.typical_misfits[0])
    implied.value = relation.origin + total * relation.unit
    implied.reach = (band * error + unfitted) * relation.unit
    implied.is_known, implied.by_inputs = True, fit.by_inputs
    implied.fitted_rows = fit.samples * fit.gap
    implied.strain = abs(relation.strain) / (2 * band)
    implied.wear = min(relation.slow_mean * math.copysign(1.0, size), lasting)


@inline
def _guilt(relation: Relation, channel: Channel) -> float:
    return abs(relation.strain) * (BLAME_BONUS if channel.held else 1.0)


@inline
def _is_partner_to_blame(
    own: int, relations: Records[Relation], channels: Records[Channel]
) -> bool:
    """A faulty channel strains its partners' relations too, but less than its own."""
    fit, guilt = relations[own].fit, _guilt(relations[own], channels[own])
    for place in range(fit.count):
        partner = fit.terms[place].partner
        if not relations[partner].fit.count:
            if channels[partner].held and not channels[own].held:
                return True
        elif _guilt(relations[partner], channels[partner]) > guilt:
            return True
    return False


@inner
def expect(relations: Records[Relation], channels: Records[Channel], now: Clock) -> None:
    """Set what the others imply of each channel, and its misfit."""
    for own in range(len(relations)):
        _follow(relations, own, channels[own], now)
    for own in range(len(relations)):
        relation, channel = relations[own], channels[own]
        channel.implied.is_known = False
        most = LEAST_BREAK * channel.ranges.older_misfit
        if not (relation.fit.count and abs(relation.slow_mean) > most > 0):
            relation.agreed_at = now.age
        channel.signals.latest[MISFIT] = channel.signals.latest[MEAN_MISFIT] = -math.inf
        if relation.fit.count and relation.unbroken and channel.value == channel.value:
            _imply(relation, relations, channel)
    for own in range(len(relations)):
        channel, ranges, latest = channels[own], channels[own].ranges, channels[own].signals.latest
        is_far = latest[MEAN_MISFIT] > LEAST_BREAK * (ranges.typical_misfits[1] + MISFIT_RESOLUTION)
        is_far |= latest[MISFIT] > max(ranges.usual[MISFIT], LEAST_BREAK * LEAST_BAND)
        is_far &= ranges.typical_misfits[1] > -math.inf
        channel.implied.is_excused = is_far and _is_partner_to_blame(own, relations, channels)
        channel.implied.is_broken = is_far and not channel.implied.is_excused


@inline
def show(channel: Channel, out: Floats, row: int, number: int) -> None:
    """Narrow the band to what the others imply. Inputs may move it beyond the usual range."""
    implied, band = channel.implied, channel.band
    low, high = implied.value - implied.reach, implied.value + implied.reach
    if not implied.by_inputs:
        low, high = max(low, band[planes.LOW]), min(high, band[planes.HIGH])
    if low <= high and not implied.is_excused:
        band[planes.EXPECTED] = min(max(implied.value, low), high)
        band[planes.LOW], band[planes.HIGH] = low, high
        for plane in range(planes.EXPECTED, planes.HIGH + 1):
            out[plane, row, number] = band[plane]


@inline
def _make_room(sampling: Sampling, relations: Records[Relation], thins: bool) -> None:
    """Keep every second sample, or else all but the oldest."""
    sampling.count = SAMPLES // 2 if thins else SAMPLES - REFIT_SAMPLES
    sampling.gap *= 2 if thins else 1
    for own in range(len(relations)):
        samples = relations[own].samples
        for lag in range(len(LAGS)):
            for i in range(sampling.count):
                samples[lag, i] = samples[lag, 2 * i + 1 if thins else i + REFIT_SAMPLES]


@inner
def sample(
    sampling: Sampling, relations: Records[Relation], channels: Records[Channel], now: Clock
) -> None:
    """Call this when the sampling's next row has been judged."""
    known, keeps_all, is_wanted = 0, False, False
    for own in range(len(relations)):
        relation, channel = relations[own], channels[own]
        known += relation.unbroken > 0 and not channel.held
        keeps_all |= channel.baseline == IN_BASELINE
        is_output = relation.unbroken > 0 and not relation.is_input
        is_wanted |= is_output and channel.baseline != AFTER_BASELINE
    if known < 2 or not is_wanted:
        return
    if sampling.next_row == BEGIN_AGAIN:
        sampling.count = sampling.gap = sampling.taken = 0
        sampling.fitted_at = 0.0
    if sampling.count == SAMPLES:
        span = SAMPLES * sampling.gap * now.usual_step
        _make_room(sampling, relations, keeps_all or span < LEAST_SPAN)
    for own in range(len(relations)):
        relation = relations[own]
        wears = now.age - relation.agreed_at > LEAST_WEAR  # which must not be fitted away
        is_known = relation.unbroken > 0 and not (channels[own].held or wears)
        for lag in range(len(LAGS)):
            relation.samples[lag, sampling.count] = relation.series[lag] if is_known else math.nan
    sampling.count, sampling.taken = sampling.count + 1, sampling.taken + 1
    sampling.gap = max(sampling.gap, 1)
    sampling.next_row = now.rows + int(sampling.gap * (0.5 + sampling.taken * GOLDEN % 1) + 0.5)
    is_old = sampling.count % REFIT_SAMPLES == 0 and now.age - sampling.fitted_at >= REFIT_AFTER
    if is_old or sampling.count == SAMPLES:
        sampling.fitted_at, sampling.is_due = now.age, True
        for own in range(len(relations)):
            # A sample that has begun again must first span as much as the one that was fitted.
            is_learning = channels[own].baseline != AFTER_BASELINE and not channels[own].held
            relations[own].is_due = is_learning and sampling.gap >= relations[own].fit.gap
