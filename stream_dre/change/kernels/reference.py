"""Renewing a channel's reference: its forecast, its errors' quantiles and their excess variance."""

import math

import numpy as np

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.order import UNSIGNED, select
from stream_dre._numerics.records import Floats, Singles
from stream_dre._numerics.simd import LANES, Vector, lane_max, load, maximum, splat, sqrt, store
from stream_dre.change.kernels.basis import FUNCTIONS, KNOT_PROBABILITY, LOCATION, REACH
from stream_dre.change.kernels.excess import allow_for_the_unseen, inflation, measure_excess
from stream_dre.change.kernels.grading import noise
from stream_dre.change.kernels.limits import LENGTH
from stream_dre.change.kernels.state import Channel, Reference, Settings
from stream_dre.change.kernels.windows import best_scores
from stream_dre.conditioning.kernels.forecast.fit import (
    ERRORS,
    LONE_SPIKES,
    SPARE,
    is_full,
    refit,
    widening,
)
from stream_dre.conditioning.kernels.forecast.state import Forecast

_NARROWEST = 1e-12  # between two knots
_FEWEST_BEYOND = 2  # rows that must lie beyond a knot to place it

# Two knots in the upper tail: the decades of probability between them, and their normal ratio.
_NEAR, _FAR = 12, 14
_DECADES = math.log10((1 - KNOT_PROBABILITY[_NEAR]) / (1 - KNOT_PROBABILITY[_FAR]))
_SCORES = np.linspace(-REACH, REACH, LANES)
_NORMAL_RATIO, _STEEPEST_RATIO = _SCORES[_FAR] / _SCORES[_NEAR], 10.0

# Chosen on the streams of benchmarks/streams.py and on SKAB.
_BUILDING_SCORE, _LONGEST_WAIT = 0.55, 128
_STILL_FITS = 2.5  # deviations of a window's sum
_SPARE_FITS, _PLAIN_TRUST = 3, 0.8


@inline
def _place_knots(reference: Reference, errors: Singles, count: int) -> None:
    knots = reference.knots
    # From the middle outwards, each search runs only over what the one before left on its side.
    start = np.int64(0)
    low = high = count // 2
    select(errors, start, count, low)
    for k in range(LANES // 2, LANES):
        mirror = LANES - 1 - k
        rank = min(int(KNOT_PROBABILITY[k] * (count + 1) - 0.5), count - 1)
        knots[k] = select(errors, low, count, rank)
        knots[mirror] = select(errors, start, high + 1, count - 1 - rank)
        low, high = rank, count - 1 - rank
        if count - rank <= _FEWEST_BEYOND:  # the tail goes on at least as it began
            knots[k] = max(knots[k], 1.5 * knots[k - 1] - 0.5 * knots[k - 3])
            knots[mirror] = min(knots[mirror], 1.5 * knots[mirror + 1] - 0.5 * knots[mirror + 3])
    for k in range(LANES - 1):
        reference.knot_slopes[k] = 1.0 / max(knots[k + 1] - knots[k], _NARROWEST)


@inline
def _jump_gate(knots: Singles, decades: float) -> float:
    """An error too large to be chance even if the reference's tails go on as a power law."""
    near = max(knots[_NEAR], -knots[LANES - 1 - _NEAR])
    far = max(knots[_FAR], -knots[LANES - 1 - _FAR])
    ratio = min(max(far / max(near, _NARROWEST), _NORMAL_RATIO), _STEEPEST_RATIO)
    return far * ratio ** (decades / _DECADES)


@inline
def _learn_errors(channel: Channel, forecast: Forecast, number: int, work: Singles) -> None:
    """Rank the errors that the fit has left. Noise added first breaks ties and blurs edges."""
    errors, usable, fit, reference = work[ERRORS], work[SPARE], forecast.fit, channel.reference
    kept, first_tick = 0, forecast.ring.position - fit.rows
    for i in range(fit.rows):
        error = errors[i] + fit.blur * noise(first_tick + i, number)
        is_lone = work[LONE_SPIKES, i] > 0
        errors[i] = np.float32(np.nan) if is_lone else error
        usable[kept & UNSIGNED] = error
        kept += not is_lone
    _place_knots(reference, usable, kept)
    measure_excess(channel, errors, fit.rows)
    store(reference.means, 0, load(reference.means, 0) * (not fit.is_constant))
    wider = widening(forecast)
    store(reference.knots, 0, load(reference.knots, 0) * wider)
    store(reference.knot_slopes, 0, load(reference.knot_slopes, 0) / wider)


@inline
def _still_fits(channel: Channel, window: int) -> bool:
    """Whether the last window's rows match the reference as well as a new one could."""
    drift = lane_max(abs(load(channel.windows.sums_since_check, 0))) / math.sqrt(2 * window)
    store(channel.windows.sums_since_check, 0, splat(0.0))
    return channel.is_watched and channel.reference.fits_to_spare > 0 and drift < _STILL_FITS


@inner
def _rescale_sums(channel: Channel, lengths: Vector, inflate: bool) -> None:
    """Sums that grew under a lenient fit must not alarm just because the next is stricter."""
    for function in range(FUNCTIONS):
        deviations = sqrt(maximum(inflation(channel.reference, function, lengths), 1.0))
        sums = load(channel.windows.sums, function * LANES)
        store(
            channel.windows.sums,
            function * LANES,
            sums * deviations if inflate else sums / deviations,
        )


@inner
def renew(
    channel: Channel,
    forecast: Forecast,
    values: Singles,
    number: int,
    settings: Settings,
    now: Singles,
    work: Singles,
    gram: Floats,
) -> bool:
    """Renew a reference that is due. Returns whether that took a fit."""
    reference, fit, window = channel.reference, forecast.fit, settings.forecast.window
    # A fit now could learn a change just before it alarms, so it waits a little.
    can_wait = channel.is_watched and forecast.ring.readings < fit.next_at + _LONGEST_WAIT
    if can_wait and lane_max(best_scores(channel, forecast, now)) > _BUILDING_SCORE:
        return False
    if _still_fits(channel, window):
        reference.fits_to_spare -= 1
        fit.next_at = forecast.ring.readings + window
        return False
    lengths = load(now, LENGTH * LANES)
    _rescale_sums(channel, lengths, np.bool_(False))
    is_ready = refit(forecast, values, settings.forecast, settings.is_fixed, work, gram)
    # Until a given cycle has come round, its edges would alarm.
    channel.is_watched = is_ready and (forecast.cycle.depth > 0 or not forecast.cycle.length)
    if not channel.is_watched:
        return True
    _learn_errors(channel, forecast, number, work)
    horizon = window if fit.is_held else fit.next_at - forecast.ring.readings
    allow_for_the_unseen(reference, forecast, horizon)
    gate = max(_jump_gate(reference.knots, settings.levels.jump_decades), 2 * forecast.spikes.gate)
    forecast.spikes.jump_gate = gate * reference.variances[LOCATION]
    # Where the added noise outweighs the errors, a stale fit would seem to match whatever came.
    is_sharp = fit.is_constant or fit.blur < fit.error_size
    is_plain = reference.trust > _PLAIN_TRUST and is_sharp and not forecast.cycle.length
    reference.fits_to_spare = _SPARE_FITS * (is_plain and is_full(forecast, window))
    _rescale_sums(channel, lengths, np.bool_(True))
    return True
