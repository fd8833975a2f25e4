"""KLIEP's divergence for the model exp(slope * function), normalised over the reference.

The reference is the same for every stream, so the solution depends only on the function's mean
over the window. It is read from the table that the alarm levels come from.
"""

import numpy as np

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Floats, Singles
from stream_dre.change.kernels.basis import FUNCTIONS
from stream_dre.change.kernels.limits import LENGTH, LIMITS, SHORT_WINDOW_MARGIN, kliep_curve
from stream_dre.change.kernels.state import Channel
from stream_dre.change.kernels.windows import leading_function
from stream_dre.conditioning.kernels.forecast.state import Forecast

_CURVES = np.array([kliep_curve(function) for function in range(FUNCTIONS)])


@inline
def _divergence_over_square(function: int, mean: float) -> float:
    """The tabulated divergence, as a multiple of the squared mean."""
    means, ratios = _CURVES[function, 0], _CURVES[function, 1]
    low, high = 0, len(means) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if means[middle] < mean else (low, middle)
    part = min(max((mean - means[low]) / (means[high] - means[low] + 1e-30), 0.0), 1.0)
    return ratios[low] + part * (ratios[high] - ratios[low])


@inner
def kliep_score(channel: Channel, forecast: Forecast, now: Singles, levels: Floats) -> float:
    """KL divergence over its alarm level, for the function and window that lead this channel."""
    leading, function, lane = leading_function(channel, forecast, now)
    total, length = channel.windows.sums[function, lane], now[LENGTH, lane]
    deflated_square = leading / now[LIMITS + 2 * function + (total <= 0), lane]
    ratio = _divergence_over_square(function, total / length)
    return deflated_square * ratio / ((length + SHORT_WINDOW_MARGIN) * levels[function])
