"""Takes the earlier cycles' noise back out of an error.

Subtracting what was read one cycle ago adds that reading's noise, which makes errors 1.4 times as
large, or 1.2 with three cycles. On a smooth cycle the neighbouring readings show most of it. Only
residuals are corrected. The change detector sums errors, and there the neighbours would cancel.
"""

import math

import numpy as np

from stream_dre._numerics.jit import Single, inline, inner
from stream_dre._numerics.order import median_of_three
from stream_dre._numerics.records import Singles
from stream_dre.conditioning.kernels.forecast.ring import slot, usual_value
from stream_dre.conditioning.kernels.forecast.state import Cycle, Forecast

_FITTED_ROWS = 512  # the latest, which give the weight to within about 0.05


@inline
def _neighbours(values: Singles, tick: int, cycle: Cycle, pair: int) -> Single:
    """The mean of the readings on each side of this phase, for the first, second or third pair.

    Each earlier cycle gives one pair. If there is only one cycle, its pairs lie ever wider apart.
    """
    tick -= min(pair, cycle.depth) * cycle.length
    reach = pair if cycle.depth == 1 else 1
    total = values[slot(values, tick - reach)] + values[slot(values, tick + reach)]
    return np.float32(0.5) * total


@inline
def roughness(forecast: Forecast, values: Singles, tick: int) -> Single:
    """How far the usual value is from its neighbours, in scales; 0 at an edge, a spike or a gap."""
    cycle = forecast.cycle
    a, b = _neighbours(values, tick, cycle, 1), _neighbours(values, tick, cycle, 2)
    c = _neighbours(values, tick, cycle, 3)
    gap = usual_value(values, tick, cycle) - median_of_three(a, b, c)
    gap *= forecast.fit.inverse_scale
    is_noise = abs(gap) < forecast.spikes.gate and not math.isnan(a + b + c)
    return np.float32(gap if is_noise else 0.0)


@inner
def fit_smoothing(forecast: Forecast, values: Singles, errors: Singles, count: int) -> float:
    """Set `fit.smoothing` by regressing the errors, which end at the present, on the roughness.

    It is 0 if the roughness repeats exactly. Returns the share of the errors' size that is left.
    """
    products = squares = error_squares = 0.0
    tick = forecast.ring.position
    for i in range(count - 1, max(count - _FITTED_ROWS, 0) - 1, -1):
        tick -= 1
        while math.isnan(values[slot(values, tick)] - usual_value(values, tick, forecast.cycle)):
            tick -= 1  # a gap leaves no error
        if abs(errors[i]) < forecast.spikes.gate:
            gap = roughness(forecast, values, tick)
            products -= errors[i] * gap
            squares += gap * gap
            error_squares += errors[i] * errors[i]
    weight = forecast.fit.smoothing = min(products / squares, 1.0) if products > 0 else 0.0
    gain = weight * (2 * products - weight * squares)
    return math.sqrt(max(1 - gain / error_squares, 0.0)) if weight else 1.0
