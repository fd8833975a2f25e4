"""Renewing a channel's reference: its forecast, its errors' quantiles and their excess variance."""

import math

import numpy as np

from stream_dre._numerics.jit import inline, inner, spliced
from stream_dre._numerics.order import UNSIGNED
from stream_dre._numerics.records import Floats, Singles
from stream_dre._numerics.simd import (
    LANE_NUMBERS,
    LANES,
    Vector,
    exp,
    floor,
    lane_max,
    load,
    maximum,
    splat,
    sqrt,
    store,
    where,
)
from stream_dre.change.kernels.basis import FUNCTIONS, KNOT_PROBABILITY, LOCATION, REACH
from stream_dre.change.kernels.excess import (
    inflate_variance_for_short_reference,
    inflation,
    measure_excess,
)
from stream_dre.change.kernels.grading import noise
from stream_dre.change.kernels.limits import LENGTH
from stream_dre.change.kernels.state import Channel, Reference, Settings
from stream_dre.conditioning.kernels.forecast.fit import ERRORS, LONE_SPIKES, is_full, refit
from stream_dre.conditioning.kernels.forecast.state import Fit, Forecast

_NARROWEST = 1e-12  # between two knots
_FEWEST_BEYOND = 2.5  # rows that must lie beyond a knot to place it
_TAIL_PROBABILITY = np.minimum(KNOT_PROBABILITY, 1 - KNOT_PROBABILITY).astype(np.float32)
_LOG_REACH, _HALVINGS = 14.0, 11  # out to a million errors, and to a hundredth of the blur

# Two knots in the upper tail: the decades of probability between them, and their normal ratio.
_NEAR, _FAR = 12, 14
_DECADES = math.log10((1 - KNOT_PROBABILITY[_NEAR]) / (1 - KNOT_PROBABILITY[_FAR]))
_SCORES = np.linspace(-REACH, REACH, LANES)
_NORMAL_RATIO, _STEEPEST_RATIO = _SCORES[_FAR] / _SCORES[_NEAR], 10.0

# Chosen on the streams of benchmarks/streams.py and on SKAB.
_STILL_FITS = 2.5  # deviations of a window's sum
_SPARE_FITS = 3


@inline
def _count_below(errors: Singles, rows: int, limits: Vector) -> Vector:
    a = b = c = d = splat(0.0)
    for i in range(0, rows, 4):  # the errors are padded with NaN, which is below nothing
        at = i & UNSIGNED
        a, b = where(limits > errors[at], a + 1, a), where(limits > errors[at + 1], b + 1, b)
        c, d = where(limits > errors[at + 2], c + 1, c), where(limits > errors[at + 3], d + 1, d)
    return a + b + c + d


@inline
def _place_knots(reference: Reference, errors: Singles, rows: int, count: int, fit: Fit) -> None:
    """Find all sixteen quantiles at once, by bisection on a scale that is linear near zero."""
    ranks = maximum(floor(load(_TAIL_PROBABILITY, 0) * (count + 1) - 0.5), 0.0)
    below = where(load(LANE_NUMBERS, 0) < LANES // 2, ranks, count - 1 - ranks)
    at = limits = splat(0.0)
    unit = fit.blur + fit.error_size
    # Equal readings make a cluster no wider than the blur, which takes more halvings to resolve.
    for halving in range(_HALVINGS + int(min(math.log2(unit / fit.blur), _HALVINGS))):
        step = _LOG_REACH / (2 << halving)
        at += where(_count_below(errors, rows, limits) > below, -step, step)
        limits = unit * (exp(at) - exp(0.0 - at))
    knots = reference.knots
    store(knots, 0, limits)
    for k in range(LANES // 2, LANES):
        mirror = LANES - 1 - k
        if _TAIL_PROBABILITY[k] * count < _FEWEST_BEYOND:  # the tail goes on at least as it began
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
    errors, fit, reference = work[ERRORS], forecast.fit, channel.reference
    kept, first_tick = 0, forecast.ring.position - fit.rows
    for i in range(fit.rows):
        error = errors[i] + fit.blur * noise(first_tick + i, number)
        is_lone = work[LONE_SPIKES, i] > 0
        errors[i] = np.float32(np.nan) if is_lone else error
        kept += not is_lone
    store(errors, fit.rows, splat(np.nan))
    _place_knots(reference, errors, fit.rows, kept, fit)
    measure_excess(channel, errors, fit.rows)
    store(reference.means, 0, load(reference.means, 0) * (not fit.is_constant))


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


@spliced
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
    inflate_variance_for_short_reference(reference, forecast, horizon)
    gate = max(_jump_gate(reference.knots, settings.levels.jump_decades), 2 * forecast.spikes.gate)
    forecast.spikes.jump_gate = gate * reference.variances[LOCATION]
    # Where the added noise outweighs the errors, a stale fit would seem to match whatever came.
    is_sharp = fit.is_constant or fit.blur < fit.error_size
    is_plain = is_sharp and not forecast.cycle.length
    reference.fits_to_spare = _SPARE_FITS if is_plain and is_full(forecast, window) else 0
    _rescale_sums(channel, lengths, np.bool_(True))
    return True
