"""What becomes of a channel that has changed: a new reference, or a latch on its fixed one."""

from stream_dre._numerics.jit import Single, inline, inner, kernel
from stream_dre._numerics.records import Records, Singles
from stream_dre._numerics.simd import LANES, Vector, lane_max, load
from stream_dre.change.kernels.indicators import forget_values, resume
from stream_dre.change.kernels.limits import LENGTH
from stream_dre.change.kernels.pairs import forget_pairs
from stream_dre.change.kernels.state import (
    Channel,
    Pairs,
    Stream,
)
from stream_dre.change.kernels.windows import empty_windows
from stream_dre.conditioning.kernels.forecast.state import Forecast
from stream_dre.conditioning.kernels.forecast.step import restart

_NORMAL_SCORE = 0.25  # about the median of a quiet stream
_LATCH_SPAN, _SHORTEST_LATCH = 4, 64  # it must be normal for so many times its delay, or ticks


@inner
def start_afresh(
    channels: Records[Channel],
    forecast: Forecast,
    pairs: Records[Pairs],
    number: int,
    changed_ticks: int,
) -> None:
    """Let a channel learn a new reference, from the next row on."""
    channel = channels[number]
    restart(forecast, changed_ticks)
    forget_pairs(pairs, number, len(channels))
    empty_windows(channel)
    forget_values(channel)
    channel.is_watched = False
    channel.latched_ticks = channel.history.busy_ticks = channel.history.watched_ticks = 0


@inline
def release_if_normal(channel: Channel, scores: Vector, pair_score: Single, now: Singles) -> None:
    """Let a channel whose change was reported alarm again, once it is back at its reference."""
    recent = load(now, LENGTH * LANES) < channel.latched_ticks
    if max(lane_max(scores * recent), pair_score) < _NORMAL_SCORE:
        channel.latched_ticks = 0
        empty_windows(channel)


@kernel
def respond(
    streams: Records[Stream],
    channels: Records[Channel],
    forecasts: Records[Forecast],
    rings: Singles,
    pairs: Records[Pairs],
    roles: Singles,
) -> None:
    """After an alarm, the channels that have a role keep a fixed reference, or learn a new one."""
    ticks = streams[0].alarm.ticks
    streams[0].pair_score = streams[0].whole_rows = 0
    for number in range(len(channels)):
        if roles[number] and forecasts[number].fit.is_held:
            channels[number].latched_ticks = max(_LATCH_SPAN * ticks, _SHORTEST_LATCH)
        elif roles[number]:
            indicator = channels[number].indicator
            has_alarmed, independence = indicator.score >= 1, indicator.earlier_independence
            start_afresh(channels, forecasts[number], pairs, number, ticks)
            if has_alarmed:
                resume(indicator, forecasts[number], rings[number], ticks, independence)
