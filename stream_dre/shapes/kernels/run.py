"""Takes rows into each channel's window, and scores them."""

import math

from stream_dre._numerics.jit import inner, is_reading, kernel
from stream_dre._numerics.records import Floats, Integers, Records
from stream_dre.shapes.kernels.evidence import search
from stream_dre.shapes.kernels.gaps import on_the_line, rows_to_fill
from stream_dre.shapes.kernels.neighbours import inverse_norm
from stream_dre.shapes.kernels.state import STEPS, STRIDE, WINDOW, Channel, Scale, Scratch, Settings

# Each channel has its own chance of a false alarm, which this much more evidence divides by e.
LEVEL_GROWTH = 2.0


@kernel
def run(
    channels: Records[Channel],
    settings: Settings,
    rows: Floats,
    first_row: int,
    scores: Floats,
    scratches: Records[Scratch],
) -> int:
    """Write the rows' scores, up to the first that alarms. Returns how many rows were taken."""
    for row in range(len(rows)):
        evidence, watched = 0.0, 0
        for column in range(len(channels)):
            channel = channels[column]
            if is_reading(rows[row, column]):
                _take(channel, settings, rows[row, column], first_row + row, scratches[0])
            for place in range(len(STEPS)):
                evidence = max(evidence, channel.scales[place].best_evidence)
            watched += channel.has_begun
        scores[row] = evidence / (settings.level + LEVEL_GROWTH * math.log(max(watched, 1)))
        if scores[row] >= 1:
            return row + 1
    return len(rows)


@inner
def _take(channel: Channel, settings: Settings, reading: float, row: int, scratch: Scratch) -> None:
    """Add a reading, after those that fill any gap before it."""
    gap = rows_to_fill(row - channel.last_row - 1) if channel.has_begun else 0
    for back in range(gap, -1, -1):
        value = on_the_line(channel.last_reading, reading, gap, back)
        for place, step in enumerate(STEPS):
            scale = channel.scales[place]
            scale.total += value
            scale.summed += 1
            if scale.summed == step:
                _append_mean(scale, settings, step, row - back + 1 - step, scratch)
    channel.has_begun, channel.last_row, channel.last_reading = True, row, reading


@inner
def _append_mean(scale: Scale, settings: Settings, step: int, row: int, scratch: Scratch) -> None:
    if not scale.pending:
        _move_along(scale)
        scale.split_rows[-1] = row
    end = WINDOW - STRIDE + scale.pending
    scale.readings[end] = scale.total / step
    scale.total, scale.summed = 0.0, 0
    for place, width in enumerate(settings.widths):
        scale.inverse_norms[place, end] = inverse_norm(scale.readings[end + 1 - width : end + 1])
    scale.length += 1
    scale.pending = (scale.pending + 1) % STRIDE
    if not scale.pending:
        search(scale, settings, step, scratch)


@inner
def _move_along(scale: Scale) -> None:
    _shift(scale.readings, STRIDE)
    for place in range(len(scale.inverse_norms)):
        _shift(scale.inverse_norms[place], STRIDE)
        _shift(scale.later_matches[place], 1)
        _shift(scale.later_lags[place], 1)
    _shift(scale.split_rows, 1)
    for values in scale.recency_odds, scale.backward_evidence, scale.evidence:
        _shift(values, 1)
    scale.length = min(scale.length, WINDOW - STRIDE)


@inner
def _shift(values: Floats | Integers, by: int) -> None:
    later = values[by:]
    for place in range(len(later)):
        values[place] = later[place]
    values[-by:] = 0
