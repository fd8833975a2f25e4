"""The forecast on its own, for rows and for batches."""

import numpy as np

from stream_dre._numerics.jit import inline, kernel
from stream_dre._numerics.records import Floats, Records, Singles
from stream_dre.conditioning.kernels.forecast.fit import Settings, is_due, refit
from stream_dre.conditioning.kernels.forecast.ring import append, keeps_time, skip_ticks
from stream_dre.conditioning.kernels.forecast.state import Forecast
from stream_dre.conditioning.kernels.forecast.step import observe, residual, restart

# Fifteen residuals in a row beyond three, or most of thirty, are no chance under any fit.
_MISS, _MISS_SPAN, _RESTART_MISS_RATE = 3.0, 16, 0.6


@inline
def _adopt_new_regime(forecast: Forecast, size: float) -> None:
    if size == size and forecast.fit.next_at:
        # The tiny term keeps the rate from decaying into slow subnormal numbers.
        forecast.miss_rate += ((size > _MISS) + 1e-20 - forecast.miss_rate) / _MISS_SPAN
        if forecast.miss_rate > _RESTART_MISS_RATE:
            restart(forecast, np.int64(_MISS_SPAN - 1))


@kernel
def run(
    all_settings: Records[Settings],
    forecasts: Records[Forecast],
    rings: Singles,
    work: Singles,
    gram: Floats,
    trial: Records[Forecast],
    rows: Floats,
    residuals: Floats,
) -> None:
    """Write each reading's residual. Given a `trial` record to work on, it learns nothing."""
    settings, learns = all_settings[0], not len(trial)
    for number in range(len(forecasts)):
        forecast, values = forecasts[number] if learns else trial[0], rings[number]
        for row in range(len(rows)):
            if not learns:
                trial[0] = forecasts[number]  # type: ignore[index]
            error = observe(forecast, values, rows[row, number])
            residuals[row, number] = size = residual(forecast, values, error)
            if learns and keeps_time(forecast):
                append(forecast, values, settings.window)
                _adopt_new_regime(forecast, abs(size))
            if learns and is_due(forecast):
                refit(forecast, values, settings, np.bool_(False), work, gram)


@kernel
def skip(forecasts: Records[Forecast], rings: Singles, window: int, count: int) -> None:
    for number in range(len(forecasts)):
        skip_ticks(forecasts[number], rings[number], window, count)


@kernel
def restart_one(forecasts: Records[Forecast], number: int) -> None:
    restart(forecasts[number], np.int64(1))
