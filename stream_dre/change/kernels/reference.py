"""Fitting a channel to its reference window: cycle, forecast, quantiles and excess variance."""

import math
from typing import Any

import numpy as np

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.order import UNSIGNED, select
from stream_dre._numerics.simd import LANES, lane_max, load, splat, store
from stream_dre.change.kernels.basis import KNOT_PROBABILITY
from stream_dre.change.kernels.cycles import settle_cycle
from stream_dre.change.kernels.excess import allow_for_the_unseen, measure_excess
from stream_dre.change.kernels.grading import is_lone_spike, noise, standardise
from stream_dre.change.kernels.predictor import LAGS, fit_predictor, innovation, prime
from stream_dre.change.kernels.samples import clean, gather, resolution
from stream_dre.change.kernels.state import FEWEST_READINGS, FIRST_FIT

WORK_ROWS = 4
_FINEST = 1e-4  # of the channel's range: anything smaller is lost to float32 rounding
_SETTLING_TICKS = 96
_LEVEL_EVIDENCE = 16.0


@inline
def _move_origin(channel: Any, ring: Any, centre: float, span: float) -> None:
    """Follow a channel that has gone too far from its origin for float32 to resolve it."""
    if abs(centre) > 1e5 * span and channel.repeats < 16:
        # The stored readings have lost their detail already.
        channel.stored = channel.reference_ticks = channel.readings = 0
        channel.watching = False
        channel.next_fit = FIRST_FIT
        return
    channel.origin = channel.origin + centre if span else channel.last_reading
    for i in range(len(ring)):
        ring[i] -= centre


@inline
def _replay(
    channel: Any, number: int, values: Any, count: int, total: int, errors: Any, usable: Any
) -> int:
    """Run the forecast up to the present, keeping the errors of the first `count` values.

    `errors` marks lone spikes with NaN. `usable` leaves them out, and its length is returned.
    """
    channel.jump_gate = np.inf
    channel.last_spike = -(1 << 40)
    kept = moved = 0
    for i in range(LAGS, total):
        tick = channel.position - total + i
        error = innovation(channel, standardise(channel, values[i & UNSIGNED]))
        lone = is_lone_spike(channel, tick)
        if i < count:
            moved += error != 0
            error += channel.dither * noise(tick, number)
            errors[(i - LAGS) & UNSIGNED] = np.float32(np.nan) if lone else error
            usable[kept & UNSIGNED] = error
            kept += not lone
    channel.constant = moved <= 2
    return kept


@inline
def _place_knots(channel: Any, errors: Any, count: int) -> None:
    knots = channel.knots
    # From the middle outwards, each search runs only over what the one before left on its side.
    low = high = count // 2
    select(errors, 0, count, low)
    for k in range(LANES // 2, LANES):
        mirror = LANES - 1 - k
        rank = min(int(KNOT_PROBABILITY[k] * (count + 1) - 0.5), count - 1)
        knots[k] = select(errors, low, count, rank)
        knots[mirror] = select(errors, 0, high + 1, count - 1 - rank)
        low, high = rank, count - 1 - rank
        if count - rank <= 2:
            # Too few rows lie beyond this knot to place it: the tail goes on at least as it began.
            knots[k] = max(knots[k], 1.5 * knots[k - 1] - 0.5 * knots[k - 3])
            knots[mirror] = min(knots[mirror], 1.5 * knots[mirror + 1] - 0.5 * knots[mirror + 3])
    for k in range(LANES - 1):
        channel.knot_slopes[k] = 1.0 / max(knots[k + 1] - knots[k], 1e-12)


@inline
def _jump_gate(channel: Any, decades: float) -> float:
    """An error too large to be chance even if the reference's tails go on as a power law."""
    knots = channel.knots
    near, far = max(knots[12], -knots[3]), max(knots[14], -knots[1])
    # The two knots are 0.89 decades of probability apart; for normal errors their ratio is 1.45.
    ratio = min(max(far / max(near, 1e-12), 1.45), 10.0)
    return max(far * ratio ** (decades / 0.89), 2.0 * channel.spike_gate)


@inner
def refit(channel: Any, number: int, ring: Any, settings: Any, work: Any, gram: Any) -> None:
    """Fit the channel to its reference window, and say when that is next due."""
    drift = lane_max(abs(load(channel.sums_since_check, 0))) / math.sqrt(2 * settings.window)
    store(channel.sums_since_check, 0, splat(0.0))
    if channel.watching and channel.fits_to_spare and drift < 2.5:
        # The last window's rows match the fit as well as a new one could.
        channel.fits_to_spare -= 1
        channel.next_fit = channel.readings + settings.window
        return
    values, cleaned, errors, spare = work[0], work[1], work[2], work[3]
    settle_cycle(channel, ring, settings.cycle, work)
    ticks = channel.reference_ticks
    if ticks < settings.window and not settings.complete:
        # A new regime's first rows are often still on their way to it.
        ticks -= min(max(ticks - FIRST_FIT, 0) // 2, _SETTLING_TICKS)
    ticks = min(ticks, channel.stored - channel.cycle * channel.cycles_used)
    total = gather(channel, ring, max(ticks, 0), channel.cycle, values, False)
    if total < FEWEST_READINGS:
        channel.next_fit = channel.readings + FIRST_FIT // 4
        channel.watching = False
        return
    # The newest rows may be a change that has not alarmed yet, so they stay out of the reference.
    count = total - min((total - FEWEST_READINGS) // 16, 128)
    rows = count - LAGS
    full = channel.reference_ticks >= settings.window and 4 * rows > settings.window
    frozen = settings.fixed and (full or settings.complete)

    centre, span = clean(values, count, cleaned, spare)
    if abs(centre) > 1e3 * span and not channel.cycle:
        _move_origin(channel, ring, centre, span)
        if not channel.stored:
            return
        for i in range(total):
            values[i] -= centre
        centre = np.float32(0.0)
    unit = span if span > 1e-30 else max(abs(channel.origin) * 1e-9, 1e-30)
    channel.centre, channel.inverse_scale = centre, 1.0 / unit

    # A fixed reference stands for one level, however little evidence there is of it.
    level_evidence = 0.0 if frozen else _LEVEL_EVIDENCE
    terms, error_size, step_size, wanders = fit_predictor(
        channel, cleaned, count, spare, gram, level_evidence
    )
    # Noise added before ranking breaks ties. After a forecast it also blurs any sharp edge of the
    # errors' density, and any detail finer than so few rows could have taught the forecast.
    quantum = resolution(values, count, _FINEST * unit) / unit if span > 1e-30 else 0.0
    blur = max(error_size * (0.5 + 4.0 * math.sqrt(terms / count)), step_size * 40 / count)
    channel.dither = max(quantum, blur if terms else 0.0, _FINEST)
    channel.spike_gate = 4.5 * error_size + channel.dither

    prime(channel, cleaned)
    _place_knots(channel, spare, _replay(channel, number, values, count, total, errors, spare))
    measure_excess(channel, errors, rows)
    # Forecasts miss by more on rows that they were not fitted to.
    widening = 1.0 + 2.0 * terms / rows
    store(channel.knots, 0, load(channel.knots, 0) * widening)
    store(channel.knot_slopes, 0, load(channel.knot_slopes, 0) / widening)

    interval = settings.window if full or frozen else max(rows // 4, 24)
    allow_for_the_unseen(channel, rows, interval, terms > 0, wanders)
    channel.jump_gate = _jump_gate(channel, settings.jump_decades) * channel.variances[0]
    channel.next_fit = channel.readings + interval
    # Where the added noise outweighs the errors, a stale fit would seem to match whatever came.
    is_plain = channel.trust > 0.8 and not channel.cycle and channel.dither < error_size
    channel.fits_to_spare = 3 if full and is_plain else 0
    channel.frozen = frozen
    channel.watching = True
