"""Fitting a channel's cycle, scale and predictor to its recent readings."""

import math

import numpy as np

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.order import UNSIGNED
from stream_dre._numerics.records import Floats, Singles
from stream_dre._numerics.simd import load, store
from stream_dre.conditioning.kernels.forecast.cycles import settle_cycle
from stream_dre.conditioning.kernels.forecast.predictor import LAGS, innovation, prime
from stream_dre.conditioning.kernels.forecast.ring import gather
from stream_dre.conditioning.kernels.forecast.samples import (
    IGNORED_EXTREMES,
    clean,
    quantum,
    rare_departure,
)
from stream_dre.conditioning.kernels.forecast.selection import fit_predictor
from stream_dre.conditioning.kernels.forecast.smoothing import fit_smoothing
from stream_dre.conditioning.kernels.forecast.state import FIRST_FIT, Forecast
from stream_dre.conditioning.kernels.forecast.step import standardise

# Rows of the work space. A fit leaves its errors in one, and 1 for each lone spike in another.
SAMPLE, LONE_SPIKES, ERRORS, SPARE = range(4)
WORK_ROWS = 4

_FEWEST_READINGS = 48
_GROWTH = 0.4  # of a young regime's readings, between its fits
_FINEST = 1e-4  # of the channel's range: anything smaller is lost to float32 rounding
_FAR_FROM_ORIGIN = 256  # ranges, at which rounding nears `_FINEST`
_CONSTANT_SCALE = 1e-30  # below any move that the ring can hold
_WILDEST_SHARE = 0.005  # of the errors, which do not count in their usual size
_QUANTUM_ERROR = 1 / math.sqrt(12)  # the deviation of rounding to whole quanta

# Chosen on the streams of benchmarks/streams.py and on SKAB.
_SETTLING_TICKS = 96  # a new regime's first rows are often still on their way to it
_NEWEST_SHARE, _MOST_NEWEST = 16, 128  # the newest rows may be a change that has not shown yet
_LEVEL_EVIDENCE = 16.0
_SPIKE_ERRORS = 4.5
_EDGE_BLUR, _TERM_BLUR, _STEP_BLUR = 0.5, 4.0, 40.0


class Settings:
    window: int
    cycle: int  # as given, or 0
    is_complete: bool  # the stored readings are a given reference, all of which counts
    smooths: bool  # residuals are wanted, and so is their `smoothing`


@inline
def is_due(forecast: Forecast) -> bool:
    fit = forecast.fit
    return forecast.ring.readings >= max(fit.next_at, FIRST_FIT) and not fit.is_held


@inline
def is_full(forecast: Forecast, window: int) -> bool:
    """Whether the fit has had all the readings that it ever will."""
    return forecast.ring.regime_ticks >= window and 4 * forecast.fit.rows > window


@inline
def _replay(forecast: Forecast, sample: Singles, total: int, work: Singles) -> None:
    """Run the predictor up to the present, and keep its errors."""
    errors, lone_spikes = work[ERRORS], work[LONE_SPIKES]
    memory = load(forecast.predictor.memory, 0)
    for i in range(total - LAGS):
        errors[i] = standardise(forecast.fit, sample[(i + LAGS) & UNSIGNED])
    for i in range(total - LAGS):
        errors[i], memory = innovation(forecast, memory, errors[i])
        lone_spikes[i] = forecast.spikes.is_lone
    store(forecast.predictor.memory, 0, memory)


@inline
def _usual_error(errors: Singles, rows: int, cap: float) -> float:
    """The root mean square, with the wildest errors cut down to the others."""
    while True:
        beyond, squares, limit = 0, np.float32(0.0), np.float32(cap)
        for i in range(rows):
            size = min(abs(errors[i]), limit)
            beyond += size == limit
            squares += size * size
        if beyond <= IGNORED_EXTREMES + _WILDEST_SHARE * rows or cap > 1 / _FINEST:
            return math.sqrt(squares / rows)
        cap *= 2


@inner
def refit(
    forecast: Forecast,
    values: Singles,
    settings: Settings,
    holds: bool,
    work: Singles,
    gram: Floats,
) -> bool:
    """Fit anew, if there are readings enough. With `holds`, a full window's fit is the last."""
    ring, fit, cycle = forecast.ring, forecast.fit, forecast.cycle
    settle_cycle(forecast, values, settings.cycle, work)
    ticks = min(ring.regime_ticks, ring.stored - cycle.length * cycle.depth)
    total = gather(forecast, values, ticks, work[SAMPLE], np.bool_(False))
    fit.next_at = ring.readings + FIRST_FIT // 4
    fit.is_ready = total >= _FEWEST_READINGS
    if not fit.is_ready:
        return False
    unsettled = 0
    if ring.regime_ticks < settings.window and not settings.is_complete:
        unsettled = min(max(total - FIRST_FIT, 0) // 2, _SETTLING_TICKS)
    sample, cleaned, spare = work[SAMPLE][unsettled:], work[LONE_SPIKES], work[SPARE]
    total -= unsettled
    count = total - min((total - _FEWEST_READINGS) // _NEWEST_SHARE, _MOST_NEWEST)
    fit.rows = count - LAGS
    full = is_full(forecast, settings.window)
    fit.is_held = holds and (full or settings.is_complete) and (cycle.depth > 0 or not cycle.length)

    centre, span = clean(sample, count, cleaned, spare)
    scale = span or rare_departure(sample, count, centre, spare)
    fit.is_constant = not scale
    fit.centre, fit.inverse_scale = centre, 1.0 / (scale or _CONSTANT_SCALE)
    prime(forecast, cleaned)
    # A fit that is held stands for one level, however little evidence there is of it.
    level_evidence = 0.0 if fit.is_held else _LEVEL_EVIDENCE
    error, step = fit_predictor(forecast.predictor, cleaned, count, spare, gram, level_evidence)

    # A forecast cannot place a sharp edge of its errors' density, least of all from few rows.
    terms = forecast.predictor.terms
    blur = max(
        error * (_EDGE_BLUR + _TERM_BLUR * math.sqrt(terms / count)), step * _STEP_BLUR / count
    )
    finest = np.float32(_FINEST * scale)
    least_move = quantum(sample, count, finest) * fit.inverse_scale if scale else 0.0
    fit.error_size, fit.blur = error, max(least_move, blur if terms else 0.0, _FINEST)
    forecast.spikes.gate = _SPIKE_ERRORS * error + fit.blur
    _replay(forecast, sample, total, work)
    usual_error = _usual_error(work[ERRORS], fit.rows, forecast.spikes.gate)
    fit.smoothing = 0.0
    if cycle.depth and settings.smooths:
        usual_error *= fit_smoothing(forecast, values, work[ERRORS], total - LAGS)
    # Akaike's final prediction error: forecasts miss by more on rows they were not fitted to.
    usual_error *= 1.0 + 2.0 * terms / fit.rows
    fit.inverse_error = 1.0 / max(usual_error, _QUANTUM_ERROR * least_move, _FINEST)
    fit.next_at = ring.readings + (settings.window if full else int(_GROWTH * fit.rows))

    if abs(centre) > _FAR_FROM_ORIGIN * span > 0 and not cycle.depth and not fit.is_held:
        ring.origin += centre * ring.unit
        ring.last_value -= centre
        fit.centre = 0.0
        for i in range(len(values)):
            values[i] -= centre
    return True
